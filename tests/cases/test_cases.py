"""A test case as a model, against the closed forms of a room with one capacity."""

import json
import math
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import cosim
from agents.datasets import collect
from agents.mpc.controllers import Mpc
from cosim.base.durations import DAY, HOUR, YEAR
from cosim.base.errors import InputError
from cosim.cases.weather import weather_of
from cosim.data import ibpsa_weather as column
from cosim.models import resolve_model
from cosim.scenario.loading import load_scenario

SETTLED, HEAT, HOURS, AREA = 293.45, 1530, 14 * 24, 20


def lanes(case, count=1, split="test", controller=None, **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    return closing(cosim.make_lanes(case, count, split=split, controller=controller, changes=changes, threads=1))


def test_the_written_scenario_gives_each_period_and_price_its_kpis(room, tmp_path):
    for arguments in (["init", room, "--out", "room.toml"], ["run", "room.toml", "--out", "run", "--workers", "1"]):
        subprocess.run([sys.executable, "-m", "cosim", *arguments], cwd=tmp_path, check=True)
    summary = pd.read_csv(tmp_path / "run" / "summary.csv").set_index(["controller", "period", "price"])
    gas, fan = HEAT / 0.8 / 1000 / AREA, HEAT / 10 / 1000 / AREA
    assert len(summary) == 4
    expected = {
        # The lower limit rises a day before the end, and BOPTEST's trapezoids count that from 15 s earlier.
        "tdis_tot": 0.7 * (24 + 15 / HOUR),
        "idis_tot": 10 * HOURS,
        "ener_tot": (gas + fan) * HOURS,
        "cost_tot": (0.05 * gas + (0.1 + 0.5) / 2 * fan) * HOURS,
        "emis_tot": (0.2 * gas + 0.4 * fan) * HOURS,
        "pele_tot": fan,
        "pgas_tot": gas,
    }
    assert summary.loc["baseline", "peak_heat_day", "dynamic"][list(expected)].to_dict() == pytest.approx(expected)
    typical = summary.loc["baseline", "typical_heat_day", "constant"]
    assert typical["cost_tot"] == pytest.approx((0.05 * gas + 0.2 * fan) * HOURS)


@pytest.mark.parametrize("backend", ["auto", "native"])
def test_an_action_overwrites_its_point_from_the_warmed_state(room, backend):
    with lanes(room, 2, task__actions=["oveHea_u"], plants__building__backend=backend) as env:
        for _ in range(2):
            assert env.reset(seed=0)[0][:, 0] == pytest.approx(SETTLED)
            env.step(np.array([[0.0], [3000.0]]))
            ends = np.array([278.15, 308.15])
            assert env.signal("reaT_y")[:, 0] == pytest.approx(ends + (SETTLED - ends) * math.exp(-900 / 36_000))


def test_other_points_stay_with_the_cases_own_controller(room):
    with lanes(room, task__actions=["oveSet_u"]) as env:
        env.reset(seed=0)
        env.system.skip(96, np.array([[297.15]]))
        assert env.signal("reaT_y").item() == pytest.approx(0.1 * 278.15 + 0.9 * 297.15)


def test_a_warm_up_runs_once_for_each_start_and_parameters(room):
    with lanes(room, 3, plants__building__warmup="0s") as cold:
        assert cold.reset(seed=0)[0][:, 0] == pytest.approx(283.15)
    with lanes(room, 3) as env:
        options = {"parameters": {"building.conductance": [100, 100, 50]}}
        warmed = env.reset(seed=0, options=options)[0][:, 0]
        assert warmed == pytest.approx([SETTLED, SETTLED, (50 * 278.15 + 900 * 295.15) / 950])
        twin = env.system.plants["building"].starter._twin.system
        spent = twin.seconds
        assert (env.reset(seed=0, options=options)[0][:, 0] == warmed).all()
        assert twin.seconds == spent


def test_a_peak_is_the_mean_of_samples_from_its_windows_start(room):
    with lanes(room, task__actions=["oveHea_u"]) as env:
        env.reset(seed=0)
        env.step(np.array([[3000.0]]))
        assert env.signal("pele_tot").item() == pytest.approx((HEAT + 29 * 3000) / 30 / 10 / 1000 / AREA)


def test_training_keeps_clear_of_every_named_period(room):
    with lanes(room, split="train") as env:
        starts = env.assembly.random_starts("train", np.linspace(0, 1, 1000, endpoint=False)) / DAY
    assert (starts % 1 == 0).all()
    for first, last in ((14, 28), (93, 107)):
        assert ((starts + 14 + 8 / 24 <= first) | (starts >= last)).all()


def test_forecasts_are_true_or_err_at_their_level(room):
    def errors(level):
        with lanes(room, controller="baseline", components__TDryBul_ahead__uncertainty=level) as env:
            env.reset(seed=0)
            record = env.system.run(1344)[3::4, 0, env.observation_names.index("TDryBul_ahead[1]")]
        # A series gives its mean over the coming step.
        return record - (270 + 36.5 * (14 * DAY + HOUR * np.arange(2, 338) + 450) / YEAR)

    assert np.abs(errors("none")).max() < 1e-3
    assert errors("low").std() == pytest.approx(math.hypot(0.92 * 0.6, 0.4), rel=0.15)


def test_mpc_holds_the_room_at_its_lower_limit(room):
    with lanes(room, task__actions=["oveHea_u"], time__step="1h", reward__tdis_tot=-10) as env:
        observations, _ = env.reset(seed=0)
        agent = Mpc(env, horizon=4 * HOUR)
        agent.start(env)
        for _ in range(4):
            observations, *_ = env.step(action := agent.act(observations))
    assert observations[0, 0] == pytest.approx(293.15, abs=0.02)
    assert action.item() == pytest.approx(1500, rel=0.05)


def test_a_built_case_carries_its_files(room, tmp_path):
    (fmu := tmp_path / "alone.fmu").write_bytes(resolve_model(room).path.read_bytes())
    assert load_scenario(fmu).periods == {
        "peak_heat_day": (14 * DAY, 28 * DAY),
        "typical_heat_day": (93 * DAY, 107 * DAY),
    }


def test_weather_comes_from_a_models_table():
    rows = np.zeros((8761, 30))
    rows[:, column.TIME] = hours = HOUR * np.arange(8761)
    rows[:, column.DRY_BULB], rows[:, column.HUMIDITY], rows[:, column.GLOBAL] = hours / YEAR, 100, hours / DAY
    weather = weather_of(column.WeatherTable("#LOCATION,Here,0,0,0,0\n", rows))
    noon = {name: np.interp(80.5 * DAY, *own) for name, own in weather.items()}
    assert noon["TDryBul"] == pytest.approx(273.15 + 80.5 / 365) == noon["TWetBul"]
    assert noon["HGloHor"] == pytest.approx(80.5 + 1 / 48)  # a row holds the mean of the hour before it
    assert noon["solAlt"] == pytest.approx(math.pi / 2, abs=0.04)  # on the equator, at the equinox


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("kpis.json", json.dumps({"GasPower": ["reaGaz_y"]}), "no output 'reaGaz_y'. Did you mean 'reaGas_y'"),
        ("kpis.json", json.dumps({"AirZoneTemperature": ["reaT_y"]}), "needs the zone"),
        ("days.json", "{", "days.json is not valid JSON"),
        ("days.json", "{}", "names no day"),
        ("config.json", json.dumps({"name": "room", "area": 0, "step": 60}), "area: input should be greater than 0"),
        ("Resources/more.csv", "time,TDryBul\n0,1\n60,1\n", "'TDryBul' is in .* too"),
        ("Resources/more.csv", "time,Occupancy[1]\n0,1\n60,many\n", "more.csv is not a table of numbers"),
        ("Resources/setpoints.csv", "time,UpperCO2[1]\n0,1\n60,1\n", r"tdis_tot needs the column 'LowerSetp\[1\]'"),
    ],
)
def test_a_faulty_case_is_refused_with_the_file_and_the_cure(own_room, file, content, message):
    (own_room / file).write_text(content)
    with pytest.raises(InputError, match=message):
        load_scenario(own_room)


def test_a_missing_file_is_named(own_room):
    (own_room / "config.json").unlink()
    with pytest.raises(InputError, match=r"has no config\.json"):
        load_scenario(own_room)


def test_unknown_periods_and_prices_are_refused(room):
    with pytest.raises(InputError, match="Did you mean 'peak_heat_day'"):
        load_scenario(room, {"period": "peak_day"})
    with pytest.raises(InputError, match="no price 'highly_dynamic'"):
        lanes(room, price="highly_dynamic")


def test_a_data_set_of_the_baseline_holds_what_the_cases_own_controller_commanded(room, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = collect(room, "baseline", "room-v0", episodes=1, split="test", changes={"time.episode": "1h"})
    actions = dict(zip(dataset.storage.metadata["action_names"], dataset[0].actions[-1], strict=True))
    assert actions == pytest.approx({"oveHea_u": HEAT, "oveSet_u": 295.15}, rel=1e-5)
