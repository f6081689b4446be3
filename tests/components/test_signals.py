import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from master.rig import probe, respond, run, timetable
from scipy import stats

from cosim import InputError
from cosim.base.durations import DAY, HOUR

SERIES = st.lists(st.floats(-10, 10), min_size=1, max_size=30)


@given(SERIES, st.floats(-3, 3), st.floats(-3, 3))
def test_linear(series, gain, offset):
    output = respond(series, "linear", "signal", gain=gain, offset=offset, low=-5, high=7)
    assert output == pytest.approx(np.clip(gain * np.array(series) + offset, -5, 7))


def test_a_sum_converts_what_it_adds():
    total = {"kind": "linear", "signal": "watts", "offset": "more"}
    components = {"more": timetable("kW", 2), "total": total}
    assert run(["total"], 0, plants={"plant": probe(power=1)}, components=components) == [3000]


@pytest.mark.parametrize(("unit", "message"), [("degC", "a temperature or a difference"), ("W", "different things")])
def test_a_sum_refuses_what_it_cannot_add(unit, message):
    components = {"more": timetable(unit, 2), "total": {"kind": "linear", "signal": "kelvin", "offset": "more"}}
    with pytest.raises(InputError, match=f"'offset' of 'total'.*{message}"):
        run(["total"], 0, components=components)


def test_a_share_times_a_number_fits_any_input():
    components = {"share": timetable("1", 0.5), "power": {"kind": "linear", "signal": "share", "gain": 4}}
    assert run(["watts"], 0, plants={"plant": probe(power=None)}, components=components) == [2000]


@given(SERIES, st.integers(1, 8))
def test_a_plant_gets_a_delayed_signal_that_much_later(series, steps):
    components = {"u": {"kind": "delay", "signal": "given", "time": steps, "start": 7}}
    direct = run(["direct"], drive={"given": series}, plants={"plant": probe(u=None)}, components=components)
    assert (direct[1:] / 2).tolist() == ([7] * steps + series)[: len(series)]


def test_a_delay_starts_from_the_signals_first_value():
    plants = {"plant": probe(None, {"x0": 5}, u=1)}
    late = run(["late"], 4, plants=plants, components={"late": {"kind": "delay", "signal": "x", "time": 2}})
    assert late == pytest.approx([5, 5, 5, 6, 7])


@pytest.mark.parametrize(("time", "message"), [(1.5, "whole multiple"), (0, "from 1 to"), ("1y", "from 1 to")])
def test_a_delay_refuses_times_that_it_cannot_keep(time, message):
    with pytest.raises(InputError, match=message):
        respond([0], "delay", "signal", time=time)


@pytest.mark.parametrize("correlation_time", [0, 3])
def test_noise_is_gaussian_with_its_deviation_and_correlation(correlation_time):
    noise = {"kind": "noise", "signal": 5, "deviation": 2, "correlation_time": correlation_time}
    values = run(["hum"], 100_000, components={"hum": noise})
    assert stats.kstest(values[::30], "norm", (5, 2)).pvalue > 0.01
    assert values.std() == pytest.approx(2, rel=0.02)
    kept = np.exp(-1 / correlation_time) if correlation_time else 0
    assert np.corrcoef(values[1:], values[:-1])[0, 1] == pytest.approx(kept, abs=0.01)


def test_noise_has_a_stream_for_each_seed_component_and_element():
    noise = {"kind": "noise", "deviation": [1, 1]}
    both = run(["one", "two"], 5000, lanes=3, seeds=[1, 2, 1], components={"one": noise, "two": noise})
    assert (both[:, 0] == both[:, 2]).all()
    assert np.corrcoef(both[:, :2].reshape(-1, 8).T) == pytest.approx(np.eye(8), abs=0.05)
    assert (run(["two"], 5000, seeds=1, components={"two": noise}) == both[:, 0, 2:]).all()


def test_random_steps_are_uniform_and_last_as_long_as_asked():
    steps = {"kind": "random_steps", "low": 2, "high": 6, "shortest": 10, "longest": "0.5min"}
    values = run(["level"], 20_000, components={"level": steps})
    changes = np.flatnonzero(np.diff(values)) + 1
    assert set(np.diff(changes, prepend=0)) == set(range(11, 31))
    assert stats.kstest(values[changes], "uniform", (2, 4)).pvalue > 0.01


@given(st.integers(0, 800), st.integers(0, 23))
def test_the_clock(day, hour):
    names = ["clock_sine", "clock_cosine", "clock_hour", "clock_day"]
    (row,) = run(names, 0, start=day * DAY + hour * HOUR, components={"clock": {"kind": "clock"}})
    assert row == pytest.approx([np.sin(np.pi * hour / 12), np.cos(np.pi * hour / 12), hour, day % 7], abs=1e-12)
