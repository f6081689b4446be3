"""PPO with an LSTM, from sb3-contrib, for plants whose state the observations do not show."""

from typing import Any

import numpy as np
from pydantic import PositiveInt

from agents.sb3 import settings as honoured
from agents.sb3.learners import Ppo
from cosim.base.errors import InputError
from cosim.environment.protocols import Lanes, Starting

try:
    from sb3_contrib import RecurrentPPO
except ImportError:
    raise InputError("recurrent_ppo needs sb3-contrib. Install it: pip install 'building-cosim[research]'") from None


class RecurrentPpo(Ppo, Starting):
    """Actor and critic each have an LSTM of `memory` units before their `network`. Call `start` after each reset."""

    algorithm = RecurrentPPO
    accepted = honoured.PPO | {"memory": PositiveInt}
    networks = "MlpLstmPolicy"
    _memory: np.ndarray | None = None

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        policy["lstm_hidden_size"] = settings.pop("memory", 32)
        # Gradients reach back no further than a rollout.
        settings.setdefault("n_steps", max(32, 1024 // self.lanes.num_envs))
        return super().options(settings, policy)

    def start(self, env: Lanes) -> None:
        self._memory = None

    def act(self, observations: np.ndarray) -> np.ndarray:
        actions, self._memory = self.policy.step(observations, self._memory)
        return actions
