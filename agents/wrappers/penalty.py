"""A penalty for asking more of an actuator than it can give."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space
from pydantic import FiniteFloat, NonNegativeFloat

from agents.wrappers.terms import CORRECTION, EXCESS, AddedTerm
from cosim.base.errors import InputError
from cosim.environment.protocols import Step


class ActionPenalty(AddedTerm):
    """Widens each action's range by the share `widen` at both ends, and clips what the agent then asks for.

    The sum of the clipped-off shares is the reward term `action_penalty`, with this `weight`.
    """

    def __init__(self, env: Any, weight: FiniteFloat = -1.0, widen: NonNegativeFloat = 0.25) -> None:
        super().__init__(env, EXCESS, weight)
        if CORRECTION in env.weights:
            raise InputError("a protected action would be stored with another's penalty. List this wrapper first.")
        self._low, self._high = env.single_action_space.low, env.single_action_space.high
        self._range = self._high - self._low
        self.single_action_space = Box(self._low - widen * self._range, self._high + widen * self._range)
        self.action_space = batch_space(self.single_action_space, env.num_envs)

    def step(self, actions: np.ndarray) -> Step:
        clipped = np.minimum(np.maximum(actions, self._low), self._high)
        observations, rewards, terminated, truncated, info = self.env.step(clipped)
        excess = (np.abs(actions - clipped) / self._range).sum(axis=1)
        return observations, rewards + self.weight * excess, terminated, truncated, info | {EXCESS: excess}
