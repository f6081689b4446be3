"""A controller on the held-out episodes, which are the lanes of one system."""

import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cosim.environment.lanes import LaneEnv
from cosim.environment.making import wrap
from cosim.errors import InputError, within
from cosim.runs.jobs import Job
from cosim.runs.training import agent_maker

MOST_VALUES = 400_000_000
_TEST_STREAM = 2**31


@dataclass(frozen=True)
class Evaluation:
    agent: Any
    kpis: dict[str, float]
    units: dict[str, str]
    episodes: pd.DataFrame  # the KPIs of each episode
    trajectory: pd.DataFrame  # `attrs` holds each column's unit, and which columns are held until the next row


def open_test_lanes(job: Job, lanes: int, threads: int | None = None) -> LaneEnv:
    env = LaneEnv(job.scenario, lanes, job.controller, "test", trace=True, threads=threads)
    problem = None
    if env.action_names and not job.controller.agent:
        problem = f"nothing sets '{env.action_names[0]}'. Add an `agent`, or a component named after the action."
    elif job.controller.agent and not env.action_names:
        problem = "its agent has nothing to set. List inputs under task.actions."
    elif (job.scenario.time.steps + 1) * len(job.scenario.time.test_starts()) * env.system.record.shape[
        1
    ] > MOST_VALUES:
        problem = f"its trajectories would pass {MOST_VALUES:,} values. Lengthen time.step or shorten time.test."
    if problem:
        env.close()
        raise InputError(f"{job.scenario.place}: controllers.{job.name}: {problem}")
    return env


def evaluate(job: Job, agent: Any, threads: int | None) -> Evaluation:
    """Every controller meets the same starts and, for one seed, the same random disturbances."""
    scenario, timing = job.scenario, job.scenario.time
    starts = timing.test_starts()
    seeds = np.random.SeedSequence([job.seed, _TEST_STREAM]).generate_state(len(starts), np.uint64)
    lanes = open_test_lanes(job, len(starts), threads)
    with closing(wrap(lanes, job.controller.wrappers, scenario, job.seed)) as env:
        with within(f"{scenario.place}: controllers.{job.name}"):
            observations, _ = env.reset(seed=job.seed, options={"start": starts, "seeds": seeds})
            if agent is None and job.controller.agent:
                agent = agent_maker(job)(env=env, seed=job.seed)
            rows = np.empty((timing.steps + 1, *lanes.system.record.shape))
            rows[0], extras, began = lanes.system.record, {}, time.perf_counter()
            if agent is None:
                lanes.system.run(timing.steps, out=rows[1:])
            else:
                extras = _drive(env, lanes, agent, observations, rows)
        seconds, simulated = time.perf_counter() - began, timing.length * len(starts)

    first_term = len(lanes.observation_names) + 1
    totals = rows[timing.warmup_steps + 1 :, :, first_term : first_term + len(lanes.term_names)].sum(axis=0)
    episodes = pd.DataFrame(totals, columns=lanes.term_names)
    episodes["reward"] = totals @ np.array([scenario.reward.get(term, 0.0) for term in lanes.term_names])
    meters = lanes.assembly.meters
    kpis = {name: episodes[name].agg(meters[name].over_episodes if name in meters else "sum") for name in episodes}
    # Compiled controllers cannot be timed apart from the plant, so theirs is an upper bound.
    kpis["time_rat"] = (seconds - lanes.system.seconds * (agent is not None)) / simulated
    kpis["plant_speed"] = simulated / lanes.system.seconds
    units = {name: meter.unit for name, meter in meters.items()}
    trajectory = _trajectory(lanes, starts, rows[:, :, first_term + len(lanes.term_names) :], extras)
    return Evaluation(agent, kpis, units, episodes.assign(start=starts), trajectory)


def _drive(env: Any, lanes: LaneEnv, agent: Any, observations: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Fills `rows`, and returns what the wrappers reported at each step."""
    if hasattr(agent, "start"):
        agent.start(env)
    extras: dict[str, np.ndarray] = {}
    for step in range(1, len(rows)):
        observations, _, _, _, info = env.step(np.asarray(agent.act(observations)))
        rows[step] = lanes.system.record
        for key in info.keys() - {"terms"}:
            if key not in extras:
                extras[key] = np.full((len(rows), *np.shape(info[key])), np.nan)
            extras[key][step - 1] = info[key]
    return extras


def _trajectory(lanes: LaneEnv, starts: np.ndarray, traced: np.ndarray, extras: dict[str, np.ndarray]) -> pd.DataFrame:
    """A row holds the plants' outputs at its time, and the inputs and actions from its time on."""
    signals, network = lanes.assembly.traced, lanes.assembly.network
    columns = {}
    for (name, signal), values in zip(signals.items(), np.moveaxis(traced, 2, 0), strict=True):
        known_only_afterwards = signal.node in lanes.system.schedule.late
        columns[name] = np.vstack([values[1:], values[-1:]]) if known_only_afterwards else values
    for key, values in sorted(extras.items()):
        columns |= (
            {key: values} if values.ndim == 2 else {f"{key}[{n + 1}]": values[:, :, n] for n in range(values.shape[2])}
        )
    times = starts + lanes.scenario.time.step * np.arange(len(traced))[:, None]
    index = {"episode": np.broadcast_to(np.arange(len(starts)), times.shape), "time": times}
    frame = pd.DataFrame({name: values.T.ravel() for name, values in (index | columns | index).items()})
    roles = {name: node.component.role for name, node in network.nodes.items()}
    frame.attrs = {
        "units": {name: signal.port.unit for name, signal in signals.items()},
        "held": [name for name in columns if name not in signals or roles.get(signals[name].node, "block") == "block"],
        "outputs": [name for name, signal in signals.items() if roles.get(signal.node) == "plant"],
        "actions": [
            name
            for name, signal in signals.items()
            if signal.node not in roles or signal.node in lanes.controller.components
        ],
    }
    return frame
