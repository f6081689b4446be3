"""Trajectories pass through the disk in blocks, whose size must not show in them."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from cosim.environment.lanes import LaneWrapper
from cosim.results.folder import RunFolder
from cosim.results.jobs import plan
from cosim.runs import evaluation, recording, work
from cosim.scenario.loading import load_scenario


class Remarks(LaneWrapper):
    """Reports an array at every step, and a number only now and then."""

    steps = 0

    def step(self, actions):
        *rest, info = self.env.step(actions)
        self.steps += 1
        return *rest, info | {"wish": actions} | ({"late": actions[:, 0]} if self.steps in (9, 17) else {})


class Marker:
    def analyse(self, outcome):
        some = outcome.evaluation.columns("late")
        outcome.evaluation.trajectory["mark"] = 1.0
        return {"columns": len(some.columns), "late": some["late"].count()}


def run_one(folder, name, monkeypatch, **changes):
    monkeypatch.setattr(evaluation, "wrap", lambda lanes, *_: Remarks(lanes))
    time = {"step": "15min", "warmup": "1h", "episode": "5h", "test": [["170d", "171.25d"]]}
    scenario = load_scenario("multizone", {"time": time, "controllers.random": {"agent": "random"}} | changes)
    (job,) = (job for job in plan(scenario, ["low"]) if job.name == name)
    folder.mkdir()
    figures = work.run_job(job, folder, 1, 60)[0]
    return figures, RunFolder(folder).table("trajectories", job.key)


@pytest.mark.parametrize("name", ["pi", "random"])
@pytest.mark.parametrize("values_at_once", [200, 1500])
def test_the_stored_trajectory_does_not_depend_on_the_blocks(tmp_path, monkeypatch, name, values_at_once):
    figures, whole = run_one(tmp_path / "whole", name, monkeypatch)
    for module in (evaluation, recording):
        monkeypatch.setattr(module, "VALUES_AT_ONCE", values_at_once)
    again, parts = run_one(tmp_path / "parts", name, monkeypatch)
    assert pq.read_metadata(whole).num_row_groups == 1 < pq.read_metadata(parts).num_row_groups
    whole, parts = pd.read_parquet(whole), pd.read_parquet(parts)
    pd.testing.assert_frame_equal(parts, whole, check_exact=True)
    assert parts.attrs == whole.attrs and again["reward"] == pytest.approx(figures["reward"], rel=1e-12)
    assert parts["episode"].tolist() == np.repeat(range(5), 25).tolist()
    if name == "random":
        acted = parts.groupby("episode").head(24)
        assert acted["wish[2]"].to_numpy() == pytest.approx(acted["airflow[2]"])
        assert (parts["late"].dropna().index % 25).tolist() == [8, 16] * 5


def test_an_analysis_reads_the_trajectory_and_adds_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "_maker", lambda *_: Marker)
    figures, stored = run_one(tmp_path / "run", "random", monkeypatch, analyses=["marker"])
    assert (figures["columns"], figures["late"]) == (3, 10)
    assert pd.read_parquet(stored)["mark"].eq(1).all()
