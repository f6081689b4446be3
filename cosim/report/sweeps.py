"""The KPIs against each swept key."""

import numpy as np

from cosim.report.comparison import Comparison, Group
from cosim.report.intervals import mean_of
from cosim.report.section import Block
from cosim.report.style import DASHES, Plot, error_bars, plot


def sweep_blocks(comparison: Comparison) -> list[Block]:
    keys = comparison.swept
    if not keys:
        return []
    text = f"Each KPI against {' or '.join(keys)}"
    text += ", as a mean over the values of the other keys." if len(keys) > 1 else "."
    text += " Bars are 95 % intervals over seeds." * any(group.jobs[1:] for group in comparison.groups)
    return [Block("Sweep", text, views={key: _figures(comparison, key) for key in keys})]


def _figures(comparison: Comparison, key: str) -> list[Plot]:
    groups = [group for group in comparison.groups if key in group.point]
    values = {group.point[key]: group.jobs[0]["point"][key] for group in groups}
    numeric = all(type(value) in (int, float) for value in values.values())
    wide = numeric and 0 < 100 * min(values.values()) <= max(values.values())
    axis = {"type": "log" if wide else "linear" if numeric else "category"}
    fidelities = comparison.fidelities
    series: dict[tuple[str, str], dict[float | str, list[Group]]] = {}
    for group in sorted(groups, key=lambda group: values[group.point[key]]) if numeric else groups:
        x = values[group.point[key]] if numeric else group.point[key]
        series.setdefault((group.label, group.fidelity), {}).setdefault(x, []).append(group)

    def trace(label: str, fidelity: str, kpi: str) -> Plot:
        points = series[label, fidelity]
        means = [mean_of(_by_seed(alike, kpi)) for alike in points.values()]
        return {
            "name": f"{label}, {fidelity}" if len(fidelities) > 1 else label,
            "x": list(points),
            "y": [mean.value for mean in means],
            "error_y": error_bars(means),
            "mode": "lines+markers",
            "line": {"dash": DASHES[fidelities.index(fidelity) % len(DASHES)], "color": comparison.colours[label]},
        }

    same_weights = all(group.weights == groups[0].weights for group in groups)
    kpis = [kpi for kpi in comparison.kpis if kpi != "reward" or same_weights]
    title = comparison.swept[key]
    traces = {kpi: [trace(*line, kpi) for line in series] for kpi in kpis}
    return [plot(lines, title, comparison.axis(kpi), xaxis=axis, meta="small") for kpi, lines in traces.items()]


def _by_seed(groups: list[Group], kpi: str) -> np.ndarray:
    values: dict[int, list[float]] = {}
    for group in groups:
        for job, value in zip(group.jobs, group.values(kpi), strict=True):
            values.setdefault(job["seed"], []).append(value)
    return np.array([np.mean(over_points) for over_points in values.values()])
