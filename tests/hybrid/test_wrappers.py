import numpy as np
import pytest

from agents.sb3.learners import Ddpg, Sac
from agents.wrappers.guidance import Guidance
from agents.wrappers.penalty import ActionPenalty
from agents.wrappers.protection import Protection
from agents.wrappers.reward_schedule import RewardSchedule
from cosim.base.errors import InputError
from cosim.environment.lanes import LaneWrapper

SMALL = {"network": (8, 8), "buffer_size": 500, "learning_starts": 20, "batch_size": 8}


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
        (lambda hall: Protection(Guidance(hall())), "already protects"),
        (lambda hall: Guidance(Protection(hall())), "already protects"),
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
