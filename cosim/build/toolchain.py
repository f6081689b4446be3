"""Finds OpenModelica, or fetches it into the user's cache; likewise the libraries that old FMUs need."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cosim.base.errors import InputError
from cosim.base.paths import user_cache
from cosim.build.digests import remembered

FETCHED_VERSION = "1.26.3"
# JModelica's and Modelon's FMUs link to these. Each has its package on conda-forge.
_OLD_LIBRARIES = {"libgfortran.so.3": "libgfortran 3.*", "libgfortran.so.4": "libgfortran4"}


def _fetched_home() -> Path:
    return user_cache() / f"openmodelica-{FETCHED_VERSION}"


def find_compiler() -> Path | None:
    """The omc beside this Python, in OPENMODELICAHOME, on PATH or fetched earlier, whichever comes first."""
    folders = [str(Path(sys.executable).parent)]
    if home := os.environ.get("OPENMODELICAHOME"):
        folders.append(str(Path(home, "bin")))
    folders += os.get_exec_path()
    if (_fetched_home() / "complete").exists():
        folders.append(str(_fetched_home() / "bin"))
    found = shutil.which("omc", path=os.pathsep.join(folders))
    return Path(found).resolve() if found else None


def tool_path(omc: Path) -> str:
    """The PATH of a build: the tools that came with omc are first."""
    return os.pathsep.join([str(omc.parent), *os.get_exec_path()])


def compiler_version() -> str:
    """The version that a build would use. It fetches nothing, and asks each omc only once."""
    omc = find_compiler()
    if omc is None:
        return FETCHED_VERSION

    def ask() -> str:
        try:
            reply = subprocess.run([omc, "--version"], capture_output=True, text=True, timeout=60, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            raise InputError(f"{omc} does not run ({error}). Repair or remove that OpenModelica.") from None
        return reply.stdout.strip().removeprefix("OpenModelica ").removeprefix("v").removesuffix("-cmake")

    return remembered("version", {"omc": str(omc)}, ask)


def require_compiler() -> Path:
    return find_compiler() or _fetch_compiler()


def _fetch_compiler() -> Path:
    home = _fetched_home()
    if " " in str(home):
        raise InputError(
            f"No OpenModelica found, and its C compiler cannot work from {home}. "
            "Set COSIM_CACHE to a folder without spaces."
        )
    print(f"No OpenModelica found: fetching {FETCHED_VERSION} (about 400 MB, once) into {home}", file=sys.stderr)
    _fetch("OpenModelica", [f"omcompiler=={FETCHED_VERSION}", "ccache"], home, "install it and put omc on PATH")
    return home / "bin" / "omc"


def fetched_library(name: str) -> Path | None:
    """A compiler's old run-time library that FMUs of its day need and systems no longer have; None for any other."""
    if name not in _OLD_LIBRARIES:
        return None
    home = user_cache() / name
    if not (home / "complete").exists():
        print(f"No {name} found: fetching it (once) into {home}", file=sys.stderr)
        _fetch(name, [_OLD_LIBRARIES[name]], home, "install it and add its folder to LD_LIBRARY_PATH")
    return home / "lib" / name


def _fetch(title: str, packages: list[str], home: Path, other_cure: str) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from filelock import FileLock

    try:
        with FileLock(f"{home}.lock"):
            # Conda packages hold their own path, so the folder cannot be filled elsewhere and then renamed.
            if not (home / "complete").exists():
                shutil.rmtree(home, ignore_errors=True)
                with ThreadPoolExecutor(1) as pool:  # In a notebook, this thread already runs an event loop.
                    pool.submit(asyncio.run, _install(packages, home)).result()
                (home / "complete").touch()
    except Exception as error:
        raise InputError(f"Could not fetch {title}: {error}\nCheck the network, or {other_cure}.") from error


async def _install(packages: list[str], home: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, home, show_progress=False)
