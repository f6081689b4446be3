"""Endless new days from a few recorded ones, after Zhao et al. (2021)."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cosim.base.durations import DAY, whole_multiple
from cosim.base.errors import InputError
from cosim.base.ports import Course, Port
from cosim.base.settings import Period
from cosim.components.series import Series
from cosim.master.component import Component, Placement
from cosim.native.frames import SETTLE, component_kernel, draw_uniform, uniform_at
from cosim.native.memory import Pointer, Record, layout, reals, record_at

MAX_VALUES = 1_000_000
_SAMPLES = 30  # of the series, for the mean over one period
_DAYS = layout(words="values changes mean_changes lowest highest days periods")
_days_at = record_at(_DAYS)


@component_kernel
def _random_days(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    table = _days_at(frame.data)
    period = int(frame.time / frame.step + 1e-6) % table.periods
    if frame.operation == SETTLE:
        outputs[0] = reals(table.values)[int(uniform_at(frame.seed, -1) * table.days) * table.periods + period]
    elif frame.elapsed > 0:
        value = outputs[0] + reals(table.changes)[int(draw_uniform(frame) * table.days) * table.periods + period]
        outputs[0] = min(max(value, reals(table.lowest)[period]), reals(table.highest)[period])
    coming = (period + 1) % table.periods
    expected = outputs[0] + reals(table.mean_changes)[coming]
    outputs[1] = min(max(expected, reals(table.lowest)[coming]), reals(table.highest)[coming]) - outputs[0]
    return 0


class RandomDays(Component):
    """In each period, changes as `signal`, a series, did at that time on a random one of its `days`.

    It stays within what the series reached at that time of day. With `mean`, it takes the mean change instead.
    The output `_change` is the forecast that the mean change gives: from this period's value to the next one's.
    """

    kernel = _random_days
    elementwise = True  # so that both outputs are always written
    inputs = (Port("signal"),)
    outputs = (Port("", like="signal"), Port("_change", like="signal", relative=True))

    def __init__(self, days: Period | None = None, mean: bool = False) -> None:
        self._days, self._mean = days, mean

    def link(self, sources: Sequence[tuple[Component | None, Port]]) -> None:
        (source, port), *others = sources
        if others or not isinstance(source, Series):
            raise InputError(f"'{port.name}' has no days to draw from. Name weather, a tariff, a schedule or a series.")
        self._table, self._column = source.table, source.column_of(port)

    def course(self, output: Port, fed: Mapping[str, Course]) -> Course | None:
        table = self._table
        first, last = self._days or (0.0, math.inf)
        drawn = (table.times - first) % (table.period or DAY) < last - first
        if output.relative or not drawn.any():
            return None
        return Course(table.values[drawn, self._column], table.times[drawn])

    def keep_whole(self, output: Port) -> None:
        raise InputError(f"'{self.name}' draws fractions, and feeds an input of whole numbers. Use the series itself.")

    def open(self, placement: Placement) -> None:
        self._period = period = placement.period
        first, last = self._days or (0.0, self._table.period or DAY)
        periods = whole_multiple(DAY, period, f"For {self.label}, a day")
        days = whole_multiple(last - first, DAY, f"The days of {self.label}")
        if days * periods > MAX_VALUES:
            raise InputError(f"{self.label} would hold over {MAX_VALUES:,} values. Give it a longer `period`.")
        means = self._means(first + period * np.arange(days * periods))
        # Rolled, so that a column is a time of day whenever the days start.
        values = np.roll(means, round(first % DAY / period)).reshape(days, periods)
        changes = values - np.roll(values, 1)
        mean_changes = changes.mean(axis=0)
        self.tables = {
            "values": values,
            "changes": np.tile(mean_changes, (days, 1)) if self._mean else changes,
            "mean_changes": mean_changes,
            "lowest": values.min(axis=0),
            "highest": values.max(axis=0),
        }
        self._record = np.zeros(1, _DAYS)
        for field, array in self.tables.items():
            self._record[field] = array.ctypes.data
        self._record["days"], self._record["periods"] = days, periods
        placement.frames["data"] = self._record.ctypes.data

    def _means(self, starts: np.ndarray) -> np.ndarray:
        table, values = self._table, self._table.values[:, self._column]
        times = (starts[:, None] + self._period * (np.arange(_SAMPLES) + 0.5) / _SAMPLES) % table.period
        if table.held[self._column]:
            return values[np.searchsorted(table.times, times, side="right") - 1].mean(axis=1)
        return np.interp(times, table.times, values, period=table.period).mean(axis=1)

    def expected(self, value: float, times: np.ndarray) -> np.ndarray:
        """The path that the mean changes give from `value`, which holds at the first of the rising `times`."""
        numbers = (times / self._period + 1e-6).astype(int)
        periods = np.arange(numbers[0] + 1, numbers[-1] + 1) % len(self.tables["lowest"])
        columns = [self.tables[name] for name in ("mean_changes", "lowest", "highest")]
        path = [value]
        for change, lowest, highest in zip(*(column[periods].tolist() for column in columns), strict=True):
            path.append(min(max(path[-1] + change, lowest), highest))
        return np.array(path)[numbers - numbers[0]]
