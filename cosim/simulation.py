"""One model from start to stop, driven by tables: what `cosim simulate` does."""

import csv
import math
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from cosim import input_tables
from cosim.data import Table
from cosim.errors import InputError, SimulationError
from cosim.files import as_cell, replacing
from cosim.fmi.description import Variable, describe
from cosim.isolation.worker import Worker
from cosim.models import resolve_model
from cosim.plants import list_plants, load_manifest
from cosim.ports import by_name, expand, per_lane

MOST_VALUES = 500_000_000
_ROUNDING = 1e-9  # of a step


class Simulation:
    """`source` holds the options of `resolve_model`. `values` are for parameters, inputs or a plant's settings."""

    def __init__(
        self,
        model: str,
        source: Mapping[str, Any],
        values: Mapping[str, Any],
        outputs: Sequence[str],
        start: float,
        stop: float,
        step: float,
    ) -> None:
        if step <= 0 or stop < start:
            raise InputError("--step must be longer than zero, and --stop may not come before the start.")
        self._start, self._stop, self._step = start, stop, step
        parameters, settings = dict(values), dict(source["settings"])
        for name in load_manifest(model).settings.keys() & parameters.keys() if model in list_plants() else ():
            settings[name] = parameters.pop(name)
        source = {**source, "settings": settings}
        self._model = resolve_model(model, **source)
        self._description = description = describe(self._model.path)

        self._tables: list[Table] = []
        inputs = by_name(description.having("input"))
        for name in [name for name in parameters if name in inputs]:
            row = per_lane(name, parameters.pop(name), 1, len(inputs[name]))
            self._add(Table(np.array([start]), tuple(port.name for port in inputs[name]), row), "--set")
        written = expand(outputs, by_name(description.numeric), f"{self._model.label} has no numeric variable")
        self._outputs = list(dict.fromkeys(port.name for port in written or description.shown))
        if not self._outputs:
            raise InputError(f"{self._model.label} has no outputs or states. Choose variables with --output.")
        self._options = {"model": model, "outputs": self._outputs, "parameters": parameters, "step": step, **source}

    @property
    def _driven(self) -> list[str]:
        return [name for table in self._tables for name in table.names]

    @property
    def _free(self) -> list[Variable]:
        driven = set(self._driven)
        return [port for port in self._description.having("input") if port.name not in driven]

    def _add(self, table: Table, place: str) -> None:
        input_tables.check_limits(table, self._free, place)
        self._tables.append(table)

    def drive(self, file: Path | None, reading: Mapping[str, Any], weather: str | None) -> None:
        """Inputs that have no constant come from the file, and the rest from the weather."""
        if file:
            table = input_tables.from_file(self._free, file, reading)
            if table.times[0] > self._stop:
                raise InputError(
                    f"{file} starts at {table.times[0]:g} s, after --stop. Shift its times, or use --start."
                )
            self._add(table, str(file))
        if weather:
            self._add(input_tables.from_weather(self._free, weather), weather)
        left = self._free
        # A plant's start values were chosen on purpose, and may stand.
        if left and file and self._model.fidelity is None:
            raise InputError(
                f"{file} has no column for the input '{left[0].name}'. Add one, or --set '{left[0].name}=VALUE'."
            )
        if left:
            held = ", ".join(f"{port.name} = {port.default or 0:g}" for port in left[:6]) + ", ..." * (len(left) > 6)
            print(f"Inputs held at their start values: {held}", file=sys.stderr)

    def _times(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the rows, and those with the moments between them at which an input changes."""
        start, stop, step = self._start, self._stop, self._step
        if (stop - start) / step * (len(self._outputs) + len(self._driven) + 1) > MOST_VALUES:
            raise InputError(
                f"That would be more than {MOST_VALUES:,} values. Lengthen --step or choose fewer outputs."
            )
        shown = np.append(start + step * np.arange(math.ceil((stop - start) / step - _ROUNDING)), stop)
        changes = np.concatenate([[], *(input_tables.change_times(table, start, stop) for table in self._tables)])
        steps = (changes - start) / step
        return shown, np.union1d(shown, changes[np.abs(steps - np.round(steps)) > _ROUNDING])

    def run(self, worker: Worker, out: Path, **solving: Any) -> None:
        """Writes `out`. After a failure, the rows that were reached go to a file beside it."""
        shown, grid = self._times()
        even = bool(np.allclose(np.diff(grid), self._step, rtol=1e-6, atol=0))
        if not even and self._description.needs_even_steps(solving["interface"]):
            raise InputError(
                f"{self._model.label} takes only even steps. Choose a --step that divides --stop and the input's times."
            )
        # Read a little into each step, so that rounding cannot pick the row before.
        columns = [input_tables.held_at(table, grid + _ROUNDING * self._step) for table in self._tables]
        # Both are in files, where the rows outlive a crash of the worker.
        np.save(worker.folder / "inputs.npy", np.column_stack([grid, *columns]))
        rows = np.lib.format.open_memmap(worker.folder / "rows.npy", "w+", float, (len(grid), len(self._outputs)))
        rows[:] = np.nan
        import_module("pyarrow.csv")  # while the worker is still starting

        def reached() -> np.ndarray:
            kept = np.isin(grid, shown) & np.isfinite(rows).all(axis=1)
            return np.column_stack([grid[kept], rows[kept]])

        try:
            worker.call(_run, {**self._options, **solving, "inputs": self._driven}, worker.folder, even)
        except SimulationError as error:
            error.lane = None
            if len(table := reached()):
                _write(partial := out.with_suffix(f".partial{out.suffix}"), self._outputs, table)
                error.add_note(f"The {len(table)} rows before it are in {partial}.")
            raise
        _write(out, self._outputs, reached())


def _run(options: dict[str, Any], folder: Path, even: bool) -> None:
    from cosim.plant import Plant

    table, rows = np.load(folder / "inputs.npy"), np.load(folder / "rows.npy", "r+")[:, None]
    times, inputs = table[:, 0], table[:, 1:]
    plant = Plant(**options)
    rows[0] = plant.reset(start=times[0], inputs=inputs[:1])
    # Differences of rounded times are not quite equal, which an FMU with a fixed step would notice.
    plant.run(inputs[:-1], None if even else times[1:], rows[1:])


def _write(path: Path, names: list[str], rows: np.ndarray) -> None:
    import pyarrow as pa
    import pyarrow.csv

    rows[:, 0] = rows[:, 0].round(9)  # 3 × 0.1 should read 0.3
    # From buffers, since pyarrow would import pandas to convert an array.
    columns = [pa.Array.from_buffers(pa.float64(), len(rows), [None, pa.py_buffer(column.copy())]) for column in rows.T]
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerow(["time", *map(as_cell, names)])
        file.flush()
        table = pa.Table.from_arrays(columns, ["time", *names])
        pyarrow.csv.write_csv(table, file.buffer, pyarrow.csv.WriteOptions(include_header=False))
