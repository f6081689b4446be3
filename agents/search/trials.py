"""Scoring candidates on the validation episodes, and choosing among them."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agents.search.space import Key, changed, path_of
from cosim.base.errors import SimulationError
from cosim.master.network import CONSTANT
from cosim.results.jobs import Job
from cosim.runs.limits import limits_of
from cosim.runs.training import train
from cosim.runs.validation import validate
from cosim.scenario.assembly import Assembly
from cosim.scenario.loading import load_scenario
from cosim.scenario.rates import Grid

Numbers = tuple[float, ...]  # one for each key; none for the scenario's own values
# Both optimisers go by rank alone, so one number can put all that keep to the limits before all that do not.
_OVER_LIMIT, _FAILED = 1e100, 1e200
# Training aims at a limit and ends on either side of it. With no slack, that chance would decide, and not the reward.
_LEARNERS_SLACK = 0.05


@dataclass(frozen=True)
class Trial:
    numbers: Numbers
    effort: float  # below 1 for a rough score: the share of the training, or of the base steps
    found: Mapping[str, float]  # each measure and the reward; empty if it failed
    cost: float


class Trials:
    """Every candidate so far. The first is the controller as the scenario has it."""

    def __init__(self, job: Job, keys: Sequence[Key], threads: int | None) -> None:
        self.job, self.keys, self._threads = job, keys, threads
        self.limits = limits_of(job, threads)
        self._training_limits = limits_of(job, threads, in_training=True) if job.controller.stages else {}
        self._slack = _LEARNERS_SLACK if job.controller.stages else 1e-9
        self._inputs = _lane_inputs(job, keys)
        self.done: dict[tuple[Numbers, float], Trial] = {}

    @property
    def rough_effort(self) -> float:
        """That of a score at the longer base step of training. An agent's own work would not shrink with it."""
        scenario, controller = self.job.scenario, self.job.controller
        ratio = Assembly(scenario, controller).base_step / Assembly(scenario, controller, "train").base_step
        return 1.0 if controller.agent or ratio > 0.5 else ratio

    def costs(self, points: Sequence[Sequence[float]], effort: float = 1.0) -> list[float]:
        """For shares of the keys' ranges; an empty point is the start. Lower is better."""
        candidates = [tuple(map(Key.number, self.keys, point)) for point in points]
        groups: dict[Numbers | None, list[Numbers]] = {}
        for numbers in dict.fromkeys(candidates):
            if (numbers, effort) not in self.done:
                built_in = tuple(value for key, value in self.values(numbers).items() if key not in self._inputs)
                groups.setdefault(built_in if numbers else None, []).append(numbers)
        for group in groups.values():
            self._score(group, effort)
        return [self.done[numbers, effort].cost for numbers in candidates]

    def values(self, numbers: Numbers) -> dict[Key, float]:
        return dict(zip(self.keys, numbers, strict=False))

    def _score(self, group: Sequence[Numbers], effort: float) -> None:
        """Candidates that differ only in inputs, which run as the lanes of one system."""
        try:
            with warnings.catch_warnings(action="ignore"):  # the test gives those of the one that is chosen
                rows = self._run(group, effort)
        except (ValueError, SimulationError) as error:  # a network that has diverged gives the first
            if not group[0] and isinstance(error, ValueError):
                raise
            if len(group) > 1:
                for numbers in group:
                    self._score([numbers], effort)
                return
            rows = [{}]
        for numbers, row in zip(group, rows, strict=True):
            found = row if all(map(math.isfinite, row.values())) else {}
            self.done[numbers, effort] = Trial(numbers, effort, found, self._cost(found))

    def _run(self, group: Sequence[Numbers], effort: float) -> list[dict[str, float]]:
        job, agent = changed(self.job, self.values(group[0])), None
        if job.controller.stages:
            agent = train(_shortened(job, effort), self._threads, limits=self._training_limits, silent=True).agent
        columns = zip(self.keys, np.transpose(group), strict=False) if len(group) > 1 else ()
        constants = {self._inputs[key]: values for key, values in columns if key in self._inputs}
        grid: Grid = "train" if effort < 1 and not job.controller.stages else "test"
        return validate(job, agent, self._threads, constants, grid).to_dict("records")

    def exceeded(self, found: Mapping[str, float]) -> dict[str, float]:
        """By how much, as a share of each limit."""
        over = {name: (found[name] - limit) / (abs(limit) or 1.0) for name, limit in self.limits.items()}
        return {name: excess for name, excess in over.items() if excess > self._slack}

    def _cost(self, found: Mapping[str, float]) -> float:
        if not found:
            return _FAILED
        return _OVER_LIMIT * (1 + sum(over.values())) if (over := self.exceeded(found)) else -found["reward"]

    def best(self) -> Trial:
        """The earliest of equals, so the start unless one is better."""
        confirmed: set[Numbers] = {()}
        while True:
            best = min((trial for trial in self.done.values() if trial.effort == 1), key=lambda trial: trial.cost)
            if best.numbers in confirmed or not self._inputs:
                return best
            # A lane skips the checks that a scenario gets, such as of limits that cross.
            confirmed.add(best.numbers)
            self._score([best.numbers], 1.0)

    def rows(self, chosen: Trial) -> list[dict[str, Any]]:
        own = {key: math.nan if key.own is None else key.own for key in self.keys}
        return [
            {"trial": number, "chosen": trial is chosen, "effort": trial.effort}
            | {key.name: value for key, value in (own | self.values(trial.numbers)).items()}
            | dict(trial.found)
            for number, trial in enumerate(self.done.values(), 1)
        ]


def _lane_inputs(job: Job, keys: Sequence[Key]) -> dict[Key, str]:
    """The keys that can differ by lane. An agent may read the scenario, or learn from all lanes at once."""
    if job.controller.agent:
        return {}
    wires = Assembly(job.scenario, job.controller).network.wires
    constants = {wire.source.port.name for own in wires.values() for wire in own if wire.source.node == CONSTANT}
    names = {key: ".".join(path[1:]) for key in keys if (path := path_of(key.name))[0] == "components"}
    return {key: name for key, name in names.items() if name in constants}


def _shortened(job: Job, effort: float) -> Job:
    stages = enumerate(job.controller.stages, 1)
    changes = {f'controllers."{job.name}".stages.{n}.steps': math.ceil(stage.steps * effort) for n, stage in stages}
    return replace(job, scenario=load_scenario(job.scenario, changes))
