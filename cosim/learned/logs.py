"""Transitions from trend logs and from a run's trajectories."""

from calendar import isleap
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import product
from pathlib import Path

import numpy as np

from cosim.base.durations import DAY
from cosim.base.errors import InputError
from cosim.data import Table, read_table
from cosim.data.names import squeeze
from cosim.data.table import usual_step
from cosim.learned.transitions import Episode, Signals, Transitions, signals_of
from cosim.master.component import Component
from cosim.scenario.schema import Reading

MAX_TRANSITIONS = 2_000_000
_LONGEST_GAP = 3  # in rows; a longer one starts a new episode


def read_log(path: Path, signals: Signals, reading: Reading) -> Table:
    """In the signals' names and units, on the simulation year. A row holds the inputs from its time on."""
    ports = [*signals.inputs, *signals.outputs]
    units = {port.name: port.unit for port in ports if port.unit}
    table = read_table(path, to_units=units, max_gap="off", **reading.model_dump(exclude_none=True))
    spelling = {squeeze(port.name): port.name for port in ports}
    times = table.times
    if origin := table.origin:
        leap_day = origin.month > 2 and isleap(origin.year)
        times = times + (origin - datetime(origin.year, 1, 1)).total_seconds() - DAY * leap_day
    table = Table(times, tuple(spelling.get(squeeze(name), name) for name in table.names), table.values, table.units)
    if not _shows_past_inputs(table, signals):
        return table
    is_input = np.isin(table.names, [port.name for port in signals.inputs])
    return replace(table, values=np.where(is_input, np.vstack([table.values[1:], table.values[-1:]]), table.values))


def _shows_past_inputs(table: Table, signals: Signals) -> bool:
    """A sampled set point was usually set before its row. Then what it controls moves with it, not a row later."""
    moves = dict(zip(table.names, np.diff(table.values, axis=0).T, strict=True))
    for source, output in product(signals.inputs, signals.outputs):
        if source.unit == output.unit and source.name in moves and output.name in moves:
            cause, effect = moves[source.name], moves[output.name]
            at_once, later = np.abs(effect - cause)[1:].sum(), np.abs(effect[1:] - cause[:-1]).sum()
            if at_once < min(later, np.abs(cause).sum()) / 2:
                return True
    return False


def refuse_still(action: str, values: np.ndarray) -> None:
    if np.isnan(values).any():
        raise InputError(f"there is no column '{action}', so what that action does cannot be learned. Add it.")
    if not len(values) or np.ptp(values) < 1e-9:
        raise InputError(
            f"'{action}' never moves, so what a change in it does cannot be learned. "
            "Log a period in which it takes several values."
        )


def read_transitions(paths: Sequence[Path], plant: Component, shortest_step: float, reading: Reading) -> Transitions:
    every = signals_of(plant)
    tables = [
        table
        for path in paths
        for table in (_trajectories(path) if path.suffix == ".parquet" else [read_log(path, every, reading)])
    ]
    logged = set.intersection(*(set(table.names) for table in tables))
    signals = signals_of(plant, [port.name for port in every.outputs if port.name in logged])
    if not signals.outputs:
        names = ", ".join(port.name for port in every.outputs[:6])
        raise InputError(f"{paths[0]} has no column for an output of {plant.label}. Name its columns {names}, ...")
    step = shortest_step * max(1, round(max(usual_step(table.times) for table in tables) / shortest_step))
    episodes = [_episode(table, grid, signals, logged) for table in tables for grid in even_grids(table, step)]
    return Transitions(signals, step, episodes)


def _trajectories(path: Path) -> list[Table]:
    import pandas as pd

    try:
        episodes = pd.read_parquet(path).groupby("episode")
        return [Table(rows["time"].to_numpy(), tuple(rows), rows.to_numpy()) for _, rows in episodes]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a run's trajectory ({error}). Name a file under trajectories/.") from None


def even_grids(table: Table, step: float) -> list[np.ndarray]:
    """Times a step apart, for each part of a log between its gaps."""
    gaps = np.flatnonzero(np.diff(table.times) > _LONGEST_GAP * max(step, usual_step(table.times))) + 1
    counts = {part[0]: int(np.ptp(part) / step + 1e-6) for part in np.split(table.times, gaps)}
    if sum(counts.values()) > MAX_TRANSITIONS:
        raise InputError(f"The log spans over {MAX_TRANSITIONS:,} steps of {step:g} s. Shorten it.")
    return [start + step * np.arange(count + 1) for start, count in counts.items() if count]


def _episode(table: Table, grid: np.ndarray, signals: Signals, logged: set[str]) -> Episode:
    """Outputs at the grid's points, and each input's mean between them."""
    rows = slice(np.searchsorted(table.times, grid[0]), np.searchsorted(table.times, grid[-1]) + 1)
    times, inputs = table.times[rows], np.full((len(grid) - 1, len(signals.inputs)), np.nan)
    for column, port in enumerate(signals.inputs):
        if port.name in logged:
            values = table.column(port.name)[rows]
            # Counted from the first value, so that a constant stays exactly constant.
            sums = np.append(0, np.cumsum((values[:-1] - values[0]) * np.diff(times)))
            inputs[:, column] = values[0] + np.diff(np.interp(grid, times, sums)) / np.diff(grid)
    outputs = [np.interp(grid, times, table.column(port.name)[rows]) for port in signals.outputs]
    return Episode(inputs, np.column_stack(outputs), float(grid[0]))
