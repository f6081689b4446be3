"""The `search` kind of tuner: a controller's numbers are those that do best on the validation episodes."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, Field, NonNegativeInt

from agents.search.optimisers import evolve, prune
from agents.search.space import changes_of, keys_of
from agents.search.trials import Trials
from cosim.base.errors import InputError, ModelWarning, within
from cosim.base.ranges import Range
from cosim.results.jobs import Job
from cosim.runs.sharing import once
from cosim.runs.work import Checking, Tuner

_SIMULATIONS_PER_KEY, _AGENT_RUNS_PER_KEY, _TRAININGS = 60, 12, 16


def _dotted(table: Any) -> Any:
    """TOML reads an unquoted `components.name.kp` as tables within tables."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        is_range = not isinstance(value, dict) or any(
            key in Range.model_fields
            and not isinstance(own, dict | str)
            and (key == "choices") == isinstance(own, list)
            for key, own in value.items()
        )
        flat |= {name: value} if is_range else {f"{name}.{key}": own for key, own in _dotted(value).items()}
    return flat


class Search(Tuner, Checking):
    """`keys` gives a range for each key within the controller's table. `trials` is the most candidates to try."""

    def __init__(
        self,
        keys: Annotated[Mapping[str, Range], BeforeValidator(_dotted)] = {},
        trials: Annotated[int, Field(ge=2, le=1_000_000)] | None = None,
        random_seed: NonNegativeInt = 0,
    ) -> None:
        self._ranges, self._trials, self._seed = keys, trials, random_seed

    def check(self, job: Job) -> None:
        scenario = job.scenario
        with within(f"{scenario.place}: controllers.{job.name}.tuner"):
            if not (scenario.time.validation or scenario.time.train):
                raise InputError("settings are never chosen on the test periods. Add time.validation or time.train.")
            if not (any(scenario.reward.values()) or scenario.constraints):
                raise InputError("there is nothing to search for. Give a measure a weight under [reward].")
            keys_of(job, self._ranges)

    def tune(self, job: Job, threads: int | None) -> tuple[dict[str, Any], dict[str, float], dict[str, pd.DataFrame]]:
        # All seeds share one choice, so that they remain repeats of one controller.
        job = replace(job, seed=self._seed)
        with within(f"{job.scenario.place}: controllers.{job.name}.tuner"):
            found = once(f"search {job.basis}", partial(self._search, job, threads))
        for name, text in found["missed"].items():
            warnings.warn(ModelWarning(job.name, f"constraint on {name}", text), stacklevel=1)
        return found["changes"], found["figures"], {"search": pd.DataFrame(found["rows"])}

    def _search(self, job: Job, threads: int | None) -> dict[str, Any]:
        keys = keys_of(job, self._ranges)
        trials = Trials(job, keys, threads)
        if job.controller.stages:
            prune(trials, self._trials or _TRAININGS, self._seed)
        else:
            usual = len(keys) * (_AGENT_RUNS_PER_KEY if job.controller.agent else _SIMULATIONS_PER_KEY)
            evolve(trials, self._trials or usual, self._seed)
        best, start = trials.best(), trials.done[(), 1.0]
        figures = {
            f"search_{name}": own.found["reward"] for name, own in (("start", start), ("best", best)) if own.found
        }
        missed = {
            name: f"no candidate met the constraints on validation. The nearest has {name} = {best.found[name]:.4g} in "
            f"a mean episode, against {trials.limits[name]:.4g}. Widen the search's ranges, or ease the constraint."
            for name in (trials.exceeded(best.found) if best.found else ())
        }
        changes = changes_of(job, trials.values(best.numbers))
        return {"changes": changes, "figures": figures, "rows": trials.rows(best), "missed": missed}
