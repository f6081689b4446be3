"""Finds OpenModelica, or fetches it into the user's cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cosim.build.digests import remembered
from cosim.errors import InputError
from cosim.folders import user_cache

FETCHED_VERSION = "1.26.3"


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
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from filelock import FileLock

    home = _fetched_home()
    if " " in str(home):
        raise InputError(
            f"No OpenModelica found, and its C compiler cannot work from {home}. "
            "Set COSIM_CACHE to a folder without spaces."
        )
    print(f"No OpenModelica found: fetching {FETCHED_VERSION} (about 400 MB, once) into {home}", file=sys.stderr)
    with FileLock(f"{home}.lock"):
        # Conda packages hold their own path, so the folder cannot be filled elsewhere and then renamed.
        if not (home / "complete").exists():
            shutil.rmtree(home, ignore_errors=True)
            try:
                with ThreadPoolExecutor(1) as pool:  # In a notebook, this thread already runs an event loop.
                    pool.submit(asyncio.run, _install(home)).result()
            except Exception as error:
                raise InputError(
                    f"Could not fetch OpenModelica: {error}\nCheck the network, or install it and put omc on PATH."
                ) from error
            (home / "complete").touch()
    return home / "bin" / "omc"


async def _install(home: Path) -> None:
    import rattler

    packages = [f"omcompiler=={FETCHED_VERSION}", "ccache"]
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, home, show_progress=False)
