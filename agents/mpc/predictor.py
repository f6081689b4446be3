"""A model in lanes, started from any state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, cast

import numpy as np

from agents.mpc.model import Model
from cosim.components.meters import Travel
from cosim.environment.lanes import weighted_reward
from cosim.master.network import CONSTANT
from cosim.master.plant import PlantComponent
from cosim.master.snapshots import Snapshot
from cosim.master.system import System

Memory = Snapshot | None  # what a model with events remembers besides its states
_MOST_EVENTS = 2000  # in a step: a trial that makes the model chatter is not worth its time


@dataclass(frozen=True)
class Situation:
    time: float
    states: np.ndarray
    sources: np.ndarray  # (steps, sources)
    memory: Memory = None
    drift: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # (steps, signals): what the bias adds
    margins: np.ndarray | float = 0.0  # how far inside each band to aim
    previous: np.ndarray | None = None  # the bands' signals after the last step
    peaks: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)))  # the level paid for, and the price above it
    peak_steps: float = np.inf  # after which no level counts
    parameters: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Course:
    """Of one lane. `states` and `memories` are those at each edge, and `readings` those after each step."""

    states: np.ndarray
    readings: np.ndarray
    memories: Sequence[Memory]


class Predictor:
    """A row of `readings` holds the bands' signals, the measured outputs, what else the costs read, the bands' lower
    limits, upper limits and weights, and the totals of the costs and peaks. The attributes of those names are slices.

    The states are those of the plants, and then those of the loops.
    """

    def __init__(self, model: Model, lanes: int, keep_going: bool = True) -> None:
        self.model, (network, step) = model, model.network()
        elements = model.band_wires(network)
        self.band_names, self._factors = (
            [name for name, _, _ in elements],
            np.array([factor for _, factor, _ in elements]),
        )
        self.squared = np.array([model.is_squared(name) for name in self.band_names], dtype=bool)
        self.travels = np.array([isinstance(model.meters[name], Travel) for name in self.band_names], dtype=bool)
        wires = [[element[2][part] for element in elements] for part in range(4)]
        signals, *limits = ([wire.source for wire in part] for part in wires)
        measured = [signal for name in model.measured for signal in network.find(name, "measured: ")]
        meters = [name for name, node in network.nodes.items() if node.component.role == "meter"]
        read = [wire.source for name in meters if name not in model.bands for wire in network.wires[name]]
        metered = [signal for signal in read if signal.node not in (CONSTANT, *meters)]
        totals = [[network.outputs[name][0] for name in names] for names in (model.costs, model.peaks)]
        groups = [signals, measured, metered, *limits, *totals]
        edges = np.cumsum([0, *map(len, groups)])
        self.signals, self.measured, self.metered, *later = map(slice, edges, edges[1:])
        self.lower, self.upper, self.weight, self.costs, self.peaks = later
        self._scales, self._offsets = np.ones(edges[-1]), np.zeros(edges[-1])
        for columns, part in zip((self.signals, self.lower, self.upper, self.weight), wires, strict=True):
            self._scales[columns], self._offsets[columns] = [w.scale for w in part], [w.offset for w in part]
        self._converts = bool((self._scales != 1).any() or self._offsets.any())

        recorded, coupling = [signal for group in groups for signal in group], model.scenario.time.coupling
        self.system = System(network, recorded, lanes, step, round(model.step / step), coupling, 1, keep_going)
        self.actions, self.sources = np.split(self.system.drive, [len(model.actions)], axis=1)
        self.plants: list[PlantComponent] = [self.system.plants[name] for name in model.scenario.plants]
        for plant in self.plants:
            if not plant.can_move_states:
                self.close()
                plant.refuse("have its states set, as a plan needs")
            plant.limit_events(_MOST_EVENTS if keep_going else 0)
        self._state_names = [f"{plant.name}.{state}" for plant in self.plants for state in plant.state_names]
        self._loops = [self.system.storage.states[name] for name in model.loops]
        edges = np.cumsum([0, *(len(own.state_names) for own in self.plants), *(own.shape[1] for own in self._loops)])
        self._columns, self.state_count = list(map(slice, edges, edges[1:])), int(edges[-1])
        self.loop_states = slice(len(self._state_names), None)
        self._parameters: Mapping[str, Any] = {}
        self._is_filled = False  # every lane has been started

    def begin(self, times: Any, lanes: Any = None, parameters: Mapping[str, Any] | None = None) -> None:
        """From the model's own start, with the present `actions` and `sources`."""
        self.system.reset(lanes, times, 0, parameters, self.system.drive[self.system.lane_numbers(lanes)])

    def start(
        self, times: Any, states: np.ndarray, memories: Sequence[Memory] = (), parameters: Mapping[str, Any] = {}
    ) -> None:
        """As many lanes as `states` has rows, with the present `actions` and `sources`. Costs count from zero.

        `memories` has an entry for each of those lanes, or one for all.
        """
        system, count = self.system, len(states)
        if count < system.lanes:
            padding = np.minimum(np.arange(system.lanes), count - 1)
            times, states = np.broadcast_to(times, count)[padding], states[padding]
        if remembers := bool(memories and memories[0]):
            self._restore(memories, count)
        elif parameters != self._parameters or not system.can_rewind:
            given = dict(zip(self._state_names, states.T, strict=False))
            system.narrow(system.lanes)
            system.drive[count:] = system.drive[0]
            lanes = slice(count if self._is_filled and not system.failed[count:].any() else None)
            own = {name: column[lanes] for name, column in given.items()}
            chosen = np.arange(system.lanes)[lanes]
            system.reset(chosen, np.broadcast_to(times, system.lanes)[lanes], 0, parameters, system.drive[lanes], own)
            self._parameters, self._is_filled = parameters, not system.can_rewind
        system.narrow(count)
        if remembers or system.can_rewind:
            system.rewind(times)
            self.move_states(states)
            system.refresh()
        self._move_loops(states)  # which a refresh has sampled

    def _restore(self, memories: Sequence[Memory], count: int) -> None:
        firsts = [lane for lane, own in enumerate(memories) if not lane or own is not memories[lane - 1]]
        ends, drive = [*firsts[1:], count if self._is_filled else self.system.lanes], self.system.drive.copy()
        for first, end in zip(firsts, ends, strict=True):
            saved = cast(Snapshot, memories[first])
            lanes = np.arange(first, end if len(saved.lanes) == 1 else len(saved.lanes))
            self.system.restore(replace(saved, owner=self.system.identity), lanes)
        self.system.drive[:count], self._is_filled = drive[:count], True

    def memory(self, lanes: Any = None) -> Memory:
        needed = not all(plant.can_rewind for plant in self.plants)
        return self.system.snapshot(lanes) if needed and all(plant.can_clone for plant in self.plants) else None

    def roll(self, situation: Situation, actions: np.ndarray, edges: Sequence[int]) -> list[Course | None]:
        """For each lane of `actions`, (lanes, steps, actions), its course, unless it fails. `edges` count steps."""
        system, (count, steps, _) = self.system, actions.shape
        sources = np.broadcast_to(situation.sources[:steps], (count, steps, self.sources.shape[1]))
        drives, drive = (
            np.concatenate([self.model.with_switches(actions), sources], axis=2).swapaxes(0, 1),
            system.drive[:count],
        )
        drive[:] = drives[0]
        self.start(situation.time, np.tile(situation.states, (count, 1)), [situation.memory], situation.parameters)
        records, record = np.empty((steps, count, len(self._scales))), system.record[:count]
        states, memories = [np.tile(situation.states, (count, 1))], [[situation.memory] for _ in range(count)]
        for first, end in pairwise(edges):
            for step in range(first, end):
                drive[:] = drives[step]
                system.step()
                records[step] = record
            states.append(self.read_states()[:count])
            for lane, own in enumerate(memories):
                own.append(self.memory(lane) if situation.memory and not system.failed[lane] else None)
        readings, by_edge = records * self._scales + self._offsets, np.array(states)
        return [
            None if failed else Course(by_edge[:, lane], readings[:, lane], memories[lane])
            for lane, failed in enumerate(system.failed[:count])
        ]

    @property
    def readings(self) -> np.ndarray:
        record = self.system.record
        return record * self._scales + self._offsets if self._converts else record

    def read_states(self) -> np.ndarray:
        if len(self._columns) == 1:
            return self.plants[0].read_states()
        return np.hstack([*(plant.read_states() for plant in self.plants), *self._loops])

    def move_states(self, states: np.ndarray) -> None:
        for plant, columns in zip(self.plants, self._columns, strict=False):
            plant.move_states(states[:, columns])
        if self._loops:
            self._move_loops(states)

    def _move_loops(self, states: np.ndarray) -> None:
        for loop, columns in zip(self._loops, self._columns[len(self.plants) :], strict=True):
            loop[:] = states[:, columns]

    def cost(self, readings: np.ndarray) -> np.ndarray:
        """What the smooth measures have cost since the start."""
        return -weighted_reward(readings[..., self.costs], self.model.costs, self.model.weights)

    def penalties(self, readings: np.ndarray) -> np.ndarray:
        """What it costs to spend one step one unit outside each band."""
        by_name = self.model.weights
        weights = np.array([max(-by_name[name], 0) for name in self.band_names])
        return readings[..., self.weight] * self._factors * weights

    def close(self) -> None:
        self.system.close()
