"""What a run keeps and says about the learned models that it used."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from cosim.learned.fidelity import learned_model
from cosim.learned.model import DESCRIPTION, Model
from cosim.results.jobs import Job
from cosim.scenario.schema import LEARNED


def models_of(job: Job) -> list[tuple[str, Model]]:
    """Each learned plant of the job and of its stages."""
    return [
        (name, learned_model(scenario, name))
        for scenario in job.scenarios()
        for name, plant in scenario.plants.items()
        if plant.fidelity == LEARNED
    ]


def keep_models(job: Job, folder: Path) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
    """Saves the job's models under `folder`. Returns a summary column and a table of errors."""
    rows = []
    for name, model in models_of(job):
        place = folder / f"{name}-{model.digest[:8]}"
        with FileLock(folder / ".lock"):
            if not (place / DESCRIPTION).exists():
                model.save(place)
        units = {port.name: port.unit for port in model.signals.outputs}
        rows += [
            {"model": place.name, "output": output, "unit": units[output], **errors}
            for output, errors in model.errors.items()
        ]
    if not rows:
        return {}, {}
    table = pd.DataFrame(rows).drop_duplicates()
    return {"model_error": (table["free_run"] / table["spread"]).mean()}, {"model_errors": table}
