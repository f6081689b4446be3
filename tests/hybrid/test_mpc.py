from contextlib import closing

import numpy as np
import pytest
from scipy.optimize import linprog

import cosim
from agents.mpc.controllers import Mpc, Oracle
from agents.mpc.forecasts import Forecasts
from agents.mpc.model import Model
from agents.mpc.quadratic import QuadraticProgram
from cosim.base.durations import DAY, HOUR
from cosim.base.errors import InputError

STEP = 1800
# Electric heaters in place of the air, on a cold day with a time-of-use tariff: linear throughout.
HEATERS = {
    "plants.building.inputs.extra_heat": "heater",
    "plants.building.inputs.airflow": 0,
    "task.actions": [{"name": "heater", "like": "extra_heat", "low": 0}],
    "task.observations": ["zone_temperature"],
    "components.ambient": {"kind": "schedule", "unit": "degC", "value": 8},
    "components.price": {"kind": "tariff"},
    "measures.cost_tot": {"kind": "integral", "signal": "heater", "weight": "price", "scale": 1 / 3.6e6},
    "reward": {"cost_tot": -1, "tdis_tot": -100},
    "report": {},
}


def exact_heating_cost():
    """A linear programme on the closed form of the hall, whose zones share the envelope by area."""
    kept, steps = np.exp(-800 * STEP / (1.2 * 1005 * 6250)), np.arange(48)
    prices = np.select([(steps >= 28) & (steps < 38), (steps >= 16) & (steps < 44)], [0.36, 0.14], 0.08)
    core = (25 - 2 * 4.57) ** 2 / 625
    cost = 0
    for share, count in ((core, 1), ((1 - core) / 4, 4)):
        response = np.tril(kept ** np.subtract.outer(steps, steps)) * (1 - kept) / (800 * share)
        free = 8 + 14 * kept ** (steps + 1)
        room = np.concatenate([24 - free, free - 20])
        cost += count * linprog(prices * STEP / 3.6e6, np.vstack([response, -response]), room, bounds=(0, 5000)).fun
    return cost


@pytest.mark.parametrize("agent", [Mpc, Oracle])
def test_on_a_linear_case_it_finds_the_exact_optimum(agent, hall, episode):
    env = hall(HEATERS)
    reward, _ = episode(env, agent(env), start=0.0)
    print(f"{agent.__name__}: {-reward:.4f} against {exact_heating_cost():.4f}")
    assert -reward == pytest.approx(exact_heating_cost(), rel=0.002)


def test_looking_further_ahead_pays_and_the_oracle_bounds_it(hall, episode):
    env = hall()
    short, long, bound = (episode(env, agent)[0] for agent in (Mpc(env, STEP), Mpc(env, 6 * HOUR), Oracle(env)))
    assert short < long < bound + 1e-4


def test_with_many_actions_the_curvature_is_still_the_fans(hall):
    heater = {"name": "heater", "like": "extra_heat"}
    env = hall({"plants.building.inputs.extra_heat": "heater", "task.actions": ["airflow", heater]})
    agent, (observations, _) = Mpc(env, STEP), env.reset(seed=0)
    agent.act(observations)
    core = (25 - 2 * 4.57) ** 2 / 625
    flows = 2.5 * np.array([*[(1 - core) / 4] * 4, core, *[0] * 5])
    exact = 2 * 1.675 * STEP / HOUR * env.signal("price")[0, 0] * np.outer(flows, flows)
    assert agent.plans[0].curvature[0] == pytest.approx(exact, abs=exact.max() / 1000)


def test_the_correction_removes_the_offset_of_a_wrong_model(hall, episode):
    env, tight = hall(HEATERS), {"plants.building.parameters.wall_u_value": 0.4}
    plain, corrected = (
        episode(env, Mpc(env, STEP, set=tight, correction=share), start=0.0)[1]["tdis_tot"] for share in (0, 0.5)
    )
    assert plain > 10
    assert corrected < plain / 20
    assert env.signal("zone_temperature") == pytest.approx(20, abs=0.01)


def test_limits_that_cannot_be_kept_give_full_power(hall, episode):
    env = hall(HEATERS | {"components.ambient.value": -60})
    agent = Mpc(env, 2 * HOUR)
    episode(env, agent)
    assert env.system.drive == pytest.approx(5000, abs=5)
    assert agent.summary() == {"mpc_failures": 0}


def test_when_the_solver_fails_the_last_plan_goes_on(hall, monkeypatch):
    env = hall()
    agent, (observations, _) = Mpc(env, 6 * HOUR), env.reset(seed=1)
    observations = env.step(agent.act(observations))[0]
    planned = agent.plans[0].shares[1]
    monkeypatch.setattr(QuadraticProgram, "solve", lambda *_: None)
    assert agent.act(observations)[0] == pytest.approx(planned)
    assert agent.summary() == {"mpc_failures": 1}


def test_it_follows_a_sensor_and_not_the_truth(hall, episode):
    sensor = {"kind": "linear", "signal": "zone_temperature", "offset": -1, "unit": "degC"}
    env = hall(HEATERS | {"components.sensor": sensor, "task.observations": ["sensor"]})
    with pytest.raises(InputError, match="no observation shows"):
        episode(env, Mpc(env, STEP))
    episode(env, Mpc(env, STEP, measured={"zone_temperature": "sensor"}))
    assert env.signal("zone_temperature") == pytest.approx(21, abs=0.02)


def test_forecasts_know_schedules_but_not_the_weather_to_come():
    with closing(cosim.make_lanes("multizone", 1, fidelity="low")) as env:
        env.reset(seed=0, options={"start": 160 * DAY})
        model = Model(env)
        names = [signal.port.name for signal in model.sources]
        with closing(Forecasts(model)) as forecasts, closing(Forecasts(model, ["outdoor_temperature"])) as told:
            expected, true, known = forecasts.expected(0, 192), forecasts.true(0, 192), told.expected(0, 192)
    weather, price = names.index("outdoor_temperature"), names.index("price")
    assert expected[0] == pytest.approx(true[0])
    assert expected[:, price] == pytest.approx(true[:, price])
    assert np.abs(expected - true)[:, weather].max() > 1
    assert expected[-1, weather] == pytest.approx(expected[95, weather], abs=0.2)
    assert known[:, weather] == pytest.approx(true[:, weather])


def test_it_tracks_a_set_point(hall, episode):
    error = {"kind": "error", "signal": "zone_temperature", "setpoint": 23, "squared": 1, "scale": 1 / HOUR}
    env = hall({"measures.error": error, "reward": {"error": -1}})
    episode(env, Mpc(env, HOUR))
    assert env.signal("zone_temperature") == pytest.approx(23, abs=0.05)


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"horizon": 1000}, "horizon"),
        ({}, {"horizon": 1e9 * STEP}, "too large"),
        ({}, {"fidelity": "lo"}, "low"),
        ({}, {"known": ["prise"]}, "price"),
        ({"reward": {}}, {}, "nothing to plan for"),
        ({"measures.wear": {"kind": "travel", "signal": "airflow"}, "reward.wear": -1}, {}, "reward.wear = 0"),
        (
            {
                "task.actions": [{"name": "wanted", "low": 18, "high": 26}],
                "components.airflow": {"kind": "pid", "measurement": "zone_temperature", "setpoint": "wanted", "kp": 1},
            },
            {},
            "'airflow', which has a state",
        ),
    ],
)
def test_what_cannot_be_planned_is_refused(hall, changes, settings, message):
    with pytest.raises(InputError, match=message):
        Mpc(hall(changes), **settings)
