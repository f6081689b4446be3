"""Lanes as a single Gymnasium environment, as a vector one that resets by itself, and in another process."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from cosim.environment.lanes import LaneWrapper
from cosim.environment.protocols import Lanes, Step
from cosim.isolation.remote import Remote
from cosim.master.snapshots import Snapshot

_COPIED = """num_envs metadata single_action_space single_observation_space action_space observation_space
    action_names observation_names term_names reset step signal set_weights snapshot restore"""


class SingleEnv(gymnasium.Env):
    def __init__(self, lanes: Any) -> None:
        self.lanes = lanes
        self.action_space, self.observation_space = lanes.single_action_space, lanes.single_observation_space
        self.action_names, self.observation_names = lanes.action_names, lanes.observation_names
        self.term_names = lanes.term_names

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        observations, info = self.lanes.reset(seed=seed, options=options)
        return observations[0], {key: value[0] for key, value in info.items()}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.lanes.step(np.asarray(action).reshape(1, -1))
        info = {key: value[0] for key, value in info.items()}
        return observations[0], rewards.item(), terminated.item(), truncated.item(), info

    def snapshot(self, lanes: Any = None) -> Snapshot:
        return self.lanes.snapshot(lanes)

    def restore(self, saved: Snapshot, lanes: Any = None) -> np.ndarray:
        return self.lanes.restore(saved, lanes)[0]

    def close(self) -> None:
        self.lanes.close()


class AutoReset(LaneWrapper):
    """Gymnasium's default convention: the step after a lane's last one ignores its action and resets it."""

    remembers = ("_ended", "_last_actions")

    def __init__(self, env: Lanes) -> None:
        super().__init__(env)
        self.metadata = {**self.env.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self._ended, self._any_ended = np.zeros(self.num_envs, dtype=bool), False
        self._last_actions = np.zeros(self.action_space.shape or ())

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        mask = (options or {}).get("reset_mask")
        observations, info = self.env.reset(seed=seed, options=options)
        self._ended[slice(None) if mask is None else mask] = False
        return self.observed(observations), info

    def observed(self, observations: np.ndarray) -> np.ndarray:
        self._any_ended = bool(self._ended.any())
        return observations

    def step(self, actions: np.ndarray) -> Step:
        ended, actions = self._ended if self._any_ended else None, np.asarray(actions)
        if ended is not None and ended.all():
            observations, info = self.env.reset()
            rewards, terminated, truncated = np.zeros(self.num_envs), ~ended, ~ended
            info = {**info, "terms": np.zeros((self.num_envs, len(self.term_names)))}
        else:
            if ended is not None and actions.shape == self._last_actions.shape:
                # Lanes step together, so an ended one repeats its last action, whose result is thrown away.
                actions = np.where(ended[:, None], self._last_actions, actions)
            observations, rewards, terminated, truncated, info = self.env.step(actions)
            if ended is not None:
                observations, _ = self.env.reset(options={"reset_mask": ended})
                rewards[ended] = terminated[ended] = truncated[ended] = info["terms"][ended] = 0
        if ended is not None or np.count_nonzero(truncated) or np.count_nonzero(terminated):
            self._ended, self._last_actions = terminated | truncated, actions.copy()
            self.observed(observations)
        return observations, rewards, terminated, truncated, info


class IsolatedLanes(VectorEnv):
    """Lanes that live in another process."""

    def __init__(self, make: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        self._remote = Remote(make, *arguments, **options)
        for name in _COPIED.split():
            setattr(self, name, getattr(self._remote, name))

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "_remote"):
            self._remote.close()
