"""Writing files so that a half-written one is never taken for a result."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cosim.base.errors import InputError


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` only once the block has ended well."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def reserve(path: Path, size: int) -> None:
    """Makes a file of zeros to map into memory. With holes in it, a full disk would show as a bus error."""
    path.write_bytes(bytes(size))


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
