"""The report's sections on a lighting study."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd
import plotly.express as px
from plotly.graph_objects import Figure, Heatmap
from plotly.subplots import make_subplots

from agents.lighting.analysis import BINS, PROBABILITIES
from agents.lighting.convergence import THRESHOLDS, Threshold
from agents.lighting.study import comparison, convergence, labelled, ranking
from cosim.base.errors import InputError, suggest
from cosim.report.section import Section, SectionKind
from cosim.results.reading import Results

_MAPS_IN_A_ROW = 5
_CURVES = {
    "reward": ("Reward", "Energy × comfort^γ of the cycles between interventions, as a mean over the runs."),
    "power": ("Energy", "Mean power of the lighting in W/m²."),
    "sensitivity": ("Sensitivity", "The signal, from 0 to 90, at which the occupant is as likely to intervene as not."),
}
_SHARE = (
    "The share is the probability of the best fixed slope and the likelier of its neighbours, averaged over the runs."
)


def _steps(steps: float) -> str:
    return "" if math.isnan(steps) else f"{steps:,.0f}" if math.isfinite(steps) else "not reached"


def _readable(table: pd.DataFrame, **headings: str) -> pd.DataFrame:
    return table.assign(steps=table["steps"].map(_steps)).rename(columns={"final_share": "final share", **headings})


def _by_case(rows: pd.DataFrame, draw: Callable[..., Figure], **style: Any) -> list[Figure]:
    return [draw(part, **style).update_layout(title=case) for case, part in rows.groupby("case", sort=False)]


def _heat_maps(rows: pd.DataFrame) -> Figure:
    learners = dict(list(rows.groupby("controller", sort=False)))
    height, width = -(-len(learners) // _MAPS_IN_A_ROW), min(len(learners), _MAPS_IN_A_ROW)
    figure = make_subplots(height, width, shared_yaxes=True, subplot_titles=list(learners))
    for number, runs in enumerate(learners.values()):
        grid = runs.pivot(index=["seed", "episode"], columns="slope", values="probability")
        heat_map = Heatmap(z=grid.round(3), x=grid.columns, y0=1, coloraxis="coloraxis")
        figure.add_trace(heat_map, number // width + 1, number % width + 1)
    figure.update_xaxes(title="slope (°)").update_yaxes(title="run", col=1)
    return figure.update_layout(coloraxis={"colorscale": "Blues", "cmin": 0, "cmax": 1})


class LightingSections(SectionKind):
    """Convergence and regret, the curves of reward, energy and sensitivity, and the final probabilities."""

    def __init__(self, threshold: Threshold = 0.9) -> None:
        self._threshold = threshold

    def render(self, results: Results) -> list[Section]:
        bins = labelled(results, BINS)
        if bins.empty:
            return []
        sections = [self._convergence(results, bins)]
        curves = [name for name in _CURVES if name in bins]
        means = bins.groupby(["case", "controller", "step"], sort=False)[curves].mean().round(5).reset_index()
        for name in curves:
            lines = _by_case(means, px.line, x="step", y=name, color="controller")
            sections.append(Section(*_CURVES[name], lines))
        if "share" in bins:
            maps = _by_case(labelled(results, PROBABILITIES), _heat_maps)
            sections.append(Section("Final probabilities", "A row for each run, as it ended.", maps))
        return sections

    def _convergence(self, results: Results, bins: pd.DataFrame) -> Section:
        table = comparison(results, bins, self._threshold)
        table = _readable(table, regret_error="its standard error", steps=f"steps to a share of {self._threshold:g}")
        figures = []
        if "share" in bins:
            times = convergence(bins, ["case", "controller"], THRESHOLDS)
            reached = times[times["steps"] < math.inf]
            figures = _by_case(reached, px.line, x="threshold", y="steps", color="controller", markers=True, log_y=True)
            figures = [figure.update_yaxes(dtick="D2") for figure in figures]
        text = (
            f"{_SHARE} The figures leave out thresholds that are not reached in {bins['step'].max():,} steps. "
            "Regret is how far the reward lies below that of the best fixed slope, as a mean over the whole run."
        )
        return Section("Time to converge, and regret", text, figures, table)


class SearchSection(SectionKind):
    """Ranks the controllers; with `key`, one of the sweep's, it ranks each controller's values of that key."""

    def __init__(self, key: str | None = None, threshold: Threshold = 0.95) -> None:
        self._key, self._threshold = key, threshold

    def render(self, results: Results) -> list[Section]:
        if self._key and self._key not in (sweep := results.scenario.sweep):
            raise InputError(f"The search's key '{self._key}' is not in the sweep. {suggest(self._key, sweep)}")
        table = _readable(ranking(results, self._key, self._threshold))
        if self._key:
            table["best"] = table["controller"].duplicated().map({False: "best", True: ""})
            table = table.sort_values("controller", kind="stable")
        else:
            table = table.drop(columns="value")
        text = (
            f"The fastest to a share of {self._threshold:g} comes first; those that do not reach it follow by their "
            f"final share. {_SHARE}"
        )
        return [Section("The search", text, table=table)]
