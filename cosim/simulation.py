"""One model from start to stop, driven by a table: what `cosim simulate` does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cosim.data import Table
from cosim.errors import InputError, SimulationError
from cosim.isolation.worker import Worker

MOST_VALUES = 500_000_000


@dataclass(frozen=True)
class Result:
    """The rows that were reached, with time in the first column, and the failure that cut them short."""

    rows: np.ndarray
    failure: SimulationError | None


def simulate(
    worker: Worker,
    options: Mapping[str, Any],
    span: tuple[float, float, float],
    tables: Sequence[Table],
    constants: Mapping[str, float],
    even_steps: bool,
) -> Result:
    """`options` go to `Plant`, and `span` is start, stop and step. A table's row takes effect at its own time."""
    start, stop, step = span
    if step <= 0 or stop < start:
        raise InputError("--step must be longer than zero, and --stop may not come before the start.")
    inputs = [*(name for table in tables for name in table.names), *constants]
    if (stop - start) / step * (len(options["outputs"]) + len(inputs) + 1) > MOST_VALUES:
        raise InputError(f"That would be more than {MOST_VALUES:,} values. Lengthen --step or choose fewer outputs.")
    shown = np.append(start + step * np.arange(math.ceil((stop - start) / step - 1e-9)), stop)
    changes = [_change_times(table, start, stop) for table in tables]
    between = np.concatenate(
        [times[np.abs((times - start) / step - np.round((times - start) / step)) > 1e-9] for times in changes] or [[]]
    )
    grid = np.union1d(shown, between)
    if even_steps and not np.allclose(np.diff(grid), step):
        raise InputError("This FMU takes only even steps. Choose a --step that divides --stop and the input's times.")
    # Read a little into each step, so that rounding cannot pick the row before.
    moments = grid + 1e-9 * step
    columns = [_held(table, moments) for table in tables] + [np.tile(list(constants.values()), (len(grid), 1))]

    # The rows are in a file, where they outlive a crash of the worker.
    file = worker.folder / "rows"
    rows = np.memmap(file, np.float64, "w+", shape=(len(grid), len(options["outputs"])))
    rows[:] = np.nan
    failure = None
    try:
        worker.call(_run, {**options, "inputs": inputs, "step": step}, grid, np.hstack(columns), file)
    except SimulationError as error:
        failure = error
    kept = np.isin(grid, shown) & np.isfinite(rows).all(axis=1)
    return Result(np.column_stack([grid[kept], rows[kept]]), failure)


def _change_times(table: Table, start: float, stop: float) -> np.ndarray:
    times = table.times[np.append(True, (np.diff(table.values, axis=0) != 0).any(axis=1))]
    if table.period:
        times = (times + table.period * np.arange(start // table.period, stop // table.period + 1)[:, None]).ravel()
    return times[(times > start) & (times < stop)]


def _held(table: Table, times: np.ndarray) -> np.ndarray:
    times = times % table.period if table.period else times
    return table.values[np.maximum(np.searchsorted(table.times, times, side="right") - 1, 0)]


def _run(options: dict[str, Any], grid: np.ndarray, inputs: np.ndarray, file: Path) -> None:
    from cosim.plant import Plant

    plant = Plant(**options)
    rows = np.memmap(file, np.float64, "r+", shape=(len(grid), 1, len(plant.outputs)))
    rows[0] = plant.reset(start=grid[0], inputs=inputs[:1])
    plant.run(inputs[:-1], grid[1:], rows[1:])
