"""The KPI tables, and the trade-off between two KPIs."""

import math

from cosim.report.comparison import Comparison, Group, Pairing, distinct
from cosim.report.intervals import Estimate
from cosim.report.section import Block
from cosim.report.style import SYMBOLS, Plot, error_bars, plot
from cosim.report.tables import Cell, Column, Table, group_table
from cosim.report.wording import number

_MAX_LABELLED_POINTS = 6
_TIMINGS = ("time_rat", "plant_speed", "train_seconds")  # these vary with the machine's load, not with the seed


def kpi_blocks(comparison: Comparison) -> list[Block]:
    pairings = {group: pairing for group in comparison.groups if (pairing := comparison.against_baseline(group))}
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
    blocks = [Block("Results", text, group_table("kpis", comparison, comparison.kpis, rows))]
    if pairings:
        table = difference_table("differences", comparison, list(pairings.values()))
        text = pairing_text(list(pairings.values()))
        blocks.append(Block(f"Difference from {comparison.baseline}", text, table, minor=True))
    return blocks


def _verdict(comparison: Comparison, pairing: Pairing, name: str) -> str:
    sign = pairing.difference(name).sign
    return {1: "better", -1: "worse", 0: "differs"}[sign * comparison.better(name)] if sign else ""


def _kpi_cell(comparison: Comparison, group: Group, pairing: Pairing | None, name: str) -> Cell:
    mean = group.mean(name)
    if not pairing or not math.isfinite(change := mean.value - (base := pairing.reference.mean(name).value)):
        return Cell(mean)
    # A percentage of next to nothing would only alarm.
    note = f"{100 * change / abs(base):+.1f} %" if abs(change) < 10 * abs(base) else number(change, 3, signed=True)
    note = note.replace("-", "−") if change else ""
    return Cell(mean, note=note, verdict=_verdict(comparison, pairing, name))


def difference_table(name: str, comparison: Comparison, pairings: list[Pairing]) -> Table:
    rows = {
        pairing.group: [
            Cell(pairing.difference(kpi), signed=True, verdict=_verdict(comparison, pairing, kpi))
            for kpi in comparison.kpis
        ]
        for pairing in pairings
    }
    table = group_table(name, comparison, comparison.kpis, rows)
    table.columns.append(Column("paired_over", "Paired over"))
    for row, pairing in zip(table.rows, pairings, strict=True):
        row.append(Cell(pairing.text))
    return table


def pairing_text(pairings: list[Pairing]) -> str:
    text = "With 95 % paired bootstrap intervals; a figure is marked where its interval excludes zero."
    if any(pairing.by_seed for pairing in pairings):
        text += " No interval is printed where all seeds give the same difference."
    if not all(pairing.by_seed for pairing in pairings):
        text += (
            " Pairs of test episodes show how the difference varies with conditions, not with training: run several"
            " seeds for that. A peak, or a single episode, then has no interval."
        )
    return text


def further_blocks(comparison: Comparison) -> list[Block]:
    """What training, agents and analyses added to the summary."""
    figures = distinct(name for group in comparison.groups for job in group.jobs for name in job["figures"])
    names = [name for name in figures if name not in (*comparison.kpis, "reward")]
    rows = {
        group: [Cell(Estimate(group.mean(name).value) if name in _TIMINGS else group.mean(name)) for name in names]
        for group in comparison.groups
    }
    text = "Computing time, training, and what agents and analyses report."
    return [Block("Further figures", text, group_table("further", comparison, names, rows))]


def tradeoff_blocks(comparison: Comparison) -> list[Block]:
    # Of the measures in the reward, BOPTEST's discomfort goes along the bottom.
    reward = comparison.scenario.reward
    ranked = sorted(comparison.kpis, key=lambda name: (not reward.get(name), name != "tdis_tot", name != "cost_tot"))
    names = comparison.scenario.report.tradeoff or ranked[:2]
    if len(names) < 2 or "reward" in names or len(comparison.groups) < 2:
        return []
    x, y = names
    fidelities = distinct(group.fidelity for group in comparison.groups)
    series: dict[tuple[str, str], list[Group]] = {}
    for group in comparison.groups:
        series.setdefault((group.label, group.fidelity), []).append(group)
    labelled = len(comparison.groups) <= _MAX_LABELLED_POINTS
    traces: list[Plot] = []
    for (label, fidelity), groups in series.items():
        name = f"{label}, {fidelity}" if len(fidelities) > 1 else label
        marker = {"symbol": SYMBOLS[fidelities.index(fidelity) % len(SYMBOLS)], "color": comparison.colours[label]}
        xs, ys = ([group.mean(kpi) for group in groups] for kpi in names)
        shared = {"name": name, "legendgroup": name, "mode": "markers"}
        if len(groups) == 1 and len(groups[0].jobs) > 1:
            seeds = {"x": groups[0].values(x).tolist(), "y": groups[0].values(y).tolist(), "showlegend": False}
            traces.append(shared | seeds | {"marker": marker | {"size": 6, "opacity": 0.4}})
        means = {"x": [one.value for one in xs], "y": [one.value for one in ys], "marker": marker | {"size": 13}}
        bars = {"error_x": error_bars(xs), "error_y": error_bars(ys), "hovertext": [group.case for group in groups]}
        text = {"mode": "markers+text", "text": name, "textposition": "top center", "cliponaxis": False}
        traces.append(shared | means | bars | (text if labelled else {}))
    figure = plot(traces, comparison.axis(x), comparison.axis(y), height=360, showlegend=not labelled)
    corner = {-1: ("lower", "left"), 1: ("upper", "right")}
    wishes = comparison.better(y), comparison.better(x)
    note = f"The {corner[wishes[0]][0]} {corner[wishes[1]][1]} is best." if all(wishes) else ""
    note += " Bars are 95 % intervals over seeds." * any(group.jobs[1:] for group in comparison.groups)
    return [Block("Trade-off", note.strip(), views={"": [figure]})]
