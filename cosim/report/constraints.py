"""The scenario's limits on measures, and who keeps them."""

from dataclasses import dataclass

from cosim.report.comparison import Comparison, Group, distinct
from cosim.report.intervals import Estimate
from cosim.report.section import Block
from cosim.report.tables import Cell, Column, group_table
from cosim.report.wording import listed, number

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Constraint:
    """The mean of a measure over a group's test episodes and seeds, and the most that it may be."""

    mean: float
    limit: float

    @property
    def is_broken(self) -> bool:
        return self.mean > self.limit + _ROUNDING * abs(self.limit)


def constraints_of(comparison: Comparison, group: Group) -> dict[str, Constraint]:
    """The baseline here is the scenario's own, which training met, whichever one the page compares with."""
    scenario, found = group.scenario, {}
    for name, limit in scenario.constraints.items():
        if limit != "baseline":
            found[name] = Constraint(_mean(group, name), limit * group.scale(name))
        elif bases := [one for one in comparison.beside(group) if one.controller == scenario.baseline]:
            found[name] = Constraint(_mean(group, name), _mean(bases[0], name))
    return found


def _mean(group: Group, name: str) -> float:
    return float(group.episodes[name].mean()) * group.scale(name)


def constraint_text(comparison: Comparison, groups: list[Group]) -> str:
    """For groups of one case."""
    found = {group.label: constraints_of(comparison, group) for group in groups}
    sentences = []
    for name, first in next(iter(found.values())).items():
        broken = [label for label, own in found.items() if name in own and own[name].is_broken]
        limit = f"{number(first.limit, 3)} {comparison.unit(name)}".strip()
        verdict = f"That is broken by {listed(broken)}." if broken else "Every controller keeps to that."
        sentences.append(f"{comparison.title(name)} may be {limit} in an episode, on average. {verdict}")
    return " ".join(sentences)


def constraint_blocks(comparison: Comparison) -> list[Block]:
    found = {group: own for group in comparison.groups if (own := constraints_of(comparison, group))}
    if not (names := distinct(name for own in found.values() for name in own)):
        return []
    table = group_table("constraints", comparison, [], {g: _cells(own, names) for g, own in found.items()})
    for name in names:
        title, unit = comparison.title(name), comparison.unit(name)
        table.columns.extend([Column(name, title, unit), Column(f"{name}_limit", "Limit", unit)])
        table.columns.append(Column(f"{name}_kept", "Kept"))
    return [Block("Constraints", "Means for one test episode, over all episodes and seeds.", table)]


def _cells(constraints: dict[str, Constraint], names: list[str]) -> list[Cell]:
    cells = []
    for own in map(constraints.get, names):
        verdict = Cell("no" if own and own.is_broken else "yes")
        cells += [Cell(Estimate(own.mean)), Cell(Estimate(own.limit)), verdict] if own else [Cell("")] * 3
    return cells
