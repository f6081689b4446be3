"""Growth of resident memory on the models that make OpenModelica's runtime leak, and its peak near the size limits."""

import tempfile
from pathlib import Path

import psutil
import pyarrow.parquet as pq

import cosim
from benchmarks.cases import Case, case
from benchmarks.processes import cost_of
from cosim.build.description import describe
from cosim.models import resolve_model
from cosim.simulation.command import MAX_VALUES

STEPS, RESETS, LANES = 2_000_000, 5_000, 4


def growth(model: Case, episodes: int) -> str:
    inputs, process = model.random_inputs(STEPS // episodes, LANES), psutil.Process()
    with cosim.load(model.fmu, LANES, step=model.step, inputs=model.inputs, outputs=model.outputs) as plant:
        plant.reset()
        plant.run(inputs[:100])
        before = process.memory_info().rss
        for _ in range(episodes // LANES):
            plant.reset()
            for first in range(0, len(inputs), 1000):
                plant.run(inputs[first : first + 1000])
        return f"{(process.memory_info().rss - before) / 1e6:+.1f} MB"


def largest_job(episode: str) -> tuple[str, str]:
    """The office for a year, at a step that all but fills the limit on trajectories."""
    time = f'time={{step = "4s", episode = "{episode}", test = [["0d", "1y"]]}}'
    changes = (f"--set={change}" for change in (time, "task.observations=[]", "controllers.rule=false"))
    with tempfile.TemporaryDirectory() as folder:
        cost = cost_of("cosim", "run", "multizone", "--fidelity", "low", *changes, "--out", folder)
        stored = pq.read_metadata(next(Path(folder).glob("trajectories/*")))
    values = stored.num_rows * stored.num_columns
    return f"`cosim run`: {values / 1e6:.0f} million values stored, in episodes of {episode}, with the report", str(
        cost
    )


def largest_simulation() -> tuple[str, str]:
    columns = len(describe(resolve_model("multizone", fidelity="low").path).shown) + 1
    rows = int(0.99 * MAX_VALUES / columns)
    with tempfile.TemporaryDirectory() as folder:
        span = ("--stop", rows, "--step", 1, "--out", Path(folder, "out.csv"))
        cost = cost_of("cosim", "simulate", "multizone", "--fidelity", "low", *span)
    return f"`cosim simulate`: {rows * columns / 1e6:.0f} million values", str(cost)


def measure() -> list[tuple[str, str]]:
    models = {"Zones": case("Zones", 1800), "Switching": case("Switching", 300), "Allocating": case("Allocating", 10)}
    return [
        (f"{name}: {STEPS:,} steps in {episodes:,} episodes", growth(model, episodes))
        for name, model in models.items()
        for episodes in (RESETS, LANES)
    ] + [largest_job("1y"), largest_job("1d"), largest_simulation()]
