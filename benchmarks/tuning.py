"""How long the stages of PID tuning take on the valve. With --grid, how near stage 1 comes to a dense grid's best."""

import sys
import time

import numpy as np

from agents.tuning.profiles import generic_profile
from agents.tuning.search import search
from agents.tuning.stages import Tuning
from agents.tuning.tuner import PidTuner
from cosim.scenario.loading import load_scenario

GRID, SEARCHES = 41, 5


def _begin() -> Tuning:
    scenario = load_scenario("valve-tuning")
    return PidTuner(loop="valve_command").begin(scenario, scenario.controller("pi-heuristic"))


def measure() -> list[tuple[str, str]]:
    figures, tuning = [], _begin()
    for label, work in {
        "PID tuning: the step test": _begin,
        "PID tuning: 100 candidates on generic steps": lambda: tuning.run(["heuristic"]),
        "PID tuning: clustering a year, then 50 candidates": lambda: tuning.run(["heuristic", "clustered"]),
    }.items():
        began, cpu = time.perf_counter(), time.process_time()
        work()
        figures.append((label, f"{time.perf_counter() - began:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"))
    return figures


def against_grid() -> list[tuple[str, str]]:
    """Each search balances its own weights, so the grid is scored anew for each."""
    tuning, axis, figures = _begin(), np.linspace(0, 1, GRID), []
    textbook = tuning.run([])[0].gains
    with tuning.profile_cost(generic_profile(tuning.limits, tuning.loop.steps)) as cost:
        grid = np.vstack([cost.terms(tuning.box.gains(np.column_stack([np.full(GRID, row), axis]))) for row in axis])
        for seed in range(SEARCHES):
            costs = search(cost, tuning.box, textbook, tuning.options.trials, seed)[1].cost
            best = np.nanmin(grid @ cost.weights)
            text = f"{costs.min() / best - 1:+.1%} against the grid's best; the textbook's gains {costs[0] / best - 1:+.0%}"
            figures.append((f"Search with seed {seed}", text))
    return figures


if __name__ == "__main__":
    for label, figure in against_grid() if "--grid" in sys.argv else measure():
        print(f"{label}: {figure}")
