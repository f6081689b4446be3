from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from master.rig import open_lanes, probe, run, timetable

from cosim import InputError
from cosim.base.durations import HOUR

SERIES = st.lists(st.floats(-10, 10), min_size=2, max_size=30)
RISING = {"plant": probe(u=1)}  # x is the time


def total(measure, steps=None, **setup):
    return run(["total"], steps, measures={"total": measure}, **setup)[-1]


def of_commands(series, **measure):
    return total(measure | {"signal": "u"}, drive={"u": series}, plants={"plant": probe(u=None)}, step=2)


@pytest.mark.parametrize("step", [1, 2.5, 10])
@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ({"kind": "integral", "weight": 2, "scale": 3}, 300),
        ({"kind": "error", "setpoint": 4}, 8 + 18),
        ({"kind": "error", "setpoint": 4, "squared": True}, (4**3 + 6**3) / 3),
        ({"kind": "discomfort", "lower": 2, "upper": 7}, (2 + 4.5) / HOUR),
        ({"kind": "discomfort", "upper": [7, 9]}, (4.5 + 0.5) / 2 / HOUR),
        ({"kind": "travel"}, 10),
    ],
)
def test_meters_are_exact_on_a_ramp_at_any_step(measure, expected, step):
    assert total(measure | {"signal": "x"}, round(10 / step), step=step, plants=RISING) == pytest.approx(expected)


@given(SERIES)
def test_a_command_counts_as_held_and_its_first_value_is_no_travel(series):
    assert of_commands(series, kind="integral") == pytest.approx(2 * sum(series), abs=1e-9)
    assert of_commands(series, kind="travel") == pytest.approx(np.abs(np.diff(series)).sum())


def test_an_output_that_jumps_with_its_input_counts_as_held():
    setup = {"drive": {"u": [1, 5, 2]}, "plants": {"plant": probe(u=None)}}
    assert total({"kind": "integral", "signal": "direct"}, **setup) == 16


@pytest.mark.parametrize(("dead_band", "expected"), [(0, 4), (0.5, 2), (5, 0)])
def test_reversals(dead_band, expected):
    assert of_commands([0, 1, 1, 2, 1.8, 3, 1, 1, 2], kind="reversals", dead_band=dead_band) == expected


def test_a_band_is_converted_to_the_signals_unit():
    measure = {"kind": "discomfort", "signal": "kelvin", "upper": "limit"}
    assert total(measure, 1, step=HOUR, components={"limit": timetable("degC", 24)}) == pytest.approx(2.85)


@pytest.mark.parametrize(("unit", "label"), [("degC", "K·h"), ("degF", "degF·h"), ("lx", "lx·h")])
def test_discomfort_is_labelled_with_its_signals_unit(unit, label):
    measures = {"total": {"kind": "discomfort", "signal": "level"}}
    with closing(open_lanes([], components={"level": timetable(unit)}, measures=measures)) as env:
        assert env.assembly.meters["total"].unit == label


@pytest.mark.parametrize(("unit", "rate"), [("$/kWh", 0.2), ("AUD/MWh", 200), ("gCO2/kWh", 200), ("", 0.2)])
def test_a_rate_is_converted_to_one_per_kwh(unit, rate):
    measure = {"kind": "energy", "energy": "energy", "rate": "price", "area": 10}
    setup = {"plants": {"plant": probe(power=3)}, "components": {"price": timetable(unit, rate)}}
    assert total(measure, 2, step=HOUR, **setup) == pytest.approx(6 * 0.2 / 10)


def test_a_rate_or_a_counter_in_another_unit_is_refused():
    with pytest.raises(InputError, match="'rate' of 'total': 'kelvin' is in K"):
        total({"kind": "energy", "energy": "energy", "rate": "kelvin"}, 1)
    with pytest.raises(InputError, match=r"'watts' is in W\. Give it as `power`"):
        total({"kind": "energy", "energy": "watts"}, 1)


def test_a_meter_behind_a_sum_does_not_lag():
    plants = {"one": probe(power=1), "two": probe(power=2)}
    components = {"both": {"kind": "linear", "signal": "one.energy", "offset": "two.energy"}}
    measure = {"kind": "energy", "energy": "both"}
    assert total(measure, 1, step=HOUR, plants=plants, components=components) == pytest.approx(3)


@given(st.lists(st.floats(0, 10), min_size=6, max_size=6), st.sampled_from([60, 300, 600]), st.booleans())
def test_the_peak_is_the_largest_mean_over_a_quarter_hour(powers, period, slow):
    plants = {"one": probe(period, power=None), "two": probe(period, power=1)}
    measure = {"kind": "peak", "energy": ["one.energy", "two.energy"], "area": 2}
    peak = total(measure, drive={"power": powers}, step=600, base_step=30 if slow else period, plants=plants)
    assert peak == pytest.approx((np.repeat(powers, 2).reshape(4, 3).mean(axis=1).max() + 1) / 2)


@pytest.mark.parametrize("period", [None, 900])
def test_the_peak_leaves_out_the_warm_up(period):
    time = {"warmup": 1800, "test": [[0, 2700]]}
    setup = {"plants": {"plant": probe(period, power=None)}, "step": 900, "base_step": 60, "time": time}
    assert total({"kind": "peak", "energy": "energy"}, drive={"power": [9, 9, 2, 1]}, **setup) == pytest.approx(2)


def test_the_reward_weighs_what_each_meter_gained_in_the_step():
    measures = {"area": {"kind": "integral", "signal": "x"}, "way": {"kind": "travel", "signal": "x"}}
    setup = {"plants": RISING, "step": 2, "base_step": 0.5, "measures": measures, "reward": {"area": -1, "way": 10}}
    with closing(open_lanes([], **setup)) as env:
        env.reset()
        for area in (2, 6):
            _, reward, _, _, info = env.step(np.zeros((1, 0)))
            assert info["terms"][0] == pytest.approx([area, 2])
            assert reward == pytest.approx([20 - area])
