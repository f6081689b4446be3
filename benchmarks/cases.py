"""The benchmarks' models with random inputs, and a fair way to time them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosim.build.description import describe
from cosim.models import resolve_model


@dataclass(frozen=True)
class Case:
    fmu: Path
    step: float
    inputs: list[str]
    outputs: list[str]
    low: np.ndarray
    high: np.ndarray

    def random_inputs(self, *shape: int) -> np.ndarray:
        """New values at every step, as an exploring agent gives."""
        return np.random.default_rng(0).uniform(self.low, self.high, (*shape, len(self.inputs)))


def case(name: str, step: float, package: str = "Cases", **settings: int) -> Case:
    source = Path(__file__).with_name(f"{package}.mo")
    fmu = resolve_model(source, model_name=f"{package}.{name}", settings=settings).path
    inputs = describe(fmu).having("input")
    outputs = [port.name for port in describe(fmu).having("output") if not port.discrete]
    low, high = np.array([(port.low, port.high) for port in inputs]).T
    return Case(fmu, step, [port.name for port in inputs], outputs, low, high)


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of a few runs, for us and for peers alike: other load only ever slows a run."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
