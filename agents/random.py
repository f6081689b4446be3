"""The baseline that any learner must beat."""

import numpy as np

from cosim.environment.protocols import Agent, Lanes


class RandomAgent(Agent):
    """Draws each action evenly from its limits."""

    def __init__(self, env: Lanes, seed: int) -> None:
        self._space, self._random = env.single_action_space, np.random.default_rng(seed)

    def act(self, observations: np.ndarray) -> np.ndarray:
        return self._random.uniform(self._space.low, self._space.high, (len(observations), *self._space.shape))
