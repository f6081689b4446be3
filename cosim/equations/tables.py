"""The standard library's tables, which the FMU constructs and lanes then use without it.

A table is a small struct that points to its data. The data of equal tables is kept once, taken from the instance that
made it. Each lane has its own copy of the struct in its row, where a snapshot finds it.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cosim.equations.externals import TABLES
from cosim.fmi.instances import Instances
from cosim.fmi.openmodelica import external_objects
from cosim.native.memory import view

_WORDS = {"CombiTimeTable": 19, "CombiTable1D": 10, "CombiTable2D": 9}
_EVENT_STATE = slice(12, 18)  # of a time table: where among its events it stands


class Tables:
    def __init__(
        self,
        tables: Sequence[Any],
        instances: np.ndarray,
        rows: np.ndarray,
        hosts: Instances,
        texts_of: Callable[[int], Sequence[float]],
    ) -> None:
        self._tables, self._instances, self._rows, self._hosts = tables, instances, rows, hosts
        self._texts_of = texts_of
        self._kept: dict[tuple[Any, ...], int] = {}

    def adopt(self, lane: int) -> int:
        """The lane's instance has just initialised."""
        row, objects = self._rows[lane], external_objects(self._instances[lane])
        for number, kind, slot, parameters in self._tables:
            pointer = view(objects + 8 * number, 1, np.int64)
            own, fresh = row[slot : slot + _WORDS[kind]].view(np.int64), int(pointer[0])
            kept = self._kept.setdefault((kind, number, *self._texts_of(lane), row[parameters].tobytes()), fresh)
            own[:] = view(kept, len(own), np.int64)
            own[_EVENT_STATE] = view(fresh, len(own), np.int64)[_EVENT_STATE]
            if kept == fresh:
                pointer[0] = 0  # or the instance's next reset would free it
        return 0

    def close(self) -> None:
        while self._kept:
            (kind, *_), table = self._kept.popitem()
            getattr(self._hosts.libraries[0].binary.dll, f"{TABLES}{kind}_close")(ctypes.c_void_p(table))
