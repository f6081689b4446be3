"""What a report compares: the jobs of one or more runs, grouped over their seeds."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cosim.base.errors import InputError, suggest
from cosim.report.intervals import Estimate, mean_of
from cosim.report.style import colour
from cosim.report.wording import KNOWN_FIGURES, shortest_endings, unit_text
from cosim.results.folder import RunFolder
from cosim.results.reading import Results
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario

_LEVELS = {"learned": -1, "low": 0, "medium": 1, "high": 2}


@dataclass(eq=False)
class Group:
    """One controller at one fidelity and point of the sweep, over all its seeds."""

    run: Results
    controller: str
    label: str  # the controller, after its run's name when several runs are compared
    fidelity: str
    point: dict[str, str]  # as text
    case: str = ""  # what tells it from the same controller's other groups
    jobs: list[dict[str, Any]] = field(default_factory=list)

    @property
    def key(self) -> str:
        """The job of its first seed, which stands for it wherever trajectories are shown."""
        return self.jobs[0]["key"]

    @cached_property
    def scenario(self) -> Scenario:
        return load_scenario(self.run.scenario, self.jobs[0]["point"])

    @cached_property
    def test(self) -> tuple[float, ...]:
        """Equal for groups that met the same test episodes."""
        timing = self.scenario.time
        return timing.warmup, timing.episode, *timing.test_starts().tolist()

    @cached_property
    def episodes(self) -> pd.DataFrame:
        return pd.read_parquet(self.run.folder.table("episodes", self.key))

    def values(self, name: str) -> np.ndarray:
        return np.array([job["figures"].get(name) for job in self.jobs], dtype=float)

    def mean(self, name: str) -> Estimate:
        return mean_of(self.values(name))


@dataclass(frozen=True)
class Pairing:
    """How two groups are set against each other: seed by seed, or else test episode by test episode."""

    group: Group
    reference: Group

    @cached_property
    def _seeds(self) -> tuple[np.ndarray, ...]:
        seeds = [[job["seed"] for job in group.jobs] for group in (self.group, self.reference)]
        return np.intersect1d(seeds[0], seeds[1], return_indices=True)[1:]

    @property
    def by_seed(self) -> bool:
        return len(self._seeds[0]) > 1

    @property
    def text(self) -> str:
        count, noun = (len(self._seeds[0]), "seed") if self.by_seed else (len(self.group.episodes), "test episode")
        return f"{count} {noun}{'s' * (count != 1)}"

    def difference(self, name: str) -> Estimate:
        if self.by_seed:
            return mean_of(self.group.values(name)[self._seeds[0]] - self.reference.values(name)[self._seeds[1]])
        ours, theirs = self._by_episode(self.group, name), self._by_episode(self.reference, name)
        if ours is None or theirs is None:
            return Estimate(self.group.mean(name).value - self.reference.mean(name).value)
        return mean_of(ours - theirs).times(len(ours))

    @staticmethod
    def _by_episode(group: Group, name: str) -> np.ndarray | None:
        """None for a figure that is not a sum over episodes, such as a peak: resampling says nothing true of it."""
        episodes = group.run.table("episodes", [job["key"] for job in group.jobs]) if group.jobs[1:] else group.episodes
        if name not in episodes:
            return None
        values = episodes[name].to_numpy().reshape(len(group.jobs), -1).mean(axis=0)
        return values if np.isclose(values.sum(), group.mean(name).value, rtol=1e-9, atol=0) else None


class Comparison:
    def __init__(self, folders: Sequence[RunFolder], baseline: str | None = None) -> None:
        self.runs = {name: Results(folder) for name, folder in zip(_run_names(folders), folders, strict=True)}
        self.groups: list[Group] = []
        for name, run in self.runs.items():
            if not run.jobs:
                raise InputError(f"{run.folder.path} has no finished job to report. Run its scenario to the end.")
            self.groups += _groups(run, f"{name}/" * (len(self.runs) > 1))
        self.scenario = self.groups[0].run.scenario
        self.colours = {label: colour(n) for n, label in enumerate(distinct(group.label for group in self.groups))}
        self.baseline = self._choose_baseline(baseline)
        self._bases = {(g.fidelity, *g.point.items()): g for g in self.groups if g.label == self.baseline}
        self._units = self._gather_units()
        self._online = {f"online_{name.removesuffix('_tot')}": name for name in self._units}
        self.kpis = [*self._units, *["reward"] * any(run.scenario.reward for run in self.runs.values())]
        keys = distinct(key for group in self.groups for key in group.point)
        self.swept = dict(zip(keys, shortest_endings([key.split(".") for key in keys], "."), strict=True))
        several = {run: len({job["fidelity"] for job in run.jobs}) > 1 for run in self.runs.values()}
        self.cases: dict[str, list[Group]] = {}
        for group in sorted(self.groups, key=lambda group: -fidelity_rank(group.fidelity)):
            settings = [f"{self.swept[key]} = {value}" for key, value in group.point.items()]
            group.case = ", ".join([group.fidelity] * several[group.run] + settings)
            self.cases.setdefault(group.case, []).append(group)

    def _choose_baseline(self, asked: str | None) -> str:
        labels = {name: group.label for group in reversed(self.groups) for name in (group.controller, group.label)}
        if asked is not None and asked not in labels:
            raise InputError(f"There is no controller '{asked}' to take as the baseline. {suggest(asked, labels)}")
        # The scenario's own baseline is missing if its jobs failed.
        return labels.get(asked or self.scenario.report.baseline or "", self.groups[0].label)

    def _gather_units(self) -> dict[str, str]:
        units: dict[str, str] = {}
        for run in self.runs.values():
            for name, unit in {name: unit for job in run.jobs for name, unit in job["units"].items()}.items():
                if units.setdefault(name, unit) != unit:
                    raise InputError(
                        f"{run.folder.path} measures '{name}' in '{unit}', and an earlier run in '{units[name]}'. "
                        "Report them apart."
                    )
        return units

    def title(self, name: str) -> str:
        if name in self._online:
            return f"{self.title(self._online[name])} in training"
        return KNOWN_FIGURES.get(name, (name, ""))[0]

    def unit(self, name: str) -> str:
        return unit_text(self._units.get(self._online.get(name, name), KNOWN_FIGURES.get(name, (name, ""))[1]))

    def axis(self, name: str) -> str:
        return f"{self.title(name)} ({self.unit(name)})" if self.unit(name) else self.title(name)

    def better(self, name: str) -> int:
        """1 if more is better, -1 if less is, and 0 if the scenario does not say."""
        usual = 1 if name == "reward" else -(name in KNOWN_FIGURES)
        return int(np.sign(self.scenario.reward.get(name, 0))) or usual

    def against_baseline(self, group: Group) -> Pairing | None:
        """None for the baseline itself, and for a group that was tested on other episodes."""
        first = next(iter(self._bases.values()))
        # Another run's only case is what the user means to compare with, even at another fidelity.
        alone = len(self._bases) == 1 and first.run is not group.run
        base = first if alone else self._bases.get((group.fidelity, *group.point.items()))
        return Pairing(group, base) if base and base is not group and base.test == group.test else None


def distinct(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def fidelity_rank(fidelity: str) -> float:
    """The mean level of its plants. Levels with names of their own count as medium."""
    return float(np.mean([_LEVELS.get(part.rpartition("=")[2], 1) for part in fidelity.split("+")]))


def _run_names(folders: Sequence[RunFolder]) -> list[str]:
    paths = [folder.path.resolve() for folder in folders]
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is given twice. Name each run once.")
    return shortest_endings([path.parts for path in paths], "/")


def _groups(run: Results, prefix: str) -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for job in run.jobs:
        name, fidelity = job["controller"], job["fidelity"]
        point = {key: value if isinstance(value, str) else json.dumps(value) for key, value in job["point"].items()}
        group = groups.setdefault((name, fidelity, *point.values()), Group(run, name, prefix + name, fidelity, point))
        group.jobs.append(job)
    return list(groups.values())
