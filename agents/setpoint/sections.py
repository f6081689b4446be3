"""The report of a transfer study: the paper's Table 2, what occupants would feel, traces, and gain by similarity."""

import numpy as np
import pandas as pd
from plotly.graph_objects import Bar, Figure, Scatter

from agents.setpoint.agent import ACTIONS
from cosim.report.intervals import mean_of
from cosim.report.results import Results
from cosim.report.section import Section

_MEASURES = {
    "warmup_steps": "warm-up duration",
    "warmup_variance": "warm-up variance",
    "mean_variance": "mean variance",
}
_FELT = {
    "excursion": "excursion (K)",
    "highest_setpoint": "highest set point (°C)",
    "early_unmet": "load unmet (%)",
    "excess_energy": "energy above the best fixed set point (%)",
}
# Table 2 of the paper, for each target and donor.
_PAPER = pd.DataFrame(
    [(4.59, 4.41, 2.08), (1, 3.24, 3.01), (1, 1.02, 1.02), (1, 1.55, 1.38), (6.2, 131.63, 31.78), (4.45, 8.03, 2.99)],
    index=["H from T", "T from H", "W from T", "W from H", "T from W", "H from W"],
    columns=list(_MEASURES),
)
_FIRST_STEPS, _TRACED_STEPS = 300, 504


def gains(summary: pd.DataFrame, controller: str, baseline: str, prefix: str = "") -> pd.DataFrame:
    """For each pair, the baseline's mean over the seeds divided by the controller's."""
    columns = [prefix + name for name in _MEASURES]
    means = summary.groupby(["controller", "pair"], sort=False)[columns].mean().set_axis(list(_MEASURES), axis=1)
    return (means.loc[baseline] / means.loc[controller]).replace(np.inf, np.nan)


def with_pairs(summary: pd.DataFrame) -> pd.DataFrame:
    target, donor = (summary.get(f"variables.{role}", role) for role in ("target", "donor"))
    return summary.assign(pair=target + " from " + donor)


class TransferSections:
    """Compares every learner with `baseline`; `controller` is the one shown pair by pair."""

    def __init__(self, baseline: str = "scratch", controller: str = "transfer") -> None:
        self._baseline, self._controller = baseline, controller

    def render(self, results: Results) -> list[Section]:
        if "excursion" not in results.summary:
            return []
        summary = with_pairs(results.summary)
        sections = [_felt(summary)]
        learners = summary[summary.reindex(columns=["warmup_steps"])["warmup_steps"].notna()]
        compared = {
            str(fidelity): jobs
            for fidelity, jobs in learners.groupby("fidelity", sort=False)
            if {self._baseline, self._controller} <= set(jobs["controller"])
        }
        if compared:
            first = next(iter(compared.values()))
            sections += [self._pairs(compared), self._learners(compared), _traces(results, first)]
        if compared and "similarity" in summary:
            sections.append(self._by_similarity(compared))
        return sections

    def _pairs(self, compared: dict[str, pd.DataFrame]) -> Section:
        tables = {fidelity: gains(jobs, self._controller, self._baseline) for fidelity, jobs in compared.items()}
        tables = {
            name: pd.concat([table, table.agg(["mean", "median"])])
            for name, table in (tables | {"paper": _PAPER}).items()
        }
        text = (
            f"How many times smaller each measure is for {self._controller} than for {self._baseline}. The measures "
            "are of the reward that the critic predicts for its move, so a critic that predicts a constant wins them."
        )
        table = pd.concat(tables, names=["plant", "pair"]).rename(columns=_MEASURES).reset_index()
        return Section("Gain from transfer, beside the paper's Table 2", text, table=table)

    def _learners(self, compared: dict[str, pd.DataFrame]) -> Section:
        tables = {
            (fidelity, name, reading): gains(jobs, name, self._baseline, prefix).agg(["mean", "median"])
            for fidelity, jobs in compared.items()
            for reading, prefix in {"of the move": "", "raw": "raw_"}.items()
            for name in jobs["controller"].unique()
            if name != self._baseline
        }
        table = pd.concat(tables, names=["plant", "controller", "prediction", "over pairs"]).rename(columns=_MEASURES)
        text = "The same gains for each learner. A raw prediction includes the change that is expected with no move."
        return Section("Gain of each learner", text, table=table.reset_index())

    def _by_similarity(self, compared: dict[str, pd.DataFrame]) -> Section:
        figures = [
            _figure("Similarity", f"Gain in {label} (times)").update_yaxes(type="log") for label in _MEASURES.values()
        ]
        saving = _figure("Similarity", "Energy saved in the first weeks (% of the best fixed set point's)")
        for fidelity, jobs in compared.items():
            table = gains(jobs, self._controller, self._baseline)
            means = jobs.groupby(["controller", "pair"])[["similarity", "excess_energy"]].mean()
            own, base = (means.loc[name].reindex(table.index) for name in (self._controller, self._baseline))
            columns = [*(table[name] for name in _MEASURES), base["excess_energy"] - own["excess_energy"]]
            for figure, values in zip([*figures, saving], columns, strict=True):
                points = {"x": own["similarity"].tolist(), "y": values.tolist(), "hovertext": table.index.tolist()}
                figure.add_trace(Scatter(**points, mode="markers", name=fidelity))
        return Section("Gain against similarity", "A point for each pair of buildings.", [*figures, saving])


def _felt(summary: pd.DataFrame) -> Section:
    by_seed = summary.groupby(["fidelity", "controller", "seed"], sort=False)[list(_FELT)].mean()
    rows = [
        {"plant": fidelity, "controller": name} | {label: _with_interval(seeds[key]) for key, label in _FELT.items()}
        for (fidelity, name), seeds in by_seed.groupby(["fidelity", "controller"], sort=False)
    ]
    text = (
        "Means over the pairs, with 95 % intervals over the seeds. The excursion is the mean distance from the best "
        "fixed set point, which is chosen in hindsight."
    )
    return Section("What occupants would feel in the first weeks", text, table=pd.DataFrame(rows))


def _with_interval(values: pd.Series) -> str:
    mean = mean_of(values.to_numpy())
    return f"{mean.value:.2f}" + f" ({mean.low:.2f} to {mean.high:.2f})" * bool(mean.high > mean.low)


def _traces(results: Results, jobs: pd.DataFrame) -> Section:
    choices = results.table("choices", list(jobs.index))
    setpoints = _figure("Step", "Set point (°C)")
    rewards = _figure("Step", "Predicted reward of the move")
    shares = _figure("Action", f"Share of the first {_FIRST_STEPS} steps (%)")
    for name, own in choices.groupby("controller", sort=False):
        shown = own[(own["job"] == own["job"].iloc[0]) & (own["episode"] == 0) & (own["step"] < _TRACED_STEPS)]
        for figure, column in ((setpoints, "setpoint"), (rewards, "predicted_reward")):
            figure.add_trace(Scatter(x=shown["step"].tolist(), y=shown[column].round(3).tolist(), name=name))
        counts = own.loc[own["step"] < _FIRST_STEPS, "action"].value_counts(normalize=True)
        shares.add_trace(Bar(x=[*ACTIONS], y=[100 * counts.get(action, 0.0) for action in ACTIONS], name=name))
    first = jobs.iloc[0]
    text = f"Traces of the first seed for {first['pair']} at {first['fidelity']}; shares over all pairs and seeds."
    return Section("Set points and actions", text, [setpoints, rewards, shares])


def _figure(x: str, y: str) -> Figure:
    return Figure(layout={"xaxis_title": x, "yaxis_title": y})
