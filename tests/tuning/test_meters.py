from contextlib import closing

import numpy as np
import pytest

from agents.tuning.meters import Oscillation, TimeWeightedError
from cosim.base.ports import Port
from cosim.components.meters import Integral, Travel, WeightedSum
from cosim.components.signals import Linear
from cosim.master.network import Network, Node
from cosim.master.system import System

STEP = 0.1
TIMES = STEP * np.arange(12_000)


def last_node(nodes, output="", **signals):
    reader = Node("reader", Linear(), {"signal": list(signals)})  # a network refuses inputs that only meters read
    network = Network([reader, *nodes], [Port(name) for name in signals])
    with closing(System(network, network.find(nodes[-1].name + output), 1, STEP)) as system:
        system.reset()
        return system.run(len(TIMES), np.stack(list(signals.values()), axis=-1)[:, None])[:, 0, 0]


def flag(error, output=""):
    inputs = {"error": "e", "amplitude": 0.01, "cycle": 20, "longest": 120}
    return last_node([Node("flag", Oscillation(), inputs)], output, e=error)


def wave(amplitude, period):
    return amplitude * np.sin(2 * np.pi * TIMES / period)


def noise():
    return np.random.default_rng(0).normal(0, 0.003, len(TIMES))


def test_a_wave_at_the_plants_period_counts_just_above_the_amplitude():
    assert flag(wave(0.0102, 20))[-1] == 1
    assert not flag(wave(0.0098, 20)).any()


def test_the_flag_rises_after_three_half_cycles_and_falls_when_they_stop():
    raised = TIMES[flag(wave(0.05, 100) * (TIMES < 500) + noise()) > 0]
    assert 150 < raised[0] < 160
    assert 570 < raised[-1] < 580
    assert len(raised) == pytest.approx((raised[-1] - raised[0]) / STEP, abs=2)


def test_the_detector_shows_what_leads_up_to_the_flag():
    error = wave(0.05, 100) * (TIMES < 250)
    moments = np.searchsorted(TIMES, [25, 75, 125, 175, 225, 400])
    side, count, age, warnings = (flag(error, output)[moments] for output in ("_side", "_count", "_age", "_warnings"))
    assert side.tolist() == [1, -1, 1, -1, 1, 1]
    assert count.tolist() == [0, 1, 2, 3, 3, -1]
    assert warnings.tolist() == [0, 1, 3, 6, 9, 9]
    # A half-cycle is recognised once 0.05 sin(ωt) has gathered 0.2 / π, which takes 6.4 s.
    assert age == pytest.approx([25 - 6.4] * 5 + [120], abs=0.2)


@pytest.mark.parametrize(
    "error", [noise(), 0.004 + noise(), wave(0.05, 260) + noise()], ids=["noise", "offset", "slow"]
)
def test_these_are_no_oscillations(error):
    assert not flag(error).any()


def test_the_clock_restarts_at_each_new_set_point_but_not_for_a_ripple():
    inputs = {"error": "e", "setpoint": "r", "restart": 0.1, "dead_zone": 0.5}
    setpoints = (TIMES >= 400) + wave(0.04, 7)
    total = last_node([Node("itae", TimeWeightedError(), inputs)], e=np.full(len(TIMES), -2.5), r=setpoints)
    assert total[-1] == pytest.approx(2 * (400**2 + 800**2) / 2)


def test_a_weighted_sum_of_measures():
    nodes = [
        Node("area", Integral(), {"signal": "x"}),
        Node("path", Travel(), {"signal": "x"}),
        Node("sum", WeightedSum(), {"measures": ["area", "path"], "weights": [0.5, 10]}),
    ]
    assert last_node(nodes, x=1.0 + (TIMES >= 200))[-1] == pytest.approx(0.5 * 2200 + 10)
