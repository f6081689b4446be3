import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.tuning.gains import Gains
from agents.tuning.profiles import generic_profile
from agents.tuning.search import Box
from agents.tuning.step_test import Response
from cosim.base.errors import InputError, SimulationError

PID = "controllers.pi.components.u"


def test_the_step_test_finds_the_plant(begin):
    test = begin().test
    assert test.response.gain == pytest.approx(2, rel=1e-3)
    # Lags of 20 s and 4 s, and half a sample: the fit keeps their sum.
    assert test.response.lag + test.response.delay == pytest.approx(24.5, rel=0.03)
    assert test.usual == pytest.approx((0.4, 1.8), abs=1e-3)


def test_the_textbook_rule_and_the_standard_form():
    gains = Response(gain=2, lag=100, delay=10).simc()
    assert gains.standard() == pytest.approx({"gain": 100 / (2 * 20), "integral_time": 80, "derivative_time": 0})
    assert Response(gain=1, lag=1e-9, delay=5).cycle == pytest.approx(10)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=2), st.sampled_from([-3.0, 0.01]))
def test_a_box_keeps_signs_and_zeros(point, kp):
    box = Box(Gains(kp, kp / 7), 30)
    gains = Gains(*box.gains(np.array([point]))[0])
    assert gains.kp * kp > 0 and gains.ki * kp > 0 and gains.kd == 0
    assert box.point(gains) == pytest.approx(point, abs=1e-9)


def test_the_search_matches_a_dense_grid_and_beats_the_textbook(begin):
    tuning = begin()
    textbook, stage = tuning.run(["heuristic"])
    trials, axis = stage.tables["search"], np.linspace(0, 1, 31)
    with tuning.profile_cost(generic_profile(tuning.limits, tuning.loop.steps)) as cost:
        cost.balance(cost.terms(trials[trials.phase == "spread"][["kp", "ki", "kd"]].to_numpy()))
        grid = [cost(tuning.box.gains(np.column_stack([np.full(len(axis), row), axis]))) for row in axis]
        before, found = cost(np.array([textbook.gains, stage.gains]))
    assert stage.costs["profile"] == pytest.approx((before, found))
    assert found < min(1.02 * np.min(grid), 0.9 * before)
    assert list(trials.phase.unique()) == ["spread", "Bayesian", "Nelder-Mead"]


def test_a_candidate_that_fails_the_simulation_only_scores_badly(begin):
    stage = begin({"plants.lags.parameters.limit": 1.85}, trials=30).run(["heuristic"])[-1]
    costs = stage.tables["search"].cost
    assert np.isinf(costs).any()
    assert np.isfinite(stage.costs["profile"][1])


def test_a_plant_that_always_fails_is_reported(begin):
    with pytest.raises(SimulationError, match="failed"):
        begin({"plants.lags.parameters.limit": 0.1})


def test_a_cooling_loop_gets_negative_gains_and_a_derivative_on_request(begin):
    stage = begin({"plants.lags.parameters.gain": -2}, trials=20, derivative=True).run(["heuristic"])[-1]
    assert max(stage.gains) < 0
    assert stage.gains.standard()["derivative_time"] > 0


def test_the_direct_stage_lowers_the_scenarios_own_cost(begin):
    before, found = begin(trials=40, episodes=2).run(["direct"])[-1].costs["training episodes"]
    assert found < 0.9 * before


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"loop": "v"}, "no PID 'v'"),
        ({f"{PID}.measurement": "target"}, {}, "'target' does not respond"),
        ({f"{PID}.high": float("inf")}, {}, "finite limits"),
        ({f"{PID}.high": "target"}, {}, "must be one number"),
        ({"time.episode": 10}, {}, "Lengthen time.episode"),
        ({}, {"setpoints": (1, 1)}, "lower end"),
        ({}, {"column": "flow"}, "no log"),
    ],
)
def test_a_loop_that_cannot_be_tuned_is_refused(begin, changes, settings, message):
    with pytest.raises(InputError, match=message):
        begin(changes, **settings)
