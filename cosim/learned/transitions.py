"""What a model learns from: stretches of a plant's inputs and outputs, from a system, a log or a run."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from cosim.data import Table, read_table
from cosim.data.names import fold
from cosim.data.table import usual_step
from cosim.durations import DAY
from cosim.errors import InputError
from cosim.master.component import Component
from cosim.master.system import System
from cosim.native.memory import view
from cosim.ports import Port

MOST_TRANSITIONS = 2_000_000
_ENERGY_UNITS = ("J", "kJ", "MJ", "W.h", "Wh", "kW.h", "kWh", "MW.h", "MWh")
_LONGEST_GAP = 3  # in rows of a log; a longer one starts a new episode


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
    counters = [port.name for port in outputs if port.unit in _ENERGY_UNITS]
    states = [
        port.name
        for port in outputs
        if port.name not in counters and not any(plant.follows(port, source) for source in plant.inputs)
    ]
    return Signals([*map(_plain, plant.inputs)], [*map(_plain, outputs)], states, counters)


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


def read_transitions(paths: Sequence[Path], plant: Component, shortest_step: float, **reading: Any) -> Transitions:
    """From CSV logs or a run's trajectories. A row holds the outputs at its time, and the inputs from then on."""
    ports = [port for port in (*plant.inputs, *plant.outputs) if not port.hidden]
    tables = [table for path in paths for table in _tables(path, ports, reading)]
    logged = [port.name for port in ports if all(port.name in table.names for table in tables)]
    signals = signals_of(plant, logged)
    if not signals.outputs:
        names = ", ".join(port.name for port in signals_of(plant).outputs[:6])
        raise InputError(f"{paths[0]} has no column for an output of {plant.label}. Name its columns {names}, ...")
    step = shortest_step * max(1, round(max(usual_step(table.times) for table in tables) / shortest_step))
    if sum(np.ptp(table.times) for table in tables) / step > MOST_TRANSITIONS:
        raise InputError(f"{paths[0]} spans over {MOST_TRANSITIONS:,} steps of {step:g} s. Shorten it.")
    return Transitions(signals, step, [part for table in tables for part in _episodes(table, signals, logged, step)])


def _tables(path: Path, ports: Sequence[Port], reading: dict[str, Any]) -> list[Table]:
    if path.suffix != ".parquet":
        units = {port.name: port.unit for port in ports if port.unit}
        table = read_table(path, to_units=units, max_gap="off", **reading)
        spelling = {fold(port.name): port.name for port in ports}
        times = table.times
        if origin := table.origin:
            leap_day = origin.month > 2 and origin.year % 4 == 0
            times = times + (origin - type(origin)(origin.year, 1, 1)).total_seconds() - DAY * leap_day
        return [Table(times, tuple(spelling.get(fold(name), name) for name in table.names), table.values)]
    import pandas as pd

    try:
        episodes = pd.read_parquet(path).groupby("episode")
        return [Table(rows["time"].to_numpy(), tuple(rows), rows.to_numpy()) for _, rows in episodes]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a run's trajectory ({error}). Name a file under trajectories/.") from None


def _episodes(table: Table, signals: Signals, logged: Sequence[str], step: float) -> list[Episode]:
    """On an even grid: outputs at its points, and each input's mean between them."""
    gaps = np.flatnonzero(np.diff(table.times) > _LONGEST_GAP * max(step, usual_step(table.times))) + 1
    episodes = []
    for rows in np.split(np.arange(len(table.times)), gaps):
        times = table.times[rows]
        grid = times[0] + step * np.arange(int(np.ptp(times) / step + 1e-6) + 1)
        inputs = np.full((len(grid) - 1, len(signals.inputs)), np.nan)
        for column, port in enumerate(signals.inputs):
            if port.name in logged:
                values = table.column(port.name)[rows]
                # Counted from the first value, so that a constant stays exactly constant.
                sums = np.append(0, np.cumsum((values[:-1] - values[0]) * np.diff(times)))
                inputs[:, column] = values[0] + np.diff(np.interp(grid, times, sums)) / step
        outputs = [np.interp(grid, times, table.column(port.name)[rows]) for port in signals.outputs]
        episodes.append(Episode(inputs, np.column_stack(outputs), float(grid[0])))
    return [episode for episode in episodes if len(episode.inputs)]
