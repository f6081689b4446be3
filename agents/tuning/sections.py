"""The report's sections on tuning: the gains, each search with its responses, and the clusters of days."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure, Scatter

from agents.figures import figure, traces
from cosim.report.section import Section, SectionKind
from cosim.report.style import colour
from cosim.results.reading import Results

_GAINS = ["kp", "ki", "kd", "gain", "integral_time", "derivative_time", "sample_time"]
_DASHES = {"train": "solid", "test": "dash", "distant": "dot"}


class TuningSections(SectionKind):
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
    figures = _trials(trials)
    if len(responses):
        lines = [Scatter(x=responses.time, y=responses[name], name=name) for name in ("set point", "before", "found")]
        figures.append(figure(lines, "Time (s)", "Response"))
    costs = table("costs")[["data", "before", "found"]].set_axis(["Data", "Cost before", "Cost as found"], axis=1)
    sections = [Section(f"Search of {controller}: {stage}", note, figures, costs)]
    if len(days):
        text = "Of each cluster, the day nearest the centre trains. The next nearest and the farthest test."
        figures = [_codes(days), _profiles(table("profiles"))]
        if len(scores := table("silhouettes")):
            figures.append(figure([Scatter(x=scores.clusters, y=scores.silhouette)], "Clusters", "Silhouette"))
        sections.append(Section(f"Clusters of days for {controller}", text, figures))
    return sections


def _trials(trials: pd.DataFrame) -> list[Figure]:
    """The cost of each trial, and where it lay."""
    trials = trials.assign(kp=trials.kp.abs(), ki=trials.ki.abs(), text=trials.cost.map("cost {:.4g}".format))
    costs, places = traces(trials, "trial", "cost", "phase", "markers"), traces(trials, "kp", "ki", "phase", "markers")
    so_far = Scatter(x=trials.trial, y=trials.cost.cummin(), name="best so far", line_shape="hv")
    best = trials.nsmallest(1, "cost")
    star = Scatter(x=best.kp, y=best.ki, name="best", mode="markers", marker={"symbol": "star", "size": 15})
    progress = figure([*costs, so_far], "Trial", "Cost", "y" if trials.cost.min() > 0 else "")
    return [progress, figure([*places, star], "|kp|", "|ki| (1/s)", "xy")]


def _codes(days: pd.DataFrame) -> Figure:
    codes = days.filter(like="code_").to_numpy()
    left, spread, _ = np.linalg.svd(codes - codes.mean(axis=0), full_matrices=False)
    placed = days.assign(x=left[:, 0] * spread[0], y=left[:, 1] * spread[1], text=days.day + " " + days.role)
    points = []
    for number, rows in placed.groupby("cluster"):
        marker = {"color": colour(number - 1), "size": np.where(rows.role == "", 5, 13)}
        name = f"cluster {number}"
        points.append(Scatter(x=rows.x, y=rows.y, name=name, mode="markers", text=rows.text, marker=marker))
    return figure(points, "First principal axis of the days' codes", "Second axis")


def _profiles(profiles: pd.DataFrame) -> Figure:
    lines = []
    for (number, role), rows in profiles.groupby(["cluster", "role"]):
        style = {"color": colour(number - 1), "dash": _DASHES[role]}
        lines.append(Scatter(x=rows.hour, y=rows.setpoint, name=f"cluster {number}, {role}", line=style))
    return figure(lines, "Hour of the day", "Set point")
