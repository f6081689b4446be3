"""Growth of resident memory over long training, on the models that make OpenModelica's runtime leak."""

import psutil

import cosim
from benchmarks.cases import Case, case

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


def measure() -> list[tuple[str, str]]:
    models = {"Zones": case("Zones", 1800), "Switching": case("Switching", 300), "Allocating": case("Allocating", 10)}
    return [
        (f"{name}: {STEPS:,} steps in {episodes:,} episodes", growth(model, episodes))
        for name, model in models.items()
        for episodes in (RESETS, LANES)
    ]
