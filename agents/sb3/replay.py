"""A replay buffer that holds what really happened, at the reward weights that apply now."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import NStepReplayBuffer, ReplayBuffer

from agents.sb3.vec_env import LaneVecEnv
from agents.wrappers.terms import CORRECTION

COLUMNS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts", "_terms")


class Replay(ReplayBuffer):
    """Keeps each reward term unweighted too.

    It stores a protector's action in place of the agent's, unless corrections are penalised: a penalty belongs with
    the action that earned it. A choice among `levels` stays as it is, since a corrected action is not one of them.
    """

    def __init__(self, *arguments: Any, lanes: LaneVecEnv, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._lanes = lanes
        self._weights = dict(lanes.lanes.weights)
        self._further = list(self._weights)[len(lanes.lanes.term_names) :]  # the terms that wrappers add
        self._terms = np.zeros((self.buffer_size, self.n_envs, len(self._weights)), np.float32)

    def add(self, obs: np.ndarray, next_obs: np.ndarray, action: np.ndarray, *rest: Any, **named: Any) -> None:
        lanes, info = self._lanes, self._lanes.last_info
        if self._weights != (weights := lanes.lanes.weights):
            self._reweigh(weights)
        if weights.get(CORRECTION) == 0 and lanes.choices is None:
            action = lanes.range.scale(info["applied_action"])
        self._terms[self.pos] = np.column_stack([info["terms"], *(info[term] for term in self._further)])
        super().add(obs, next_obs, action, *rest, **named)

    def _reweigh(self, weights: dict[str, float]) -> None:
        change = np.array([weights[term] - weight for term, weight in self._weights.items()], np.float32)
        self.rewards[: self.size()] += self._terms[: self.size()] @ change
        self._weights = dict(weights)

    @property
    def meaning(self) -> tuple[Any, ...]:
        """Equal for buffers that can share transitions."""
        env, limits = self._lanes.lanes, np.array(self._lanes.range).tolist()
        return env.observation_names, env.action_names, limits, self.action_space

    def fill_from(self, other: "Replay") -> None:
        """Takes the newest transitions that fit, however many lanes each buffer has."""
        rows = (other.pos + np.arange(-other.size(), 0)) % other.buffer_size
        count = min(len(rows) * other.n_envs // self.n_envs, self.buffer_size)
        # A term that is gone counts for nothing now, and one that is new was zero then.
        shared = np.equal.outer(np.array(list(other._weights)), np.array(list(self._weights))).astype(np.float32)
        change = shared @ list(self._weights.values()) - list(other._weights.values())
        renewed = {"rewards": other.rewards[rows] + other._terms[rows] @ change, "_terms": other._terms[rows] @ shared}
        for name in COLUMNS:
            own, given = getattr(self, name), renewed.get(name, getattr(other, name)[rows])
            given = given.reshape(len(rows) * other.n_envs, *own.shape[2:])
            own[:count] = given[len(given) - count * self.n_envs :].reshape(own[:count].shape)
        self.pos, self.full = count % self.buffer_size, count == self.buffer_size


class MultiStepReplay(Replay, NStepReplayBuffer):
    """Samples returns over several steps."""
