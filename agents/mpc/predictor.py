"""A model in lanes, started from any state."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.mpc.model import Model
from cosim.environment.lanes import weighted_reward
from cosim.master.plant import PlantComponent
from cosim.master.system import System

_STATE_PERTURBATION = 1e-3


@dataclass(frozen=True)
class Situation:
    time: float
    states: np.ndarray
    sources: np.ndarray  # (steps, sources)
    drift: np.ndarray | float = 0.0  # added to the states after each step
    signal_drift: np.ndarray | float = 0.0  # its effect on the bands' signals


def perturbations(states: np.ndarray) -> np.ndarray:
    """A change of each state that stands well above the integrator's error."""
    return _STATE_PERTURBATION * np.maximum(np.abs(states), 1)


class Predictor:
    """A row of `readings` holds the bands' signals, the `measured` outputs, the bands' lower limits, upper limits
    and weights, and the totals of the costs. The attributes of those names are slices of it."""

    def __init__(self, model: Model, lanes: int, measured: Sequence[str] = (), keep_going: bool = True) -> None:
        self.model = model
        network, time = model.network(), model.scenario.time
        elements = model.band_wires(network)
        self._names, self._factors = [name for name, _, _ in elements], np.array([factor for _, factor, _ in elements])
        self.squared = np.array([model.is_squared(name) for name in self._names], dtype=bool)
        wires = [[element[2][part] for element in elements] for part in range(4)]
        groups = [[wire.source for wire in part] for part in wires]
        groups.insert(1, [signal for name in measured for signal in network.find(name, "measured: ")])
        groups.append([network.outputs[name][0] for name in model.costs])
        edges = np.cumsum([0, *map(len, groups)])
        self.signals, self.measured, self.lower, self.upper, self.weight, self.costs = map(slice, edges, edges[1:])
        self._scales, self._offsets = np.ones(edges[-1]), np.zeros(edges[-1])
        for columns, part in zip((self.signals, self.lower, self.upper, self.weight), wires, strict=True):
            self._scales[columns], self._offsets[columns] = [w.scale for w in part], [w.offset for w in part]
        self._converts = bool((self._scales != 1).any() or self._offsets.any())

        recorded = [signal for group in groups for signal in group]
        self.system = System(network, recorded, lanes, time.tick, time.ticks, time.coupling, 1, keep_going)
        self.actions, self.sources = np.split(self.system.drive, [len(model.actions)], axis=1)
        self._plants: list[tuple[PlantComponent, slice]] = []
        self.state_names: list[str] = []
        for name in model.scenario.plants:
            plant = self.system.plants[name]
            if not plant.can_move_states:
                self.close()
                plant.refuse("have its states set, as a plan needs")
            first = len(self.state_names)
            self.state_names += [f"{name}.{state}" for state in plant.state_names]
            self._plants.append((plant, slice(first, len(self.state_names))))

    def start(self, times: Any, states: np.ndarray | None = None, lanes: np.ndarray | None = None) -> None:
        """With the present `actions` and `sources`. Without `states`, the model starts from its own."""
        if states is not None and self.system.can_rewind:
            self.system.rewind(times)
            self.move_states(states)
            self.system.refresh()
            return
        given = {} if states is None else dict(zip(self.state_names, states.T, strict=True))
        drive = self.system.drive if lanes is None else self.system.drive[lanes]
        self.system.reset(lanes, times, drive=drive, states=given)

    @property
    def readings(self) -> np.ndarray:
        record = self.system.record
        return record * self._scales + self._offsets if self._converts else record

    def read_states(self) -> np.ndarray:
        if len(self._plants) == 1:
            return self._plants[0][0].read_states()
        return np.hstack([plant.read_states() for plant, _ in self._plants])

    def move_states(self, states: np.ndarray) -> None:
        for plant, columns in self._plants:
            plant.move_states(states if len(self._plants) == 1 else states[:, columns])

    def cost(self, readings: np.ndarray) -> np.ndarray:
        """What the smooth measures have cost since the start."""
        return -weighted_reward(readings[..., self.costs], self.model.costs, self.model.weights)

    def penalties(self, readings: np.ndarray) -> np.ndarray:
        """What it costs to spend one step one unit outside each band."""
        by_name = self.model.weights
        weights = np.array([max(-by_name[name], 0) for name in self._names])
        return readings[..., self.weight] * self._factors * weights

    def close(self) -> None:
        self.system.close()
