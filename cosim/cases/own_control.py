"""A test case under its own controller: starting it, and the warmed states that episodes begin from."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cosim.base.errors import SimulationError, within
from cosim.base.ports import Port, per_lane, positions
from cosim.cases.case import Case
from cosim.fmi.plant import FmuPlant
from cosim.master.component import Placement
from cosim.master.network import DRIVEN, Network, Node, Signal
from cosim.master.system import System

_NODE, _STEP = "plant", 900.0
_MAX_KEPT = 1024


class Alone:
    """The plant in one lane, with each input driven. At `resting`, none overwrites anything."""

    def __init__(self, case: Case, plant: FmuPlant, outputs: Sequence[Port], step: float) -> None:
        self.plant, self.names = plant, [port.name for port in plant.inputs]
        self.resting = np.array([port.resting for port in plant.inputs])
        self._starts = [self.resting]
        for switch, point in case.points.items():
            self.resting[self.names.index(switch)] = 0
            if math.isfinite(point.high):
                self._starts.append(forced := self.resting.copy())
                forced[[self.names.index(switch), self.names.index(point.name)]] = 1, point.high
        node = Node(_NODE, plant, {name: f"{DRIVEN}.{name}" for name in self.names})
        network = Network([node], [Port(name) for name in self.names])
        self.system = System(network, [Signal(_NODE, port) for port in outputs], 1, step, threads=1)

    def start(self, time: float, parameters: Mapping[str, Any]) -> None:
        """Some models cannot be initialised with their own controller in the loop. Then one point is held at its upper
        limit for that instant. The order is fixed, so that a start does not depend on those before it."""
        failures: list[SimulationError] = []
        for drive in self._starts:
            try:
                self.system.reset(None, time, 0, {f"{_NODE}.{name}": own for name, own in parameters.items()}, drive)
                self.system.drive[:] = self.resting
                if failures:
                    self.system.refresh()
                return
            except SimulationError as error:
                failures.append(error)
        raise failures[0]


class WarmStarts:
    """A plant's `Starter`. A twin of it runs each warm-up once, and lanes take over what it has come to."""

    def __init__(self, case: Case, plant: FmuPlant, make_twin: Callable[[], FmuPlant], length: float) -> None:
        self._case, self._plant, self._make_twin, self._length = case, plant, make_twin, length
        self._kept: dict[tuple[Any, ...], tuple[Any, np.ndarray]] = {}

    def open(self, placement: Placement) -> None:
        step = placement.period if self._plant.interface == "cs" else _STEP
        self._twin = Alone(self._case, self._make_twin(), placement.outputs, step)

    def start(
        self, lanes: np.ndarray, times: np.ndarray, parameters: Mapping[str, Any], states: Mapping[str, Any]
    ) -> np.ndarray:
        values = self._plant.episode_parameters(lanes, parameters)
        # Given states take the place of a warm-up.
        keys = [
            (
                time,
                0.0 if states else min(self._length, time),
                *((own.name, column[row]) for own, column in values.items()),
            )
            for row, time in enumerate(times.tolist())
        ]
        warmed = [self._warmed(key) for key in keys]
        self._plant.restore(lanes, [saved for saved, _ in warmed])
        if states:
            self._move(lanes, states)
        return np.array([outputs for _, outputs in warmed])

    def _warmed(self, key: tuple[Any, ...]) -> tuple[Any, np.ndarray]:
        if key not in self._kept:
            (time, length, *parameters), twin = key, self._twin
            try:
                twin.start(time - length, dict(parameters))
                steps = math.ceil(length / twin.system.base_step - 1e-9)
                twin.system.run(steps, ends=np.linspace(time - length, time, steps + 1)[1:])
            except SimulationError as error:
                error.add_note("That was in the warm-up, under the test case's own controller.")
                raise
            if len(self._kept) == _MAX_KEPT:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = twin.plant.snapshot(np.arange(1))[0], twin.system.record[0].copy()
        return self._kept[key]

    def _move(self, lanes: np.ndarray, states: Mapping[str, Any]) -> None:
        names, moved = list(self._plant.state_names), self._plant.read_states()
        with within(self._plant.label):
            for name, value in states.items():
                places = [names.index(name)] if name in names else positions(names, name, "there is no state")
                moved[lanes[:, None], places] = per_lane(name, value, len(lanes), len(places))
        self._plant.move_states(moved)

    def close(self) -> None:
        if hasattr(self, "_twin"):
            self._twin.system.close()
