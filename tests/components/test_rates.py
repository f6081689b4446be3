"""KPIs and loops under the default rates, against much finer ones."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosim
from cosim.master.system import System
from cosim.scenario.assembly import Assembly
from cosim.scenario.loading import load_scenario

TRAPS = Path(__file__).parents[1] / "engine" / "Traps.mo"
AIRFLOW = "controllers.pi.components.airflow"
ORDINARY_GAINS = {f"{AIRFLOW}.kp": -0.5, f"{AIRFLOW}.ki": -8.3e-4}
A_DAY = {"time.warmup": 0, "time.episode": "1d", "time.test": [["06-20", "06-20"]]}
STEPS = ["1min", "4min", "10min", "15min", "20min", "30min", "1h"]


def opened(changes, controller=None, scenario="multizone", split="test", lanes=1):
    return closing(cosim.make_lanes(scenario, lanes, controller=controller, split=split, changes=changes, threads=1))


def kpis(changes, controller=None, scenario="multizone", hourly=None):
    """Over the test episodes, with a row of `hourly` actions for each hour."""
    time = load_scenario(scenario, changes).time
    starts = time.test_starts()
    with opened(changes, controller, scenario, lanes=len(starts)) as env:
        env.reset(seed=0, options={"start": starts})
        actions = np.zeros((time.steps, 0)) if hourly is None else np.repeat(hourly, round(3600 / time.step), axis=0)
        terms = [env.step(np.tile(row, (len(starts), 1)))[4]["terms"] for row in actions]
        totals = dict(zip(env.term_names, np.sum(terms[time.warmup_steps :], axis=0).T, strict=True))
    return {name: own.max() if name == "pele_tot" else own.sum() for name, own in totals.items()}


def course(changes, names, steps):
    """The first element of each signal at every base step: (base steps, names)."""
    scenario = load_scenario("multizone", changes)
    assembly = Assembly(scenario, scenario.controller("pi"))
    signals = [assembly.network.find(name)[0] for name in names]
    with closing(System(assembly.network, signals, 1, assembly.base_step)) as system:
        system.reset(start=170.5 * 86400)
        return system.run(steps)[:, 0]


@pytest.mark.parametrize("step", ["5min", "15min", "1h"])
def test_a_swing_within_the_control_step_is_metered(tmp_path, step):
    file = tmp_path / "swing.toml"
    file.write_text(f"""
        format = 1
        time = {{ step = "{step}", episode = "1d", test = [["01-01", "01-01"]] }}
        plants.p = {{ model = "{TRAPS}", model_name = "Unneeded" }}
        measures.tdis_tot = {{ kind = "discomfort", signal = "T", upper = 26 }}
    """)
    exact = 24 * (3 * np.sin(np.linspace(0, 2 * np.pi, 100_000)) - 2).clip(0).mean()
    assert kpis({}, scenario=file)["tdis_tot"] == pytest.approx(exact, rel=0.01)


def test_a_slowly_sampled_loop_is_metered_between_its_samples():
    slow = {f"{AIRFLOW}.kp": -0.25, f"{AIRFLOW}.ki": -4e-4, f"{AIRFLOW}.period": "15min"}
    slow["controllers.pi.components.setpoint.spans.1.value"] = 23.8
    fine = kpis(slow | {"time.base_step": "10s"}, "pi")
    assert kpis(slow, "pi") == pytest.approx(fine, rel=0.01)
    assert kpis(slow | {"time.base_step": "15min"}, "pi")["tdis_tot"] < 0.8 * fine["tdis_tot"]


@settings(max_examples=12)
@given(st.sampled_from(STEPS), st.integers(0, 2**32 - 1), st.integers(0, 59))
def test_kpis_do_not_move_with_the_step(step, seed, minute):
    hourly = np.random.default_rng(seed).uniform(0, 0.6, (24, 5))
    day = A_DAY | {"components.upper.spans.1.from": f"11:{minute:02}"}
    fine = kpis(day | {"time.step": "1h", "time.base_step": "10s"}, hourly=hourly)
    assert fine["tdis_tot"] > 0
    assert kpis(day | {"time.step": step}, hourly=hourly) == pytest.approx(fine, rel=0.01)


@pytest.mark.parametrize("step", ["1min", "20min", "1h"])
def test_a_loop_does_not_move_with_the_step(step):
    fine = kpis(A_DAY | ORDINARY_GAINS | {"time.base_step": "10s"}, "pi")
    assert kpis(A_DAY | ORDINARY_GAINS | {"time.step": step}, "pi") == pytest.approx(fine, rel=0.01)


@pytest.mark.parametrize(
    ("controller", "changes"),
    [("rule", {}), ("pi", {}), ("pi", ORDINARY_GAINS | {"controllers.pi.components.setpoint.spans.1.value": 23.8})],
)
def test_halving_a_loops_period_changes_little(controller, changes):
    changes = changes | {"time.test": [["06-19", "06-26"]]}
    with opened(changes, controller) as env:
        half = env.assembly.network.nodes["airflow"].period / 2
    halved = kpis(changes | {f"controllers.{controller}.components.airflow.period": half}, controller)
    found = kpis(changes, controller)
    assert found.pop("tdis_tot") == pytest.approx(halved.pop("tdis_tot"), rel=0.02, abs=1e-3)  # it is next to none
    assert found == pytest.approx(halved, rel=0.02)


@pytest.mark.parametrize(
    ("changes", "controller", "split", "base_step"),
    [
        ({}, "pi", "test", 10),
        ({}, None, "test", 30),
        ({}, "pi", "train", 112.5),
        ({"time.step": "1min"}, "pi", "train", 10),
        ({}, None, "train", 300),
        ({"time.base_step": "5min"}, "pi", "test", 300),
        ({"plants.building.period": "3min"}, "pi", "test", 180),
        ({f"{AIRFLOW}.period": "45s"}, "pi", "test", 22.5),
    ],
)
def test_the_base_step_suits_what_is_stated(changes, controller, split, base_step):
    with opened(changes, controller, split=split) as env:
        assert env.system.base_step == base_step


def test_an_agent_sees_the_same_series_whatever_the_base_step():
    seen = []
    for changes in ({}, {"time.base_step": "15min"}):
        with opened(A_DAY | changes) as env:
            env.reset(seed=0)
            seen.append(np.array([env.step(np.full((1, 5), 0.3))[0][0] for _ in range(96)]))
            outside = env.observation_names.index("outdoor_temperature")
    np.testing.assert_array_equal(seen[0][:, outside:], seen[1][:, outside:])
    np.testing.assert_allclose(seen[0], seen[1], atol=0.01)


def test_a_sensor_keeps_up_with_its_loop_and_keeps_its_noise():
    sensor = {"kind": "noise", "signal": "zone_temperature", "deviation": 0.1, "correlation_time": "1h"}
    changes = {"components.sensor": sensor, f"{AIRFLOW}.measurement": "sensor"}
    fine = course(changes, ["sensor", "zone_temperature"], 900)
    coarse = course(changes | {"time.base_step": "15min"}, ["sensor", "zone_temperature"], 10)
    assert np.ptp(fine[:89, 0]) > 0.01
    assert np.diff(fine)[89:, 0] == pytest.approx(np.repeat(np.diff(coarse), 90)[:-89])


def test_a_delay_in_a_loop_keeps_its_length():
    changes = {"components.late": {"kind": "delay", "signal": "zone_temperature"}, f"{AIRFLOW}.measurement": "late"}
    late, now = course(changes, ["late", "zone_temperature"], 300).T
    assert late[90:] == pytest.approx(now[:-90])
