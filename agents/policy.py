"""A trained policy as plain arrays: quick to evaluate, and stored as JSON and safetensors, with no pickle."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from cosim.base.errors import InputError
from cosim.base.files import write_whole

FORMAT = 1
OBSERVATION_LIMIT = 10.0  # in standard deviations
_DESCRIPTION, _WEIGHTS = "policy.json", "weights.safetensors"
_ACTIVATIONS: dict[str, Any] = {"tanh": np.tanh, "relu": lambda values: np.maximum(values, 0)}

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

    def act(self, observations: np.ndarray) -> np.ndarray:
        arrays = self.arrays
        values = (observations - arrays["observation_mean"]) / np.sqrt(arrays["observation_variance"] + 1e-8)
        values = np.clip(values, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)
        for index, layer in enumerate(self.layers):
            values = _ACTIVATIONS[self.activation](values) if index else values
            values = values @ arrays[f"{layer}.weight"].T + arrays[f"{layer}.bias"]
        if self.head == "argmax":
            values = arrays["choices"][values.argmax(axis=-1)]
        values = np.tanh(values) if self.head == "tanh" else np.clip(values, -1, 1)
        return arrays["action_low"] + (values + 1) / 2 * (arrays["action_high"] - arrays["action_low"])

    def require_signals(
        self, observations: Sequence[str], actions: Sequence[str], source: str, cure: str = "Make the task match."
    ) -> None:
        for role, own, given in (("observes", self.observations, observations), ("sets", self.actions, actions)):
            if list(own) != list(given):
                odd = [name for name in (*own, *given) if (name in own) != (name in given)]
                detail = f"they differ in {', '.join(odd[:6])}" if odd else "their order differs"
                raise InputError(f"{source} {role} other signals than this task does: {detail}. {cure}")

    def save(self, folder: Path) -> None:
        write_whole(folder / _WEIGHTS, save({name: np.ascontiguousarray(array) for name, array in self.arrays.items()}))
        description = {"format": FORMAT} | {name: value for name, value in vars(self).items() if name != "arrays"}
        write_whole(folder / _DESCRIPTION, json.dumps(description, indent=1, default=str))


def load_policy(folder: str | Path) -> Policy:
    """Reads one of the folders under a run's policies/."""
    try:
        description = json.loads(Path(folder, _DESCRIPTION).read_text(encoding="utf-8"))
        if (version := description.pop("format")) <= FORMAT:
            policy = Policy(**description, arrays=load_file(Path(folder, _WEIGHTS)))
            policy.act(np.zeros((1, len(policy.observations))))
            return policy
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(f"{folder} is not a saved policy ({error}). Name a folder under a run's policies/.") from None
    raise InputError(f"The policy in {folder} has format {version}, from a later release. Upgrade building-cosim.")


class SavedPolicy:
    """An agent that acts as a saved policy did."""

    def __init__(self, env: Any, folder: Path) -> None:
        self.policy = load_policy(folder)
        self.policy.require_signals(env.observation_names, env.action_names, f"The policy in {folder}")

    def act(self, observations: np.ndarray) -> np.ndarray:
        return self.policy.act(observations)
