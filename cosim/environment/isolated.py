"""Lanes that live in another process."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from cosim.environment.protocols import Step
from cosim.isolation.remote import Remote

_COPIED = """num_envs metadata single_action_space single_observation_space action_space observation_space
    action_names observation_names term_names"""


class IsolatedLanes(VectorEnv):
    def __init__(self, make: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        self._remote = Remote(make, *arguments, **options)
        for name in _COPIED.split():
            setattr(self, name, getattr(self._remote, name))
        self.signal, self.set_weights = self._remote.signal, self._remote.set_weights

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        return self._remote.reset(seed=seed, options=options)

    def step(self, actions: np.ndarray) -> Step:
        return self._remote.step(actions)

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "_remote"):
            self._remote.close()
