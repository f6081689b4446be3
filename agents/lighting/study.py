"""Figures over all the runs of a lighting study, and the choice of a setting from a search."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from agents.lighting.analysis import BINS
from agents.lighting.convergence import steps_to_converge
from cosim.results.reading import Results


def labelled(results: Results, table: str, apart_from: str | None = None) -> pd.DataFrame:
    """A table of all jobs. `case` names the fidelity and the sweep's point, and `value` the key `apart_from`."""
    several = len({job["fidelity"] for job in results.jobs}) > 1
    cases, values = {}, {}
    for job in results.jobs:
        words = [f"{key.rpartition('.')[2]} {value}" for key, value in job["point"].items() if key != apart_from]
        cases[job["key"]] = ", ".join([job["fidelity"]] * several + words)
        values[job["key"]] = str(job["point"].get(apart_from, ""))
    rows = results.table(table)
    return rows.assign(case=rows["job"].map(cases), value=rows["job"].map(values))


def convergence(bins: pd.DataFrame, by: list[str], thresholds: Sequence[float]) -> pd.DataFrame:
    """For each group of learners' runs and each threshold, the steps until their mean share stays above it."""
    rows = []
    for group, runs in bins.dropna(subset="share").groupby(by, sort=False):
        shares = runs.groupby("step")["share"].mean()
        rows += [(*group, limit, steps_to_converge(shares, limit), shares.iloc[-1]) for limit in thresholds]
    return pd.DataFrame(rows, columns=[*by, "threshold", "steps", "final_share"])


def comparison(results: Results, bins: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """A row for each case and controller. `steps` is infinite for a learner that has not converged."""
    by = ["case", "controller"]
    jobs = bins.drop_duplicates("job")
    regrets = jobs.assign(regret=jobs["job"].map(results.summary["regret"])).groupby(by, sort=False)["regret"]
    table = regrets.agg(regret="mean", regret_error="sem").reset_index()
    if "share" not in bins:
        return table.assign(steps=np.nan, final_share=np.nan)
    return table.merge(convergence(bins, by, [threshold]).drop(columns="threshold"), how="left")


def ranking(results: Results, key: str | None, threshold: float) -> pd.DataFrame:
    """Each controller at each value of the swept `key`, over all cases together, the best first.

    As in the paper, the best is the fastest of those that converge. The others rank by their final share.
    """
    bins = labelled(results, BINS, key)
    table = convergence(bins if "share" in bins else bins.assign(share=np.nan), ["controller", "value"], [threshold])
    table = table.sort_values(["steps", "final_share"], ascending=[True, False], kind="stable")
    return table.drop(columns="threshold").reset_index(drop=True)
