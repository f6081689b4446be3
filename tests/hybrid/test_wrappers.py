from contextlib import closing

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agents.mpc.controllers import Mpc
from agents.sb3.learners import Ddpg, Sac
from agents.wrappers.penalty import ActionPenalty
from agents.wrappers.protection import Protection
from agents.wrappers.reward_schedule import RewardSchedule
from cosim.environment.lanes import LaneWrapper
from cosim.errors import InputError

SMALL = {"network": (8, 8), "buffer_size": 500, "learning_starts": 20, "batch_size": 8}


def test_the_smallest_correction_ends_on_the_band_and_spares_other_zones(hall):
    with closing(Protection(hall({"plants.building.inputs.outdoor_temperature": 12}, lanes=2))) as env:
        env.reset(seed=0)
        actions = np.array([[0, 0.3, 0.3, 0.3, 1], [0.3] * 5])
        for _ in range(6):
            *_, info = env.step(actions)
        assert env.signal("zone_temperature")[0, [0, 4]] == pytest.approx([20, 24], abs=0.01)
    assert info["protected"].tolist() == [True, False]
    assert np.array_equal(info["proposed_action"], actions)
    assert info["applied_action"][0, 1:4] == pytest.approx(0.3, abs=1e-3)
    assert np.array_equal(info["applied_action"][1], actions[1])


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**31))
def test_no_random_actions_leave_the_band_even_when_lanes_restart(hall, seed):
    random = np.random.default_rng(seed)
    with closing(Protection(hall(lanes=2))) as env:
        env.reset(seed=seed)
        for step in range(16):
            if step == 8:
                env.reset(options={"reset_mask": np.array([False, True])})
            env.step(random.uniform(0, 1, (2, 5)) ** 3)
            assert np.abs(env.signal("zone_temperature") - 22).max() < 2.02


@pytest.mark.parametrize("threshold", [{"violation": 7}, {"reward": -0.7}])
def test_the_blend_is_equation_10(hall, threshold):
    plain, off = hall(), np.zeros((1, 5))
    mpc, (observations, _) = Mpc(plain, 1800), plain.reset(seed=0)
    with closing(Protection(hall(), "blend", **threshold)) as env:
        env.reset(seed=0)
        while not (info := env.step(off)[4])["protected"]:
            observations = plain.step(off)[0]
            assert np.maximum(20 - plain.signal("zone_temperature"), 0).sum() <= 7
    assert info["applied_action"] == pytest.approx(mpc.act(observations) / 2, abs=0.005)
    plain.step(off)
    assert np.maximum(20 - plain.signal("zone_temperature"), 0).sum() > 7


def test_the_penalty_fires_beyond_the_range_and_the_plant_gets_the_clipped_action(hall):
    plain, env = hall(), ActionPenalty(hall(), weight=-2)
    plain.reset(seed=0), env.reset(seed=0)
    _, rewards, *_, info = env.step(np.array([[-0.2, 0, 0.5, 1, 1.1]]))
    assert info["action_penalty"] == pytest.approx(0.3)
    assert rewards == pytest.approx(plain.step(np.array([[0, 0, 0.5, 1, 1]]))[1] - 0.6)


class Log(LaneWrapper):
    """Keeps each step's info."""

    def __init__(self, env):
        super().__init__(env)
        self.infos = []

    def step(self, actions):
        result = self.env.step(actions)
        self.infos.append(result[4])
        return result

    def column(self, key):
        return np.concatenate([info[key] for info in self.infos])


@pytest.mark.parametrize(("weight", "stores"), [(0, "applied"), (-1, "proposed")])
def test_the_buffer_holds_the_chosen_action_before_the_clip(hall, weight, stores):
    env = Log(Protection(ActionPenalty(hall()), "blend", violation=1, weight=weight))
    agent = Ddpg(env, 0, **SMALL)
    agent.learn(env, 40)
    stored = agent.model.replay_buffer.actions[:40, 0] * 0.75 + 0.5
    assert 0 < env.column("protected").sum() < 40
    assert stored == pytest.approx(env.column(f"{stores}_action"), abs=1e-5)
    if stores == "applied":
        excess = np.abs(stored - stored.clip(0, 1)).sum(axis=1)
        assert excess.max() > 0.1
        assert excess == pytest.approx(env.column("action_penalty"), abs=1e-5)


def test_stored_rewards_follow_a_schedule_and_a_new_stage(hall):
    schedule = {"action_penalty": [(10, -1), (30, -0.25)], "tdis_tot": [(0, -1), (20, -3)]}
    env = Log(RewardSchedule(ActionPenalty(hall()), schedule))
    agent = Sac(env, 0, **SMALL)
    agent.learn(env, 40)
    (cost, discomfort), excess = env.column("terms").T[:2], env.column("action_penalty")
    wanted = -625 * cost - 3 * discomfort - 0.25 * excess
    assert agent.model.replay_buffer.rewards[:40, 0] == pytest.approx(wanted, abs=1e-4)

    heir = Sac(ActionPenalty(hall(lanes=4), weight=0), 1, **SMALL)
    heir.inherit(agent, transitions=True)
    assert heir.model.replay_buffer.size() == 10
    assert heir.model.replay_buffer.rewards[:10].ravel() == pytest.approx(-625 * cost - discomfort, abs=1e-4)


def test_a_rehearsal_adds_updates_from_a_model_that_fits(hall):
    env = ActionPenalty(hall(lanes=8))
    agent = Ddpg(env, 0, rehearsal={"updates": 70, "lanes": 4, "steps": 50, "fitting_updates": 200}, **SMALL)
    plain = Ddpg(env, 0, **SMALL)
    plain.learn(env, 8 * 50), agent.learn(env, 8 * 50)
    assert agent.model._n_updates == plain.model._n_updates + 70
    assert agent.model.replay_buffer.size() == 50
    assert 0 < agent.summary()["rehearsal_error"] < 0.5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda hall: ActionPenalty(Protection(hall())), "List this wrapper first"),
        (lambda hall: Protection(hall(), reward=-1), "blend"),
        (lambda hall: Protection(hall({"reward.tdis_tot": 0})), "no band"),
        (lambda hall: RewardSchedule(hall(), {"tdis": [(5, 0)]}), "tdis_tot"),
        (lambda hall: RewardSchedule(hall(), {"tdis_tot": [(5, 0), (5, 1)]}), "rise"),
    ],
)
def test_unsound_settings_are_refused(hall, make, message):
    with pytest.raises(InputError, match=message):
        make(hall)


@pytest.mark.filterwarnings("error")
def test_returns_over_several_steps_keep_the_same_buffer(hall):
    agent = Ddpg(ActionPenalty(hall()), 0, n_steps=3, gamma=0.5, **SMALL)
    agent.learn(None, 40)
    assert agent.model.replay_buffer.sample(64).discounts.min() == 0.125
