"""BOPTEST's `time_rat`: what an agent and its wrappers take to control one building."""

import time
import warnings
from contextlib import closing

import numpy as np

from cosim.environment.lanes import LaneEnv
from cosim.environment.making import wrap
from cosim.environment.protocols import Agent, Starting, offers
from cosim.results.jobs import Job
from cosim.runs.training import agent_maker

_SHARE_OF_TEST = 0.25
_LEAST_SECONDS = 0.02


def time_ratio(job: Job, agent: Agent | None, of_all_lanes: float) -> float:
    """Lanes share much of a policy's work and none of a planner's, so one lane is run alone. It changes `agent`."""
    timing = job.scenario.time
    if agent is None or len(timing.test_starts()) == 1 or getattr(agent, "couples_lanes", False):
        return of_all_lanes
    budget = max(_LEAST_SECONDS, _SHARE_OF_TEST * of_all_lanes * timing.length)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the test has given them
            seconds = _step_seconds(job, agent, budget)
    except Exception:  # an agent that cannot run alone has still passed its test
        return of_all_lanes
    # The first step may plan the whole episode.
    return float(seconds[0] + np.mean(seconds[1:] or 0.0) * (timing.steps - 1)) / timing.length


def _step_seconds(job: Job, agent: Agent, budget: float) -> list[float]:
    """Of the first test episode, until the steps after the first have taken `budget` seconds."""
    scenario, seconds, deadline = job.scenario, list[float](), np.inf
    lanes = LaneEnv(scenario, 1, job.controller, "test", trace=True, threads=1)
    with closing(wrap(lanes, job.controller.wrappers, scenario, job.seed)) as env:
        observations, _ = env.reset(seed=job.seed, options={"start": scenario.time.test_starts()[:1]})
        if not job.controller.stages:
            agent = agent_maker(job)(env=env, seed=job.seed)
        last = time.perf_counter() - lanes.system.seconds
        if offers(agent, Starting):
            agent.start(env)
        while len(seconds) < scenario.time.steps and time.perf_counter() < deadline:
            observations = env.step(np.asarray(agent.act(observations)))[0]
            now = time.perf_counter()
            seconds.append(now - lanes.system.seconds - last)
            last, deadline = now - lanes.system.seconds, min(deadline, now + budget)
    return seconds
