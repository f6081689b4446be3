"""All that an algorithm needs to go on training in another process, as arrays and plain values."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from agents.sb3.networks import Parameters
from agents.sb3.replay import COLUMNS


def state_of(model: Any) -> dict[str, Any]:
    state = {key: getattr(owner, name) for key, owner, name in _attributes(model)} | dict(_views(model))
    # Torch's optimisers, which A2C, DQN and recurrent PPO use, make their moments at the first step.
    for number, moments in () if _vectors(model) else model.policy.optimizer.state_dict()["state"].items():
        state |= {f"moments.{number}.{name}": tensor.numpy() for name, tensor in moments.items()}
    return state | {"frozen": [name for name, weights in model.policy.named_parameters() if not weights.requires_grad]}


def restore_state(model: Any, state: Mapping[str, Any]) -> None:
    """Expects a new algorithm with the same settings."""
    for key, owner, name in _attributes(model):
        setattr(owner, name, state[key])
    for key, view in _views(model):
        view[...] = state[key]
    if not _vectors(model):
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for key in (key for key in state if key.startswith("moments.")):
            _, number, name = key.split(".")
            moments.setdefault(int(number), {})[name] = torch.tensor(state[key])
        model.policy.optimizer.load_state_dict(model.policy.optimizer.state_dict() | {"state": moments})
    freeze(model, state["frozen"])


def freeze(model: Any, names: Collection[str]) -> None:
    for name, parameter in model.policy.named_parameters():
        parameter.requires_grad_(name not in names)


def weights_of(model: Any) -> dict[str, np.ndarray]:
    """Views of the networks' parameters, and of SAC's entropy coefficient if it learns one."""
    tensors = model.policy.state_dict()
    if isinstance(model, sb3.SAC) and model.log_ent_coef is not None:
        tensors["log_ent_coef"] = model.log_ent_coef.detach()
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def _vectors(model: Any) -> dict[str, Parameters]:
    return {name: value for name, value in vars(model).items() if isinstance(value, Parameters)}


def _attributes(model: Any) -> Iterator[tuple[str, Any, str]]:
    """Each key of the state whose value is replaced, with the object and the attribute that hold it."""
    owners = [
        ("model", model, ["num_timesteps", "_n_updates", "_episode_num"]),
        ("observed", model.env.obs_rms, ["mean", "var", "count"]),
        ("returns", model.env.ret_rms, ["mean", "var", "count"]),
    ]
    if isinstance(model, sb3.DQN):
        owners.append(("model", model, ["_n_calls", "exploration_rate"]))
    if isinstance(model, OffPolicyAlgorithm):
        owners.append(("replay", model.replay_buffer, ["pos", "full", "_weights"]))
    yield from ((f"{key}.{name}", owner, name) for key, owner, names in owners for name in names)
    yield from ((f"{key}._steps", vector, "steps") for key, vector in _vectors(model).items())


def _views(model: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays that must be filled in place, since others share their memory."""
    for name, view in weights_of(model).items():
        yield name if name == "log_ent_coef" else f"weights.{name}", view
    for name, vector in _vectors(model).items():
        yield from ((f"{name}.mean", vector.mean), (f"{name}.square", vector.square))
    if isinstance(model, OffPolicyAlgorithm) and (replay := model.replay_buffer):
        yield from ((f"replay.{name}", getattr(replay, name)[: replay.size()]) for name in COLUMNS)
