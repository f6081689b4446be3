"""A controller on the episodes on which settings are chosen."""

from collections.abc import Mapping
from contextlib import closing

import numpy as np
import pandas as pd

from cosim.base.errors import InputError
from cosim.environment.lanes import LaneEnv
from cosim.environment.making import wrap
from cosim.environment.protocols import Agent, Starting, offers
from cosim.results.jobs import Job
from cosim.runs.evaluation import episode_seeds, kpis_of
from cosim.runs.recording import VALUES_AT_ONCE
from cosim.runs.training import agent_maker
from cosim.scenario.assembly import Assembly
from cosim.scenario.rates import Grid
from cosim.scenario.timing import Split

MAX_LANES_AT_ONCE = 512


def validate(
    job: Job,
    agent: Agent | None,
    threads: int | None,
    constants: Mapping[str, np.ndarray] | None = None,
    grid: Grid = "test",
) -> pd.DataFrame:
    """A row with each measure and the `reward`, as means over the episodes.

    `constants` gives inputs that are numbers, as `node.input`, a value for each of several rows, which then run as
    lanes. All meet the same disturbances. Where a controller with no agent makes the plant fail, its row is NaN.
    """
    starts = Assembly(job.scenario, job.controller).validation_starts()
    if not constants:
        return pd.DataFrame(_rows(job, agent, threads, starts, {}, grid))
    count, at_once = len(next(iter(constants.values()))), max(1, MAX_LANES_AT_ONCE // len(starts))
    parts = (
        {name: values[first : first + at_once] for name, values in constants.items()}
        for first in range(0, count, at_once)
    )
    return pd.DataFrame([row for part in parts for row in _rows(job, agent, threads, starts, part, grid)])


def _rows(
    job: Job,
    agent: Agent | None,
    threads: int | None,
    starts: np.ndarray,
    constants: Mapping[str, np.ndarray],
    grid: Grid,
) -> list[dict[str, float]]:
    scenario, controller = job.scenario, job.controller
    count = max(map(len, constants.values()), default=1)
    split: Split = "validation" if scenario.time.validation else "train"
    lanes = LaneEnv(
        scenario, count * len(starts), controller, split, threads=threads, keep_going=not controller.agent, grid=grid
    )
    with closing(wrap(lanes, controller.wrappers, scenario, job.seed)) as env:
        if lanes.action_names and not controller.agent:
            raise InputError(f"nothing sets '{lanes.action_names[0]}' in '{job.name}'. Add an `agent`, or a component.")
        options = {
            "start": np.tile(starts, count),
            "seeds": np.tile(episode_seeds(job.seed, "validation", len(starts)), count),
            "parameters": {name: np.repeat(values, len(starts))[:, None] for name, values in constants.items()},
        }
        observations, _ = env.reset(seed=job.seed, options=options)
        totals = np.zeros((lanes.num_envs, len(lanes.term_names)))
        if controller.agent:
            agent = agent or agent_maker(job)(env=env, seed=job.seed)
            act = agent.act
            if offers(agent, Starting):
                agent.start(env)
            for step in range(scenario.time.steps):
                observations, _, _, _, info = env.step(np.asarray(act(observations)))
                totals += info["terms"] * (step >= scenario.time.warmup_steps)
        else:
            _run_compiled(lanes, totals)
    rows = []
    for own in np.arange(lanes.num_envs).reshape(count, -1):
        reward = kpis_of(lanes, totals, own)["reward"] / len(starts)
        rows.append(dict(zip(lanes.term_names, totals[own].mean(axis=0).tolist(), strict=True)) | {"reward": reward})
    return rows


def _run_compiled(lanes: LaneEnv, totals: np.ndarray) -> None:
    system, timing = lanes.system, lanes.scenario.time
    first, at_once = len(lanes.observation_names) + 1, max(1, VALUES_AT_ONCE // system.record.size)
    for done in range(0, timing.steps, at_once):
        rows = system.run(min(at_once, timing.steps - done))
        totals += rows[max(0, timing.warmup_steps - done) :, :, first : first + totals.shape[1]].sum(axis=0)
    totals[system.failed] = np.nan
