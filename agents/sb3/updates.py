"""SB3's algorithms with their gradient steps written out in NumPy. Tests hold each to SB3's own result."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import stable_baselines3 as sb3

from agents.sb3.networks import Network, Parameters

_HALF_LOG_TAU = math.log(math.tau) / 2
_LOG_SPREAD_LIMITS = (-20, 2)  # SB3's, for SAC


class _Written:
    """What the algorithms share. It stands before an SB3 class, whose attributes it uses."""

    seed: int | None
    lr_schedule: Any
    _current_progress_remaining: float

    def _setup_model(self) -> None:
        super()._setup_model()  # type: ignore[misc]
        self._random = np.random.default_rng(self.seed)
        self._bind()

    def _bind(self) -> None:
        raise NotImplementedError

    def _normal(self, shape: tuple[int, ...]) -> np.ndarray:
        return self._random.standard_normal(shape, np.float32)

    def _rate(self) -> float:
        return float(self.lr_schedule(self._current_progress_remaining))


class _ActorCritic(_Written):
    critic: Any
    critic_target: Any
    replay_buffer: Any
    _vec_normalize_env: Any
    gamma: float

    def _bind_critics(self) -> None:
        self._critic, self._critic_target = (
            Parameters(self.critic.parameters()),
            Parameters(self.critic_target.parameters()),
        )
        self._values = [Network(self._critic, [network]) for network in self.critic.q_networks]
        self._target_values = [Network(self._critic_target, [network]) for network in self.critic_target.q_networks]

    def _batches(self, count: int, size: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Observations, actions, next observations, rewards and discounts. Drawn many at once, which is cheaper."""
        for first in range(0, count, 16):
            batches = min(16, count - first)
            drawn = self.replay_buffer.sample(batches * size, env=self._vec_normalize_env)
            discounts = (1 - drawn.dones.numpy()) * (self.gamma if drawn.discounts is None else drawn.discounts.numpy())
            parts = (drawn.observations, drawn.actions, drawn.next_observations, drawn.rewards, discounts)
            yield from zip(*(np.asarray(part, np.float32).reshape(batches, size, -1) for part in parts), strict=True)

    def _next_value(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        pairs = np.concatenate([observations, actions], axis=1)
        return np.minimum.reduce([network(pairs)[0] for network in self._target_values])

    def _fit_critics(self, observations: np.ndarray, actions: np.ndarray, targets: np.ndarray, weight: float) -> None:
        pairs = np.concatenate([observations, actions], axis=1)
        for network in self._values:
            network.back((network(pairs)[0] - targets) * (2 * weight / len(pairs)))
        self._critic.descend(self._rate())


class SAC(_ActorCritic, sb3.SAC):
    def _bind(self) -> None:
        self._bind_critics()
        self._actor = Parameters(self.actor.parameters())
        modules: list[Any] = [self.actor.latent_pi, self.actor.mu, self.actor.log_std]
        self._choose = Network(self._actor, modules, heads=2)
        self._log_temperature = None if self.log_ent_coef is None else Parameters([self.log_ent_coef])  # type: ignore[list-item]

    def _draw(self, observations: np.ndarray) -> tuple[np.ndarray, ...]:
        """Actions, their log-probabilities, and what the slopes of both need."""
        mean, raw = self._choose(observations)
        log_spread, noise = (
            np.minimum(np.maximum(raw, _LOG_SPREAD_LIMITS[0]), _LOG_SPREAD_LIMITS[1]),
            self._normal(mean.shape),
        )
        offset = np.exp(log_spread) * noise
        actions = np.tanh(mean + offset)
        squash = 1 - actions * actions
        each = -0.5 * noise * noise - log_spread - _HALF_LOG_TAU - np.log(squash + 1e-6)
        return actions, each.sum(axis=1, keepdims=True), offset, squash, raw == log_spread

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        if deterministic or observation.ndim != 2:
            return super().predict(observation, state, episode_start, deterministic)
        return self.policy.unscale_action(self._draw(observation.astype(np.float32))[0]), state

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        for step, (observations, actions, following, rewards, discounts) in enumerate(
            self._batches(gradient_steps, batch_size)
        ):
            tuned = self._log_temperature
            temperature = math.exp(tuned.values[0]) if tuned else float(self.ent_coef_tensor)
            next_actions, next_log_chance, *_ = self._draw(following)
            next_value = self._next_value(following, next_actions) - temperature * next_log_chance
            self._fit_critics(observations, actions, rewards + discounts * next_value, 0.5)

            chosen, log_chance, offset, squash, unclipped = self._draw(observations)
            if tuned:
                tuned.gradients[0] = -(log_chance.mean() + self.target_entropy)
                tuned.descend(self._rate())
            pairs = np.concatenate([observations, chosen], axis=1)
            lowest = np.argmin([network(pairs)[0] for network in self._values], axis=0)
            rise = sum(
                network.back((lowest == index).astype(np.float32), to_input=True)[:, observations.shape[1] :]
                for index, network in enumerate(self._values)
            )
            slope = (2 * temperature * chosen / (squash + 1e-6) - rise) * squash / batch_size
            self._choose.back(slope, (slope * offset - temperature / batch_size) * unclipped)
            self._actor.descend(self._rate())
            if step % self.target_update_interval == 0:
                self._critic_target.follow(self._critic, self.tau)
        self._n_updates += gradient_steps


class TD3(_ActorCritic, sb3.TD3):
    def _bind(self) -> None:
        self._bind_critics()
        self._actor, self._actor_target = (
            Parameters(self.actor.parameters()),
            Parameters(self.actor_target.parameters()),
        )
        self._choose = Network(self._actor, [self.actor.mu])
        self._target_choose = Network(self._actor_target, [self.actor_target.mu])

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        if observation.ndim != 2:
            return super().predict(observation, state, episode_start, deterministic)
        return self.policy.unscale_action(np.tanh(self._choose(observation.astype(np.float32))[0])), state

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        for observations, actions, following, rewards, discounts in self._batches(gradient_steps, batch_size):
            self._n_updates += 1
            next_actions = np.tanh(self._target_choose(following)[0])
            if limit := self.target_noise_clip:
                noise = (self.target_policy_noise * self._normal(actions.shape)).clip(-limit, limit)
                next_actions = (next_actions + noise).clip(-1, 1)
            self._fit_critics(observations, actions, rewards + discounts * self._next_value(following, next_actions), 1)
            if self._n_updates % self.policy_delay == 0:
                chosen, critic = np.tanh(self._choose(observations)[0]), self._values[0]
                critic(np.concatenate([observations, chosen], axis=1))
                slope = critic.back(np.full_like(rewards, -1 / batch_size), to_input=True)[:, observations.shape[1] :]
                self._choose.back(slope * (1 - chosen * chosen))
                self._actor.descend(self._rate())
                self._critic_target.follow(self._critic, self.tau)
                self._actor_target.follow(self._actor, self.tau)


class DDPG(TD3, sb3.DDPG):
    pass


class PPO(_Written, sb3.PPO):
    """For continuous actions."""

    def _bind(self) -> None:
        policy = self.policy
        self._all = Parameters(policy.parameters(), policy.optimizer.defaults["eps"])
        self._choose = Network(self._all, [policy.mlp_extractor.policy_net, policy.action_net])
        self._value = Network(self._all, [policy.mlp_extractor.value_net, policy.value_net])

    def train(self) -> None:
        buffer = self.rollout_buffer
        names = ("observations", "actions", "log_probs", "advantages", "returns", "values")
        columns = [buffer.swap_and_flatten(getattr(buffer, name)).astype(np.float32) for name in names]
        for _ in range(self.n_epochs):
            self._n_updates += 1
            order = self._random.permutation(len(columns[0]))
            for first in range(0, len(order), self.batch_size):
                rows = order[first : first + self.batch_size]
                if not self._improve(*(column.take(rows, axis=0) for column in columns)):
                    return

    def _improve(self, *batch: np.ndarray) -> bool:
        """One gradient step, unless the policy has already moved as far as `target_kl` allows."""
        observations, actions, old_log_chance, advantages, returns, old_values = batch
        count, progress = len(actions), self._current_progress_remaining
        log_spread, log_spread_gradient = self._all.views[self.policy.log_std]
        precision = np.exp(-log_spread)
        noise = (actions - self._choose(observations)[0]) * precision
        squares = noise * noise
        log_chance = -0.5 * squares @ np.ones((len(precision), 1), np.float32) - (log_spread + _HALF_LOG_TAU).sum()
        ratio = np.exp(log_chance - old_log_chance)
        if self.target_kl is not None and (ratio - 1 - log_chance + old_log_chance).mean() > 1.5 * self.target_kl:
            return False
        if self.normalize_advantage and count > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
        unclipped = (ratio - 1) * np.sign(advantages) <= self.clip_range(progress)  # type: ignore[operator]
        slope = advantages * ratio * unclipped / -count
        self._choose.back(slope * noise * precision)
        log_spread_gradient[:] = slope[:, 0] @ (squares - 1) - self.ent_coef

        (values,) = self._value(observations)
        errors = values - returns
        if self.clip_range_vf is not None:
            errors *= np.abs(values - old_values) <= self.clip_range_vf(progress)  # type: ignore[operator]
        self._value.back(errors * (2 * self.vf_coef / count))
        self._all.descend(self._rate(), self.max_grad_norm)
        return True
