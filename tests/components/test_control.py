import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from master.rig import probe, respond, run, timetable

WIDE = {"low": -1e9, "high": 1e9}
SERIES = st.lists(st.floats(-10, 10), min_size=1, max_size=30)


def pid(measurements, **settings):
    return respond(measurements, "pid", "measurement", **({"setpoint": 0} | settings))


@given(SERIES, st.floats(-3, 3), st.floats(-3, 3), st.floats(-3, 3))
def test_a_pid_within_its_limits_is_the_textbook_sum(measurements, kp, ki, kd):
    error, step = 1 - np.array(measurements), 0.5
    expected = 2 + kp * error + ki * np.cumsum(error) * step + kd * np.diff(error, prepend=error[0]) / step
    found = pid(measurements, setpoint=1, kp=kp, ki=ki, kd=kd, start=2, step=step, **WIDE)
    assert found == pytest.approx(expected, abs=1e-9)


@given(SERIES, st.floats(-3, 3), st.floats(-3, 3), st.floats(-2, 2))
def test_a_pid_keeps_to_its_limits(measurements, kp, ki, added):
    output = pid(measurements, kp=kp, ki=ki, added=added, low=0.2, high=0.7)
    assert ((output >= 0.2) & (output <= 0.7)).all()


@pytest.mark.parametrize("added", [0, 0.3])
@pytest.mark.parametrize("saturated_steps", [20, 2000])
def test_a_pid_leaves_its_limit_at_once_however_long_it_was_there(saturated_steps, added):
    output = pid([-1] * saturated_steps + [1], kp=0.2, ki=0.1, added=added)
    assert output[-2:] == pytest.approx([1, 1 - 2 * 0.2 - 0.1])


def test_a_new_set_point_gives_no_derivative_kick():
    assert not respond([0, 5, 5], "pid", "setpoint", measurement=0, kp=0, kd=1, **WIDE).any()


def test_the_derivative_filter_decays_with_its_time():
    output = pid([0] + [1] * 2000, kp=0, kd=-1, filter_time=1, step=0.001, **WIDE)
    assert output[1:] == pytest.approx(np.exp(-0.001 * np.arange(2000)), rel=2e-3)


def test_the_dead_zone_comes_off_the_error():
    assert pid([-3, -0.5, 0.5, 3], kp=1, dead_zone=1, **WIDE).tolist() == [2, 0, 0, -2]


def test_the_set_point_is_converted_and_the_parts_are_outputs():
    loop = {"kind": "pid", "measurement": "kelvin", "setpoint": "wanted", "kp": 0.1, "added": 0.25}
    rows = run(["loop", "loop_error", "loop_feedback"], 0, components={"wanted": timetable("degC", 30), "loop": loop})
    assert rows[0] == pytest.approx([0.565, 3.15, 0.315])


def test_a_pi_loop_that_cancels_the_plants_pole_responds_in_first_order():
    components = {"u": {"kind": "pid", "measurement": "x", "setpoint": 1, "kp": 2, "ki": 1, **WIDE}}
    plants = {"plant": probe(None, {"a": -0.5}, u=None)}
    x = run(["x"], 30, step=0.1, base_step=0.001, plants=plants, components=components)
    assert x == pytest.approx(1 - np.exp(-2 * 0.1 * np.arange(31)), abs=1e-3)


@pytest.mark.parametrize(("below", "above", "expected"), [(1, 0, [0, 1, 1, 0, 0, 1]), (0, 1, [0, 0, 0, 1, 1, 0])])
def test_a_thermostat_starts_off_and_switches_outside_its_band(below, above, expected):
    settings = {"setpoint": 20, "hysteresis": 2, "below": below, "above": above}
    assert respond([20, 18.9, 20.9, 21.1, 19.1, 18], "thermostat", "measurement", **settings).tolist() == expected


@given(SERIES)
def test_a_ramp_is_a_straight_line_across_its_band(measurements):
    output = respond(measurements, "ramp", "measurement", setpoint=1, band=4, below=10, above=6)
    assert output == pytest.approx(np.interp(measurements, [-1, 3], [10, 6]))
