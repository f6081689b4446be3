"""CPU time of a plan, and what a protector adds to a step."""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

import cosim
from agents.mpc.controllers import Mpc
from agents.wrappers.protection import Protection

ENDLESS_BAND = {"measures.tdis_tot.lower": -50, "measures.tdis_tot.upper": 90}


def _seconds(work: Callable[[], object], count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        work()
    return (time.process_time() - start) / count


def _plans(scenario: str, **settings: object) -> str:
    with closing(cosim.make_lanes(scenario, 1)) as env:
        agent = Mpc(env, **settings)
        for seed in range(2):  # the first opens the predictors
            observations, _ = env.reset(seed=seed)
            agent.start(env)
            times = []
            for _ in range(1 + 47 * seed):
                start = time.process_time()
                actions = agent.act(observations)
                times.append(time.process_time() - start)
                observations = env.step(actions)[0]
    later = times[agent.planner.hold :: agent.planner.hold]
    return f"{1e3 * np.mean(later):.0f} ms; the first of an episode, {1e3 * times[0]:.0f} ms"


def _step(lanes: int, fidelity: str, protected: bool, changes: dict[str, int], count: int) -> float:
    env = cosim.make_lanes("hybrid-ddpg", lanes, fidelity=fidelity, changes=changes, threads=1)
    with closing(Protection(env, fidelity="low") if protected else env) as env:
        env.reset(seed=0)
        actions = iter(np.random.default_rng(0).uniform(0, 0.1, (5 * count, lanes, 5)))
        return min(_seconds(lambda: env.step(next(actions)), count) for _ in range(5))


def measure() -> list[tuple[str, str]]:
    figures = [
        ("A 24-hour plan for the hall's 5 zones, 48 steps on `low`", _plans("hybrid-ddpg")),
        (
            "A 24-hour plan for the office's 5 zones, 24 steps on `medium`",
            _plans("multizone", step=3600, fidelity="medium"),
        ),
    ]
    for lanes, fidelity in ((1, "low"), (64, "low"), (1, "high")):
        plain, guarded = (_step(lanes, fidelity, protected, ENDLESS_BAND, 2000 // lanes) for protected in (False, True))
        label = f"A step of {lanes} lane(s) of `{fidelity}` under a protector that does not intervene"
        figures.append((label, f"{1e6 * guarded:.0f} µs, {guarded / plain:.1f} times the plain step"))
    return [*figures, ("A step that the protector corrects", f"{1e3 * _step(1, 'low', True, {}, 40):.1f} ms")]


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
