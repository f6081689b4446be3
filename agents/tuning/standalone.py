"""Tuning one loop outside a run, as `cosim tune` does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agents.tuning.stages import READING
from agents.tuning.tuner import PidTuner
from cosim.base.errors import within
from cosim.base.kinds import prepare
from cosim.scenario.loading import at_fidelity, load_scenario

FORMAT = 1


def tune_scenario(
    source: str | Path,
    changes: Mapping[str, Any],
    fidelity: str | None,
    controller: str | None,
    settings: Mapping[str, Any],
) -> dict[str, Any]:
    """The gains and how they were found, as plain data. `settings` go before those of the controller's own tuner."""
    scenario = at_fidelity(load_scenario(source, changes), fidelity)
    with_pid = (
        name
        for name, each in scenario.controllers.items()
        if each.tuner or any(part.kind == "pid" for part in each.components.values())
    )
    chosen = scenario.controller(controller or next(with_pid, None))
    own = chosen.tuner.settings if chosen.tuner and chosen.tuner.kind == "pid" else {}
    if "log" in settings or "clustered" not in settings.get("stages", ["clustered"]):
        own = {name: value for name, value in own.items() if name not in ("log", "column", *READING)}
    tuner = prepare(PidTuner, own | dict(settings), scenario.folders)()
    with within(scenario.place):
        tuning = tuner.begin(scenario, chosen)
    stages, sample_time = tuning.run(tuner.stages), tuning.loop.sample_time
    gains = stages[-1].gains
    return {
        "format": FORMAT,
        "loop": tuning.loop.name,
        "sample_time": sample_time,
        "parallel": gains._asdict(),
        "standard": gains.standard(),
        "stages": [stage.row(sample_time) | {"costs": stage.costs} for stage in stages],
    }
