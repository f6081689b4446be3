"""The tuner `search` and the scenario's constraints, on a task whose optimum is known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cosim
from agents.search.space import keys_of
from cosim import InputError, ModelWarning
from cosim.base.ranges import Range
from cosim.master.system import System
from cosim.results.jobs import plan, twins_among
from cosim.runs.evaluation import evaluate
from cosim.runs.limits import limits_of
from cosim.runs.saved import as_trained
from cosim.runs.training import train
from cosim.runs.validation import validate
from cosim.runs.work import check_settings, check_systems
from cosim.scenario.loading import load_scenario

KNOWN = Path(__file__).with_name("known.toml")
U, V = "components.u.signal", "components.power.value"
LEARNER = {"agent": {"kind": "search_agents:Responder"}, "stages": [{"steps": 270}]}


def job_of(changes, name="tuned", scenario=KNOWN):
    return next(job for job in plan(load_scenario(scenario, changes), [None]) if job.name == name)


def search(keys, trials, changes=None):
    """The chosen values, the summary's columns and the table."""
    job = job_of((changes or {}) | {"controllers.tuned.tuner": {"kind": "search", "keys": keys, "trials": trials}})
    chosen, figures, tables = job.controller.tuner.maker("tuners", job.scenario.folders)().tune(job, 1)
    return {key.removeprefix('controllers."tuned".'): value for key, value in chosen.items()}, figures, tables["search"]


@pytest.fixture
def resets(monkeypatch):
    """The starts of the lanes at each reset."""
    seen, reset = [], System.reset

    def watched(system, *given, **named):
        seen.extend(given[1:2])  # a first check of the model's equations names its starts
        return reset(system, *given, **named)

    monkeypatch.setattr(System, "reset", watched)
    return seen


def test_it_finds_the_optimum_and_meets_only_validation_episodes(resets):
    chosen, figures, table = search({"components": {"u": {"signal": [-3, 3]}, "power.value": [0, 5]}}, 120)
    assert chosen == pytest.approx({U: 1, V: 2}, abs=0.05)
    assert figures == pytest.approx({"search_start": -5, "search_best": 0}, abs=0.005)
    assert table.reward.to_numpy() == pytest.approx(-((table[U] - 1) ** 2) - (table[V] - 2) ** 2)
    assert set(np.concatenate(resets)) == {20, 21}


def test_candidates_that_differ_in_inputs_are_lanes(resets):
    chosen, _, table = search({U: [-3, 3]}, 61)
    assert chosen[U] == pytest.approx(1, abs=0.05)
    assert table["first"].to_numpy() == pytest.approx((table[U] - 1) ** 2)
    assert len(resets) <= 1 + 60 / 4 + 2


def test_the_start_stands_if_nothing_beats_it():
    chosen, figures, table = search({U: [2, 3]}, 12, {f"controllers.tuned.{U}": 1})
    assert (chosen, figures["search_best"], table.chosen.idxmax()) == ({}, figures["search_start"], 0)


def test_candidates_that_fail_or_are_refused_lose():
    limits = {"components.u.low": [0, 3], "components.u.high": [0, 3]}
    chosen, _, _ = search(limits, 60, {"controllers.tuned.components.u.signal": 3})
    assert chosen["components.u.low"] <= chosen["components.u.high"] == pytest.approx(1, abs=0.1)
    runaway = {"plants.plant.parameters.a": 1000}  # so any u but 0 overflows
    chosen, _, table = search({U: {"choices": [0, 1]}}, 20, runaway)
    assert chosen == {} and table.reward[table[U] == 1].isna().tolist() == [True]


def test_a_loop_is_searched_roughly_and_chosen_at_the_tests_own_step():
    loop = {"kind": "pid", "measurement": "x", "setpoint": 1, "kp": 1e-3, "low": -5, "high": 5}
    changes = {
        "time": {"step": 900, "episode": 900, "train": [[900, 1800]], "test": [[0, 900]]},
        "controllers.tuned.components.u": loop,
        "measures.first": {"kind": "error", "signal": "x", "setpoint": 1, "squared": True},
        "reward": {"first": -1, "use": -(200**2)},
    }
    chosen, figures, table = search({}, 60, changes)
    assert chosen == pytest.approx({"components.u.kp": 1 / 200}, rel=0.08)  # the linear-quadratic regulator
    assert figures["search_best"] == pytest.approx(-200, rel=0.04)
    assert sorted(set(table.effort)) == [10 / 112.5, 1] and table.effort[table.chosen].item() == 1


