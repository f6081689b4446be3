"""What a model learns from: stretches of a plant's inputs and outputs, and how to record them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cosim.base.ports import Port
from cosim.base.units import is_convertible
from cosim.master.component import Component
from cosim.master.system import System
from cosim.native.memory import view


@dataclass(frozen=True)
class Episode:
    inputs: np.ndarray  # (steps, inputs), each held over its step; NaN for an input that was not logged
    outputs: np.ndarray  # (steps + 1, outputs)
    start: float = 0.0  # seconds on the simulation year


@dataclass(frozen=True)
class Signals:
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    states: Sequence[str]  # the outputs that the next step depends on
    counters: Sequence[str]  # the outputs that add up over time


@dataclass(frozen=True)
class Transitions:
    signals: Signals
    step: float
    episodes: Sequence[Episode]


def signals_of(plant: Component, shown: Sequence[str] | None = None) -> Signals:
    """A plant's inputs, and its outputs or those `shown`. An output that no input reaches at once is a state."""
    outputs = [port for port in plant.outputs if (not port.hidden if shown is None else port.name in shown)]
    counters = [port.name for port in outputs if _is_energy(port.unit)]
    states = [
        port.name
        for port in outputs
        if port.name not in counters and not any(plant.follows(port, source) for source in plant.inputs)
    ]
    return Signals([*map(_plain, plant.inputs)], [*map(_plain, outputs)], states, counters)


def _is_energy(unit: str) -> bool:
    """A torque has the same dimension."""
    return is_convertible(unit, "J") and not re.fullmatch(r"k?N\W?m", unit)


def _plain(port: Port) -> Port:
    return Port(**{field.name: getattr(port, field.name) for field in fields(Port)})


class Recorder:
    """Collects what one plant of a running system takes and gives: the outputs that the system reads.

    Call `begin` after each reset, with the lanes that were reset, and `add` after each step.
    """

    def __init__(self, system: System, plant: str) -> None:
        storage = system.storage
        self._system, self._step = system, system.base_step * system.ticks
        shown = [port.name for port in storage.outputs[plant]]
        self._signals = signals = signals_of(system.network.nodes[plant].component, shown)
        self._columns = [storage.columns[plant, port.name] for port in signals.outputs]
        address = storage.frames["inputs"][0, system.schedule.names.index(plant)]
        self._inputs = view(address, system.lanes * len(signals.inputs)).reshape(system.lanes, -1)
        self._running: dict[int, tuple[list[np.ndarray], list[np.ndarray], float]] = {}
        self._stretches: list[tuple[list[np.ndarray], list[np.ndarray], float]] = []

    def begin(self, lanes: Any = None) -> None:
        outputs, times = self._system.storage.values[:, self._columns], self._system.times
        for lane in self._system.lane_numbers(lanes).tolist():
            self._running[lane] = ([], [outputs[lane]], float(times[lane]))
            self._stretches.append(self._running[lane])

    def add(self) -> None:
        inputs, outputs = self._inputs.copy(), self._system.storage.values[:, self._columns]
        for lane, (taken, given, _) in self._running.items():
            taken.append(inputs[lane])
            given.append(outputs[lane])

    def transitions(self) -> Transitions:
        episodes = [
            Episode(np.array(taken), np.array(given), start) for taken, given, start in self._stretches if taken
        ]
        return Transitions(self._signals, self._step, episodes)
