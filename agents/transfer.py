"""Starting a learner from what another has learnt: chosen layers of its actor and critic, and its scaling."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt, ValidationError

from agents.policy import Policy
from cosim.base.errors import InputError
from cosim.base.settings import Settings, first_fault

Layers = list[Literal["input", "core", "output"] | PositiveInt]
_ACTOR = ("actor", "mlp_extractor.policy_net", "action_net", "log_std", "q_net")
_CRITIC = ("critic", "mlp_extractor.value_net", "value_net", "q_net")


class Carry(Settings):
    """Layers count from 1. The `core` is all that lies between the first and the last, so it touches no signal."""

    networks: list[Literal["actor", "critic"]] = ["actor", "critic"]  # noqa: RUF012
    layers: Layers = ["input", "core", "output"]  # noqa: RUF012
    frozen: Layers = []  # noqa: RUF012
    scaling: bool = True
    by_name: bool = False  # between tasks that differ: the weights of the signals that both have
    transitions: bool = False  # the replay buffer, with its rewards weighted anew

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Carry":
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise InputError(f"carry: {first_fault(error)}") from None


def transfer(donor: Policy, own: Policy, carry: Carry, source: str) -> tuple[dict[str, np.ndarray], set[str]]:
    """Those of `own.arrays` that take values from the donor, and the names of those among them that stay fixed."""
    if donor.is_recurrent or own.is_recurrent:
        return _whole(donor, own, carry, source), set()
    depth = len(own.layers)
    layers, frozen = _numbers(carry.layers, depth), _numbers(carry.frozen, depth)
    if not frozen <= layers:
        raise InputError(f"carry: layer {min(frozen - layers)} would be frozen at random. Add it to `layers`.")
    if len(frozen) == depth and "critic" in carry.networks:
        raise InputError('carry: a critic with every layer frozen cannot learn. Free one, or set networks = ["actor"].')
    if not carry.by_name:
        _require_signals(donor, own, layers, source)
    prefixes = _ACTOR * ("actor" in carry.networks) + _CRITIC * ("critic" in carry.networks)
    names = [name for name in own.arrays if name.startswith(prefixes) and _layer(name, depth) in layers]
    if not names and carry.networks and carry.layers:
        raise InputError("carry: a network with one hidden layer has no core. Give `network` two or more.")
    if names and (len(donor.layers), donor.activation, donor.head) != (depth, own.activation, own.head):
        raise _unlike(donor, source)

    arrays = {name: _fitted(name, donor, own, source) for name in names}
    if carry.scaling and (carry.by_name or list(donor.observations) == list(own.observations)):
        here, there = _shared(own.observations, donor.observations)
        for name in ("observation_mean", "observation_variance", "observation_count"):
            arrays[name] = own.arrays[name] + np.zeros(len(own.observations))
            arrays[name][here] = np.broadcast_to(donor.arrays[name], len(donor.observations))[there]
    if "critic" in carry.networks and depth in layers:  # these set the scale of the values that it has learnt
        scales = {"return_variance", "log_ent_coef"} & own.arrays.keys() & donor.arrays.keys()
        arrays |= {name: donor.arrays[name] for name in scales}
    return arrays, {name for name in names if _layer(name, depth) in frozen}


def _whole(donor: Policy, own: Policy, carry: Carry, source: str) -> dict[str, np.ndarray]:
    """An LSTM's memory means something only to the layers that were trained with it."""
    if carry != Carry():
        raise InputError("carry: a recurrent policy is taken over whole. Remove `carry`.")
    _require_signals(donor, own, {1}, source)
    own_shapes, shapes = (
        {name: array.shape for name, array in one.arrays.items() if name != "observation_count"} for one in (own, donor)
    )
    if (shapes, donor.activation) != (own_shapes, own.activation):
        raise InputError(f"{source} has other networks than this agent. Use its kind, `network` and `memory`.")
    return {name: array.copy() for name, array in donor.arrays.items()}


def _numbers(layers: Layers, depth: int) -> set[int]:
    named = {"input": [1], "core": range(2, depth), "output": [depth]}
    numbers = {number for layer in layers for number in ([layer] if isinstance(layer, int) else named[layer])}
    if max(numbers, default=1) > depth:
        raise InputError(f"carry: there is no layer {max(numbers)}. The networks have layers 1 to {depth}.")
    return numbers


def _layer(name: str, depth: int) -> int:
    """In a torch `Sequential`, layers alternate with activations. What stands outside one is an output."""
    position = re.search(r"\.(\d+)\.\w+$", name)
    return int(position[1]) // 2 + 1 if position else depth


def _require_signals(donor: Policy, own: Policy, layers: set[int], source: str) -> None:
    if not layers & {1, len(own.layers)}:
        return
    cure = 'Make the task match, or carry with layers = ["core"] or by_name = true.'
    donor.require_signals(own.observations if 1 in layers else donor.observations, own.actions, source, cure)
    if not all(np.allclose(donor.arrays[limit], own.arrays[limit]) for limit in ("action_low", "action_high")):
        raise InputError(f"{source} has other limits on its actions than this task has. {cure}")


def _unlike(donor: Policy, source: str) -> InputError:
    return InputError(
        f"{source} has other networks than this agent. It is {donor.algorithm} with network = "
        f'{donor.settings.get("network")} and activation = "{donor.activation}": use the same.'
    )


def _shared(own: Sequence[str], other: Sequence[str]) -> tuple[list[int], list[int]]:
    places = {name: place for place, name in enumerate(other)}
    here = [place for place, name in enumerate(own) if name in places]
    return here, [places[own[place]] for place in here]


def _axes(name: str, policy: Policy) -> list[list[str]]:
    """A label for each position along each axis of an array: the signal that it belongs to, or else its number."""
    shape, layer = policy.arrays[name].shape, _layer(name, len(policy.layers))
    axes = [[str(number) for number in range(size)] for size in shape]
    actions = [f"action {action}" for action in policy.actions]
    if layer == 1 and len(shape) == 2:
        axes[1] = [*policy.observations, *actions][: shape[1]]
    if layer == len(policy.layers) and not name.startswith(_CRITIC):
        axes[0] = actions
    return axes


def _fitted(name: str, donor: Policy, own: Policy, source: str) -> np.ndarray:
    """An input that the donor lacks gets no weight, so that it does not disturb what was learnt."""
    if name not in donor.arrays:
        raise _unlike(donor, source)
    pairs = list(zip(_axes(name, own), _axes(name, donor), strict=True))
    if any(mine[0] == "0" and mine != theirs for mine, theirs in pairs):
        raise _unlike(donor, source)
    here, there = zip(*(_shared(*pair) for pair in pairs), strict=True)
    fitted = own.arrays[name] * (_layer(name, len(own.layers)) > 1)
    fitted[np.ix_(*here)] = donor.arrays[name][np.ix_(*there)]
    return fitted
