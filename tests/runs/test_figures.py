import sys
from contextlib import closing

import numpy as np
import pytest
from master.rig import open_lanes, probe, timetable

import cosim
from agents.mpc.model import Model
from cosim.base.durations import DAY, HOUR
from cosim.results.jobs import plan
from cosim.runs import evaluation, time_ratio
from cosim.scenario.loading import load_scenario


def job_of(controller, days, repeats=1, **tables):
    time = {"episode": DAY, "test": [[day * DAY, (day + 1) * DAY] for day in days], "repeats": repeats}
    with closing(open_lanes([], step=HOUR, time=time, controllers={"one": controller}, **tables)) as env:
        return plan(env.scenario, [None])[0]


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_peak_is_billed_once_for_its_period(repeats):
    """1 kW, and for an hour 5 kW on Monday 29 January, 9 kW on the 30th and 3 kW on 1 February."""
    load = timetable("kW", 1, mon=("10:00", "11:00", 5), tue=("10:00", "11:00", 9), thu=("10:00", "11:00", 3))
    measures = {
        "cost": {"kind": "energy", "energy": "energy", "rate": 0.5, "unit": "$"},
        "peak": {"kind": "peak", "energy": "energy"},
        "demand": {"kind": "demand_charge", "energy": "energy", "rate": 10},
        "bill": {"kind": "bill", "measures": ["cost", "demand"]},
        "sum": {"kind": "weighted_sum", "measures": ["bill", "peak"], "weights": [2, 18]},
    }
    tables = {"plants": {"plant": probe(power="load")}, "components": {"load": load}, "measures": measures}
    job = job_of({}, [28, 29, 31], repeats, reward={"sum": -1, "peak": -3}, **tables)
    result = evaluation.evaluate(job, None, 1)
    cost, demand = 0.5 * (72 + 4 + 8 + 2), 10 * (9 * 2 / 31 + 3 / 28)
    summed = 2 * (cost + demand) + 18 * 9
    once = {"cost": cost, "demand": demand, "bill": cost + demand, "sum": summed, "reward": -summed - 3 * 9}
    assert {name: result.kpis[name] / repeats for name in once} == pytest.approx(once)
    assert result.kpis["peak"] == pytest.approx(9)
    assert list(result.episodes["demand"][:3]) == pytest.approx([50 / 31, 90 / 31, 30 / 28])
    assert result.units["bill"] == "$"


class Clock:
    now = 0.0

    @classmethod
    def perf_counter(cls):
        return cls.now

    process_time = perf_counter


class Thinker:
    """Takes 100 s to start, then 30 s for a step and 6 s more for each lane."""

    def __init__(self, env, lanes: int | None = None, couples_lanes: bool = False):
        if lanes not in (None, env.num_envs):
            raise ValueError("it needs all its lanes")
        self.couples_lanes = couples_lanes

    def start(self, env):
        Clock.now += 100

    def act(self, observations):
        Clock.now += 30 + 6 * len(observations)
        return np.zeros((len(observations), 1))


@pytest.mark.parametrize(
    ("days", "settings", "lanes"), [(1, {}, 1), (5, {}, 1), (5, {"lanes": 5}, 5), (5, {"couples_lanes": True}, 5)]
)
def test_the_time_ratio_is_that_of_one_lane(monkeypatch, request, days, settings, lanes):
    monkeypatch.setitem(sys.modules, "timed_agents", request.module)
    for module in (evaluation, time_ratio):
        monkeypatch.setattr(module, "time", Clock)
    controller = {"agent": {"kind": "timed_agents:Thinker", **settings}}
    job = job_of(controller, range(days), plants={"plant": probe(u=None)}, actions=["u"])
    result = evaluation.evaluate(job, None, 1)
    ratio = time_ratio.time_ratio(job, result.agent, result.kpis["time_rat"])
    assert ratio == pytest.approx((100 + 24 * (30 + 6 * lanes)) / DAY, rel=0.01)


def test_a_model_counts_a_bills_demand_charge_only_if_it_looks_ahead():
    measures = {
        "measures.demand": {"kind": "demand_charge", "energy": "electric_energy", "rate": 9, "area": "floor_area"},
        "measures.fixed": {"kind": "fixed_charge", "per_month": 30, "area": "floor_area"},
        "measures.whole": {"kind": "bill", "measures": ["cost_tot", "demand"]},
        "measures.rest": {"kind": "bill", "measures": ["cost_tot", "fixed"]},
        "reward": {"whole": -3, "rest": -1},
    }
    with closing(cosim.make_lanes(load_scenario("multizone", measures), 1, fidelity="low")) as env:
        model = Model(env)
        assert (model.costs, model.left_out) == (["cost_tot", "rest"], ["demand"])
        assert Model(env, looks_ahead=True).peaks == ["demand"]
        assert (model.weights["cost_tot"], model.weights["rest"]) == (-3, -1)
