"""A trained policy as plain arrays: quick to evaluate, and stored as JSON and safetensors, with no pickle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cosim.base.errors import InputError
from cosim.base.network import Network
from cosim.base.scaling import ActionRange
from cosim.base.weights import load_weights, save_weights
from cosim.environment.protocols import Agent, Lanes

OBSERVATION_LIMIT = 10.0  # in standard deviations
_DESCRIPTION = "policy.json"

Head = Literal["clip", "tanh", "argmax"]


@dataclass(frozen=True)
class Policy:
    """A network from scaled observations to actions in [-1, 1], which are then stretched to their limits.

    `arrays` holds `observation_mean`, `observation_variance`, `action_low`, `action_high`, the weight and bias of
    each of `layers`, `choices` for an argmax head, and whatever else the learner needs to go on from here.
    """

    algorithm: str
    observations: Sequence[str]
    actions: Sequence[str]
    layers: Sequence[str]
    activation: str
    head: Head
    arrays: Mapping[str, np.ndarray]
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def _network(self) -> Network:
        layers = [(self.arrays[f"{layer}.weight"], self.arrays[f"{layer}.bias"]) for layer in self.layers]
        return Network(layers, self.activation)

    def act(self, observations: np.ndarray) -> np.ndarray:
        arrays = self.arrays
        values = (observations - arrays["observation_mean"]) / np.sqrt(arrays["observation_variance"] + 1e-8)
        (values,) = self._network(np.clip(values, -OBSERVATION_LIMIT, OBSERVATION_LIMIT))
        if self.head == "argmax":
            values = arrays["choices"][values.argmax(axis=-1)]
        values = np.tanh(values) if self.head == "tanh" else np.clip(values, -1, 1)
        return ActionRange(arrays["action_low"], arrays["action_high"]).unscale(values)

    def require_signals(
        self, observations: Sequence[str], actions: Sequence[str], source: str, cure: str = "Make the task match."
    ) -> None:
        for role, own, given in (("observes", self.observations, observations), ("sets", self.actions, actions)):
            if list(own) != list(given):
                odd = [name for name in (*own, *given) if (name in own) != (name in given)]
                detail = f"they differ in {', '.join(odd[:6])}" if odd else "their order differs"
                raise InputError(f"{source} {role} other signals than this task does: {detail}. {cure}")

    def save(self, folder: Path) -> None:
        save_weights(folder / _DESCRIPTION, self)


def load_policy(folder: str | Path) -> Policy:
    """Reads one of the folders under a run's policies/."""
    return load_weights(Path(folder, _DESCRIPTION), _checked, "saved policy", "policies")


def _checked(**fields: Any) -> Policy:
    policy = Policy(**fields)
    policy.act(np.zeros((1, len(policy.observations))))
    return policy


class SavedPolicy(Agent):
    """An agent that acts as a saved policy did."""

    def __init__(self, env: Lanes, folder: Path) -> None:
        self.policy = load_policy(folder)
        self.policy.require_signals(env.observation_names, env.action_names, f"The policy in {folder}")

    def act(self, observations: np.ndarray) -> np.ndarray:
        return self.policy.act(observations)
