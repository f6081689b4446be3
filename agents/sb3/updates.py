"""SB3's algorithms with their gradient steps written out in NumPy. Tests hold each to SB3's own result."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from agents.sb3.networks import Parameters

_HALF_LOG_TAU = math.log(math.tau) / 2
_MIN_LOG_STD, _MAX_LOG_STD = -20, 2  # SB3's, for SAC


class Written(BaseAlgorithm):
    """What the algorithms share. `losses` are of the last batch, and worked out only when they are asked for."""

    def _bind(self) -> None:
        self._random = np.random.default_rng(self.seed)
        self.losses: dict[str, Callable[[], Any]] = {}

    def _normal(self, shape: tuple[int, ...]) -> np.ndarray:
        return self._random.standard_normal(shape, np.float32)

    def _rate(self) -> float:
        return float(self.lr_schedule(self._current_progress_remaining))


class _ActorCritic(Written, OffPolicyAlgorithm):
    actor: Any
    critic: Any
    critic_target: Any
    replay_buffer: Any
    _explore: Callable[[np.ndarray], np.ndarray]
    _update: Callable[..., None]

    def _bind(self) -> None:
        super()._bind()
        self._actor, self._critic = Parameters(self.actor.parameters()), Parameters(self.critic.parameters())
        self._critic_target = Parameters(self.critic_target.parameters())
        self._q = [self._critic.network(module) for module in self.critic.q_networks]
        self._target_q = [self._critic_target.network(module) for module in self.critic_target.q_networks]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        if deterministic or observation.ndim != 2:
            return super().predict(observation, state, episode_start, deterministic)
        return self.policy.unscale_action(self._explore(observation.astype(np.float32))), state

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        for first in range(0, gradient_steps, 16):  # many batches are drawn at once, which is cheaper
            count = min(16, gradient_steps - first)
            drawn = self.replay_buffer.sample(count * batch_size, env=self._vec_normalize_env)
            discounts = (1 - drawn.dones.numpy()) * (self.gamma if drawn.discounts is None else drawn.discounts.numpy())
            parts = (drawn.observations, drawn.actions, drawn.next_observations, drawn.rewards, discounts)
            batches = (np.asarray(part, np.float32).reshape(count, batch_size, -1) for part in parts)
            for batch in zip(*batches, strict=True):
                self._n_updates += 1
                self._update(*batch)

    def _next_value(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        pairs = np.concatenate([observations, actions], axis=1)
        return np.minimum.reduce([network(pairs)[0] for network in self._target_q])

    def _fit_critics(self, observations: np.ndarray, actions: np.ndarray, targets: np.ndarray, weight: float) -> None:
        pairs = np.concatenate([observations, actions], axis=1)
        errors = [network(pairs)[0] - targets for network in self._q]
        for network, error in zip(self._q, errors, strict=True):
            network.backward(error * (2 * weight / len(pairs)))
        self._critic.step(self._rate())
        self.losses["value_loss"] = lambda: weight * np.square(errors).sum(axis=0).mean()


class SAC(_ActorCritic, sb3.SAC):
    def _setup_model(self) -> None:
        super()._setup_model()
        self._bind()
        self._pi = self._actor.network(self.actor.latent_pi, self.actor.mu, self.actor.log_std, heads=2)
        self._log_temperature = None if self.log_ent_coef is None else Parameters([self.log_ent_coef])

    def _sample(self, observations: np.ndarray) -> tuple[np.ndarray, ...]:
        """Actions, their log-probabilities, and what the gradients of both need."""
        mean, raw = self._pi(observations)
        log_std, noise = np.minimum(np.maximum(raw, _MIN_LOG_STD), _MAX_LOG_STD), self._normal(mean.shape)
        offset = np.exp(log_std) * noise
        actions = np.tanh(mean + offset)
        squash = 1 - actions * actions
        each = -0.5 * noise * noise - log_std - _HALF_LOG_TAU - np.log(squash + 1e-6)
        return actions, each.sum(axis=1, keepdims=True), offset, squash, raw == log_std

    def _explore(self, observations: np.ndarray) -> np.ndarray:
        return self._sample(observations)[0]

    def _update(self, *batch: np.ndarray) -> None:
        observations, actions, following, rewards, discounts = batch
        tuned, count = self._log_temperature, len(actions)
        temperature = math.exp(tuned.values[0]) if tuned else float(self.ent_coef_tensor)
        next_actions, next_log_prob, *_ = self._sample(following)
        next_value = self._next_value(following, next_actions) - temperature * next_log_prob
        self._fit_critics(observations, actions, rewards + discounts * next_value, 0.5)

        chosen, log_prob, offset, squash, unclipped = self._sample(observations)
        if tuned:
            tuned.gradients[0] = -(log_prob.mean() + self.target_entropy)
            tuned.step(self._rate())
        pairs = np.concatenate([observations, chosen], axis=1)
        values = [network(pairs)[0] for network in self._q]
        lowest = np.argmin(values, axis=0)
        q_gradient = sum(
            network.backward((lowest == index).astype(np.float32), to_input=True)[:, observations.shape[1] :]
            for index, network in enumerate(self._q)
        )
        gradient = (2 * temperature * chosen / (squash + 1e-6) - q_gradient) * squash / count
        self._pi.backward(gradient, (gradient * offset - temperature / count) * unclipped)
        self._actor.step(self._rate())
        # Counted over the whole training: SB3 counts within each call, which on few lanes is a single step.
        if (self._n_updates - 1) % self.target_update_interval == 0:
            self._critic_target.polyak_update(self._critic, self.tau)
        self.losses["policy_loss"] = lambda: (temperature * log_prob - np.min(values, axis=0)).mean()
        self.losses["policy_entropy"] = lambda: -log_prob.mean()


class TD3(_ActorCritic, sb3.TD3):
    def _setup_model(self) -> None:
        super()._setup_model()
        self._bind()
        self._actor_target = Parameters(self.actor_target.parameters())
        self._pi, self._target_pi = self._actor.network(self.actor.mu), self._actor_target.network(self.actor_target.mu)

    def _explore(self, observations: np.ndarray) -> np.ndarray:
        return np.tanh(self._pi(observations)[0])  # SB3 adds the noise

    def _update(self, *batch: np.ndarray) -> None:
        observations, actions, following, rewards, discounts = batch
        next_actions = np.tanh(self._target_pi(following)[0])
        if limit := self.target_noise_clip:
            noise = (self.target_policy_noise * self._normal(actions.shape)).clip(-limit, limit)
            next_actions = (next_actions + noise).clip(-1, 1)
        self._fit_critics(observations, actions, rewards + discounts * self._next_value(following, next_actions), 1)
        if self._n_updates % self.policy_delay == 0:
            chosen = self._explore(observations)
            (values,) = self._q[0](np.concatenate([observations, chosen], axis=1))
            gradient = self._q[0].backward(np.full_like(values, -1 / len(values)), to_input=True)
            self._pi.backward(gradient[:, observations.shape[1] :] * (1 - chosen * chosen))
            self._actor.step(self._rate())
            self._critic_target.polyak_update(self._critic, self.tau)
            self._actor_target.polyak_update(self._actor, self.tau)
            self.losses["policy_loss"] = lambda: -values.mean()


class DDPG(TD3, sb3.DDPG):
    pass


class PPO(Written, sb3.PPO):
    """For continuous actions."""

    def _setup_model(self) -> None:
        super()._setup_model()
        self._bind()
        policy = self.policy
        self._all = Parameters(policy.parameters(), policy.optimizer.defaults["eps"])
        self._pi = self._all.network(policy.mlp_extractor.policy_net, policy.action_net)
        self._value = self._all.network(policy.mlp_extractor.value_net, policy.value_net)

    def imitate(self, observations: np.ndarray, labels: np.ndarray, rate: float) -> None:
        """One gradient step on the actor's squared error. Past a limit at which the label lies, it has none."""
        errors = self._pi(observations)[0] - labels
        errors[(np.abs(labels) > 0.999) & (errors * labels > 0)] = 0
        self._all.gradients[:] = 0
        self._pi.backward(errors * (2 / len(labels)))
        self._all.step(rate)

    def forget_moments(self) -> None:
        """Before another loss takes over, whose gradients have another size."""
        self._all.mean[:] = self._all.square[:] = self._all.steps = 0

    def train(self) -> None:
        buffer = self.rollout_buffer
        names = ("observations", "actions", "log_probs", "advantages", "returns", "values")
        columns = [buffer.swap_and_flatten(getattr(buffer, name)).astype(np.float32) for name in names]
        for _ in range(self.n_epochs):
            self._n_updates += 1
            order = self._random.permutation(len(columns[0]))
            for first in range(0, len(order), self.batch_size):
                rows = order[first : first + self.batch_size]
                if not self._update(*(column.take(rows, axis=0) for column in columns)):
                    return

    def _update(self, *batch: np.ndarray) -> bool:
        """One gradient step, unless the policy has already moved as far as `target_kl` allows."""
        observations, actions, old_log_prob, advantages, returns, old_values = batch
        count, progress = len(actions), self._current_progress_remaining
        log_std, log_std_gradient = self._all.views[self.policy.log_std]
        precision = np.exp(-log_std)
        noise = (actions - self._pi(observations)[0]) * precision
        squares = noise * noise
        log_prob = -0.5 * squares @ np.ones((len(precision), 1), np.float32) - (log_std + _HALF_LOG_TAU).sum()
        ratio = np.exp(log_prob - old_log_prob)
        self.losses["approx_kl"] = lambda: (ratio - 1 - log_prob + old_log_prob).mean()
        if self.target_kl is not None and self.losses["approx_kl"]() > 1.5 * self.target_kl:
            return False
        if self.normalize_advantage and count > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        clip = self.clip_range(progress)  # type: ignore[operator]
        gradient = advantages * ratio * ((ratio - 1) * np.sign(advantages) <= clip) / -count
        self._pi.backward(gradient * noise * precision)
        log_std_gradient[:] = gradient[:, 0] @ (squares - 1) - self.ent_coef

        (values,) = self._value(observations)
        errors = values - returns
        if self.clip_range_vf is not None:
            errors *= np.abs(values - old_values) <= self.clip_range_vf(progress)  # type: ignore[operator]
        self._value.backward(errors * (2 * self.vf_coef / count))
        self._all.step(self._rate(), self.max_grad_norm)
        self.losses |= {
            "policy_loss": lambda: -np.minimum(advantages * ratio, advantages * ratio.clip(1 - clip, 1 + clip)).mean(),
            "value_loss": lambda: np.square(values - returns).mean(),
            "policy_entropy": lambda: (0.5 + _HALF_LOG_TAU - np.log(precision)).sum(),
        }
        return True
