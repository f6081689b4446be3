import sys
from contextlib import closing

import numpy as np
import pytest
from master.rig import open_lanes, probe, run

from cosim import InputError, Port, SimulationError


class DegreeSeconds:
    inputs = (Port("kelvin", "degC"),)
    unit = "K·s"

    def __init__(self, base: float = 0):
        self.base = base

    def measure(self, time, step, inputs):
        return (inputs[0] - self.base) * step


class Starts:
    inputs = ("running",)
    state = (1,)

    def measure(self, time, step, inputs):
        started, self.state = inputs[0] > self.state[0], [inputs[0]]
        return started


class Faulty:
    inputs = ("x",)

    def __init__(self, answer=None):
        self.answer = answer

    def measure(self, time, step, inputs):
        return 1 / (3 - time) if self.answer is None else self.answer


class Blind:
    def measure(self, time, step, inputs):
        return step


@pytest.fixture(autouse=True)
def importable(monkeypatch, request):
    monkeypatch.setitem(sys.modules, "own_measures", request.module)


def own(name, **keys):
    return {"total": {"kind": f"own_measures:{name}", **keys}}


@pytest.mark.parametrize("base_step", [10, 2.5])
def test_it_is_a_reward_term_in_its_own_units(base_step):
    setup = {"measures": own("DegreeSeconds", base=20), "reward": {"total": -2}, "step": 10, "base_step": base_step}
    with closing(open_lanes([], **setup)) as env:
        env.reset()
        assert env.step(np.zeros((1, 0)))[1] == pytest.approx(-2 * 6.85 * 10)
        assert env.assembly.meters["total"].unit == "K·s"


def test_each_element_of_each_lane_remembers_in_the_meters_state():
    plants = {"one": probe(u="a"), "two": probe(u="b")}
    measures = own("Starts", running=["a", "b"], unit="starts")
    with closing(open_lanes(["total"], plants=plants, actions=["a", "b"], lanes=2, measures=measures)) as env:
        for _ in range(2):
            env.reset()
            for actions in ([[1, 0], [0, 0]], [[0, 1], [0, 0]], [[1, 0], [0, 1]]):
                totals = env.step(np.array(actions, dtype=float))[0]
            assert totals[:, 0].tolist() == [2, 1]
        assert env.system.storage.states["total"].tolist() == [[1, 0], [0, 1]]
        assert env.assembly.meters["total"].unit == "starts"


@pytest.mark.parametrize(
    ("measures", "error", "message"),
    [
        (own("Faulty"), SimulationError, "ZeroDivisionError"),
        (own("Faulty", answer="much"), InputError, "must return one finite number, not 'much'"),
        (own("Faulty", answer=float("nan")), InputError, "must return one finite number"),
        (own("Blind"), InputError, "needs `inputs`"),
        (own("Starts"), InputError, "there is no signal 'running'"),
    ],
)
def test_its_faults_are_named(measures, error, message):
    with pytest.raises(error, match=message):
        run([], 3, measures=measures)
