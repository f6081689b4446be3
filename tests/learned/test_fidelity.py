"""The learned fidelity in scenarios, against the FMUs that it stands for."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.base.durations import DAY
from cosim.base.errors import InputError
from cosim.environment.lanes import LaneEnv
from cosim.learned import fidelity
from cosim.learned.fidelity import learned_model, with_model
from cosim.learned.fitting import fit
from cosim.learned.sampling import sample
from cosim.learned.transitions import Recorder
from cosim.results.jobs import plan
from cosim.runs.evaluation import evaluate
from cosim.scenario.assembly import Assembly
from cosim.scenario.loading import at_fidelity, load_scenario
from cosim.scenario.schema import Controller

SMALL = {"plants.building.learned": {"samples": 6000, "updates": 2000, "hidden": 32}}
CHILLER = {"time.base_step": "1h", "time.train": [["06-01", "06-10"]], "time.test": [["06-11", "06-18"]]}
SETPOINT = "supply_water_setpoint"
CHILLER[f"controllers.fixed.components.{SETPOINT}.value"] = 7


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fidelity, "user_cache", lambda: folder)
        yield


def trajectory_of(scenario, level, controller):
    return evaluate(next(job for job in plan(scenario, [level]) if job.name == controller), None, 1)


@pytest.fixture(scope="module")
def log():
    """Six weeks of the chiller's FMU, under a set point that moves."""
    moving = {"kind": "random_steps", "low": 4.5, "high": 10, "shortest": "1h", "longest": "4h", "unit": "degC"}
    changes = {"time.train": [], "time.test": [["06-01", "07-12"]], "time.episode": "41d"}
    scenario = load_scenario("chiller", CHILLER | changes | {f"controllers.fixed.components.{SETPOINT}": moving})
    return trajectory_of(scenario, "high", "fixed").trajectory.drop(columns="episode")


def from_log(frame, folder, **settings):
    frame.to_csv(folder / "log.csv", index=False)
    learned = {"logs": [str(folder / "log.csv")], "updates": 800, "hidden": 16} | settings
    return at_fidelity(load_scenario("chiller", CHILLER | {"plants.chiller.learned": learned}), "learned")


def test_a_controller_fares_alike_on_the_learned_office():
    # The model steps every 15 minutes, so both get a loop that is sampled and tuned for that.
    slow = {"period": "15min", "kp": -0.25, "ki": -4e-4}
    scenario = load_scenario("multizone", SMALL | {f"controllers.pi.components.airflow.{k}": slow[k] for k in slow})
    real, learned = (trajectory_of(scenario, level, "pi") for level in ("high", "learned"))
    assert list(learned.trajectory) == list(real.trajectory)
    assert learned.trajectory.attrs["units"] == real.trajectory.attrs["units"]
    assert learned.kpis["ener_tot"] == pytest.approx(real.kpis["ener_tot"], rel=0.1)
    assert (learned.trajectory - real.trajectory).filter(like="zone_temperature").abs().mean().max() < 0.5


def test_a_model_is_fitted_once_for_the_same_content(monkeypatch):
    with cosim.make("multizone", fidelity="learned", changes=SMALL) as env, cosim.make("multizone") as real:
        assert (env.observation_space, env.action_space) == (real.observation_space, real.action_space)
    monkeypatch.setattr(fidelity, "fit", lambda *_, **__: pytest.fail("fitted again"))
    cosim.make("multizone", fidelity="learned", changes=SMALL | {"reward.tdis_tot": -2}).close()
    with pytest.raises(pytest.fail.Exception):
        cosim.make("multizone", fidelity="learned", changes=SMALL | {"plants.building.parameters.height": 4})


def test_samples_stay_within_the_training_periods():
    scenario = load_scenario("multizone")
    transitions = sample(Assembly(scenario, Controller()), "building", 4000)
    for episode in transitions.episodes:
        end = episode.start + len(episode.inputs) * transitions.step
        assert any(first <= episode.start and end <= last for first, last in scenario.time.train)


