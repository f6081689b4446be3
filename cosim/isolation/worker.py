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
import warnings
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

import numpy as np

from cosim.base.cores import usable_cores
from cosim.base.durations import parse_duration
from cosim.base.errors import ModelWarning, SimulationError, within
from cosim.base.processes import ProcessGroup
from cosim.base.scratch import explaining_full_disk, finalizer, scratch_root
from cosim.isolation.events import Event, Listener
from cosim.isolation.heartbeats import Board

PATIENCE = "120s"
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 3.0


class Closing:
    """Closed at the end of a `with` block."""

    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Worker(Closing):
    """Its temporary files, and any process that it starts, end with it.

    An FMU counts as hung when one call into it takes longer than COSIM_PATIENCE. `preload` names modules to import
    while the caller does something else.
    """

    def __init__(self, preload: Sequence[str] = ()) -> None:
        with within("COSIM_PATIENCE"):
            self._patience = parse_duration(os.environ.get("COSIM_PATIENCE") or PATIENCE)
        with explaining_full_disk(root := scratch_root()), contextlib.ExitStack() as on_failure:
            self.folder = Path(tempfile.mkdtemp(prefix="cosim-", dir=root))
            on_failure.callback(shutil.rmtree, self.folder)
            self._board = Board(self.folder, create=True)
            on_failure.pop_all()
        ours, theirs = socket.socketpair()
        # Libraries would each start a thread per core, for arrays too small to gain from it.
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        paths = {"TMPDIR": str(self.folder), "PYTHONPATH": os.pathsep.join(sys.path)}
        with theirs:
            command = [sys.executable, "-P", "-m", "cosim.isolation.child", str(theirs.fileno()), str(self.folder)]
            options = {"pass_fds": [theirs.fileno()], "env": threads | os.environ | paths}
            self._process = _Child([*command, *preload], self.folder, **options)
        self._connection = Connection(ours.detach())
        self.given_up = False  # it is closed, or its end has been reported
        self._finalizer = finalizer(self, self._process.stop, self._board, self.folder)

    @property
    def alive(self) -> bool:
        return self._finalizer.alive and self._process.poll() is None

    def call(self, function: Callable[..., Any], *arguments: Any, on_event: Listener | None = None) -> Any:
        """`function(*arguments)` in the worker, on the caller's cores. `on_event` gets what the function emits.

        That includes each `ModelWarning`. Without `on_event`, those are raised here as the call ends.
        """
        events: list[Event | ModelWarning] = []
        try:
            return self._exchange(function, arguments, on_event or events.append)
        finally:
            for event in events:
                if isinstance(event, ModelWarning):
                    warnings.warn(event, stacklevel=2)

    def _exchange(self, function: Callable[..., Any], arguments: Any, on_event: Listener) -> Any:
        if self._process.poll() is not None:
            raise self._death(" between two steps or calls")
        request, self._process.busy = (function, arguments, usable_cores()), True
        try:
            self._connection.send(request)
            while (reply := self._receive())[0] == "event":
                on_event(reply[1])
        except (EOFError, ConnectionError):
            raise self._death() from None
        except BaseException:
            self._kill()  # its answer would be taken for that of the next call
            raise
        self._process.busy = False
        if reply[0] == "error":
            raise reply[1]
        return reply[1]

    def _receive(self) -> tuple[str, Any]:
        heartbeats, seen, waited = self._board.heartbeats, None, 0.0
        while not self._connection.poll(_POLL_SECONDS):
            if self._process.poll() is not None:  # a process that the FMU started may hold the connection open
                raise EOFError
            still = (heartbeats["beats"] == seen) & (heartbeats["inside"] != 0)
            # Counted in polls, so that a suspended machine is not taken for a hang.
            seen, waited = heartbeats["beats"].copy(), (waited + _POLL_SECONDS) * still
            if np.max(waited) > self._patience:
                cause = f"it hung: one call took over {self._patience:g} s. If it is only slow, raise COSIM_PATIENCE"
                raise self._failure(np.argmax(waited, keepdims=True), cause)
        return self._connection.recv()

    def _death(self, when: str = "") -> SimulationError:
        status = self._process.wait()
        if status >= 0:
            how = f"it ended the process with status {status}{when}"
        elif -status in (signal.SIGKILL, signal.SIGTERM):
            how = f"it was killed{when}, by another program or for lack of memory ({signal.strsignal(-status)})"
        else:
            how = f"it crashed ({signal.strsignal(-status)}){when}"
        heartbeats = self._board.heartbeats
        suspects = np.flatnonzero(heartbeats["suspect" if heartbeats["suspect"].any() else "inside"])
        error = self._failure(suspects, how) if len(suspects) else SimulationError("A worker process", how)
        self._kill()
        return error

    def _failure(self, slots: np.ndarray, cause: str) -> SimulationError:
        """Among several suspects, no lane is named."""
        suspects = self._board.heartbeats[slots]
        models = " or ".join(map(self._board.name, np.unique(suspects["model"])))
        lane, at = int(suspects["lane"][0]) if len(slots) == 1 else -1, float(suspects["time"].min())
        return SimulationError(models, cause, lane if lane >= 0 else None, None if math.isnan(at) else at)

    def remove_if_killed(self, draft: Path) -> None:
        """For one file of the supervisor's own, outside `folder`."""
        (self.folder / "draft").symlink_to(draft.absolute())

    def _kill(self) -> None:
        self.given_up = True
        self._process.end(self._board)

    def close(self) -> None:
        self.given_up = True
        self._finalizer()


class _Child(ProcessGroup):
    busy = False  # with a call

    def end(self, board: Board) -> None:
        if self.busy and self.poll() is None and not board.heartbeats["inside"].any():
            # It may be running a compiler in a session of its own, which only it knows how to stop.
            self.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(_GRACE_SECONDS)
        self.kill_all()

    def stop(self, board: Board, folder: Path) -> None:
        self.end(board)
        shutil.rmtree(folder, ignore_errors=True)
        self.stop_reaper()
