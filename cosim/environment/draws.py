"""The parameters and constant inputs that a scenario draws anew for each episode."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from cosim.base.errors import InputError, suggest, within
from cosim.base.ports import Course, Port, array_name, by_name, expand, per_lane
from cosim.base.ranges import Range
from cosim.build.parameters import checked_parameters, is_settable
from cosim.fmi.plant import FmuPlant
from cosim.master.network import CONSTANT
from cosim.master.system import System
from cosim.scenario.schema import Scenario


class Draws:
    """`values` holds each lane's, as (lanes, elements). An array's elements share one draw."""

    def __init__(self, scenario: Scenario, ranges: Mapping[str, Range], system: System) -> None:
        known = [*scenario.plants, *scenario.components, *scenario.measures]
        known += [name for controller in scenario.controllers.values() for name in controller.components]
        self._ranges, self._own = ranges, {}
        for name, span in ranges.items():
            with within(f"randomise: '{name}'"):
                if (node := name.partition(".")[0]) not in known:
                    raise InputError(f"there is no plant or component '{node}'. {suggest(node, known)}")
                if node in system.schedule.names:  # else it is another controller's, or nothing reads it
                    self._own[name] = own = own_value(system, name)
                    if span.relative and not np.any(np.isfinite(own) & (own != 0)):
                        raise InputError(f"a share of its value, {own[0]:g}, is no range. Give [low, high].")
                    ends = np.array(span.choices) if span.choices else span.at(np.array([0.0, 0.5, 1.0]))
                    _refuse_misfit(system, name, self._scaled(name, ends))
        self.values = {name: np.tile(own, (system.lanes, 1)) for name, own in self._own.items()}

    def _scaled(self, name: str, drawn: np.ndarray) -> np.ndarray:
        own = self._own[name]
        return np.outer(drawn, own if self._ranges[name].relative else np.ones_like(own))

    def draw(self, lanes: np.ndarray, seeds: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters of these lanes' episodes: `given`, and for the rest what their seeds decide."""
        for name, values in self.values.items():
            if name in given:
                values[lanes] = per_lane(name, given[name], len(lanes), values.shape[1])
            else:
                values[lanes] = self._scaled(name, self._ranges[name].at(_shares(seeds, name)))
        return {name: values[lanes] for name, values in self.values.items()} | dict(given)


def own_value(system: System, name: str) -> np.ndarray:
    """What the scenario or the model gives each element of `node.name`, a parameter or a constant input."""
    node, _, own_name = name.partition(".")
    wires = system.network.wires[node]
    constants = by_name(dict.fromkeys(wire.source.port for wire in wires if wire.source.node == CONSTANT))
    plant = system.plants.get(node)
    if name in constants or not isinstance(plant, FmuPlant):
        ports: list[Port] = expand(name, constants, "there is no parameter or constant input")
        return np.array([port.default for port in ports])
    settable = {key: group for key, group in plant.description.named.items() if is_settable(group[0])}
    if own_name in plant.description.named and own_name not in settable:
        checked_parameters(plant.description, plant.label, {own_name: np.pi}, 1)  # which says why
    variables = expand(own_name, settable, f"{plant.label} has no parameter")
    if variables[0].type == "String":
        raise InputError("it takes text, not numbers.")
    usual = plant.episode_parameters(np.zeros(1, int), {})
    return np.array([usual[own][0] if own in usual else own.start or 0.0 for own in variables], dtype=float)


def _refuse_misfit(system: System, name: str, values: np.ndarray) -> None:
    """Before anything runs, rather than in whichever episode first draws a value that does not fit."""
    node, _, own_name = name.partition(".")
    wires = [wire for wire in system.network.wires[node] if wire.source.node == CONSTANT]
    if fed := [wire.target for wire in wires if name in (wire.source.port.name, array_name(wire.source.port.name))]:
        Course(values.ravel()).refuse_misfit(fed[0], "a value in its range")
    elif isinstance(plant := system.plants[node], FmuPlant):
        checked_parameters(plant.description, plant.label, {own_name: values}, len(values))


def _shares(seeds: Any, name: str) -> np.ndarray:
    """A number in [0, 1) for each seed, by SplitMix64. It depends on no other name, so a range may be added."""
    mixed = np.atleast_1d(np.asarray(seeds, dtype=np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = mixed + np.uint64(zlib.crc32(name.encode()))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2**53
