"""The report's sections on tuning: the gains, each search with its responses, and the clusters of days."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure, Scatter

from cosim.report.section import Section
from cosim.report.style import colour, plot
from cosim.results.reading import Results

_GAINS = ["kp", "ki", "kd", "gain", "integral_time", "derivative_time", "sample_time"]
_DASHES = {"train": "solid", "test": "dash", "distant": "dot"}


class TuningSections:
    def render(self, results: Results) -> list[Section]:
        """Seeds share their search, and controllers their first stages, so each is shown once."""
        gains = results.table("tuning_gains")
        if gains.empty:
            return []
        final = gains.groupby("job", sort=False).tail(1).drop_duplicates(["controller", "fidelity", *_GAINS])
        text = "In parallel form (kp, ki, kd) and in standard form. Times are in seconds."
        sections = [Section("Tuned gains", text, table=final[["controller", "fidelity", *_GAINS]])]
        searched = gains[gains.stage != "textbook"].drop_duplicates(["stage", "fidelity", "note", *_GAINS])
        for stage in searched.to_dict("records"):
            sections += _stage_sections(results, stage["job"], stage["stage"], stage["controller"], stage["note"])
        return sections


def _stage_sections(results: Results, job: str, stage: str, controller: str, note: str) -> list[Section]:
    def table(name: str) -> pd.DataFrame:
        frame = results.table(f"tuning_{name}", [job])
        return frame[frame.stage == stage] if len(frame) else frame

    trials, responses, days = table("search"), table("responses"), table("days")
    figures = [_progress(trials), _candidates(trials)]
    if len(responses):
        lines = [Scatter(x=responses.time, y=responses[name], name=name) for name in ("set point", "before", "found")]
        figures.append(_figure(lines, "Time (s)", "Response"))
    costs = table("costs")[["data", "before", "found"]].set_axis(["Data", "Cost before", "Cost as found"], axis=1)
    sections = [Section(f"Search of {controller}: {stage}", note, figures, costs)]
    if len(days):
        text = "Of each cluster, the day nearest the centre trains. The next nearest and the farthest test."
        figures = [_codes(days), _profiles(table("profiles"))]
        if len(scores := table("silhouettes")):
            figures.append(_figure([Scatter(x=scores.clusters, y=scores.silhouette)], "Clusters", "Silhouette"))
        sections.append(Section(f"Clusters of days for {controller}", text, figures))
    return sections


def _figure(traces: list[Scatter], x: str, y: str) -> Figure:
    return Figure(plot(traces, x, y))


def _by_phase(trials: pd.DataFrame, x: str, y: str) -> list[Scatter]:
    return [
        Scatter(x=rows[x], y=rows[y], name=phase, mode="markers", text=rows.cost.map("cost {:.4g}".format))
        for phase, rows in trials.groupby("phase", sort=False)
    ]


def _progress(trials: pd.DataFrame) -> Figure:
    best = Scatter(x=trials.trial, y=trials.cost.cummin(), name="best so far", line_shape="hv")
    points = _by_phase(trials, "trial", "cost")
    return _figure([*points, best], "Trial", "Cost").update_yaxes(type="log" if trials.cost.min() > 0 else "linear")


def _candidates(trials: pd.DataFrame) -> Figure:
    trials = trials.assign(kp=trials.kp.abs(), ki=trials.ki.abs())
    best = trials.nsmallest(1, "cost")
    star = Scatter(x=best.kp, y=best.ki, name="best", mode="markers", marker={"symbol": "star", "size": 15})
    figure = _figure([*_by_phase(trials, "kp", "ki"), star], "|kp|", "|ki| (1/s)")
    return figure.update_xaxes(type="log").update_yaxes(type="log")


def _codes(days: pd.DataFrame) -> Figure:
    codes = days.filter(like="code_").to_numpy()
    left, spread, _ = np.linalg.svd(codes - codes.mean(axis=0), full_matrices=False)
    placed = days.assign(x=left[:, 0] * spread[0], y=left[:, 1] * spread[1], size=np.where(days.role == "", 5, 13))
    traces = [
        Scatter(
            x=rows.x,
            y=rows.y,
            name=f"cluster {number}",
            mode="markers",
            text=rows.day + " " + rows.role,
            marker={"color": colour(number - 1), "size": rows["size"]},
        )
        for number, rows in placed.groupby("cluster")
    ]
    return _figure(traces, "First principal axis of the days' codes", "Second axis")


def _profiles(profiles: pd.DataFrame) -> Figure:
    traces = [
        Scatter(
            x=rows.hour,
            y=rows.setpoint,
            name=f"cluster {number}, {role}",
            line={"color": colour(number - 1), "dash": _DASHES[role]},
        )
        for (number, role), rows in profiles.groupby(["cluster", "role"])
    ]
    return _figure(traces, "Hour of the day", "Set point")