def test_a_model_learns_from_an_environment_as_it_runs(tmp_path):
    scenario, random = load_scenario("multizone"), np.random.default_rng(0)
    with closing(LaneEnv(scenario, 10)) as env:
        env.reset(seed=0)
        recorder = Recorder(env.system, "building")
        recorder.begin()
        for _ in range(200):
            env.step(random.random((10, 5)))
            recorder.add()
    model = fit(recorder.transitions(), hidden=16, updates=400)
    assert model.errors["zone_temperature[1]"]["one_step"] < 0.15
    model.save(tmp_path)
    with closing(LaneEnv(with_model(scenario, "building", tmp_path), 2)) as env:
        env.reset(seed=0, options={"start": 160 * DAY})
        shut, opened = env.step(np.array([[0.0] * 5, [1.0] * 5]))[0][:, 0]
    assert opened < shut - 0.5


def test_the_emulator_replays_a_log_and_predicts_other_set_points(log, tmp_path):
    scenario = from_log(log, tmp_path, replay=True)
    rows = log[log["time"] >= 161 * DAY].head(73)
    with closing(LaneEnv(load_scenario(scenario, {"task.record": ["chiller_power"]}), 1, split="test")) as env:
        env.reset(options={"start": 161 * DAY})
        powers = env.system.run(72, rows[SETPOINT].to_numpy()[:-1, None, None])[:, 0, -1]
    assert powers == pytest.approx(rows["chiller_power"].to_numpy()[1:], rel=1e-3, abs=1)
    real, emulated = (trajectory_of(scenario, level, "fixed") for level in ("high", "learned"))
    assert emulated.kpis["ener_tot"] == pytest.approx(real.kpis["ener_tot"], rel=0.02)


def test_a_log_as_a_building_saves_it_teaches_the_same(log, tmp_path):
    inputs, outputs = [SETPOINT, "outdoor_temperature"], ["supply_water_temperature", "electric_power"]
    clean = log[["time", *inputs, *outputs]]
    expected = learned_model(from_log(clean, tmp_path, replay=True), "chiller")
    # Dated in a leap year, in other units, and with each input sampled after it took effect.
    saved = pd.DataFrame(
        {
            "Timestamp": pd.Timestamp("2024-01-02") + pd.to_timedelta(clean["time"], "s"),
            "Supply Water Setpoint [degF]": clean[SETPOINT].shift().bfill() * 1.8 + 32,
            "Outdoor Temperature [degC]": clean["outdoor_temperature"].shift().bfill(),
            "Supply Water Temperature [degC]": clean["supply_water_temperature"],
            "Electric Power [kW]": clean["electric_power"] / 1000,
        }
    )
    model = learned_model(from_log(saved, tmp_path, replay=True), "chiller")
    assert (model.log_start, model.used) == (expected.log_start, expected.used)
    for name in ("log_inputs", "log_states"):
        assert model.arrays[name] == pytest.approx(expected.arrays[name])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.assign(**{SETPOINT: 7.3}), f"log.csv: '{SETPOINT}' never moves"),
        (lambda log: log.drop(columns=SETPOINT), f"no column '{SETPOINT}'"),
        (lambda log: log[["time", SETPOINT]], "no column for an output"),
        (lambda log: log.head(1), "too few"),
        (lambda log: log.drop(log.index[100:200]), "without gaps"),
    ],
)
def test_a_log_that_cannot_teach_is_refused(log, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        learned_model(from_log(change(log), tmp_path, replay=True), "chiller")


def test_an_output_that_the_log_lacks_is_traced_to_it(log, tmp_path):
    scenario = from_log(log.drop(columns="electric_energy"), tmp_path)
    with pytest.raises(InputError, match=r"no signal 'electric_energy'.*columns of .*log\.csv"):
        LaneEnv(scenario, 1)


def test_a_model_learns_from_a_run_s_trajectories(log, tmp_path):
    (tmp_path / "trajectories").mkdir()
    log.assign(episode=0).to_parquet(tmp_path / "trajectories" / "job.parquet")
    errors = learned_model(from_log(log, tmp_path, logs=[str(tmp_path)]), "chiller").errors["electric_power"]
    assert errors["free_run"] < 0.15 * errors["spread"]
