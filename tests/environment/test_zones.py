"""The PettingZoo environment."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import cosim

SHORT = {"time.warmup": 0, "time.episode": "6h", "plants.building.fidelity": "low"}
NOON = {"start": (156 * 24 + 11) * 3600.0}


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_passes_pettingzoos_test():
    with closing(cosim.make_parallel("multizone", changes=SHORT)) as env:
        parallel_api_test(env)
        assert env.action_names["zone_2"] == ["airflow[2]"]
        seen = env.observation_names["zone_2"]
        assert [name for name in seen if name.startswith(("zone", "excess"))] == ["zone_temperature[2]", "excess[2]"]
        assert sum(name.startswith("upper_ahead") for name in seen) == 5  # five times ahead are not five zones


def test_the_rewards_sum_to_the_scenarios_and_a_zone_bears_its_own_discomfort():
    changes = SHORT | {
        "reward.travel": -0.1,
        "measures.tdis_tot.lower": 0,
        "plants.building.parameters.start_temperature": 26,
    }
    with (
        closing(cosim.make_parallel("multizone", changes=changes)) as zones,
        cosim.make("multizone", changes=changes) as whole,
    ):
        zones.reset(seed=1, options=NOON)
        observation, _ = whole.reset(seed=1, options=NOON)
        for step in range(24):
            flows = np.array([0.5, 0, 0.5, 0.5, 0.5 + step % 2 / 10])
            _, rewards, _, _, infos = zones.step(dict(zip(zones.agents, flows, strict=True)))
            before, (observation, reward, *_) = observation, whole.step(flows)
            assert sum(rewards.values()) == pytest.approx(reward)
        np.testing.assert_array_equal(zones.state(), observation)
        own = {agent: reward - infos[agent]["shared_reward"] for agent, reward in rewards.items()}
        assert own["zone_2"] == pytest.approx(-((before[1] + observation[1]) / 2 - 24) / 4 / 5, rel=0.05)
        assert own["zone_5"] == pytest.approx(-0.01, abs=0.001)
        with pytest.raises(cosim.InputError, match="Call reset"):
            zones.step({})


def test_an_action_of_no_zone_has_a_central_agent():
    actions = {"task.actions": ["airflow", {"name": "supply_temperature", "low": 12, "high": 18}]}
    changes = SHORT | actions | {"plants.building.inputs": {"extra_heat": 0}}
    with closing(cosim.make_parallel("multizone", changes=changes)) as env:
        parallel_api_test(env)
        assert env.action_names["central"] == ["supply_temperature"]
        assert env.observation_space("central") == env.state_space


def test_what_has_no_zones_is_refused():
    with pytest.raises(cosim.InputError, match="no action with an element for each zone"):
        cosim.make_parallel("valve")
    with pytest.raises(cosim.InputError, match="'price_ahead' has 2 elements"):
        cosim.make_parallel("multizone", changes=SHORT, zoned=["airflow", "price_ahead"])


def test_a_missing_library_names_the_extra():
    code = "import sys, cosim; sys.modules['pettingzoo'] = None; cosim.make_parallel"
    assert b"building-cosim[research]" in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr
