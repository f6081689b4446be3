"""A signal means the same at both ends of a connection, or the connection is refused."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from master.rig import open_lanes, probe, run, timetable

from agents.mpc.forecasts import Forecasts
from agents.mpc.model import Model
from cosim import InputError
from cosim.base.durations import HOUR

EDGES = str(Path(__file__).with_name("Edges.mo"))
MODES = timetable(value=1, mon=("00:07", "00:52", 3))


def edges(**inputs):
    feeds = {"heating": 0, "offset": 0, "supply": 300, "mode": 1, "enabled": 1} | inputs
    return {"plant": {"model": EDGES, "inputs": {name: feed for name, feed in feeds.items() if feed is not None}}}


def linear(signal, **settings):
    return {"kind": "linear", "signal": signal, **settings}


def fed(name, output, steps=1, step=900, base_step=None, **components):
    """An output while the component `given` feeds the input `name`."""
    return run([output], steps, step=step, base_step=base_step, plants=edges(**{name: "given"}), components=components)


WARM, COOL = timetable("degF", 77), timetable("degC", 20)


@pytest.mark.parametrize(
    ("components", "offset"),
    [
        ({"given": timetable("degC", 2)}, 2),
        ({"given": timetable("degF", 9)}, 5),
        ({"given": {"kind": "delay", "signal": "rise"}}, 5),
        ({"given": linear("rise", unit="degF")}, 5),
        ({"given": linear("rise", gain=0.4)}, 2),
        ({"given": linear("cool", gain=-1, offset="more"), "cool": COOL, "more": timetable("degC", 23)}, 3),
        ({"given": {"kind": "delay", "signal": "loop_error"}, "warm": WARM, "cool": COOL,
          "loop": {"kind": "pid", "measurement": "warm", "setpoint": "cool", "kp": 1}}, -5),
    ],
)  # fmt: skip
def test_a_difference_enters_a_model_without_an_offset(components, offset):
    assert fed("offset", "setpoint", **components)[-1] == pytest.approx(21 + offset)


@pytest.mark.parametrize(("unit", "expected"), [("degC", 5), ("degF", 9), ("K", 5)])
def test_a_difference_stays_one_through_conversions(unit, expected):
    components = {"first": linear("rise", unit=unit), "second": linear("first", unit="K")}
    assert run(["first", "second"], 0, plants=edges(), components=components)[0] == pytest.approx([expected, 5])


@pytest.mark.parametrize(
    "block", [linear("rise", offset="warm", unit="degF"), linear("warm", offset="rise", unit="degF")]
)
def test_a_temperature_plus_a_difference_is_a_temperature(block):
    assert fed("supply", "supply_seen", given=block, warm=WARM)[-1] == pytest.approx(303.15)


@pytest.mark.parametrize("block", [linear("rise", offset="warm"), linear(5, offset="warm")])
def test_such_a_sum_must_say_its_unit_to_be_converted(block):
    with pytest.raises(InputError, match=r"in degF, and the input takes K.*`unit`"):
        fed("supply", "supply_seen", given=block, warm=WARM)


def test_temperatures_on_two_scales_give_no_difference():
    block = linear("supply_seen", gain=-1, offset="cool", unit="ΔK")
    with pytest.raises(InputError, match="could be a temperature or a difference"):
        run(["gap"], 0, plants=edges(), components={"gap": block, "cool": COOL})


@pytest.mark.parametrize(
    "block",
    [
        {"kind": "thermostat", "measurement": 0, "setpoint": 5, "below": "warm", "above": "cool"},
        {"kind": "ramp", "measurement": 0, "setpoint": 5, "band": 1, "below": "warm", "above": 0, "unit": "degC"},
        {"kind": "pid", "measurement": 0, "setpoint": 5, "kp": 100, "low": "cool", "high": "warm"},
        {"kind": "noise", "signal": "cool", "deviation": 0, "low": "warm"},
    ],
)
def test_a_blocks_levels_keep_their_unit(block):
    assert fed("supply", "supply_seen", given=block, warm=WARM, cool=COOL)[-1] == pytest.approx(298.15)


def test_a_band_is_a_difference():
    ramp = {"kind": "ramp", "measurement": "warm", "setpoint": 72.5, "band": "wide", "below": 0, "above": 1}
    components = {"share": ramp, "warm": WARM, "wide": timetable("K", 10)}
    assert run(["share"], 0, components=components) == pytest.approx(0.75)


def test_a_gain_turns_an_error_into_any_input():
    loop = {"kind": "pid", "measurement": "cool", "setpoint": 22, "kp": 1}
    components = {"loop": loop, "cool": COOL, "power": linear("loop_error", gain=2)}
    assert run(["watts"], 0, plants={"plant": probe(power=None)}, components=components) == [4000]


def test_each_element_keeps_its_own_unit():
    components = {"warm": WARM, "cool": COOL, "both": {"kind": "delay", "signal": ["warm", "cool"]}}
    assert fed("supply", "supply_seen", given=linear("both[2]"), **components)[-1] == pytest.approx(293.15)


@pytest.mark.parametrize(
    ("components", "expected"),
    [
        ({"given": MODES}, [1, 3, 3, 3, 1]),
        ({"given": linear("modes", gain=2), "modes": MODES}, [2, 6, 6, 6, 2]),
        ({"given": {"kind": "delay", "signal": "modes"}, "modes": MODES}, [1, 1, 3, 3, 3]),
        ({"given": linear("coming"), "coming": {"kind": "forecast", "signal": "modes", "ahead": ["15min"]},
          "modes": MODES}, [3, 3, 3, 1, 1]),
    ],
)  # fmt: skip
def test_a_series_of_whole_numbers_is_held(components, expected):
    assert fed("mode", "mode_seen", 5, base_step=900, **components)[1:].tolist() == expected


def test_a_slow_delay_takes_no_mean_of_whole_numbers():
    delay = {"kind": "delay", "signal": "modes", "period": "15min"}
    assert set(fed("mode", "mode_seen", 6, base_step=60, given=delay, modes=MODES)) == {1, 3}


def test_a_slow_plant_sees_no_whole_number_early():
    plants = {"plant": edges(mode="modes")["plant"] | {"period": "15min"}}
    seen = run(["mode_seen"], 5, step=900, base_step=60, plants=plants, components={"modes": MODES})
    assert seen[1:].tolist() == [1, 3, 3, 3, 1]


def test_a_plan_expects_whole_numbers():
    plants, actions = edges(mode=None, heating=None), [{"name": "heating"}]
    with closing(open_lanes([], plants=plants, actions=actions, step=1800, components={"mode": MODES})) as env:
        env.reset(options={"start": 0})
        with closing(Forecasts(Model(env))) as forecasts:
            assert forecasts.expected(0, 3).ravel().tolist() == forecasts.true(0, 3).ravel().tolist() == [1, 3, 1]


@pytest.mark.parametrize(
    ("name", "components", "message"),
    [
        ("heating", {"given": timetable(tue=("08:00", "09:00", 50))}, "'given' is 50 at t = 115200 s.*from 0 to 1"),
        ("supply", {"given": timetable("degC", 50)}, r"is 323\.15 K at t = 0 s.*from 278\.15 to 318\.15 K"),
        ("supply", {"given": linear("outdoor_temperature"), "weather": {"kind": "weather"}}, "from 278.15"),
        ("heating", {"given": linear("modes", gain=0.5), "modes": MODES}, r"is 1\.5 at t = 420 s"),
        ("heating", {"given": {"kind": "delay", "signal": "modes"}, "modes": MODES}, "is 3, and"),
        ("heating", {"given": {"kind": "random_days", "signal": "modes"}, "modes": MODES}, "is 3 at"),
        ("heating", {"given": linear("clock_hour", unit="1", gain=0.1), "clock": {"kind": "clock"}}, r"is 1\.1 at"),
        ("heating", {"given": {"kind": "random_steps", "low": 0, "high": 9, "shortest": 1, "longest": 1}}, "is 9,"),
        ("heating", {"given": {"kind": "thermostat", "measurement": 0, "setpoint": 0, "below": 9, "above": 0}}, "is 9"),
        ("mode", {"given": timetable(value=1.5)}, r"is 1\.5 at t = 0 s, and the input takes whole numbers"),
        ("mode", {"given": timetable(value=3e9)}, "whole numbers from -2147483648 to 2147483647"),
        ("enabled", {"given": MODES}, "is 3 at t = 420 s.*from 0 to 1"),
    ],
)
def test_known_values_that_do_not_fit_are_refused(name, components, message):
    with pytest.raises(InputError, match=f"Input '{name}' of 'plant': .*{message}"):
        fed(name, "heat", **components)


def test_a_fraction_is_no_constant_for_an_integer():
    with pytest.raises(InputError, match=r"'mode' of 'plant': the number is 1\.5, and the input takes whole"):
        run([], 0, plants=edges(mode=1.5))


def test_values_at_the_limits_or_clipped_to_them_pass():
    assert fed("supply", "supply_seen", given=timetable("degF", 41, mon=("01:00", "02:00", 113)))[0] > 278
    assert fed("heating", "heat", 2, given=linear("modes", high=1), modes=MODES)[-1] == 1000


def test_an_integer_action_needs_limits_of_its_own():
    with pytest.raises(InputError, match="'mode' needs limits"):
        open_lanes([], plants=edges(mode=None), actions=[{"name": "mode"}])
    assert run(["mode_seen"], drive={"given": [2]}, plants=edges(mode="given"))[-1] == 2


@pytest.mark.parametrize("inner", ["power", "loss", "der(level)", "plant.heating"])
def test_a_loop_through_an_inner_variable_is_algebraic(inner):
    with pytest.raises(InputError, match=r"algebraic loop.*make it an output or read a state"):
        fed("heating", "heat", given=linear(inner, gain=-0.002, offset=1, unit="1"))


@pytest.mark.parametrize("state", ["level", "same_level"])
def test_feedback_from_an_inner_state_runs(state):
    level = fed("heating", "level", 3, step=0.5, given=linear(state, gain=-1, offset=1))
    assert level == pytest.approx(1 - 0.5 ** np.arange(4))


def test_a_parameter_or_a_sampled_controller_closes_no_loop():
    assert fed("heating", "heat", given=linear("rating", gain=1e-4, unit="1"))[-1] == pytest.approx(100)
    loop = {"kind": "pid", "measurement": "loss", "setpoint": 250, "kp": 0, "ki": 0.001}
    assert fed("heating", "heat", 30, step=1, given=loop)[-1] == pytest.approx(500)


def peak_of(**integral):
    measures = {"used": {"kind": "integral", "signal": "watts"} | integral, "peak": {"kind": "peak", "energy": "used"}}
    return run(["peak"], 2, step=900, plants={"plant": probe(power=3)}, measures=measures)[-1]


@pytest.mark.parametrize("integral", [{}, {"unit": "J"}, {"scale": 1 / HOUR, "unit": "Wh"}])
def test_a_measure_feeds_another_in_its_own_unit(integral):
    assert peak_of(**integral) == pytest.approx(3)


@pytest.mark.parametrize(
    ("integral", "message"),
    [
        ({"scale": 0.001}, "Say what the result is in"),
        ({"signal": "direct"}, "'used' to 'energy' of 'peak'"),
        ({"unit": "kWh"}, r"is in W\.s, but counts as kWh\. Give it scale = 2\.777777778e-07"),
        ({"signal": ["watts", "plant.power"]}, r"is in kW\.s, but counts as W\.s"),
    ],
)
def test_a_measure_in_a_doubtful_unit_is_refused(integral, message):
    with pytest.raises(InputError, match=message):
        peak_of(**integral)


def test_a_price_keeps_its_currency():
    prices = {"euros": {"kind": "tariff", "unit": "EUR/MWh", "off_peak": 90}, "dollars": timetable("USD/kWh", 1)}
    assert run(["same"], 0, components=prices | {"same": linear("euros", unit="€/kWh")}) == pytest.approx(0.09)
    with pytest.raises(InputError, match="no rate of exchange"):
        run([], 0, components=prices | {"sum": linear("euros", offset="dollars")})
    with pytest.raises(InputError, match="cannot be added up"):
        run([], 0, components=prices, measures={"cost": {"kind": "energy", "energy": "energy", "rate": list(prices)}})


def test_a_change_of_mode_within_a_control_step_comes_on_time():
    assert fed("mode", "mode_seen", 5, given=MODES)[1:].tolist() == [3, 3, 3, 1, 1]
