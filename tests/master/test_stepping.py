from contextlib import closing
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from master.rig import open_lanes, probe, run, timetable

from cosim import InputError, SimulationError

SERIES = st.lists(st.floats(-10, 10), min_size=12, max_size=12)


@given(SERIES, st.sampled_from([1, 2, 3, 4, 6]))
def test_a_slow_plant_gets_the_mean_of_its_input_and_holds_its_output(series, period):
    x, direct = run(["x", "direct"], drive={"u": series}, plants={"plant": probe(period, u=None)}).T
    sums = np.cumsum([0, *series])[::period]
    assert x == pytest.approx(np.repeat(sums, period)[:13], abs=1e-8)
    assert direct[period::period] == pytest.approx(2 * np.diff(sums) / period, abs=1e-12)


@given(SERIES, st.sampled_from([1, 2, 3, 4]))
def test_a_slow_block_samples_and_holds(series, period):
    components = {"held": {"kind": "linear", "signal": "given", "period": period}}
    assert run(["held"], drive={"given": series}, components=components)[1:].tolist() == [
        series[step - step % period] for step in range(12)
    ]


def test_a_period_must_be_a_multiple_of_the_base_step():
    with pytest.raises(InputError, match=r"period of 'plant' \(1.5 s\) must be a whole multiple of 1 s"):
        run(["x"], 1, plants={"plant": probe(1.5)})


@pytest.mark.parametrize("order", list(permutations("abc")))
@pytest.mark.parametrize("through_block", [False, True])
def test_gauss_seidel_passes_new_outputs_down_a_chain_in_any_order(order, through_block):
    plants = {"a": probe(u=1), "b": probe(u="same" if through_block else "a.x"), "c": probe(u="b.x")}
    components = {"same": {"kind": "linear", "signal": "a.x"}}
    c = run(["c.x"], 4, plants={name: plants[name] for name in order}, components=components)
    assert c == pytest.approx([0, 1, 4, 10, 20])


def test_jacobi_passes_the_last_outputs():
    plants = {"a": probe(u=1), "b": probe(u="same"), "c": probe(u="b.x")}
    components = {"same": {"kind": "linear", "signal": "a.x"}}
    c = run(["c.x"], 5, plants=plants, components=components, time={"coupling": "jacobi"})
    assert c == pytest.approx([0, 0, 0, 1, 4, 10])


def test_a_plant_that_a_circle_feeds_waits_for_the_whole_circle():
    plants = {"last": probe(u="b.x"), "a": probe(u="b.x", parameters={"x0": 1}), "b": probe(u="a.x")}
    last, b = run(["last.x", "b.x"], 4, plants=plants).T
    assert last == pytest.approx(np.cumsum(b))


@pytest.mark.parametrize("coupling", ["gauss-seidel", "jacobi"])
def test_two_coupled_plants_converge_to_the_closed_form_at_first_order(coupling):
    plants = {"a": probe(u="minus_b", parameters={"x0": 1}), "b": probe(u="a.x")}
    setup = {"plants": plants, "components": {"minus_b": {"kind": "linear", "signal": "b.x", "gain": -1}}}
    exact = np.column_stack([np.cos(np.arange(4)), np.sin(np.arange(4))])
    coarse, fine = (
        np.abs(run(["a.x", "b.x"], 3, base_step=step, time={"coupling": coupling}, **setup) - exact).max()
        for step in (0.01, 0.001)
    )
    assert coarse / fine == pytest.approx(10, rel=0.05)
    assert fine < 2e-3


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_start_values_pass_down_a_chain(order):
    settled = {"settled": 1}
    plants = {"a": probe(u="level"), "b": probe(u="a.direct", parameters=settled), "c": probe(None, settled, u="next")}
    components = {"level": timetable(value=3), "next": {"kind": "linear", "signal": "b.x", "offset": 1}}
    assert run(["c.x"], 0, plants={name: plants[name] for name in order}, components=components) == [7]


def test_start_values_in_a_circle_reach_their_fixed_point():
    parameters = {"x0": 1, "settled": 0.5}
    components = {"back": {"kind": "delay", "signal": "b.x"}}
    plants = {"a": probe(None, parameters, u="back"), "b": probe(None, parameters, u="a.x")}
    assert run(["a.x", "b.x"], 0, plants=plants, components=components)[0] == pytest.approx([2, 2])


def test_start_values_that_never_settle_are_an_error():
    plants = {"plant": probe(None, {"x0": 1, "settled": -1}, u="back")}
    with pytest.raises(SimulationError, match="do not settle"):
        run(["x"], 0, plants=plants, components={"back": {"kind": "delay", "signal": "x"}})


def test_a_reset_curve_gives_its_true_start_value():
    components = {"u": {"kind": "ramp", "measurement": 25, "setpoint": 25, "band": 10, "below": 10, "above": 6}}
    assert run(["x"], 0, plants={"plant": probe(None, {"settled": 1}, u=None)}, components=components) == [8]


NOISY_LOOP = {
    "plants": {"fast": probe(None, {"a": -1}, u="command"), "slow": probe(3, {"a": -0.5}, u="fast.x")},
    "components": {
        "wanted": {"kind": "random_steps", "low": 0, "high": 1, "shortest": 3, "longest": 9},
        "sensor": {"kind": "noise", "signal": "slow.x", "deviation": 0.1, "correlation_time": 2},
        "late": {"kind": "delay", "signal": "sensor", "time": 2},
        "command": {"kind": "pid", "measurement": "late", "setpoint": "wanted", "kp": 1, "ki": 0.1, "period": 2},
    },
    "measures": {"miss": {"kind": "error", "signal": "slow.x", "setpoint": "wanted"}},
}


@given(st.lists(st.tuples(st.integers(0, 2**32), st.floats(0, 2), st.integers(0, 10**7)), min_size=2, max_size=3))
def test_a_batch_on_threads_equals_its_single_lanes(lanes):
    def loop(seeds, gains, starts, **options):
        parameters = {"command.kp": gains}
        return run(["slow.x", "miss"], 30, seeds=seeds, start=starts, parameters=parameters, **options, **NOISY_LOOP)

    batch = loop(*zip(*lanes, strict=True), lanes=len(lanes), threads=2)
    assert (batch[:, -1] == loop(*lanes[-1])).all()


def test_a_lane_that_is_reset_repeats_itself_and_leaves_the_others_alone():
    whole = run(["slow.x", "miss"], 20, seeds=[1, 2], lanes=2, **NOISY_LOOP)
    with closing(open_lanes(["slow.x", "miss"], lanes=2, **NOISY_LOOP)) as env:
        env.reset(options={"start": 0, "seeds": [1, 2]})
        env.system.run(7)
        env.reset(options={"reset_mask": [0], "start": 0, "seeds": 1})
        rows = env.system.run(13)[:, :, :2]
    assert (rows[:, 0] == whole[1:14, 0]).all()
    assert (rows[:, 1] == whole[8:, 1]).all()
