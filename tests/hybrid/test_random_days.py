import numpy as np
import pandas as pd
import pytest

from agents.mpc.forecasts import Forecasts
from agents.mpc.model import Model
from cosim.base.errors import InputError


def prices(env, steps=96):
    env.reset(seed=0, options={"start": 0.0})
    rows = [env.signal("price")[:, 0]]
    for _ in range(steps - 1):
        env.step(np.zeros((env.num_envs, 5)))
        rows.append(env.signal("price")[:, 0])
    return np.array(rows)


@pytest.fixture
def recorded(tmp_path):
    """Five days of half-hourly prices, and the change that draws on their file."""
    days = np.random.default_rng(0).uniform(0.05, 0.3, (5, 48)).round(4)
    stamps = pd.date_range("2018-09-01", periods=days.size, freq="30min", name="time")
    pd.DataFrame({"price": days.ravel()}, stamps).to_csv(tmp_path / "prices.csv")
    source = {"kind": "tariff", "file": str(tmp_path / "prices.csv"), "unit": "1/kWh"}
    return days, {"components.recorded_price": source}


def test_each_change_is_some_days_change_within_that_periods_bounds(hall, recorded):
    days, changes = recorded
    drawn, steps = prices(hall(changes, lanes=20)), days - np.roll(days, 1)
    for step in range(1, len(drawn)):
        column = days[:, step % 48]
        possible = np.clip(drawn[step - 1, :, None] + steps[:, step % 48], column.min(), column.max())
        assert np.abs(possible - drawn[step, :, None]).min(axis=1).max() < 1e-9
    assert len({tuple(lane) for lane in drawn.T}) == 20


def test_the_mean_process_is_the_forecast_of_the_random_one(hall, recorded):
    days, changes = recorded
    mean, env = prices(hall(changes | {"components.price.mean": True}))[:, 0], hall(changes)
    wanted = np.clip(mean[0] + (days[:, 1] - days[:, 0]).mean(), days[:, 1].min(), days[:, 1].max())
    assert mean[1] == pytest.approx(wanted)
    env.reset(seed=0, options={"start": 0.0})
    model = Model(env)
    forecasts, column = Forecasts(model), [signal.node for signal in model.sources].index("price")
    assert forecasts.expected(0, 96)[:, column] == pytest.approx(mean)
    assert forecasts.true(0, 96)[:, column] == pytest.approx(prices(env)[:, 0])


def test_the_change_is_the_forecast_for_the_next_period(hall, recorded):
    env = hall(recorded[1] | {"components.price.mean": True})
    env.reset(seed=0)
    for _ in range(50):
        expected = env.signal("price") + env.signal("price_change")
        env.step(np.zeros((1, 5)))
        assert env.signal("price") == pytest.approx(expected)


def test_aemo_prices_peak_in_the_papers_periods(hall, shared_data):
    file = str(shared_data / "aemo_nsw1_price_2018-09.csv")
    source = {"kind": "tariff", "file": file, "column": "RRP", "unit": "1/MWh", "stamps": "end"}
    profile = prices(hall({"components.recorded_price": source}, lanes=50))[48:].mean(axis=1)
    assert set(np.argsort(profile)[-2:]) == {36, 37}


def test_only_a_series_has_days(hall):
    with pytest.raises(InputError, match="no days to draw from"):
        hall({"components.price.signal": "clock_sine"})
