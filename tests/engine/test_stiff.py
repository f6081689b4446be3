"""The stiff solvers against closed forms and published figures."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
from cosim.models import resolve_model
from cosim.native.instance import BDF, EXPLICIT, RADAU


@pytest.fixture(scope="module")
def fast():
    return lambda name: resolve_model(Path(__file__).with_name("Fast.mo"), model_name=f"Fast.{name}").path


def play(fmu, step, rows, inputs, outputs, **parameters):
    with cosim.load(fmu, step=step, inputs=inputs, outputs=outputs, parameters=parameters) as plant:
        plant.reset()
        return plant.run(np.reshape(rows, (len(rows), len(inputs))))[:, 0], plant.component.instances["method"][0]


def test_each_kind_of_work_gets_its_solver(case):
    jumping = np.random.default_rng(0).uniform(0.1, 1, (20, 1))
    assert play(case("Zones"), 900, 30 * jumping, ["outdoor"], ["air"])[1] == EXPLICIT
    assert play(case("Stiff"), 900, jumping, ["valve"], ["room"])[1] == RADAU
    assert play(case("Stiff"), 5, np.full(80, 0.5), ["valve"], ["room"])[1] == BDF


@pytest.mark.parametrize("steps", [1, 40])
def test_robertsons_reaction_reaches_its_published_state(fast, steps):
    states, _ = play(fast("Smooth"), 40 / steps, np.zeros(steps), ["heat"], ["a", "b", "c"], reacting=1)
    np.testing.assert_allclose(states[-1], [0.7158270687, 9.185534765e-6, 0.2841637457], rtol=2e-5)


@given(step=st.floats(2, 3600), lag=st.floats(1e-3, 20), seed=st.integers(0, 99))
def test_what_a_fast_transient_leaves_in_slow_states_is_kept(fast, step, lag, seed):
    heats = np.random.default_rng(seed).uniform(0, 10, 12)
    found, _ = play(fast("Smooth"), step, heats, ["heat"], ["mass", "missed"], lag=lag)
    ages = np.maximum(step * (np.arange(1, 13)[:, None] - np.arange(12)), 0)
    jumps = np.diff(heats, prepend=0)
    mass = (1 - (600 * np.exp(-ages / 600) - lag * np.exp(-ages / lag)) / (600 - lag)) @ jumps
    np.testing.assert_allclose(found[:, 0], mass, atol=1e-4)
    np.testing.assert_allclose(found[:, 1], lag * (1 - np.exp(-ages / lag)) @ jumps, rtol=1e-4, atol=1e-4)


def test_an_undamped_swing_is_not_taken_for_a_transient(fast):
    pushes = np.array([1.0, 0.3, 0.8, 0.1])
    found, method = play(fast("Smooth"), 30, np.c_[pushes, pushes], ["push", "heat"], ["swing"])
    ages = np.maximum(30 * (np.arange(1, 5)[:, None] - np.arange(4)), 0)
    assert method == RADAU
    np.testing.assert_allclose(found[:, 0], (1 - np.cos(ages)) @ np.diff(pushes, prepend=0), atol=1e-3)


@pytest.mark.parametrize("heat", [0, 1])
def test_a_day_in_one_step_does_not_pass_over_the_sun(fast, heat):
    found, method = play(fast("Smooth"), 86400, [[1, heat]], ["sunshine", "heat"], ["sun_hours"])
    assert (method != EXPLICIT) == heat
    assert found[-1, 0] == pytest.approx(4 / 3, rel=1e-3)


@pytest.mark.parametrize("steps", [1, 7, 60])
def test_events_on_a_fast_state_are_found_between_the_nodes(fast, steps):
    found, _ = play(fast("Following"), 1000 * math.pi / steps, np.zeros((steps, 0)), [], ["time_high"])
    assert found[-1, 0] == pytest.approx(5 * 200 * math.acos(0.9), abs=0.05)
