"""The written-out gradient steps against Stable-Baselines3's own, from the same weights, batches and noise."""

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger

from agents.sb3 import updates
from cosim import InputError


class Drift(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-9, 9, (3,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.normal(size=3).astype(np.float32), {}

    def step(self, action):
        observation = self.np_random.normal(size=3).astype(np.float32)
        return observation, float(observation[0] - action @ action), bool(observation[1] > 1.5), False, {}


def twins(name, activation, **settings):
    policy = {"net_arch": [16, 8], "activation_fn": activation}
    models = [
        getattr(module, name)("MlpPolicy", Drift(), policy_kwargs=dict(policy), seed=3, learning_rate=0.01, **settings)
        for module in (updates, sb3)
    ]
    for model in models:
        model.set_logger(Logger(None, []))
    models[0].policy.load_state_dict(models[1].policy.state_dict())
    return models


def assert_same_weights(ours, theirs, start):
    for name, weights in theirs.policy.state_dict().items():
        np.testing.assert_allclose(ours.policy.state_dict()[name], weights, atol=1e-4, err_msg=name)
    assert max((start[name] - weights).abs().max() for name, weights in theirs.policy.state_dict().items()) > 0.005


def assert_same_losses(ours, theirs, **names):
    for name, logged in names.items():
        assert ours.losses[name]() == pytest.approx(theirs.logger.name_to_value[f"train/{logged}"], rel=1e-2), name


def weights_of(model):
    return {name: weights.clone() for name, weights in model.policy.state_dict().items()}


@pytest.mark.parametrize("activation", [torch.nn.ReLU, torch.nn.Tanh])
@pytest.mark.parametrize(("name", "settings"), [("SAC", {}), ("SAC", {"ent_coef": 0.3}), ("TD3", {}), ("DDPG", {})])
def test_off_policy_steps_equal_sb3(name, settings, activation, monkeypatch):
    ours, theirs = twins(name, activation, learning_starts=1000, **settings)
    theirs.learn(64)
    batch, start = theirs.replay_buffer.sample(32), weights_of(theirs)
    noise = torch.randn(32, 2)
    monkeypatch.setattr(torch.distributions.normal, "_standard_normal", lambda *_, **__: noise)
    monkeypatch.setattr(torch.Tensor, "normal_", lambda _, mean, spread: spread * noise)
    ours._normal = lambda _: noise.numpy()
    for model in (ours, theirs):
        model.replay_buffer.sample = lambda *_, **__: batch
        for _ in range(6):
            model.train(1, 32)
    assert_same_weights(ours, theirs, start)
    assert_same_losses(ours, theirs, value_loss="critic_loss", policy_loss="actor_loss")
    if name == "SAC" and not settings:
        assert ours.log_ent_coef.item() == pytest.approx(theirs.log_ent_coef.item(), abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"ent_coef": 0.1, "clip_range_vf": 0.05}, {"target_kl": 0.01}])
def test_ppo_steps_equal_sb3(settings):
    ours, theirs = twins("PPO", torch.nn.Tanh, n_steps=64, batch_size=64, n_epochs=8, **settings)
    start = weights_of(theirs)
    _, callback = theirs._setup_learn(64)
    theirs.collect_rollouts(theirs.env, callback, theirs.rollout_buffer, 64)
    ours.rollout_buffer = theirs.rollout_buffer
    ours.train()
    theirs.train()
    assert ours._n_updates == theirs._n_updates
    assert_same_losses(ours, theirs, approx_kl="approx_kl")
    assert_same_weights(ours, theirs, start)


def test_a_frozen_layer_stays_as_it_is():
    ours, _ = twins("SAC", torch.nn.ReLU, learning_starts=20)
    ours.actor.latent_pi[0].requires_grad_(False)
    start = weights_of(ours)
    ours.learn(40)
    moved = {name for name, weights in weights_of(ours).items() if not torch.equal(weights, start[name])}
    assert set(start) - moved == {"actor.latent_pi.0.weight", "actor.latent_pi.0.bias"}


def test_ppo_reports_the_losses_that_sb3_does():
    ours, theirs = twins("PPO", torch.nn.Tanh, n_steps=64, batch_size=64, n_epochs=1, normalize_advantage=False)
    _, callback = theirs._setup_learn(64)
    theirs.collect_rollouts(theirs.env, callback, theirs.rollout_buffer, 64)
    ours.rollout_buffer = theirs.rollout_buffer
    ours.train()
    theirs.train()
    assert_same_losses(ours, theirs, value_loss="value_loss", policy_loss="policy_gradient_loss")
    assert ours.losses["policy_entropy"]() == pytest.approx(-theirs.logger.name_to_value["train/entropy_loss"])


@pytest.mark.parametrize("name", ["PPO", "SAC", "TD3"])
def test_an_activation_without_a_written_gradient_is_refused(name):
    with pytest.raises(InputError, match="not written for ELU"):
        twins(name, torch.nn.ELU)


def test_the_target_waits_its_interval_across_calls():
    ours, _ = twins("SAC", torch.nn.ReLU, learning_starts=1000, target_update_interval=3)
    ours.learn(32)
    moved = []
    for _ in range(6):
        before = ours._critic_target.values.copy()
        ours.train(1, 8)
        moved.append(not np.array_equal(before, ours._critic_target.values))
    assert moved == [True, False, False] * 2
