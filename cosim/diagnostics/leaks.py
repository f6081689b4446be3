"""The checks that a long training will not run out of memory or of file descriptors."""

import ctypes
import mmap
from pathlib import Path

from cosim.diagnostics.identification import Finding, Identified

MAX_LEAK_BYTES = 200  # a step: 2 GB over a long training of ten million steps
_LEAST_GROWTH = 2**20
_SHORT_EPISODES = 4


def _resident_bytes() -> int:
    ctypes.CDLL(None).malloc_trim(0)  # or a leak would hide in memory that the heap holds in reserve
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def memory_is_flat(identified: Identified) -> Finding:
    rows = identified.random_episode()
    with identified.open() as plant:
        for _ in range(2):
            identified.bench.play(plant, rows)
        before, episodes = _resident_bytes(), identified.affordable_episodes(plant, 200)
        for _ in range(episodes):
            identified.bench.play(plant, rows)
        growth, steps = _resident_bytes() - before, episodes * len(rows)
    # The growth itself differs from run to run, so only its side of the limit is told.
    limit = max(_LEAST_GROWTH, MAX_LEAK_BYTES * steps)
    side = "under" if growth < limit else "over"
    return (
        growth < limit,
        f"it grew by {side} {limit / 1e6:.1f} MB in {steps:,} steps and {episodes} reset{'s' * (episodes > 1)}",
    )


def _open_descriptors() -> int:
    return len(list(Path("/proc/self/fd").iterdir()))


def files_are_closed(identified: Identified) -> Finding:
    """Counted once the plant is closed, since only then are the files closed that we close for the FMU."""
    rows, before = identified.random_episode()[:2], _open_descriptors()
    with identified.open() as plant:
        for _ in range(_SHORT_EPISODES):
            identified.bench.play(plant, rows)
    left = _open_descriptors() - before
    if left < _SHORT_EPISODES:
        return True, f"no descriptors pile up in {_SHORT_EPISODES} episodes"
    cure = "Close them in the model's external code, or raise `ulimit -n` above what all episodes will leave"
    return False, f"{left} descriptors stay open after {_SHORT_EPISODES} episodes of {len(rows)} steps. {cure}"
