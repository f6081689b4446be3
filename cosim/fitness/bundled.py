"""A scenario of one's own for a bundled plant: it extends the plant's, and shows what there is to change."""

from collections.abc import Mapping
from typing import Any

from cosim.fitness.rounding import as_duration
from cosim.fitness.starter import LANES, TRAINING_STEPS, learner, toml
from cosim.folders import SCENARIOS
from cosim.scenario.assembly import resolved
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import FORMAT


def extension_of(plant: Mapping[str, Any], step: float | None) -> str:
    name = plant["model"]
    node = next(node for node, spec in load_scenario(name).plants.items() if spec.model == name)
    changes = {f"plants.{node}.{key}": value for key, value in plant.items() if key != "model"}
    changes |= {"time.step": as_duration(step)} if step else {}
    scenario = load_scenario(name, changes)
    resolved(scenario, scenario.plants[node])  # refuses a wrong fidelity or setting now
    lines = [f"format = {FORMAT}", f"extends = {toml(name)}"]
    lines += [f"{key} = {toml(value)}" for key, value in changes.items()]
    if not any(controller.stages for controller in scenario.controllers.values()):
        lines += ["", *learner(TRAINING_STEPS, LANES)]
    inherited = (SCENARIOS / f"{name}.toml").read_text(encoding="utf-8").splitlines()
    lines += [
        "",
        f"# All else comes from the bundled scenario '{name}', below. A key that you set here wins over it.",
        "#",
    ]
    return "\n".join([*lines, *(f"# {line}".rstrip() for line in inherited)]) + "\n"
