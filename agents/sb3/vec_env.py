"""Lanes as a Stable-Baselines3 `VecEnv`."""

import itertools
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common.vec_env import VecEnv

from cosim.base.errors import InputError
from cosim.base.scaling import ActionRange
from cosim.environment.protocols import Lanes

MAX_CHOICES = 4096


class LaneVecEnv(VecEnv):
    """Actions run from -1 to 1. With `levels`, an action is instead one combination of so many values of each."""

    def __init__(self, lanes: Lanes, levels: int | None = None) -> None:
        self.lanes, physical = lanes, lanes.single_action_space
        self.range = ActionRange(physical.low.astype(float), physical.high.astype(float))
        self.choices = None
        space: Box | Discrete = Box(-1, 1, physical.shape, np.float32)
        if levels is not None:
            if not 2 <= levels ** len(physical.low) <= MAX_CHOICES:
                raise InputError(
                    f"{levels} levels of {len(physical.low)} actions must make 2 to {MAX_CHOICES} choices. "
                    "Change `levels`, or take a learner for continuous actions."
                )
            self.choices = np.array(list(itertools.product(np.linspace(-1, 1, levels), repeat=len(physical.low))))
            space = Discrete(len(self.choices))
        super().__init__(lanes.num_envs, lanes.single_observation_space, space)

    def reset(self) -> np.ndarray:
        observations, _ = self.lanes.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions if self.choices is None else self.choices[actions]

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        physical = self.range.unscale(self._actions)
        observations, rewards, terminated, truncated, self.last_info = self.lanes.step(physical)
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if ended.any():
            for lane in np.flatnonzero(ended):
                infos[lane] = {"terminal_observation": observations[lane], "TimeLimit.truncated": not terminated[lane]}
            observations, _ = self.lanes.reset(options={"reset_mask": ended})
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.lanes.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.lanes, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.lanes, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **options: Any) -> list[Any]:
        return [getattr(self.lanes, method_name)(*arguments, **options)] * len(list(self._get_indices(indices)))

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
