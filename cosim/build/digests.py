"""Hashes of source trees, and a memory that spares reading files which have not changed."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cosim.base.errors import InputError
from cosim.base.files import write_whole
from cosim.base.paths import user_cache

MAX_FILES = 200_000
# File systems stamp coarsely, so a file this young could change again and keep its stamp.
SETTLING_NS = 2 * 10**9


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def package_files(root: Path) -> dict[str, str]:
    """The files that make up a .mo file or a package, as {name within it: path}.

    Folders that are neither sub-packages nor Resources are no part of it, so results may be kept beside the sources.
    """
    if root.is_file():
        return {"": str(root)}
    files = {}
    for path in _walk(str(root), root.name == "Resources"):
        files[path[len(str(root)) :]] = path
        if len(files) > MAX_FILES:
            raise InputError(f"{root} holds more than {MAX_FILES} files. Move those that the model does not need.")
    return files


def _walk(folder: str, in_resources: bool, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    if not (in_resources or any(entry.name == "package.mo" for entry in entries)):
        return
    for entry in entries:
        if entry.is_dir():
            link = (os.path.realpath(entry.path),) if entry.is_symlink() else ()
            if not link or link[0] not in ancestors:
                yield from _walk(entry.path, in_resources or entry.name == "Resources", ancestors + link)
        elif entry.is_file() and (in_resources or entry.name.endswith(".mo")):
            yield entry.path


def package_digest(root: Path) -> str:
    """A hash of the contents of a .mo file or a package, wherever it lies."""
    files = package_files(root)
    return remembered(f"hash of {root}", files, lambda: digest_of({name: file_digest(files[name]) for name in files}))


def remembered(question: str, files: Mapping[str, str], answer: Callable[[], Any]) -> Any:
    """The JSON value `answer()`, worked out again only when one of `files` has been touched."""
    stamps = {
        path: (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino)
        for path in files.values()
        for status in [os.stat(path)]  # noqa: PTH116 (several times quicker than Path on a large library)
    }
    note = user_cache() / "notes" / digest_of([question, stamps])
    with suppress(OSError, ValueError):
        return json.loads(note.read_bytes())
    settled = all(time.time_ns() - stamp[0] > SETTLING_NS for stamp in stamps.values())
    value = answer()
    if settled:
        with suppress(InputError):  # a read-only cache costs time, not the result
            write_whole(note, json.dumps(value))
    return value
