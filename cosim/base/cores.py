"""How many cores there are to share, and among how many lanes at most."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cosim.base.errors import InputError

MAX_LANES = 100_000
_limit = ContextVar("core_limit", default=0)


@contextmanager
def core_limit(cores: int) -> Iterator[None]:
    """Within it, systems that are given no number of threads share this many cores."""
    token = _limit.set(cores)
    try:
        yield
    finally:
        _limit.reset(token)


def usable_cores() -> int:
    """The cores that this process may use. COSIM_THREADS overrides it, and `core_limit` overrides that."""
    if limit := _limit.get():
        return limit
    if setting := os.environ.get("COSIM_THREADS"):
        if not setting.isdigit() or int(setting) < 1:
            raise InputError(f"COSIM_THREADS must be a whole number from 1 up, not '{setting}'.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