@pytest.mark.parametrize("limit", [0.25, "baseline"])
def test_a_constraint_is_met_by_selection(limit):
    chosen, _, _ = search({U: [-3, 3]}, 100, {"constraints.use": limit})
    assert 0.47 < chosen[U] <= 0.5


def test_a_constraint_out_of_reach_gives_the_nearest_and_a_warning():
    with pytest.warns(ModelWarning, match="no candidate met the constraints"):
        chosen, _, _ = search({U: {"choices": [1, 2, 3]}}, 20, {"constraints.use": 0.25, f"controllers.tuned.{U}": 2})
    assert chosen == {U: 1}


def test_the_baselines_limit_is_that_of_its_tuned_self_on_validation_or_training_days():
    by_period = {"kind": "linear", "signal": "clock_hour", "gain": 360}  # a tenth of the time
    changes = {"constraints.use": "baseline", "components.clock": {"kind": "clock"}}
    job = job_of(changes | {"controllers.base.components.u": by_period})
    assert limits_of(job, 1)["use"] == pytest.approx(2.05**2, rel=0.06)
    assert limits_of(job, 1, in_training=True)["use"] == pytest.approx(1.1**2, rel=0.1)
    changes["controllers.base.tuner"] = {"kind": "search", "keys": {U: {"choices": [0.5, 0.9]}}}
    assert limits_of(job_of(changes), 1) == pytest.approx({"use": 0.81})
    assert limits_of(job_of(changes, "base"), 1) == {}
    with pytest.raises(InputError, match="the baseline 'base' learns"):
        check_settings(job_of(changes | {"controllers.base": LEARNER, "controllers.tuned": LEARNER}))


@pytest.mark.parametrize(
    ("limit", "scale", "u", "multiplier"), [(0.25, 1, 0.5, 1), (0.04, 1e4, 0.2, 4e4), (2, 1, 1, 0)]
)
def test_a_lagrange_weight_settles_at_the_constraints_price(limit, scale, u, multiplier):
    stages = [{"steps": 400, "lanes": 2}, {"steps": 100, "set": {"time.episode": 2}}]
    job = job_of({"controllers.tuned": LEARNER | {"stages": stages}, "reward.first": -scale})
    training = train(job, 1, limits={"use": limit})
    assert training.agent.u == pytest.approx(u, rel=0.02)
    assert training.curve[-1]["lagrange_use"] == pytest.approx(multiplier, rel=0.05)


def test_a_learners_search_prunes_and_knows_whole_numbers():
    start = {
        "variables.own": LEARNER["agent"] | {"bias": 0.8, "level": 4},
        "controllers.tuned": LEARNER | {"agent": "$own"},
    }
    chosen, figures, table = search({"agent.bias": [-1, 1], "agent.level": [0, 5]}, 20, start)
    assert chosen["agent.level"] == 2 and figures["search_best"] > 0.1 * figures["search_start"]  # at best, 0
    assert table.effort.sum() < 20 * 0.75


def test_keys_take_times_of_day_and_the_usual_ones_need_no_naming():
    job = job_of({}, "pi", "house")
    (key,) = keys_of(job, {"components.setpoint.spans.1.from": Range(low=1, high=6)})
    assert [key.written(key.number(share)) for share in (0, 0.06, 1)] == ["01:00", "01:15", "06:00"]
    assert key.number(key.start) == key.own
    usual = {key.name.removeprefix("components.") for key in keys_of(job, {})}
    levels = {"setpoint.value", *(f"setpoint.spans.{n}.value" for n in (1, 2, 3, 4))}
    assert usual == {"stage.kp", "stage.ki", "highest_stage.band", "highest_stage.setpoint", *levels}


