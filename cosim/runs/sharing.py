"""Work that several jobs of a run need, such as a search that all seeds share, done by the first that asks."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from cosim.base.files import write_whole

_folders: list[Path] = []  # that of the job under way


@contextmanager
def sharing_in(folder: Path) -> Iterator[None]:
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.pop()


def once(basis: str, compute: Callable[[], Any]) -> Any:
    """What `compute` gives, which JSON must hold. `basis` is all that it depends on. Outside a run, no memory."""
    if not _folders:
        return compute()
    file = _folders[-1] / f"{hashlib.sha256(basis.encode()).hexdigest()[:24]}.shared"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            write_whole(file, json.dumps(compute()))
        return json.loads(file.read_text(encoding="utf-8"))
