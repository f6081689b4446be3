import signal
from contextlib import closing

import numpy as np
import pytest
from master.rig import open_lanes, probe, run, timetable

from cosim import InputError, Port, SimulationError


class Proportional:
    inputs = "x"
    outputs = (Port("", default=3),)

    def __init__(self, gain: float):
        self.gain = gain

    def step(self, time, inputs):
        return self.gain * (1 - inputs[0])


class Reciprocal:
    inputs = (Port("temperature", "degC"),)
    outputs = ("", "_calls")

    def __init__(self):
        self.calls = 0

    def step(self, time, inputs):
        self.calls += 1
        return 1 / float(inputs[0]), self.calls


class Dice:
    def __init__(self, random):
        self.random = random

    def step(self, time, inputs):
        return self.random.random()


class Faulty:
    def __init__(self, fault: str):
        self.fault = fault

    def step(self, time, inputs):
        if time < 2:
            return 0
        if self.fault == "raises":
            raise KeyError("oops")
        if self.fault == "interrupt":
            raise KeyboardInterrupt
        return {"pair": (1, 2), "nan": float("nan"), "none": None, "text": "on", "table": {"u": 1}}[self.fault]


def block(kind, **settings):
    return {"kind": f"{__name__}:{kind.__name__}", **settings}


def test_a_python_controller_equals_the_compiled_one():
    pid = {"kind": "pid", "measurement": "x", "setpoint": 1, "kp": 0.3}
    own, compiled = (
        run(["x"], 10, plants={"plant": probe(u=None)}, components={"u": component})
        for component in (block(Proportional, gain=0.3), pid)
    )
    assert own == pytest.approx(1 - 0.7 ** np.arange(11))
    assert (own == compiled).all()


def test_within_a_loop_it_starts_from_its_default():
    plants = {"plant": probe(None, {"settled": 1}, u=None)}
    assert run(["x"], 0, plants=plants, components={"u": block(Proportional, gain=5)}) == [3]


def test_outside_a_loop_it_gives_a_true_start_value_and_is_stepped_once_a_period():
    plants = {"fed": probe(None, {"settled": 1}, u="one_calls"), "source": probe(temperature="warm")}
    plants["fed"]["inputs"]["power"] = "one_calls_calls"
    components = {"warm": timetable("degC", 4), "one_calls": block(Reciprocal, temperature="source.kelvin", period=2)}
    x, calls = run(["fed.x", "one_calls_calls"], 4, plants=plants, components=components).T
    assert x == pytest.approx(0.25 * np.arange(1, 6))
    assert calls.tolist() == [1, 1, 2, 2, 3]


def test_each_lane_and_episode_has_its_own_seeded_object():
    with closing(open_lanes(["dice"], lanes=3, components={"dice": block(Dice)})) as env:
        episodes = []
        for _ in range(2):
            env.reset(options={"seeds": [1, 2, 1]})
            episodes.append(env.system.run(5)[:, :, 0])
    assert (episodes[0] == episodes[1]).all()
    assert (episodes[0][:, 0] == episodes[0][:, 2]).all()
    assert len(np.unique(episodes[0])) == 10


def test_its_error_is_raised_with_its_name_time_and_cause():
    with pytest.raises(SimulationError, match=r"'bad' failed in lane 0 at t = 2 s: it raised KeyError") as raised:
        run(["bad"], 5, components={"bad": block(Faulty, fault="raises")})
    assert isinstance(raised.value.__cause__, KeyError)


@pytest.mark.parametrize("fault", ["pair", "nan", "none", "text", "table"])
def test_a_bad_result_is_refused(fault):
    with pytest.raises(InputError, match=r"step\(\) of 'bad' must return 1 finite number"):
        run(["bad"], 5, components={"bad": block(Faulty, fault=fault)})


def test_a_bad_setting_is_refused():
    with pytest.raises(InputError, match=r"components\.u.*'gian'. Did you mean 'gain'"):
        run(["u"], 1, components={"u": block(Proportional, gian=1)})


def test_ctrl_c_within_its_code_stops_the_run():
    with pytest.raises(KeyboardInterrupt):
        run(["bad"], 5, components={"bad": block(Faulty, fault="interrupt")})


def test_ctrl_c_within_compiled_code_is_not_lost_in_the_callback():
    components = {"dice": block(Dice, period=1)}
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with closing(open_lanes(["dice"], base_step=1e-4, components=components)) as env:
            for _ in range(5):
                env.reset()
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
                    env.system.run(300)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
