"""Noticing edits that would mix two versions of the user's code or data in one run."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from cosim.base.errors import ModelWarning
from cosim.base.packages import PRODUCT, PRODUCT_FOLDER
from cosim.base.paths import MODELICA, SCENARIOS, fmu_cache, user_cache
from cosim.build.digests import file_digest

_journals: list["_Journal"] = []  # that of the job under way
_add_audit_hook = cache(sys.addaudithook)  # once, since a hook cannot be removed


class Watch:
    """The files that a run depends on, as they were when it started."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._stamps = {file: _stamp(file) for file in files}

    def changes(self) -> Iterator[ModelWarning]:
        for file, stamp in self._stamps.items():
            if _stamp(file) != stamp:
                text = "it changed while the run was under way, so jobs may have read different versions. Run it again."
                yield ModelWarning(file.name, "changed", text)


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_size, status.st_mtime_ns
    return None


class _Journal:
    """A line for each of the user's files that a job opens: its path, and its hash unless the job writes to it."""

    def __init__(self, path: Path, folders: Iterable[Path], run: Path) -> None:
        system = sys.prefix, sys.base_prefix, "/proc", "/sys", os.environ.get("TMPDIR", "/dev")
        product = [*(PRODUCT_FOLDER / package for package in PRODUCT), MODELICA, SCENARIOS, fmu_cache(), user_cache()]
        self._path, self._folders = path, [folder.absolute() for folder in folders]
        self._others: list[str | Path] = [*system, *product, run]
        self._seen: set[tuple[str, bool]] = set()

    def note(self, name: str, written: bool) -> None:
        with suppress(ValueError):
            name = name if written else source_from_cache(name)
        if (name := os.path.abspath(name), written) in self._seen:  # noqa: PTH100 (it also takes out "..")
            return
        self._seen.add((name, written))
        file = Path(name)
        if file.suffix in (".mo", ".fmu") or not file.is_file() or any(map(file.is_relative_to, self._others)):
            return  # FMUs have hashes of their own
        if any(file.is_relative_to(top) and "/." not in f"/{file.relative_to(top)}" for top in self._folders):
            with suppress(OSError):  # it must not become the failure of the user's `open`
                line = json.dumps([name, None if written else file_digest(file)])
                self._path.parent.mkdir(exist_ok=True)
                with self._path.open("a", encoding="utf-8") as journal:
                    print(line, file=journal)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _journals and not isinstance(arguments[0], int):
        _journals[0].note(os.fsdecode(arguments[0]), bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))


@contextmanager
def noting_files(journal: Path, folders: Iterable[Path], run: Path) -> Iterator[None]:
    """Notes what is opened under `folders`: late imports, and files that no setting names."""
    _add_audit_hook(_audit)
    _journals[:] = [_Journal(journal, folders, run)]
    try:
        yield
    finally:
        _journals.clear()


def are_as_noted(journals: Iterable[Path]) -> bool:
    """Whether all that the jobs only read is still the same."""
    noted: dict[str, set[str | None]] = {}
    for line in (line for journal in journals for line in journal.read_text(encoding="utf-8").splitlines()):
        with suppress(ValueError):  # a kill may have cut it short
            name, digest = json.loads(line)
            noted.setdefault(name, set()).add(digest)
    try:
        return all(None in digests or digests == {file_digest(Path(name))} for name, digests in noted.items())
    except OSError:
        return False
