"""Time for fleets with the hybrid strategy through January, and for one recommendation from the largest's reports.

Other sizes can be given as arguments, as in `python benchmarks/fleet.py 1000 10000`.
"""

import sys
import time
from collections.abc import Sequence
from contextlib import closing

import numpy as np

import cosim
from agents.fleet.home.agent import FleetAgent
from agents.fleet.model.records import REQUEST, Strategy, recast


def _run(homes: int) -> FleetAgent:
    changes = {"time.repeats": homes, "time.test": [["01-01", "01-31"]]}
    lanes = cosim.make_lanes("thermostat-fleet", homes, controller="hybrid", split="test", changes=changes)
    with closing(lanes) as env:
        observations, _ = env.reset(seed=0)
        agent = FleetAgent(env, 0, "hybrid")
        for _ in range(env.scenario.time.steps):
            observations, *_ = env.step(agent.act(observations))
    return agent


def measure(sizes: Sequence[int] = (250, 1000)) -> list[tuple[str, str]]:
    figures = []
    _run(1)  # builds the FMU and compiles the kernels
    for homes in sizes:
        start, cpu = time.perf_counter(), time.process_time()
        agent = _run(homes)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        figure = f"{seconds:.1f} s ({cpu:.1f} s of CPU, {1000 * cpu / homes:.0f} ms a home)"
        figures.append((f"{homes:,} homes for 30 days", figure))

    client = agent.client
    assert client
    requests = recast(np.random.default_rng(0).choice(np.concatenate(agent.reports), 500), REQUEST)
    for strategy in (Strategy.GRADLEARN, Strategy.NEURAL, Strategy.HYBRID):
        times = []
        for request in requests[:, None]:
            start = time.perf_counter()
            client.advise(request, strategy)
            times.append(1000 * (time.perf_counter() - start))
        label = f"A recommendation from {client.acknowledged:,} reports, {strategy.name.lower()}"
        figures.append((label, "median {:.2f} ms, 99th percentile {:.2f} ms".format(*np.percentile(times, [50, 99]))))
    return figures


if __name__ == "__main__":
    for label, figure in measure([int(size) for size in sys.argv[1:]]) if sys.argv[1:] else measure():
        print(f"{label}: {figure}")
