"""How many cores there are to share, and among how many lanes at most."""

import os

from cosim.base.errors import InputError

MAX_LANES = 100_000


def usable_cores() -> int:
    """The cores that this process may use. COSIM_THREADS overrides it."""
    if setting := os.environ.get("COSIM_THREADS"):
        if not setting.isdigit() or int(setting) < 1:
            raise InputError(f"COSIM_THREADS must be a whole number from 1 up, not '{setting}'.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
