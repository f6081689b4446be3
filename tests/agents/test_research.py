"""Recurrent PPO, and Minari's data sets."""

from contextlib import closing

import minari
import numpy as np
import pytest

import cosim
from agents.datasets import collect
from agents.policy import SavedPolicy, load_policy
from agents.sb3.recurrent import RecurrentPpo
from cosim.results.folder import RunFolder
from cosim.results.jobs import plan
from cosim.runs.work import run_job
from cosim.scenario.loading import load_scenario

SHORT = {"time.warmup": 0, "time.episode": "6h", "plants.building.fidelity": "low"}


@pytest.fixture
def env():
    with closing(cosim.make_lanes("multizone", 4, changes=SHORT)) as lanes:
        yield lanes


@pytest.fixture(autouse=True)
def own_datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))


def test_a_saved_recurrent_policy_remembers_as_sb3_does(env, tmp_path):
    agent = RecurrentPpo(env, 0, memory=8, n_steps=16, n_epochs=2, learning_rate=0.02)
    agent.learn(env, 128)
    agent.save(tmp_path)
    assert agent.losses().keys() == {"value_loss", "policy_loss", "policy_entropy", "approx_kl"}
    saved, state, (observations, _), taken = SavedPolicy(env, tmp_path), None, env.reset(seed=5), []
    for _ in range(5):
        scaled, state = agent.model.predict(agent.scaled.normalize_obs(observations), state, deterministic=True)
        taken.append(saved.act(observations))
        np.testing.assert_allclose(taken[-1], (scaled + 1) / 2, atol=1e-5)
    assert np.abs(taken[-1] - taken[0]).max() > 1e-3
    saved.start(env)
    np.testing.assert_array_equal(saved.act(observations), taken[0])
    with pytest.raises(cosim.InputError, match=r"policy\.step"):
        load_policy(tmp_path).act(observations)

    heir, resumed = RecurrentPpo(env, 1, memory=8, start_from=tmp_path), RecurrentPpo(env, 2, memory=8)
    resumed.restore(agent.checkpoint())
    for other in (heir, resumed):
        np.testing.assert_array_equal(other.act(observations), taken[0])
    with pytest.raises(cosim.InputError, match="other networks"):
        RecurrentPpo(env, 1, memory=4, start_from=tmp_path)


def test_a_loops_transitions_load_back_with_its_mean_actions():
    day = SHORT | {"time.episode": "1d", "time.train": [["06-06", "06-06"]]}
    collect("multizone", "pi", "office/pi-v0", episodes=3, changes=day)
    dataset = minari.load_dataset("office/pi-v0")
    episode = dataset[0]
    assert (dataset.total_episodes, dataset.total_steps) == (3, 3 * 96)
    assert episode.truncations.tolist() == [False] * 95 + [True]
    assert episode.actions.max() > 0.01
    np.testing.assert_allclose(episode.rewards, episode.infos["terms"][1:, :2] @ [-100, -1])
    with cosim.make("multizone", changes=day) as replay:
        assert dataset.storage.metadata["observation_names"] == replay.observation_names
        assert dataset.action_space == replay.action_space
        replay.reset(seed=0)
        reached = [replay.step(action)[0][:5] for action in episode.actions]
    np.testing.assert_allclose(reached, episode.observations[1:, :5], atol=0.05)
    with pytest.raises(cosim.InputError, match="Raise its version"):
        collect("multizone", "pi", "office/pi-v0")
    with pytest.raises(cosim.InputError, match="no name for a data set"):
        collect("multizone", "pi", "../pi")


def test_a_trained_controller_is_collected_from_its_run(tmp_path):
    learner = {"agent": {"kind": "recurrent_ppo", "memory": 4, "n_epochs": 1}, "stages": [{"steps": 32, "lanes": 32}]}
    scenario = load_scenario("multizone", SHORT | {"controllers": {"lstm": learner}, "time.test": [["06-20", "06-20"]]})
    with pytest.raises(cosim.InputError, match="name the run's folder"):
        collect(scenario, "lstm", "lstm-v0")
    run, (job,) = RunFolder(tmp_path / "run"), plan(scenario, [None])
    run.begin(scenario, [job], {}, "")
    run.finish_job(job, *run_job(job, run.path, 1, 1e9))
    episode = collect(run.path, "lstm", "lstm-v0", episodes=1)[0]
    policy, memory = load_policy(run.policy(job.key)), None
    for observation, action in zip(episode.observations, episode.actions, strict=False):
        expected, memory = policy.step(observation, memory)
        np.testing.assert_allclose(action, expected, atol=1e-6)
