"""The fleet's part of the report."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure, Scatter

from agents.fleet.study.curves import crossover, mean_curve
from cosim.report.section import Section
from cosim.results.reading import Results

_MAX_POINTS = 2000
_BY_DAY = {
    "excess_energy": ("Energy above the home's best (%)", 100),
    "excess_discomfort": ("Discomfort above the home's best (K·h a day)", 1),
    "learned_share": ("Joiners that have learned (%)", 100),
}


class FleetSections:
    def render(self, results: Results) -> list[Section]:
        tables = {"homes": _clusters, "joiners": _learning, "strategy_errors": _errors}
        return [section(table) for name, section in tables.items() if not (table := results.table(name)).empty]


def _figure(traces: list[Scatter], x: str, y: str, logarithmic: str = "") -> Figure:
    axes = {
        f"{axis}axis": {"title": title, "type": "log" if axis in logarithmic else "linear"}
        for axis, title in zip("xy", (x, y), strict=True)
    }
    return Figure(traces, axes)


def _clusters(homes: pd.DataFrame) -> Section:
    job = homes.loc[homes["node"].idxmax(), "job"]
    figures = []
    for cooling, season in homes[homes["job"] == job].groupby("cooling"):
        traces = [
            Scatter(
                x=group["passive_ecu"],
                y=group["active_ecu"],
                text=group["archetype"],
                mode="markers",
                name=f"node {node}" if node >= 0 else "homes",
            )
            for node, group in season.head(_MAX_POINTS).groupby("node")
        ]
        mode = "cooling" if cooling else "heating"
        figures.append(_figure(traces, f"Passive ECU, {mode} (1/h)", f"Active ECU, {mode} (kWh/K)", "xy"))
    text = f"Each home's ECUs as its thermostat measured them, and the node that its last transit went to, in {job}."
    return Section("ECU clusters", text, figures)


def _learning(joiners: pd.DataFrame) -> Section:
    means = joiners.groupby(["controller", "day"], sort=False)[list(_BY_DAY)].mean().reset_index()
    figures = [
        _figure(
            [
                Scatter(x=days["day"], y=days[column] * scale, name=name)
                for name, days in means.groupby("controller", sort=False)
            ],
            "Days since the thermostat was installed",
            title,
        )
        for column, (title, scale) in _BY_DAY.items()
    ]
    text = "Homes that join late, against their own best plans in hindsight for the same days."
    return Section("Learning by day", text, figures)


def _errors(errors: pd.DataFrame) -> Section:
    curve, count = mean_curve(errors), crossover(errors)
    traces = [Scatter(x=curve.index, y=curve[name], name=name) for name in curve]
    verdict = (
        "does not stay ahead of GradLearn"
        if np.isnan(count)
        else f"stays ahead of GradLearn from {count:.0f} reports on"
    )
    text = f"One node's advice to homes that it has not seen, against their best plans. The network {verdict}."
    figure = _figure(traces, "Reports in the node", "Mean error (stages)", "x")
    return Section("Error against the number of reports", text, [figure], curve.reset_index())
