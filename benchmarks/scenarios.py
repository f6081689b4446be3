"""Every bundled scenario through `cosim run`, cut small, and with ten times the test lanes, training and tuning."""

import json
import tempfile
from pathlib import Path

from benchmarks.processes import cost_of
from cosim.scenario.loading import list_scenarios, load_scenario


def _sized(name: str, size: int) -> list[str]:
    """One seed, test episode and point of the sweep. Size 10 has a tenth of the training, and 200 tuning trials."""
    scenario = load_scenario(name)
    changes: dict[str, object] = {"seeds": 1, "time.repeats": size * max(1, scenario.time.repeats // 20)}
    start = scenario.time.test[0][0]
    changes["time.test"] = [[start, start + scenario.time.length]]
    changes |= {f"sweep.{json.dumps(key)}": values[:1] for key, values in scenario.sweep.items() if key != "variables"}
    if "variables" in scenario.sweep:
        changes["sweep.variables"] = [{}]
    for label, controller in scenario.controllers.items():
        if controller.tuner:
            changes[f"controllers.{label}.tuner.trials"] = 20 * size
        for number, stage in enumerate(controller.stages, 1):
            changes[f"controllers.{label}.stages.{number}.steps"] = size * (stage.steps // 100)
    return [f"--set={key}={json.dumps(value)}" for key, value in changes.items()]


def measure() -> list[tuple[str, str]]:
    figures = []
    for name in list_scenarios():
        with tempfile.TemporaryDirectory() as folder:
            costs = [cost_of("cosim", "run", name, *_sized(name, n), "--out", Path(folder, str(n))) for n in (1, 10)]
        figures.append((name, "; ten times: ".join(map(str, costs))))
    return figures
