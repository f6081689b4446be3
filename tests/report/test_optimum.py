"""The gap to the oracle, the front of a sweep, and constraints."""

import json

import pandas as pd
import pytest
from report.pages import opening, table

import cosim
from cosim.report.comparison import Comparison
from cosim.report.faults import faults
from cosim.report.page import write_report
from cosim.report.tradeoff import tradeoff_blocks

AGENTS = {"controllers.agent": {"agent": "random"}, "controllers.bound": {"agent": "oracle"}}


def set_results(run, key, **episodes):
    totals = pd.read_parquet(run.table("episodes", key)).assign(**episodes)
    totals.to_parquet(run.table("episodes", key))
    file = run.path / "jobs" / f"{key}.json"
    job = json.loads(file.read_text())
    job["figures"] |= dict(totals.sum())
    file.write_text(json.dumps(job))


def test_a_real_oracle_closes_all_of_the_gap_and_the_best_baseline_none(tmp_path):
    time = {"time.test": [["06-19", "06-22"]]}
    run = cosim.run("multizone", fidelity="medium", changes=AGENTS | time, out=tmp_path, workers=1, quiet=True)
    summary = pd.read_csv(run.summary, index_col="controller")
    base, rewards = summary["reward"][["rule", "pi"]].max(), summary["reward"]
    assert summary["gap_closed"].to_dict() == pytest.approx(((rewards - base) / (rewards["bound"] - base)).to_dict())


def test_the_gap_is_taken_within_each_point_and_only_where_it_is_positive(made_up_run):
    run = made_up_run(changes=AGENTS | {"seeds": 2, "sweep": {"reward.tdis_tot": [-1, -2]}})
    rewards = {"rule": (-9, -9), "pi": (-7, -9), "agent": (-5, -5), "bound": (-3, -5)}
    for name, own in rewards.items():
        for seed in (0, 1):
            set_results(run, f"{name}_low_seed{seed}_point1", reward=own[seed])
            set_results(run, f"{name}_low_seed{seed}_point2", reward=-own[seed])
    run.write_summary()
    write_report([run], run.report)
    shares = pd.read_csv(run.summary).groupby(["reward.tdis_tot", "controller"])["gap_closed"].mean()
    assert shares[-1].to_dict() == pytest.approx({"rule": -0.25, "pi": 0, "agent": 0.75, "bound": 1})
    assert shares[-2].isna().all()
    (warning,) = [str(own) for own in faults(Comparison([run])) if "oracle" in str(own)]
    assert "the oracle earns less than 'rule'" in warning
    assert table(run, "kpis")["gap_closed"].dropna().tolist() == pytest.approx([-25, 0, 75, 100])
    assert "agent is the best of 3 controllers" in opening(run)
    assert "than the best baseline, pi. Of that gap, agent closes 75 %." in opening(run)


def test_a_run_stored_without_roles_opens_with_no_gap(made_up_run):
    run = made_up_run(changes=AGENTS)
    for file in (run.path / "jobs").iterdir():
        file.write_text(json.dumps({key: own for key, own in json.loads(file.read_text()).items() if key != "role"}))
    write_report([run], run.report)
    assert "gap_closed" not in table(run, "kpis")


def test_the_front_and_who_breaks_a_limit_are_marked(made_up_run):
    run = made_up_run(changes=AGENTS | {"constraints.tdis_tot": "baseline", "sweep": {"reward.tdis_tot": [-1, -2]}})
    places = {"rule": [(2, 5)] * 2, "pi": [(1, 6)] * 2, "agent": [(3, 4), (2, 7)], "bound": [(0, 1)] * 2}
    for name, points in places.items():
        for point, (discomfort, cost) in enumerate(points, 1):
            set_results(run, f"{name}_low_seed0_point{point}", tdis_tot=discomfort, cost_tot=cost)
    (figure,) = tradeoff_blocks(Comparison([run]))[0].views[""]
    marked = {
        trace["name"]: {(x / 6, y / 6) for x, y in zip(trace["x"], trace["y"], strict=True)} for trace in figure["data"]
    }
    assert marked["non-dominated"] == {(1, 6), (2, 5), (3, 4)}
    assert marked["breaks a constraint"] == {(3, 4)}
    assert [shape["x0"] for shape in figure["layout"]["shapes"]] == [12]
    write_report([run], run.report, baseline="pi")
    assert "may be 2 in an episode, on average. That is broken by agent." in opening(run)
    assert table(run, "constraints").query("tdis_tot_kept == 'no'")["controller"].tolist() == ["agent"]


def test_a_sweep_of_the_price_has_no_front(made_up_run):
    run = made_up_run(changes={"sweep": {"components.price.peak": [0.3, 0.6]}})
    (figure,) = tradeoff_blocks(Comparison([run]))[0].views[""]
    assert [trace["name"] for trace in figure["data"]] == ["rule", "pi"]
