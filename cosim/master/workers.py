"""The threads that share a system's lanes."""

import ctypes
import threading

import numpy as np

from cosim.base.cores import usable_cores
from cosim.native.memory import function_address, row_addresses
from cosim.native.threads import WORKER, serve_or_stop

MAX_THREADS = 16
_python = ctypes.PyDLL(None)
_python.PyThread_allocate_lock.restype = ctypes.c_void_p


class Workers:
    """Worker 0 is the calling thread."""

    def __init__(self, lanes: int, threads: int | None) -> None:
        self.count = count = max(1, min(lanes, threads or min(usable_cores(), MAX_THREADS)))
        edges = np.linspace(0, lanes, count + 1).astype(int)
        self.shards = np.repeat(np.arange(count), np.diff(edges))
        self.records = np.zeros(count, WORKER)
        self.records["first"], self.records["last"] = edges[:-1], edges[1:]
        self.records["wait"] = function_address(_python, "PyThread_acquire_lock_timed")
        self.records["release"] = function_address(_python, "PyThread_release_lock")
        self._threads: dict[int, threading.Thread] = {}
        for record, address in zip(self.records[1:], row_addresses(self.records)[1:].tolist(), strict=True):
            record["alarm"], record["never_released"] = _held_lock(), _held_lock()
            self._threads[address] = threading.Thread(target=serve_or_stop.call, args=(address,), daemon=True)
            self._threads[address].start()

    def leave_all_to_caller(self) -> None:
        self.count, self.records["last"][0] = 1, len(self.shards)

    def close(self) -> None:
        for address, thread in self._threads.items():
            serve_or_stop.call(-address)
            thread.join()
        for record in self.records[1:]:
            for lock in (record["alarm"], record["never_released"]):
                _python.PyThread_free_lock(ctypes.c_void_p(int(lock)))


def _held_lock() -> int:
    lock = _python.PyThread_allocate_lock()
    _python.PyThread_acquire_lock(ctypes.c_void_p(lock), 0)
    return lock
