"""Where temporary files go, which include the libraries that are loaded from them."""

import errno
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cosim.base.errors import InputError
from cosim.base.paths import user_cache

AMPLE_BYTES = 256 * 2**20  # for a large FMU, with a copy of its library for each thread
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def scratch_root() -> Path:
    """The `dir` to give `tempfile`: the usual one, or one in the user's cache if that is short of room or `noexec`."""
    places, rooms = [], []
    for find in (lambda: Path(tempfile.gettempdir()), lambda: user_cache() / "scratch"):
        with suppress(OSError):
            place = find()
            place.mkdir(parents=True, exist_ok=True)
            disk = os.statvfs(place)
            if disk.f_flag & os.ST_NOEXEC or not os.access(place, os.W_OK) or (disk.f_files and not disk.f_favail):
                continue
            room = disk.f_bavail * disk.f_frsize if disk.f_blocks else AMPLE_BYTES  # some disks state no size
            if room >= AMPLE_BYTES:
                return place
            places.append(place)
            rooms.append(room)
    if not any(rooms):
        raise InputError(
            f"Both the temporary folder and {user_cache()} are full, read-only or mounted noexec. "
            "Set TMPDIR to a folder with room, from which code may run."
        )
    return places[rooms.index(max(rooms))]


def finalizer(owner: object, clean_up: Callable[..., object], *arguments: object) -> weakref.finalize:
    """As `weakref.finalize`, but not in a forked child, which would take away what its parent still uses."""
    process = os.getpid()
    return weakref.finalize(owner, lambda: os.getpid() == process and clean_up(*arguments))


@contextmanager
def explaining_full_disk(folder: str | Path) -> Iterator[None]:
    """`folder` is blamed where the error names no file."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        place = error.filename2 or error.filename or folder
        raise InputError(f"Cannot write to {place}: {error.strerror}. Make room, or set TMPDIR elsewhere.") from None
