"""Opening an FMU's zip archive without trusting it."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from cosim.base.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_FILES = 100_000
MAX_DESCRIPTION_BYTES = 512 * 2**20
DESCRIPTION = "modelDescription.xml"


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            _check(path, archive)
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{path} is not a readable FMU ({error}). Export or copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot unpack {path}: {error.strerror}.") from None


def _check(path: Path, archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    # zipfile never writes more than the size that a member declares.
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to more than {MAX_BYTES // 2**30} GB or {MAX_FILES:,} files. Export it with less in it."
        )
    for member in members:
        place = PureWindowsPath(member.filename)  # reads both kinds of slash
        if place.anchor or ".." in place.parts:
            raise InputError(f"{path} holds '{member.filename}', which would land outside its folder. Do not use it.")
    if DESCRIPTION not in archive.namelist():
        raise InputError(f"{path} is not an FMU: it has no {DESCRIPTION} at its top. Zip the folder's contents.")
    if archive.getinfo(DESCRIPTION).file_size > MAX_DESCRIPTION_BYTES:
        raise InputError(f"{path}: {DESCRIPTION} passes {MAX_DESCRIPTION_BYTES // 2**20} MB. Export fewer variables.")


def unpack(path: Path, folder: Path) -> None:
    """Unpacks what running needs."""
    with open_archive(path) as archive:
        for member in archive.infolist():
            member.filename = member.filename.replace("\\", "/")
            if not member.filename.startswith(("sources/", "documentation/")):
                file = Path(archive.extract(member, folder))
                if member.external_attr >> 16 & 0o100:  # some FMUs run a program that they carry
                    file.chmod(0o700)
