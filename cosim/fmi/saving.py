"""Taking an FMU's instance back to an earlier moment: by its own state functions, or by doing again what it did."""

import ctypes
from typing import NamedTuple

import numpy as np

from cosim.fmi.library import Library
from cosim.native.fmu import HISTORY_HEAD, operate_fmu
from cosim.native.instance import WARNING
from cosim.native.memory import Record, row_addresses, view

MAX_REPLAYED_STEPS, _MAX_HISTORY_BYTES = 100_000, 64 * 2**20
_Address, _Size = ctypes.c_void_p, ctypes.c_size_t
_Operate = ctypes.CFUNCTYPE(ctypes.c_int32, *[_Size] * 4)


class History:
    """Each operation of each lane's episode, with its time, step and inputs. Only the rows in use take memory."""

    def __init__(self, instances: np.ndarray, input_count: int) -> None:
        width = HISTORY_HEAD + input_count
        self.length = min(MAX_REPLAYED_STEPS, _MAX_HISTORY_BYTES // (8 * width * len(instances)))
        self._instances, self._rows = instances, np.zeros((len(instances), max(self.length, 1), width))
        instances["history"], instances["history_length"] = row_addresses(self._rows), self.length

    def of(self, lane: int) -> np.ndarray | None:
        """None once the episode has outgrown it, or its states were set."""
        count = self._instances["operations"][lane]
        return self._rows[lane, :count].copy() if count <= self.length else None

    def put(self, lane: int, rows: np.ndarray | None) -> None:
        if rows is not None:
            self._rows[lane, : len(rows)] = rows


def replay(frame: Record, rows: np.ndarray) -> bool:
    own = np.array([frame])
    inputs, operate = view(frame["inputs"], frame["input_count"]), _Operate(operate_fmu.address)
    for row in rows:
        (own["operation"], own["time"], own["step"]), inputs[:] = row[:HISTORY_HEAD], row[HISTORY_HEAD:]
        if operate(own.ctypes.data, 0, 0, 0):
            return False
    return True


class OwnState(NamedTuple):
    """The FMU's functions for it, on one instance."""

    library: Library
    handle: int

    def _call(self, name: str, *arguments: object) -> bool:
        status = self.library.call(
            name if self.library.version == 2 else name.replace("state", "State").replace("DeS", "Des"),
            self.handle,
            *arguments,
        )
        return status is not None and status <= WARNING

    def save(self) -> bytes | None:
        state, size = _Address(), _Size()
        if not self._call("GetFMUstate", ctypes.byref(state)):
            return None
        worked = self._call("SerializedFMUstateSize", state, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        worked = worked and self._call("SerializeFMUstate", state, content, size)
        self._call("FreeFMUstate", ctypes.byref(state))
        return content.raw if worked else None

    def load(self, content: bytes) -> bool:
        state = _Address()
        if not self._call("DeSerializeFMUstate", content, _Size(len(content)), ctypes.byref(state)):
            return False
        worked = self._call("SetFMUstate", state)
        self._call("FreeFMUstate", ctypes.byref(state))
        return worked
