"""How long PID tuning and a search take. With --grid, how near PID tuning's stage 1 comes to a dense grid's best."""

import sys
import time

import numpy as np

from agents.search.tuner import Search
from agents.tuning.profiles import generic_profile
from agents.tuning.search import search
from agents.tuning.stages import Tuning
from agents.tuning.tuner import PidTuner
from cosim.base.cores import usable_cores
from cosim.base.ranges import Range
from cosim.results.jobs import plan
from cosim.scenario.loading import load_scenario

GRID, SEARCHES = 21, 5


def _begin() -> Tuning:
    scenario = load_scenario("valve-tuning")
    return PidTuner(loop="valve_command").begin(scenario, scenario.controller("pi-heuristic"))


def _search(keys: dict[str, Range], trials: int = 100) -> None:
    job = next(job for job in plan(load_scenario("house"), [None]) if job.name == "pi")
    Search(keys, trials).tune(job, usable_cores())


def measure() -> list[tuple[str, str]]:
    figures, tuning = [], _begin()
    gains = {f"components.stage.{name}": Range(low=0.2, high=5, log=True, relative=True) for name in ("kp", "ki")}
    _search(gains, 2)  # compiles and imports
    for label, work in {
        "PID tuning: the step test": _begin,
        "PID tuning: 100 candidates on generic steps": lambda: tuning.run(["heuristic"]),
        "PID tuning: clustering a year, then 50 candidates": lambda: tuning.run(["heuristic", "clustered"]),
        "Search on `house`: 100 candidates of two gains, as lanes": lambda: _search(gains),
        "Search on `house`: 100 candidates of gains and set points, a run each": lambda: _search({}),
    }.items():
        began, cpu = time.perf_counter(), time.process_time()
        work()
        figures.append((label, f"{time.perf_counter() - began:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"))
    return figures


def _grid(centre: np.ndarray, reach: float) -> np.ndarray:
    axes = [np.linspace(max(middle - reach, 0), min(middle + reach, 1), GRID) for middle in centre]
    return np.stack(np.meshgrid(*axes), axis=-1)


def against_grid() -> list[tuple[str, str]]:
    """A grid over the whole box, and one five times finer around its best point. Each search has its own weights."""
    tuning, figures = _begin(), []
    box, textbook = tuning.box, tuning.run([])[0].gains
    with tuning.profile_cost(generic_profile(tuning.limits, tuning.loop.steps)) as cost:
        coarse = _grid(np.full(2, 0.5), 0.5)
        terms = np.vstack([cost.terms(box.gains(row)) for row in coarse])
        cost.balance(terms)
        fine = _grid(coarse.reshape(-1, 2)[np.nanargmin(terms @ cost.weights)], 2 / (GRID - 1))
        terms = np.vstack([terms, *(cost.terms(box.gains(row)) for row in fine)])
        for seed in range(SEARCHES):
            costs = search(cost, box, textbook, tuning.options.trials, seed)[1].cost
            found, rule = np.array([costs.min(), costs[0]]) / np.nanmin(terms @ cost.weights) - 1
            figures.append((f"Seed {seed}", f"{found:+.1%} against the grid's best; the textbook's gains {rule:+.0%}"))
    return figures


if __name__ == "__main__":
    for label, figure in against_grid() if "--grid" in sys.argv else measure():
        print(f"{label}: {figure}")
