"""The KPI tables."""

import math

from cosim.report.comparison import Comparison, Group, distinct
from cosim.report.intervals import Estimate
from cosim.report.pairing import Pairing, baseline_pairings
from cosim.report.section import Block
from cosim.report.tables import Cell, Column, Table, group_table
from cosim.report.wording import number, percent_text
from cosim.results.gap import GAP_CLOSED

_OTHER_WEIGHTS = "other weights"
_TIMINGS = ("time_rat", "plant_speed", "train_seconds")  # these vary with the machine's load, not with the seed


def kpi_blocks(comparison: Comparison) -> list[Block]:
    pairings = baseline_pairings(comparison)
    rows = {
        group: [_kpi_cell(comparison, group, pairings.get(group), name) for name in comparison.kpis]
        for group in comparison.groups
    }
    seeds = max(len(group.jobs) for group in comparison.groups)
    text = "Over all held-out episodes, without their warm-up."
    text += f" Means over {seeds} seeds, with 95 % intervals where the seeds differ." * (seeds > 1)
    text += f" Below each figure is its change from {comparison.baseline}." * bool(pairings)
    if any(group.label != comparison.baseline and group not in pairings for group in comparison.groups):
        text += f" A row has none if {comparison.baseline} did not meet the same test episodes in the same case."
    names = list(comparison.kpis)
    if GAP_CLOSED not in names and any(math.isfinite(group.mean(GAP_CLOSED).value) for group in rows):
        names.append(GAP_CLOSED)
        rows = {group: [*cells, Cell(group.mean(GAP_CLOSED))] for group, cells in rows.items()}
        text += " The gap in reward is closed by 0 % at the best controller with no agent, and by 100 % at the oracle."
    blocks = [Block("Results", text, group_table("kpis", comparison, names, rows))]
    if pairings:
        table = difference_table("differences", comparison, list(pairings.values()))
        text = pairing_text(list(pairings.values()))
        blocks.append(Block(f"Difference from {comparison.baseline}", text, table, minor=True))
    return blocks


def _verdict(comparison: Comparison, name: str, gap: Estimate) -> str:
    if gap.sign:
        return {1: "better", -1: "worse", 0: "differs"}[gap.sign * comparison.better(name)]
    if gap.is_tested:
        return "unclear"
    return "untested" if gap.value and math.isfinite(gap.value) else ""


def _kpi_cell(comparison: Comparison, group: Group, pairing: Pairing | None, name: str) -> Cell:
    if not pairing:
        return Cell(group.mean(name))
    if not pairing.compares(name):
        return Cell(group.mean(name), note=_OTHER_WEIGHTS)
    gap = pairing.difference(name)
    note = percent_text(pairing.percent(name)) or number(gap.value, 3, signed=True)
    verdict = _verdict(comparison, name, gap)
    return Cell(group.mean(name), note=note * bool(verdict), verdict=verdict)


def _difference_cell(comparison: Comparison, pairing: Pairing, name: str) -> Cell:
    gap = pairing.difference(name)
    note = "" if pairing.compares(name) else _OTHER_WEIGHTS
    return Cell(gap, signed=True, note=note, verdict=_verdict(comparison, name, gap), percent=pairing.percent(name))


def difference_table(name: str, comparison: Comparison, pairings: list[Pairing]) -> Table:
    rows = {one.group: [_difference_cell(comparison, one, kpi) for kpi in comparison.kpis] for one in pairings}
    table = group_table(name, comparison, comparison.kpis, rows)
    table.columns.append(Column("paired_over", "Paired over"))
    for row, pairing in zip(table.rows, pairings, strict=True):
        row.append(Cell(pairing.text))
    return table


def pairing_text(pairings: list[Pairing]) -> str:
    text = "With 95 % paired bootstrap intervals, over seeds and test episodes together."
    if any(pairing.seeds == 1 for pairing in pairings):
        text += (
            " Seeds with identical results count as one. Episodes alone show how a difference varies with conditions,"
            " not with training, and cannot test a peak."
        )
    return text


def further_blocks(comparison: Comparison) -> list[Block]:
    """What training, agents and analyses added to the summary."""
    figures = distinct(name for group in comparison.groups for job in group.jobs for name in job["figures"])
    names = [name for name in figures if name not in (*comparison.kpis, "reward", GAP_CLOSED)]
    rows = {
        group: [Cell(Estimate(group.mean(name).value) if name in _TIMINGS else group.mean(name)) for name in names]
        for group in comparison.groups
    }
    text = "Computing time, training, and what agents and analyses report."
    return [Block("Further figures", text, group_table("further", comparison, names, rows))]
