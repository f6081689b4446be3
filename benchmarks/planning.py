"""CPU time of a plan, and what a protector adds to a step."""

import resource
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


def _plans(scenario: str, steps: int = 96, changes: dict[str, Any] | None = None) -> str:
    with closing(cosim.make_lanes(scenario, 1, changes=changes, threads=1)) as env, closing(Mpc(env)) as agent:
        observations, _ = env.reset(seed=0)
        times: dict[int, list[float]] = {}
        for _ in range(steps):
            reach = agent.staging.edges(round(env.system.times[0] / env.scenario.time.step), is_first=False)[-1]
            start = time.process_time()
            actions = agent.act(observations)
            times.setdefault(reach if times else 0, []).append(1e3 * (time.process_time() - start))
            observations = env.step(actions)[0]
        day, states = np.mean(times[agent.staging.steps]), agent.observer.shadow.state_count
    first, later = times.pop(0)[0], np.concatenate([*times.values()])
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{day:.0f} ms for {states} states; the mean step {later.mean():.0f} ms, and the first {first:.0f} ms; "
        f"the process has taken {memory:.0f} MB"
    )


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
        ("A 24-hour plan for the demo's office", _plans("multizone")),
        ("The same in 15 zones", _plans("multizone", 48, {"plants.building.settings.zones": 15})),
        ("A 24-hour plan for the hall's 5 zones on `low`", _plans("hybrid-ddpg", 48)),
        ("The same in 50 zones", _plans("hybrid-ddpg", 48, MANY_ZONES)),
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