@pytest.mark.parametrize(
    ("keys", "changes", "message"),
    [
        ({"components.uu.signal": [0, 1]}, {}, "no 'components.uu'. Did you mean 'u'"),
        ({"components.u.gian": [0, 1]}, {}, "no input or setting 'gian'. Did you mean 'gain'"),
        ({"component.u.gain": [0, 1]}, {}, "Did you mean 'components'"),
        ({"components.u.kind": [0, 1]}, {}, "'linear', is not a number"),
        ({U: "20%"}, {}, "a share needs a value other than zero"),
        ({U: [1, 0]}, {}, "in that order"),
        ({U: 3}, {}, "3 is not a range"),
        ({}, {}, "no usual keys"),
        ({U: [0, 1]}, {"time.train": [], "time.validation": []}, "never chosen on the test periods"),
    ],
)
def test_a_bad_search_is_refused_before_anything_runs(keys, changes, message):
    job = job_of(changes | {"controllers.tuned.tuner": {"kind": "search", "keys": keys}})
    with pytest.raises(InputError, match=message):
        check_settings(job)
        check_systems(job)


def test_validation_scores_as_a_sweep_does_and_draws_other_plants_than_the_test():
    drawn = {"randomise.train": {"plant.x0": [1, 2]}, "measures.first.signal": "x", "time.warmup": 1}
    drawn |= {"time.validation": [[20, 24]], "time.test": [[0, 4]]}
    tested, swept = (evaluate(job_of(drawn | {"time.score_on": on}), None, 1) for on in ("test", "validation"))
    assert swept.episodes.start.tolist() == [20, 22]
    assert not set(tested.episodes["plant.x0"]) & set(swept.episodes["plant.x0"])
    assert validate(job_of(drawn), None, 1).reward.item() == pytest.approx(swept.kpis["reward"] / 2)


@pytest.mark.parametrize(
    ("changes", "runs"),
    [
        ({}, 3),
        ({"constraints.use": "baseline"}, 4),
        ({"controllers.tuned.agent.teacher": "base"}, 4),
        ({"sweep": {"reward.first": [-1, -2]}}, 4),
        ({"sweep": {"constraints.use": [1, 2, 3]}}, 4),
        ({"variables.v": 0, f"controllers.base.{V}": "$v", "sweep": {"variables.v": [1, 2]}}, 3),
    ],
)
def test_a_sweep_runs_again_only_what_its_key_touches(changes, runs):
    sweep = {"controllers.tuned": LEARNER, "sweep": {f"controllers.base.{U}": [1, 2]}}
    assert len(twins_among(plan(load_scenario(KNOWN, sweep | changes), [None]))) == runs


def test_a_run_searches_once_for_all_seeds_and_points_and_can_be_evaluated_again(tmp_path, monkeypatch):
    monkeypatch.setenv("DIARY", str(diary := tmp_path / "diary"))
    tuner = {"kind": "search", "keys": {"agent.level": {"choices": [2, 4]}}, "trials": 6}
    changes = {
        "controllers.tuned": LEARNER | {"tuner": tuner},
        "controllers.tuned.agent.level": 4,
        "constraints.use": 0.25,
        "time.score_on": "validation",
        "sweep": {f"controllers.base.{U}": [0, 1]},
    }
    run = cosim.run(KNOWN, changes=changes, seeds=2, out=tmp_path / "run", workers=1, quiet=True)
    summary = pd.read_csv(run.summary)
    assert summary.reward.tolist() == pytest.approx([-10, -10, -0.5, -0.5, -8, -8, -0.5, -0.5], rel=0.05)
    tried = pd.read_parquet(run.table("search", "tuned_own_seed1_point2"))
    assert len(diary.read_text().splitlines()) == len(tried) + 2
    assert json.loads((run.policy("tuned_own_seed1_point2") / "u.json").read_text()) == pytest.approx(0.5, rel=0.02)
    again = next(job for job in plan(as_trained(run.path, "*point2"), [None]) if job.name == "tuned")
    tested = evaluate(again, None, 1)
    assert (again.controller.tuner, tested.episodes.start.tolist()) == (None, [0, 1])
    assert tested.kpis["reward"] == pytest.approx(summary.reward.iloc[-2])
