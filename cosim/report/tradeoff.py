"""One KPI against another, with the front of a sweep and the limits of constraints."""

import numpy as np

from cosim.report.comparison import Comparison, Group
from cosim.report.constraints import constraints_of
from cosim.report.section import Block
from cosim.report.style import SYMBOLS, Plot, error_bars, plot

_GREY, _RED = "#7d8590", "#d1403a"
# These change how a controller acts, and not what it meets or how that is measured.
_CHOICES = {"reward", "constraints", "controllers", "variables", "sweep", "seed", "seeds", "report", "description"}


def tradeoff_blocks(comparison: Comparison) -> list[Block]:
    # Of the measures in the reward, BOPTEST's discomfort goes along the bottom.
    reward = comparison.scenario.reward
    ranked = sorted(comparison.kpis, key=lambda name: (not reward.get(name), name != "tdis_tot", name != "cost_tot"))
    names = comparison.scenario.report.tradeoff or ranked[:2]
    if len(names) < 2 or "reward" in names or len(comparison.groups) < 2:
        return []
    x, y = names
    fidelities = comparison.fidelities
    series: dict[tuple[str, str], list[Group]] = {}
    for group in comparison.groups:
        series.setdefault((group.label, group.fidelity), []).append(group)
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
        traces.append(shared | means | bars)
    fronts = _fronts(comparison, x, y)
    broken = [
        group for group in comparison.groups if any(own.is_broken for own in constraints_of(comparison, group).values())
    ]
    for count, front in enumerate(fronts):
        line = {"mode": "lines+markers", "line": {"color": _GREY, "width": 1}, "showlegend": not count}
        traces.append(_marks("non-dominated", front, x, y, "circle-open", _GREY) | line)
    traces += [_marks("breaks a constraint", broken, x, y, "x-thin-open", _RED)] * bool(broken)
    limits = [*_limit_lines(comparison, x, "x"), *_limit_lines(comparison, y, "y")]
    figure = plot(traces, comparison.axis(x), comparison.axis(y), height=320, shapes=limits)
    corner = {-1: ("lower", "left"), 1: ("upper", "right")}
    wishes = comparison.better(y), comparison.better(x)
    note = f"The {corner[wishes[0]][0]} {corner[wishes[1]][1]} is best." if all(wishes) else ""
    note += " Bars are 95 % intervals over seeds." * any(group.jobs[1:] for group in comparison.groups)
    note += " No other point beats a ringed one in both measures, an oracle's aside." * bool(fronts)
    note += " A dashed line is a constraint's limit, over all test episodes." * bool(limits)
    return [Block("Trade-off", note.strip(), views={"": [figure]})]


def _marks(name: str, groups: list[Group], x: str, y: str, symbol: str, colour: str) -> Plot:
    places = {axis: [group.mean(kpi).value for group in groups] for axis, kpi in (("x", x), ("y", y))}
    marker = {"symbol": symbol, "size": 21, "color": colour, "line": {"width": 1.5}}
    return places | {"name": name, "legendgroup": name, "mode": "markers", "marker": marker, "hoverinfo": "skip"}


def _fronts(comparison: Comparison, x: str, y: str) -> list[list[Group]]:
    """The non-dominated groups among each set that met the same conditions at several points of a sweep."""
    wishes = np.array([comparison.better(x) or -1, comparison.better(y) or -1])
    fields: dict[str, list[Group]] = {}
    for group in comparison.groups:
        if group.point and not group.is_oracle and np.isfinite([group.mean(x).value, group.mean(y).value]).all():
            fields.setdefault(repr([group.fidelity, group.scenario.model_dump(exclude=_CHOICES)]), []).append(group)
    fronts = []
    for groups in fields.values():
        if any(group.point != groups[0].point for group in groups):
            gains = wishes * np.array([[group.mean(x).value, group.mean(y).value] for group in groups])
            beaten = [((gains >= own).all(axis=1) & (gains > own).any(axis=1)).any() for own in gains]
            fronts.append([groups[place] for place in np.argsort(gains[:, 0]) if not beaten[place]])
    return fronts


def _limit_lines(comparison: Comparison, name: str, axis: str) -> list[Plot]:
    """A limit holds for an episode's mean, so it has no place on the axis of a figure that is no sum, as a peak is."""
    limits = {
        constraint.limit * len(group.scenario.time.test_starts())
        for group in comparison.groups
        if (constraint := constraints_of(comparison, group).get(name)) and group.by_episode(name) is not None
    }
    other = "y" if axis == "x" else "x"
    across = {"type": "line", f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    style = {"line": {"color": _RED, "width": 1, "dash": "dash"}}
    return [across | style | {f"{axis}0": limit, f"{axis}1": limit} for limit in sorted(limits)]
