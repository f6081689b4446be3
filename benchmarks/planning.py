"""CPU time of a plan, and what a protector adds to a step."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

import cosim
from agents.mpc.controllers import Mpc
from agents.wrappers.protection import Protection

ENDLESS_BAND = {"measures.tdis_tot.lower": -50, "measures.tdis_tot.upper": 90}
MANY_ZONES = {"plants.building.settings.zones": 50}


def _seconds(env: Any, actions: Iterator[np.ndarray], count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        env.step(next(actions))
    return (time.process_time() - start) / count


def _plans(scenario: str, steps: int = 48, changes: dict[str, int] | None = None, **settings: Any) -> str:
    with closing(cosim.make_lanes(scenario, 1, changes=changes)) as env:
        agent = Mpc(env, **settings)
        for seed in range(2):  # the first opens the predictors
            observations, _ = env.reset(seed=seed)
            agent.start(env)
            times = []
            for _ in range(steps if seed else 1):
                start = time.process_time()
                actions = agent.act(observations)
                times.append(time.process_time() - start)
                observations = env.step(actions)[0]
    later = times[agent.planner.hold :: agent.planner.hold]
    return f"{1e3 * np.mean(later):.0f} ms; the first of an episode, {1e3 * times[0]:.0f} ms"


def _steps(lanes: int, fidelity: str, changes: dict[str, int], count: int) -> list[float]:
    """A plain step and a protected one. They take turns, so that both meet the same load on the machine."""
    plain, inner = (cosim.make_lanes("hybrid-ddpg", lanes, fidelity=fidelity, changes=changes, threads=1) for _ in "ab")
    with closing(plain), closing(Protection(inner, fidelity="low")) as guarded:
        actions = iter(np.random.default_rng(0).uniform(0, 0.1, (20 * count, *plain.action_space.shape)))
        for env in (plain, guarded):
            env.reset(seed=0)
        rounds = [[_seconds(env, actions, count) for env in (plain, guarded)] for _ in range(10)]
    return np.median(rounds, axis=0).tolist()


def measure() -> list[tuple[str, str]]:
    figures = [
        ("A 24-hour plan for the hall's 5 zones, 48 steps on `low`", _plans("hybrid-ddpg")),
        (
            "A 24-hour plan for the office's 5 zones, 24 steps on `medium`",
            _plans("multizone", step=3600, fidelity="medium"),
        ),
        ("A 24-hour plan for the hall in 50 zones", _plans("hybrid-ddpg", 5, MANY_ZONES)),
    ]
    for lanes, fidelity in ((1, "low"), (64, "low"), (1, "high")):
        plain, guarded = _steps(lanes, fidelity, ENDLESS_BAND, 1000 // lanes)
        label = f"A step of {lanes} lane(s) of `{fidelity}` under a protector that does not intervene"
        figures.append((label, f"{1e6 * guarded:.0f} µs, {guarded / plain:.1f} times the plain step"))
    for lanes, zones, changes in ((1, 5, {}), (64, 5, {}), (1, 50, MANY_ZONES)):
        label = f"A step that the protector corrects, in {lanes} lane(s) of {zones} zones"
        figures.append((label, f"{1e3 * _steps(lanes, 'low', changes, 4)[1]:.1f} ms"))
    return figures


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
