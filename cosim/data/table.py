"""Signals over time, as plain arrays."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from cosim.errors import InputError, suggest


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of numbers on a shared time axis. Left out, `units` are unknown and every column is held."""

    times: np.ndarray  # seconds, strictly rising
    names: tuple[str, ...]
    values: np.ndarray  # (rows, columns)
    units: tuple[str, ...] = ()  # "" if unknown
    held: tuple[bool, ...] = ()  # True: a value holds until the next row. False: linear between rows
    period: float | None = None  # repeats after so many seconds; the last row then leads to the first
    origin: datetime | None = None  # the stamp of times == 0, for files with dates

    def __post_init__(self) -> None:
        columns = len(self.names)
        object.__setattr__(self, "times", np.asarray(self.times, dtype=np.float64))
        object.__setattr__(self, "values", np.asarray(self.values, dtype=np.float64))
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "units", tuple(self.units) or ("",) * columns)
        object.__setattr__(self, "held", tuple(self.held) or (True,) * columns)
        if self.values.shape != (len(self.times), columns) or not len(self.units) == len(self.held) == columns:
            raise InputError(f"A table of {len(self.times)} times and {columns} names needs values of that shape.")

    def column(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise InputError(f"The table has no column '{name}'. {suggest(name, self.names)}")
        return self.values[:, self.names.index(name)]
