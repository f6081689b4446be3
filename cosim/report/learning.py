"""Learning curves over seeds."""

import numpy as np
import pandas as pd

from cosim.report.comparison import Comparison, Group, distinct
from cosim.report.section import Block
from cosim.report.style import Plot, faint, plot
from cosim.results.reading import IDENTITY

MAX_CASES = 12
_NOT_CURVES = ("stage", "steps", "seconds", "job", *IDENTITY)


def learning_blocks(comparison: Comparison) -> list[Block]:
    cases = {
        case: learners
        for case, groups in comparison.cases.items()
        if (learners := [group for group in groups if group.values("train_steps")[0] > 0])
    }
    if not cases:
        return []
    views = {case: _figures(comparison, groups) for case, groups in list(cases.items())[:MAX_CASES]}
    text = "On training episodes, while exploring. Reward and measures are per episode; other figures are per step."
    if any(group.jobs[1:] for groups in cases.values() for group in groups):
        text += " Lines are means over seeds, and shading spans the lowest to the highest."
    if any(group.scenario.controller(group.controller).reward for groups in cases.values() for group in groups):
        text += " A controller's reward has the weights that it trains on, so compare its course and not its level."
    text += f" The page holds {len(views)} of {len(cases)} cases." * (len(views) < len(cases))
    return [Block("Learning", text, views=views)]


def _figures(comparison: Comparison, groups: list[Group]) -> list[Plot]:
    curves = {group: group.run.table("learning", [job["key"] for job in group.jobs]) for group in groups}
    weighted = {name for group in groups for name, weight in group.scenario.reward.items() if weight}
    idle = set(comparison.kpis) - weighted - {"reward"} if len(weighted) > 1 else set(comparison.kpis) - {"reward"}
    figures = []
    for name in distinct(name for curve in curves.values() for name in curve if name not in (*_NOT_CURVES, *idle)):
        drawn = {group: curve for group, curve in curves.items() if name in curve}
        traces = [
            trace
            for group, curve in drawn.items()
            for trace in _traces(group.label, comparison.colours[group.label], curve, name, group.scale(name))
        ]
        marks = _stage_marks(list(drawn.values()))
        figures.append(plot(traces, "Training steps", comparison.axis(name), meta="small", **marks))
    return figures


def _rounded(values: pd.Series) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _traces(label: str, colour: str, curve: pd.DataFrame, name: str, scale: float) -> list[Plot]:
    # A stage's last stretch may hold only part of an episode, such as its night, which would show as a jump.
    stretches = curve.groupby("job")["steps"].diff().fillna(curve["steps"])
    whole = stretches == stretches.groupby([curve["job"], curve["stage"]]).transform("max")
    over_seeds = curve[whole].groupby("steps")[name].agg(["mean", "min", "max"]).dropna() * scale
    steps = over_seeds.index.tolist()
    shared = {"name": label, "legendgroup": label, "mode": "lines" if len(steps) > 1 else "markers"}
    traces = [shared | {"x": steps, "y": _rounded(over_seeds["mean"]), "line": {"color": colour}}]
    if (over_seeds["min"] < over_seeds["max"]).any():
        outline = {"x": steps + steps[::-1], "y": _rounded(over_seeds["min"]) + _rounded(over_seeds["max"])[::-1]}
        look = {"fill": "toself", "fillcolor": faint(colour), "line": {"width": 0}, "hoverinfo": "skip"}
        traces.insert(0, shared | outline | look | {"showlegend": False})
    return traces


def _stage_marks(curves: list[pd.DataFrame]) -> Plot:
    """A line wherever a controller begins a later stage."""
    starts: dict[int, list[str]] = {}
    for curve in curves:
        one = curve[curve["job"] == curve["job"].iloc[0]]
        stages, steps = one["stage"].to_numpy(), one["steps"].to_numpy()
        for row in np.flatnonzero(stages[1:] != stages[:-1]):
            starts.setdefault(int(steps[row]), []).append(stages[row + 1])
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"width": 1, "dash": "dot", "color": "#8893a2"}}
    label = {"yref": "paper", "y": 1, "xanchor": "left", "yanchor": "top", "showarrow": False, "font": {"size": 11}}
    return {
        "shapes": [line | {"x0": step, "x1": step} for step in starts],
        "annotations": [
            label | {"x": step, "text": ", ".join(distinct(starts[step])), "yshift": -14 * (row % 4)}
            for row, step in enumerate(sorted(starts))
        ],
    }
