"""Compiled equations beside the FMU's own code, and what they cost to make, to load, to save and to keep."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import cosim
from benchmarks.cases import best_seconds, case
from benchmarks.processes import cost_of
from cosim.equations.program import compile_equations, kept_equations
from cosim.plants import list_plants, load_manifest

LANES, STEPS, LONG_RUN = 64, 200, 10**8


def _step_seconds(plant: str, fidelity: str, backend: str) -> float:
    """Inputs with a range of at most 1 are drawn within it, and the others within 1 % of their start."""
    with cosim.load(plant, LANES, step=1 if plant == "valve" else 900, fidelity=fidelity, backend=backend) as loaded:
        ports = loaded.component.inputs
        low, high = np.array(
            [(p.low, p.high) if p.high - p.low <= 1 else np.multiply(p.default, (0.99, 1.01)) for p in ports]
        ).T
        inputs = low + (high - low) * np.random.default_rng(0).random((STEPS, LANES, len(ports)))
        loaded.reset()
        return best_seconds(lambda: [loaded.step(row) for row in inputs], 5) / STEPS / LANES


def _against_native(plant: str) -> tuple[str, str]:
    fidelity = list(load_manifest(plant).fidelities)[-1]
    native, ours = (_step_seconds(plant, fidelity, backend) for backend in ("native", "equations"))
    return f"{plant} {fidelity}, {LANES} lanes", f"{ours * 1e6:.2f} µs a step, {native / ours:.1f}× `native`"


def _library_like() -> list[tuple[str, str]]:
    model, process = case("Building", 900, "Hydronic"), psutil.Process()
    load = partial(cosim.load, model.fmu, step=model.step, backend="equations")
    with load(LANES) as plant:
        began = time.perf_counter()
        compile_equations(kept_equations(plant.component.description), plant.inputs)
        compiling, before = time.perf_counter() - began, process.memory_info().rss
        with load(20 * LANES) as many:
            many.reset()
            many.run(model.random_inputs(4, 20 * LANES))
            memory = (process.memory_info().rss - before) / many.lanes
            saving, saved = best_seconds(many.snapshot), many.snapshot()
            restoring = best_seconds(partial(many.restore, saved))
    with tempfile.TemporaryDirectory() as folder:
        simulate = ("cosim", "simulate", model.fmu, "--stop", 900, "--step", 900, "--out", Path(folder, "out.csv"))
        whole = cost_of(*simulate)
    return [
        (f"Library-like, {len(many.states)} states: tracing and compiling", f"{compiling:.1f} s"),
        ("The same: one step by `cosim simulate`, from the cache", str(whole)),
        ("The same: memory for a lane", f"{memory / 1e3:.0f} kB"),
        (
            "The same: snapshot, restore",
            f"{saving / many.lanes * 1e6:.0f}, {restoring / many.lanes * 1e6:.0f} µs a lane",
        ),
    ]


def _long_run() -> tuple[str, str]:
    model, process = case("Zones", 1800), psutil.Process()
    inputs = model.random_inputs(1000, LANES)
    with cosim.load(model.fmu, LANES, step=model.step, backend="equations") as plant:
        sizes = []
        for episode in range(LONG_RUN // inputs[..., 0].size):
            sizes.append(process.memory_info().rss)
            plant.reset(start=model.step * (episode * LANES + np.arange(LANES)))
            plant.run(inputs)
        return (
            f"5 zones: {LONG_RUN:,} steps, each episode from a new start",
            f"{(sizes[-1] - sizes[len(sizes) // 20]) / 1e6:+.1f} MB after the first 5 %",
        )


def measure() -> list[tuple[str, str]]:
    return [*map(_against_native, list_plants()), *_library_like(), _long_run()]
