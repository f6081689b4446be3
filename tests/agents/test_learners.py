"""Every algorithm trains on lanes, and its policy is the same once saved."""

import inspect
import json
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import cosim
from agents.policy import SavedPolicy, load_policy
from agents.sb3.vec_env import LaneVecEnv
from cosim.base.kinds import find_kind, prepare

SHORT = {"time.warmup": 0, "time.episode": "6h"}
BOTH = {"value_loss", "policy_loss"}
LOSSES = {"ppo": BOTH | {"policy_entropy", "approx_kl"}, "td3": BOTH, "ddpg": BOTH, "dqn": {"value_loss"}}
LOSSES |= dict.fromkeys(["a2c", "sac"], BOTH | {"policy_entropy"})


@pytest.fixture
def env():
    with closing(cosim.make_lanes("demo", 8, fidelity="low", changes=SHORT)) as lanes:
        yield lanes


def trained(env, kind, steps, **settings):
    agent = prepare(find_kind("agents", kind), settings)(env=env, seed=0)
    agent.learn(env, steps)
    return agent


@pytest.mark.parametrize("kind", ["ppo", "a2c", "sac", "td3", "ddpg", "dqn"])
def test_the_saved_policy_acts_as_sb3_does(env, kind, tmp_path):
    agent = trained(env, kind, 400)
    agent.save(tmp_path)
    observations, _ = env.reset(seed=5)
    scaled, _ = agent.model.policy.predict(agent.scaled.normalize_obs(observations), deterministic=True)
    expected = ((agent.lanes.choices[scaled] if kind == "dqn" else scaled) + 1) / 2
    np.testing.assert_allclose(SavedPolicy(env, tmp_path).act(observations), expected, atol=1e-4)
    assert {file.name for file in tmp_path.iterdir()} == {"policy.json", "weights.safetensors"}
    assert agent.losses().keys() == LOSSES[kind]
    assert np.isfinite(list(agent.losses().values())).all()


def test_a_new_process_gives_the_same_actions_without_torch(env, tmp_path):
    agent = trained(env, "sac", 300)
    agent.save(tmp_path)
    observations, _ = env.reset(seed=5)
    code = """
import json, sys, numpy
from agents.policy import load_policy
print(json.dumps(load_policy(sys.argv[1]).act(numpy.array(json.load(sys.stdin), "float32")).tolist()))
assert "torch" not in sys.modules
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path], input=json.dumps(observations.tolist()).encode()
    )
    assert json.loads(printed) == agent.act(observations).tolist()


@pytest.mark.parametrize(("kind", "steps"), [("ppo", 20_000), ("sac", 3_000)])
def test_a_learner_finds_that_air_costs_money(env, kind, steps):
    env.set_weights({"tdis_tot": 0})
    observations, _ = env.reset(seed=9)
    assert trained(env, kind, steps, gamma=0.5).act(observations).mean() < 0.25


def test_the_same_seed_trains_the_same_policy(env):
    first, second = (trained(env, "td3", 300).policy.arrays for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_the_vec_env_keeps_the_last_observation_of_an_episode(env):
    lanes = LaneVecEnv(env)
    first = lanes.reset()
    for _ in range(24):
        observations, _, ended, infos = lanes.step(np.ones((8, 5)))
    assert ended.all()
    assert infos[0]["TimeLimit.truncated"]
    assert infos[0]["terminal_observation"][0] < observations[0, 0] == first[0, 0]


def test_bad_settings_and_policies_are_refused(env, tmp_path):
    with pytest.raises(cosim.InputError, match="Did you mean 'learning_rate'"):
        trained(env, "ppo", 0, lerning_rate=1)
    with pytest.raises(cosim.InputError, match="is not a saved policy"):
        load_policy(tmp_path)
    trained(env, "ppo", 0).save(tmp_path)
    other = cosim.make_lanes("demo", 1, fidelity="low", changes={"task.observations": ["zone_temperature"]})
    with closing(other), pytest.raises(cosim.InputError, match="observes other signals"):
        SavedPolicy(other, tmp_path)


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        *((kind, "gamma", 1.5) for kind in LOSSES),
        ("ppo", "activation", "elu"),
        ("ppo", "use_sde", True),
        ("ppo", "n_epochs", 0),
        ("ppo", "exploration", 0),
        ("a2c", "learning_rate", float("nan")),
        ("sac", "tau", 2),
        ("sac", "network", [0]),
        ("td3", "updates", 0),
        ("ddpg", "policy_delay", 2),
    ],
)
def test_a_setting_that_would_not_be_honoured_is_refused_by_name(env, kind, setting, value):
    with pytest.raises(cosim.InputError, match=setting):
        prepare(find_kind("agents", kind), {setting: value})
    with pytest.raises(cosim.InputError, match=setting):
        find_kind("agents", kind)(env, 0, **{setting: value})


@pytest.mark.parametrize("kind", LOSSES)
def test_each_accepted_setting_is_ours_or_sb3s(kind):
    learner = find_kind("agents", kind)
    ours = {"exploration", "updates", "levels", "rehearsal"}
    assert learner.accepted.keys() - ours <= inspect.signature(learner.algorithm).parameters.keys()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("ppo", {"n_steps": 8}), ("a2c", {"n_steps": 8}), ("sac", {"train_freq": 4, "learning_starts": 40})],
)
def test_a_single_round_of_updates_learns_in_spite_of_decay(env, kind, settings):
    decayed, steady = (trained(env, kind, 64, decay=decay, **settings).policy for decay in (True, False))
    first = f"{steady.layers[0]}.weight"
    assert np.array_equal(decayed.arrays[first], steady.arrays[first])
    assert not np.array_equal(decayed.arrays[first], trained(env, kind, 0, **settings).policy.arrays[first])
