"""A supervised process that runs functions on request."""

import contextlib
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

import numpy as np

from cosim.beacons import Board
from cosim.durations import parse_duration
from cosim.errors import SimulationError, within

PATIENCE = "120s"
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 3.0
# Its input ends when the supervisor does, however that dies. The worker itself may be stuck by then.
_JANITOR = 'read -r line; kill -s KILL -- "-$1"; rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }'


class Worker:
    """Its temporary files, and any process that it starts, end with it.

    An FMU counts as hung when one call into it takes longer than COSIM_PATIENCE. `preload` names modules to import
    while the caller does something else.
    """

    def __init__(self, preload: Sequence[str] = ()) -> None:
        with within("COSIM_PATIENCE"):
            self._patience = parse_duration(os.environ.get("COSIM_PATIENCE") or PATIENCE)
        self.folder = Path(tempfile.mkdtemp(prefix="cosim-"))
        self._board = Board(self.folder, create=True)
        ours, theirs = socket.socketpair()
        # Libraries would each start a thread per core, for arrays too small to gain from it.
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        paths = {"TMPDIR": str(self.folder), "PYTHONPATH": os.pathsep.join(sys.path)}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "cosim.isolation.child", str(theirs.fileno()), str(self.folder), *preload],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=threads | os.environ | paths,
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "cosim-janitor", str(self._process.pid), self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._busy = [False]
        self._finalizer = weakref.finalize(self, _stop, self._process, janitor, self._board, self.folder, self._busy)

    @property
    def alive(self) -> bool:
        return self._finalizer.alive and self._process.poll() is None

    def call(self, function: Callable[..., Any], *arguments: Any, on_news: Callable[[Any], None] | None = None) -> Any:
        """`function(*arguments)` in the worker. `on_news` gets whatever the function passes to `tell`."""
        self._busy[0] = True
        try:
            self._connection.send((function, arguments))
            while (reply := self._receive())[0] == "news":
                if on_news:
                    on_news(reply[1])
        except (EOFError, ConnectionError):
            raise self._death() from None
        except BaseException:
            self._kill()  # its answer would be taken for that of the next call
            raise
        self._busy[0] = False
        if reply[0] == "error":
            raise reply[1]
        return reply[1]

    def _receive(self) -> tuple[str, Any]:
        beacons, seen, waited = self._board.beacons, None, 0.0
        while not self._connection.poll(_POLL_SECONDS):
            if self._process.poll() is not None:  # a process that the FMU started may hold the connection open
                raise EOFError
            still = (beacons["beats"] == seen) & (beacons["inside"] != 0)
            # Counted in polls, so that a suspended machine is not taken for a hang.
            seen, waited = beacons["beats"].copy(), (waited + _POLL_SECONDS) * still
            if np.max(waited) > self._patience:
                cause = f"it hung: one call took over {self._patience:g} s. If it is only slow, raise COSIM_PATIENCE"
                raise self._blame(np.argmax(waited, keepdims=True), cause)
        return self._connection.recv()

    def _death(self) -> SimulationError:
        status = self._process.wait()
        how = (
            f"it crashed ({signal.strsignal(-status)})" if status < 0 else f"it ended the process with status {status}"
        )
        beacons = self._board.beacons
        suspects = np.flatnonzero(beacons["suspect" if beacons["suspect"].any() else "inside"])
        error = self._blame(suspects, how) if len(suspects) else SimulationError("A worker process", how)
        self._kill()
        return error

    def _blame(self, slots: np.ndarray, cause: str) -> SimulationError:
        """Among several suspects, no lane is named."""
        suspects = self._board.beacons[slots]
        models = " or ".join(map(self._board.name, np.unique(suspects["model"])))
        lane, at = int(suspects["lane"][0]) if len(slots) == 1 else -1, float(suspects["time"].min())
        return SimulationError(models, cause, lane if lane >= 0 else None, None if math.isnan(at) else at)

    def _kill(self) -> None:
        _end(self._process, self._board, self._busy[0])

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _end(process: subprocess.Popen, board: Board, busy: bool) -> None:
    if busy and process.poll() is None and not board.beacons["inside"].any():
        # It may be running a compiler in a session of its own, which only it knows how to stop.
        process.send_signal(signal.SIGINT)
        deadline = time.monotonic() + _GRACE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _stop(process: subprocess.Popen, janitor: subprocess.Popen, board: Board, folder: Path, busy: list[bool]) -> None:
    _end(process, board, busy[0])
    shutil.rmtree(folder, ignore_errors=True)
    with janitor:
        janitor.kill()
