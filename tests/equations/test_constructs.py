"""What the libraries' models are made of gives its closed form on compiled equations."""

import ctypes
import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.optimize import brentq

import cosim
from cosim.base.errors import ModelWarning
from cosim.equations.emitter import Module
from cosim.equations.graph import STATE, Node, apply
from cosim.equations.machine_code import Code, object_code
from cosim.equations.stages import Routine


def closed_forms(time):
    x, rows = 1 + time + 0.03, np.arange(1, 15)
    count = math.ceil(math.log2(x))
    place = np.searchsorted([2.25, 4.25, 6.25], x)
    many = np.where(np.eye(14), 20 + x, np.sin(np.outer(rows, rows)))
    root = brentq(lambda root: root**3 + root - x, 0, 9)
    return {
        "minus": -1 - time,
        "rest": x / 2**count,
        "count": count,
        "height": [0, 2.25, 4.25, 6.25][place] + 10 * (place + 1) if time > 1.1 else -1,
        "pair.first": 27 * x**2,
        "total": x + 2,
        "sum_up": x**2 + 8,
        "root": root,
        "speed": brentq(lambda speed: speed**2 + speed**3 - x, 0, 9) if time > 2.3 else 0,
        "few[2]": np.linalg.solve([[x, 1, 2], [1, -x, 1], [2, 1, x]], [1, 2, 3])[1],
        "many[5]": np.linalg.solve(many, rows)[4],
        "wrapped": x % 2.5 + math.trunc(-x / 2) + math.ceil(x),
        "waves": math.sin(x) * math.cos(3 * x) + math.log(x) + x**1.3 + math.tanh(x) + math.atan2(x, 2),
        "is_down": float(math.sin(x) <= 0),
        "flips": x // math.pi,
        "saw": time % 1.5,
        "ticks": round(time),
        "sampled": round(time) + 0.53,
        "mode": 1 + (time > 1.1) + (time > 4.1),
    }


@pytest.mark.parametrize("lanes", [1, 5])
def test_functions_systems_and_events(built, lanes):
    times, names = 0.77 * np.arange(1, 12), list(closed_forms(1))
    with cosim.load(built("Constructs"), lanes, step=0.77, outputs=names, threads=1) as plant:
        assert plant.backend == "equations"
        plant.reset(inputs=0.03)
        found = plant.run(np.full((len(times), 1), 0.03))[:, -1]
    for time, row in zip(times, found, strict=True):
        assert dict(zip(names, row, strict=True)) == pytest.approx(closed_forms(time), rel=1e-6, abs=1e-6)


def test_assertions_give_their_place_values_and_time(built):
    with cosim.load(built("Constructs"), step=15) as plant:
        plant.reset()
        with pytest.warns(ModelWarning, match=r"Models.mo:\d+: x is 11"):
            plant.step(0)
        with pytest.raises(cosim.SimulationError, match=r"Models.mo:\d+: x is far too large") as caught:
            plant.step(0)
    assert caught.value.time == pytest.approx(20, abs=1e-3)


def test_a_subscript_out_of_range_is_a_failure(built):
    with cosim.load(built("Heater"), step=1, outputs=["price"], backend="equations") as plant:
        assert [plant.reset()[0, 0], plant.step(42)[0, 0]] == [3, 5]
        with pytest.raises(cosim.SimulationError, match=r"price is the first variable that is not finite.*subscript"):
            plant.step(50)


def test_each_lane_has_its_own_tables_and_its_own_place_in_a_schedule(built):
    tops, starts, found = np.array([4, 4, 7, 9.0]), np.array([0, 1.25, 0, 301.5]), []
    for backend in ("native", "equations"):
        options = {"outputs": ["scheduled", "looked_up", "level"], "backend": backend, "threads": 1}
        with cosim.load(built("Tabled"), 4, step=0.4, parameters={"top": tops}, **options) as plant:
            for start in (starts + 1, starts, starts + 1, starts):
                plant.reset(start=start)
            found.append(plant.run(np.full((20, 1), 0.9)))
    scheduled, looked_up, level = found[1].transpose(2, 0, 1)
    times = starts + 0.4 * np.arange(1, 21)[:, None]
    clear = np.abs(times - times.round()) > 0.01
    assert scheduled[clear] == pytest.approx(np.where(times % 3 < 1, 0.2, 0.8)[clear])
    assert looked_up == pytest.approx(1 + (tops - 1) * (level - 0.1))
    assert found[1][clear] == pytest.approx(found[0][clear], abs=1e-5)


def test_leaving_a_table_is_an_error_of_that_lane_alone(built):
    with cosim.load(built("Tabled"), 4, step=0.7, threads=1, keep_going=True, parameters={"top": 1}) as plant:
        plant.reset()
        plant.step(0.5)
        with pytest.warns(ModelWarning, match="outside its limits"):
            outputs = plant.step([0.5, 1.5, 0.5, 0.5])
        assert plant.failed.tolist() == [False, True, False, False]
        assert outputs[[0, 2, 3], 0].tolist() == [1, 1, 1]


@pytest.fixture(scope="module")
def elementary():
    first, second = (Node("load", level=STATE) for _ in range(2))
    outputs = [*(apply(name, first) for name in ("exp", "log", "sin", "cos")), apply("pow", first, second)]
    text = Module({first: 0, second: 1}, [], 1).text({"all": Routine(STATE, {}, dict(enumerate(outputs)))})
    code = Code(object_code(text), ["all"])

    def run(*values):
        row, found = np.array(values), np.zeros(5)
        ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 2)(code.addresses["all"])(
            row.ctypes.data, found.ctypes.data
        )
        return found

    return run


@given(st.floats(-800, 800) | st.floats(0, 1e-300), st.floats(-9, 9) | st.integers(-5, 5).map(float))
@example(0.0, 0.0)
@example(0.0, -1.5)
@example(-2.0, 3.0)
@example(-2.0, 0.5)
@example(math.nan, 1.0)
def test_the_elementary_functions_are_numpys(elementary, base, exponent):
    with np.errstate(all="ignore"):
        expected = [np.exp(base), np.log(base), np.sin(base), np.cos(base), np.power(base + 0.0, exponent)]
    found = elementary(base + 0.0, exponent)
    np.testing.assert_allclose(found[[0, 1, 4]], np.take(expected, [0, 1, 4]), rtol=1e-12, atol=1e-307)
    np.testing.assert_allclose(found[2:4], expected[2:4], atol=1e-15)
