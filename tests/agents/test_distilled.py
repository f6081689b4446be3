"""Teaching a network from another controller."""

from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

import cosim
from agents.policy import load_policy
from agents.sb3.distilled import Distilled
from agents.sb3.learners import Ppo
from cosim.results.jobs import plan
from cosim.runs.evaluation import evaluate
from cosim.runs.training import train
from cosim.scenario.loading import load_scenario

SHORT = {"time.warmup": 0, "time.episode": "6h", "plants.building.fidelity": "low"}
TEACHERS = """
import numpy as np


class Proportional:
    def act(self, observations):
        return np.clip((observations[:, :5] - 20) / 8, 0, 1)


class Adviser(Proportional):
    seen, told = [], []

    def act(self, observations):
        self.seen.append(observations)
        return super().act(observations)

    def applied(self, actions):
        self.told.append(actions)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teachers")
    (folder / "own_teachers.py").write_text(TEACHERS)
    return folder


@pytest.fixture
def env(folder):
    teachers = {
        f"controllers.{name.lower()}": {"agent": f"own_teachers:{name}"} for name in ("Proportional", "Adviser")
    }
    with closing(cosim.make_lanes("multizone", 8, changes=SHORT | teachers | {"folders": [str(folder)]})) as lanes:
        yield lanes


def test_it_learns_what_the_teacher_does_and_is_saved_as_a_ppo_policy(env, tmp_path):
    agent = Distilled(env, 0, "proportional", episodes=32, fitting_updates=300)
    agent.learn(env, 0)
    agent.save(tmp_path)
    env.reset(seed=7)
    for _ in range(4):
        observations = env.step(np.full((8, 5), 0.2))[0]
    taught = load_policy(tmp_path).act(observations)
    assert np.abs(taught - np.clip((observations[:, :5] - 20) / 8, 0, 1)).mean() < 0.04
    assert agent.summary()["imitation_error"] < 0.03
    np.testing.assert_allclose(Ppo(env, 1, start_from=tmp_path).act(observations), taught)


def test_an_adviser_labels_the_states_to_which_the_pupil_leads(env):
    agent = Distilled(env, 0, "adviser", episodes=4, rounds=1, fitting_updates=0)
    agent.learn(env, 0)
    from own_teachers import Adviser

    examples = list(agent._teacher.lesson(lambda seen, _: np.full((len(seen), 5), 0.9)))
    observations, labels = map(np.array, zip(*examples, strict=True))
    np.testing.assert_allclose(Adviser.told, np.full((24, 4, 5), 0.9))
    np.testing.assert_array_equal(Adviser.seen[-24:], observations)
    np.testing.assert_allclose(labels, np.clip((observations[..., :5] - 20) / 8, 0, 1))


def test_the_actor_waits_for_the_critic_and_a_resumed_agent_is_not_taught_again(env):
    agent = Distilled(env, 0, "proportional", episodes=8, rounds=1, fitting_updates=20, n_steps=8)
    agent.learn(env, 0)
    stages = [agent.policy.arrays]
    for _ in range(2):
        agent.learn(env, 64)
        stages.append(agent.policy.arrays)
    moved = [
        {name for name in before if not np.allclose(before[name], after[name], rtol=1e-9, atol=1e-12)}
        for before, after in pairwise(stages)
    ]
    assert "value_net.weight" in moved[0]
    assert not {"action_net.weight", "log_std"} & moved[0]
    assert "action_net.weight" in moved[1]
    resumed = Distilled(env, 1, "proportional", n_steps=8)
    resumed.restore(agent.checkpoint())
    resumed.learn(env, 0)
    np.testing.assert_array_equal(resumed.policy.arrays["action_net.weight"], stages[-1]["action_net.weight"])


def test_the_demos_pupil_learns_from_the_oracle_to_cool_at_night():
    lessons = {"agent.episodes": 8, "agent.fitting_updates": 200, "stages.1.lanes": 8, "stages.2.steps": 0}
    changes = {f"controllers.distilled.{key}": value for key, value in lessons.items()}
    days = {"time.test": [["07-17", "07-18"]], "time.episode": "1d"}
    (job,) = [job for job in plan(load_scenario("demo", changes | days), ["medium"]) if job.name == "distilled"]
    trajectory = evaluate(job, train(job, 1).agent, 1).trajectory
    flow = trajectory.groupby(trajectory["time"] % 86400 // 3600)["airflow[5]"].mean()
    assert flow[5] > 2 * flow[[19, 20, 21]].mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"teacher": "advisor"}, "Did you mean 'adviser'"),
        ({"teacher": "pi"}, "must have an agent"),
        ({"teacher": "adviser", "labels": {"flow": "airflow"}}, "the pupil has no action"),
        ({"teacher": "adviser", "labels": {"airflow": "air_flow"}}, "Did you mean 'airflow'"),
        ({"teacher": "adviser", "labels": {"airflow[1]": "airflow"}}, "has 5 elements"),
    ],
)
def test_a_teacher_that_cannot_teach_is_refused(env, settings, message):
    with pytest.raises(cosim.InputError, match=message):
        Distilled(env, 0, **settings)
