import pandas as pd
import pytest

import cosim
from cosim.base.durations import DAY
from cosim.base.errors import InputError
from cosim.base.kinds import find_kind
from cosim.runs.saved import as_trained


def test_a_policy_runs_on_another_period_without_training(finished, study):
    study.cosim("evaluate", finished.run, "--period", "260d", "260.5d", "--jobs", "mine*1", "--workers", 1)
    run = study.path / "runs" / "study-evaluated"
    results = study.results(run)
    assert list(zip(results.controller, results.seed, strict=True)) == [("rule", 1), ("mine", 1)]
    assert [line[0] for line in study.diary()] == ["from"]
    assert results.first_airflow[1] == finished.results(finished.run).first_airflow[3]
    assert list(pd.read_parquet(run / "episodes" / "mine_low_seed1.parquet").start) == [260 * DAY, 260.25 * DAY]


def test_learners_keep_their_wrappers_and_components_and_tuned_controllers_their_gains(study):
    supervisor = {
        "agent": {"kind": "ppo", "n_steps": 8, "network": [8]},
        "stages": [{"steps": 64, "lanes": 4}],
        "wrappers": [{"kind": "history", "steps": 2}],
        "actions": [{"name": "trim", "low": 20, "high": 26}],
        "components": {"airflow": {"kind": "pid", "measurement": "zone_temperature", "setpoint": "trim", "kp": -0.3}},
    }
    changes = {"controllers.mine": supervisor, "controllers.rule.tuner": "study_agents:Tuner"}
    # An earlier scenario in this process, whose folder has a module of the same name.
    (study.path / "earlier").mkdir()
    (study.path / "earlier" / "study_agents.py").touch()
    find_kind("agents", "agents.random:RandomAgent", [study.path / "earlier"])
    first = cosim.run(study.scenario, changes=changes, out=study.path / "first", workers=1, quiet=True)
    study.cosim("evaluate", "first", "--fidelity", "low,medium", "--out", "second", "--workers", 1)
    before, after = study.results("first"), study.results("second")
    low = after[after.fidelity == "low"].sort_values(["controller", "seed"], ascending=[False, True], ignore_index=True)
    pd.testing.assert_frame_equal(low, before[list(low)], check_exact=True)
    assert set(after[after.fidelity == "medium"].cost_tot).isdisjoint(low.cost_tot)
    assert not study.diary()

    with pytest.raises(InputError, match=r"several fidelities.*--jobs '\*_low_seed\*'"):
        as_trained(study.path / "second")
    with pytest.raises(InputError, match="Did you mean 'mine_low_seed1'"):
        as_trained(first.path, "mine_low_sed1")
    with pytest.raises(InputError, match="overlaps testing"):
        cosim.run(as_trained(first.path), changes={"time.test": [["06-01", "06-02"]]})
