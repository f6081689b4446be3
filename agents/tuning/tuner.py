"""The `pid` kind of tuner: a controller's gains come from a search, before it is trained or judged."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, FiniteFloat

from agents.tuning.loop import Loop, find_loop
from agents.tuning.stages import Options, Stage, StageName, Tuning
from cosim.base.errors import InputError, within
from cosim.results.jobs import Job
from cosim.scenario.schema import Controller, Scenario

# A run's jobs share their searches, which depend on neither the job's seed nor its agent.
_tunings: dict[str, Tuning] = {}


class PidTuner:
    def __init__(
        self,
        stages: Sequence[StageName] = ("heuristic", "clustered"),
        loop: str | None = None,
        setpoints: tuple[FiniteFloat, FiniteFloat] | None = None,
        log: Path | None = None,
        column: str | None = None,
        time_column: str | None = None,
        day_first: bool | None = None,
        timezone: str | None = None,
        decimal: Literal[".", ","] | None = None,
        derivative: bool = False,
        trials: Annotated[int, Field(ge=20, le=1000)] = 100,
        episodes: Annotated[int, Field(ge=1, le=1000)] = 8,
        random_seed: Annotated[int, Field(ge=0, lt=2**32)] = 0,
    ) -> None:
        if setpoints and setpoints[0] >= setpoints[1]:
            raise InputError("the set points need a lower end, then a higher one. Swap or widen them.")
        if log and "clustered" not in stages:
            raise InputError("only the stage 'clustered' reads a log. Add that stage, or leave the log out.")
        if column and not log:
            raise InputError(f"there is no log to take the column '{column}' from. Name its file.")
        self.stages, self.loop = stages, loop
        reading = {"time_column": time_column, "day_first": day_first, "timezone": timezone, "decimal": decimal}
        self.options = Options(setpoints, log, column, reading, derivative, trials, episodes, random_seed)

    def begin(self, scenario: Scenario, controller: Controller, threads: int | None = None) -> Tuning:
        loop = Loop(scenario, controller, find_loop(scenario, controller, self.loop), self.options.random_seed, threads)
        return Tuning(loop, self.options)

    def tune(self, job: Job, threads: int | None) -> tuple[dict[str, Any], dict[str, float], dict[str, pd.DataFrame]]:
        scenario, controller = job.scenario, job.controller
        with within(f"{scenario.place}: controllers.{job.name}.tuner"):
            loop = find_loop(scenario, controller, self.loop)
            if (key := self._key(scenario, controller, loop)) not in _tunings:
                _tunings[key] = self.begin(scenario, controller, threads)
            stages = _tunings[key].run(self.stages)
        sample_time, gains = _tunings[key].loop.sample_time, stages[-1].gains._asdict()
        owner = f'controllers."{job.name}".' * (loop in controller.components)
        changes = {f'{owner}components."{loop}".{name}': value for name, value in gains.items()}
        return changes, gains, _tables(stages, sample_time)

    def _key(self, scenario: Scenario, controller: Controller, loop: str) -> str:
        """All that a search depends on. An action that only adds to the PID is zero throughout."""
        parts = {name: part.model_dump() for name, part in (scenario.components | controller.components).items()}
        added = parts[loop].pop("added", None)
        actions = scenario.task.actions if controller.actions is None else controller.actions
        if added in [action.name for action in actions]:
            actions, added = [action for action in actions if action.name != added], None
        shared = {key: value for key, value in scenario.document.items() if key != "controllers"}
        facts = [shared, parts, list(controller.components), added, actions, controller.reward, loop, self.options]
        return json.dumps(facts, default=repr)


def _tables(stages: Sequence[Stage], sample_time: float) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = {}
    for stage in stages:
        costs = pd.DataFrame([(data, *pair) for data, pair in stage.costs.items()], columns=["data", "before", "found"])
        for name, table in {**stage.tables, "costs": costs}.items():
            if len(table):
                parts.setdefault(f"tuning_{name}", []).append(table.assign(stage=stage.name))
    gains = pd.DataFrame([stage.row(sample_time) for stage in stages])
    return {"tuning_gains": gains} | {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}
