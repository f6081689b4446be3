"""Finds the Modelica libraries that a user's model needs, and installs one when asked to."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cosim.base.errors import InputError
from cosim.base.paths import MODELICA, is_writable, user_cache
from cosim.build.outline import Outline, main_file, outline
from cosim.build.session import HOME_LIBRARIES, run_commands
from cosim.build.syntax import checked_name, literal, quoted

SERVICES = MODELICA / "ModelicaServices"


def library_cache() -> Path:
    return user_cache() / "libraries"


def is_source(path: Path) -> bool:
    return main_file(path).is_file() and main_file(path).suffix.lower() == ".mo"


def search_path() -> list[Path]:
    listed = [os.environ.get(name, "").split(os.pathsep) for name in ("MODELICAPATH", "OPENMODELICALIBRARY")]
    folders = [folder for entries in listed for folder in entries if folder] + ["~/.openmodelica/libraries"]
    return [*(Path(folder).expanduser().absolute() for folder in folders), library_cache(), MODELICA]


def find_libraries(
    source: Path, contents: Outline, given: Sequence[Path], provided: Collection[str] = ()
) -> tuple[list[Path], dict[str, str]]:
    """The libraries to load before `source`, and {name: version} of those asked for and not found in that version.

    Each of `given` is a library or a folder of libraries. The names in `provided` are loaded some other way.
    """
    shelves = [_given_libraries(path.resolve()) for path in given] + [
        *map(_libraries_in, [source.parent, *search_path()])
    ]
    available: dict[str, list[Path]] = {}
    for shelf in shelves:
        for name, path in shelf:
            available.setdefault(name, []).append(path)
    # The one that comes with the standard library is a pattern for tools to fill in, and cannot resolve a URI.
    available[SERVICES.name] = [SERVICES]

    found, missing = [], {}
    settled = {*provided, *contents.top_names}
    needs = _needs(contents, available)
    while needs:
        name, wanted = needs.pop(0)
        if name in settled:
            continue
        settled.add(name)
        if name not in available:
            missing[name] = wanted
            continue
        path = max(available[name], key=lambda path: _fitness(path, wanted))
        if not _fitness(path, wanted)[1]:
            missing[name] = wanted
        heading = outline(main_file(path))
        if heading.top_names & contents.top_names:  # An old copy beside the source must not replace its classes.
            continue
        settled |= heading.top_names
        found.append(path)
        # A released library lists what it uses, which spares reading the whole of it.
        needs += list(heading.uses.items()) if heading.version and heading.uses else _needs(outline(path), available)
    return found[::-1], missing


def _needs(contents: Outline, available: Collection[str]) -> list[tuple[str, str]]:
    return [*contents.uses.items(), *((name, "") for name in contents.foreign_names if name in available)]


def _given_libraries(path: Path) -> Iterator[tuple[str, Path]]:
    if is_source(path):
        library = path.parent if path.name == "package.mo" else path
        yield from ((name, library) for name in sorted(outline(main_file(library)).top_names))
    elif path.is_dir():
        yield from _libraries_in(path)
    else:
        raise InputError(
            f"There is no library at {path}. Give the path of a package folder, a .mo file or a folder of those."
        )


def _libraries_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """By Modelica's convention they are named like `Buildings`, `Buildings 12.0.0` or `Complex 4.0.0.mo`."""
    with suppress(OSError), os.scandir(folder) as listing:
        for entry in sorted(listing, key=lambda entry: entry.name):
            if entry.name.endswith(".mo") or os.access(f"{entry.path}/package.mo", os.R_OK):
                yield entry.name.removesuffix(".mo").partition(" ")[0], Path(entry.path)


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version)), 0, 0, 0][:3]


def _fitness(library: Path, wanted: str) -> tuple[bool, bool, list[int]]:
    """Is it that version? Can it stand in for it? How new is it? With no version wanted, the first found wins."""
    version = outline(main_file(library)).version
    if not (wanted and version):
        return False, True, []
    has, needs = _numbers(version), _numbers(wanted)
    return has == needs, has[0] == needs[0] and has >= needs, has


def install_library(name: str, version: str = "") -> list[Path]:
    """Downloads a library and those it uses from OpenModelica's package index, and returns their folders.

    COSIM_LIBRARY_INDEX may name a local index.json to use in its place.
    """
    install = (
        f"installPackage({checked_name(name, 'library')}, {quoted(version)}, exactMatch={literal(name, bool(version))})"
    )
    if not is_writable(library_cache()):
        raise InputError(f"Cannot install {name}, since {library_cache()} cannot be written. Set COSIM_CACHE.")
    # omc installs into its home. Libraries move out of there whole, so a broken download leaves nothing.
    with TemporaryDirectory(dir=library_cache(), prefix=".partial-") as home:
        downloads = Path(home, HOME_LIBRARIES)
        downloads.mkdir(parents=True)
        if index := os.environ.get("COSIM_LIBRARY_INDEX"):
            try:
                shutil.copyfile(index, downloads / "index.json")
            except OSError as error:
                raise InputError(f"COSIM_LIBRARY_INDEX must name an index.json: {error}") from None
        steps = [f"setModelicaPath({quoted(f'{downloads}/')})", install]
        succeeded, messages = run_commands(f"Installing {name}", steps, Path(home))
        if not succeeded:
            raise InputError(
                f"OpenModelica could not install {f'{name} {version}'.strip()}:\n{messages}\n"
                "Check the name, the version and the network, or download it and add its folder to MODELICAPATH."
            )
        installed = []
        for _, download in _libraries_in(downloads):
            installed.append(library_cache() / download.name)
            if not installed[-1].exists():
                download.rename(installed[-1])
        return installed
