from contextlib import closing

import numpy as np
import pytest

import cosim
from agents.sb3.replay import Replay
from cosim.base.errors import InputError
from cosim.results.jobs import plan
from cosim.runs.checkpoints import Checkpoints
from cosim.runs.training import agent_maker, train
from cosim.scenario.loading import load_scenario

OFF_POLICY = {"buffer_size": 400, "batch_size": 16, "learning_starts": 20, "updates": 0.1}
SETTINGS = {
    "ppo": {"n_steps": 8, "n_epochs": 2},
    "a2c": {},
    "sac": OFF_POLICY,
    "td3": OFF_POLICY | {"n_steps": 3},
    "ddpg": OFF_POLICY,
    "dqn": OFF_POLICY | {"levels": 2},
}


class StoppedError(Exception):
    pass


class StoppingAt(Checkpoints):
    """Takes a checkpoint before one step of the environment and stops, or with `save=False` just stops."""

    def __init__(self, path, step, save=True):
        super().__init__(path, 1e9)
        self.left, self.saves = step, save

    def is_due(self):
        self.left -= 1
        if self.left < (-1 if self.saves else 0):
            raise StoppedError
        return self.left == -1


def job_of(kind, stages, **more):
    agent = {"kind": kind, "network": [8], "decay": True, **SETTINGS[kind]}
    controller = {"agent": agent, "stages": [{"lanes": 4} | stage for stage in stages], **more}
    changes = {"controllers": {"it": controller}, "time.warmup": 0, "time.episode": "3h"}
    return plan(load_scenario("multizone", changes), ["low"])[0]


def assert_same(first, second):
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_array_equal(first[key], second[key], key)


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_restored_learner_makes_the_same_next_update(kind, tmp_path):
    """Which it can only do with the same weights, moments, scaling, transitions and learning rate."""
    job, checkpoints = job_of(kind, [{"steps": 160}]), Checkpoints(tmp_path / "file", 1e9)
    first = train(job, 1, checkpoints).agent
    with (
        closing(cosim.make_lanes(job.scenario, 4, controller="it")) as one,
        closing(cosim.make_lanes(job.scenario, 4, controller="it")) as two,
    ):
        second = agent_maker(job)(env=two, seed=5)
        second.restore(checkpoints.read()["agent"])
        assert_same(first.checkpoint(), second.checkpoint())
        first.lanes.lanes, first.model._last_obs, first._restored = one, None, True
        for learner, env in ((first, one), (second, two)):
            learner.model.set_random_seed(1)
            learner.model._random = np.random.default_rng(1)
            learner.learn(env, 160)
    assert second.model.num_timesteps == 320
    assert_same(first.export().arrays, second.export().arrays)


def test_a_stage_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    schedule = {"kind": "reward_schedule", "weights": {"travel": [[0, 0], [100, -1]]}}
    stages = [{"steps": 40}, {"steps": 200, "wrappers": [schedule], "carry": {"frozen": ["input"]}}]
    job = job_of("sac", stages)
    with pytest.raises(StoppedError):
        train(job, 1, StoppingAt(tmp_path / "file", 10 + 30))
    before = Checkpoints(tmp_path / "file", 1e9).read()["agent"]

    seen, add = [], Replay.add
    monkeypatch.setattr(
        Replay, "add", lambda self, *row: (seen.append(self._lanes.lanes.weights["travel"]), add(self, *row))
    )
    training = train(job, 1, Checkpoints(tmp_path / "file", 1e9))
    after = training.agent.checkpoint()
    assert seen == [-1] * 20  # the steps that were left, at the schedule's last weight
    assert (training.steps, training.resumes, after["model.num_timesteps"], after["replay.pos"]) == (240, 1, 200, 50)
    assert [point["steps"] for point in training.curve] == list(range(4, 241, 4))
    np.testing.assert_array_equal(after["replay.observations"][:30], before["replay.observations"])
    assert not np.array_equal(after["replay.observations"][30], after["replay.observations"][0])
    assert after["frozen"] == before["frozen"] != []
    assert_same(
        *(
            {name: state[f"weights.{name}"] for name in state["frozen"] if "target" not in name}
            for state in (before, after)
        )
    )
    assert not np.array_equal(before["weights.actor.mu.weight"], after["weights.actor.mu.weight"])


def test_the_learning_rate_goes_on_falling(tmp_path):
    job = job_of("ppo", [{"steps": 320}])
    with pytest.raises(StoppedError):
        train(job, 1, StoppingAt(tmp_path / "file", 40))
    with pytest.raises(StoppedError):
        train(job, 1, stopping := StoppingAt(tmp_path / "file", 8))
    assert stopping.read()["position"]["done"] == 192
    agent = train(job, 1, Checkpoints(tmp_path / "file", 1e9)).agent
    assert agent.model._total_timesteps == agent.model.num_timesteps == 320  # from which SB3 works out the rate


@pytest.mark.parametrize(("kind", "carry"), [("ppo", {}), ("td3", {"transitions": True})])
def test_resuming_between_stages_changes_no_bit(kind, carry, tmp_path):
    job = job_of(kind, [{"steps": 128}, {"steps": 128, "carry": carry}])
    with pytest.raises(StoppedError):
        train(job, 1, StoppingAt(tmp_path / "file", 40, save=False))
    resumed, whole = train(job, 1, Checkpoints(tmp_path / "file", 1e9)), train(job, 1)
    assert_same(resumed.agent.checkpoint(), whole.agent.checkpoint())
    assert (resumed.online, resumed.resumes) == (whole.online, 0)


def test_what_is_no_checkpoint_is_refused(tmp_path):
    checkpoints = Checkpoints(tmp_path / "file", 0)
    checkpoints.write(lambda: {"agent": {"weights": np.arange(100.0), "count": np.int64(3)}})
    with pytest.raises(InputError, match="holds a set"):
        checkpoints.write(lambda: {"agent": {"seen": {1}}})
    assert checkpoints.read()["agent"]["count"] == 3
    (tmp_path / "file").write_bytes((tmp_path / "file").read_bytes()[:-8])
    with pytest.raises(InputError, match="Delete it"):
        checkpoints.read()
