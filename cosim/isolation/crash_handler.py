"""Finding out, in a process that is going down, which of its threads brought it down."""

import ctypes
import os
import signal
import time

from cosim.isolation.heartbeats import board

_FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
_WAIT_SECONDS = 1.0
_EXIT_HANDLERS = 64
_libc = ctypes.CDLL(None)


def _mark_suspects() -> None:
    """Holds up the failing thread. The others clear themselves by moving on."""
    heartbeats, deadline = board().heartbeats, time.monotonic() + _WAIT_SECONDS
    beats, suspects = heartbeats["beats"].copy(), heartbeats["inside"] != 0
    while suspects.sum() > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
        suspects &= (heartbeats["inside"] != 0) & (heartbeats["beats"] == beats)
    heartbeats["suspect"] = suspects


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def _on_signal(number: int) -> None:
    _mark_suspects()
    _libc.signal(number, ctypes.c_void_p(signal.SIG_DFL))
    os.kill(os.getpid(), number)


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)
def _on_exit(_: int, status: int) -> None:
    _mark_suspects()
    os._exit(status)


def listen() -> None:
    """As C handlers, since Python's own would run later and in the main thread. The process must end by `_exit`."""
    for number in _FATAL_SIGNALS:
        _libc.signal(number, _on_signal)
    # The latest exit handlers run first, and ours must come before those that free the compiled loop.
    board().before_first_call.append(_catch_exit)


def _catch_exit() -> None:
    # Threads that exit at once share out the handlers, and one that got past them would unload libraries in use.
    for _ in range(_EXIT_HANDLERS):
        _libc.__cxa_atexit(_on_exit, None, None)
