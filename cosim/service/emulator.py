"""What a test needs of the building that it runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cosim.base.ports import Port
from cosim.data import Table
from cosim.master.system import System

KPIS = ("tdis_tot", "idis_tot", "ener_tot", "cost_tot", "emis_tot", "pele_tot", "pgas_tot", "pdih_tot")


class Period(NamedTuple):
    start: float
    warmup: float
    end: float


class Emulator:
    """A `system` of one lane, which drives `inputs` and whose record starts with `measurements`.

    A row of results is the time, then that record, then what was driven.
    """

    name: str
    system: System
    inputs: Sequence[Port]
    measurements: Sequence[Port]
    in_force: Mapping[str, int]  # where the record has the value that an input's signal took, overwritten or not
    forecasts: Mapping[str, tuple[Table, str]]  # each point's table and column
    periods: Mapping[str, Period]
    prices: Sequence[str] = ()
    first: Period
    step: float

    def start(self, time: float, warmup: float) -> None:
        """With nothing overwritten."""
        raise NotImplementedError

    def samples(self, length: float) -> int:
        """How many even steps a span of time takes."""
        raise NotImplementedError

    def run(self, ends: np.ndarray) -> np.ndarray:
        """Those steps, and the record after each."""
        return self.system.run(len(ends))[:, 0]

    def begin_kpis(self) -> None:
        """The next rows that `kpis` gets are those of a new test."""

    def kpis(self, rows: np.ndarray, price: str | None) -> dict[str, float | None]:
        """From all rows since the warm-up's end."""
        raise NotImplementedError
