"""Creates .venv/, a conda-forge environment with OpenModelica, and installs the project there. Needs no conda."""

import hashlib
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
# conda-forge's C compiler cannot work from a path with a space. There, .venv is a link into the user's cache.
ELSEWHERE = Path.home() / ".cache" / "building-cosim" / f"venv-{hashlib.sha256(bytes(ROOT)).hexdigest()[:12]}"
PREFIX = ELSEWHERE if " " in str(ROOT) else VENV
CONDA_LIST = ROOT / "requirements-conda.txt"
PIP_LIST = ROOT / "requirements.txt"
PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-warn-script-location"]
# The user's own packages must neither stand in for ours nor receive them.
ISOLATED = {"PYTHONNOUSERSITE": "1", "PYTHONPATH": "", "PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"}


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, check=True, env={**os.environ, **ISOLATED, "PIP_ROOT_USER_ACTION": "ignore", **variables})


def install_conda_packages() -> None:
    """Runs this file again with py-rattler, which is installed for the moment in a scratch folder."""
    print("Setting up .venv/ with OpenModelica, PyFMI and torch (about 1 GB to download, once).", flush=True)
    with TemporaryDirectory() as scratch:
        python = Path(sys.executable)
        if not find_spec("pip"):
            venv.create(Path(scratch, "venv"), with_pip=True, symlinks=True)
            python = Path(scratch, "venv", "bin", "python")
        packages = str(Path(scratch, "packages"))
        run(python, *PIP_INSTALL, "--target", packages, "-c", PIP_LIST, "py-rattler", PYTHONNOUSERSITE="")
        run(python, __file__, "--conda", PYTHONPATH=packages)


async def solve_and_link() -> None:
    import rattler

    wanted = [line for line in CONDA_LIST.read_text().splitlines() if line and not line.startswith("#")]
    present = [rattler.PrefixRecord.from_path(path) for path in PREFIX.glob("conda-meta/*.json")]
    records = await rattler.solve(
        ["conda-forge"], wanted, locked_packages=present, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, PREFIX, show_progress=sys.stderr.isatty())


def install_pip_packages() -> None:
    print("Installing the Python packages and the project.", flush=True)
    run(PREFIX / "bin" / "python", *PIP_INSTALL, "-r", PIP_LIST, "--editable", ROOT)
    # Imported first, pip's pyarrow would load the system's C++ library, which may be too old for conda's SciPy.
    packages = next(PREFIX.glob("lib/python3.*/site-packages"))
    (packages / "own-libstdc++.pth").write_text('import ctypes; ctypes.CDLL("libstdc++.so.6")\n')


def main() -> None:
    if PREFIX != VENV and not os.path.lexists(VENV):
        VENV.symlink_to(PREFIX)
    place = VENV / "set-up" / "place"
    if (VENV / "pyvenv.cfg").exists() or (place.exists() and place.read_text() != str(PREFIX)):
        sys.exit(f"{VENV} is a plain virtual environment or has been moved. Remove it and run make again.")
    for step, inputs in (
        (install_conda_packages, [CONDA_LIST]),
        (install_pip_packages, [CONDA_LIST, PIP_LIST, ROOT / "pyproject.toml"]),
    ):
        stamp = place.with_name(step.__name__)
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
        if not (stamp.exists() and stamp.read_text() == digest):
            try:
                step()
            except subprocess.CalledProcessError:
                sys.exit("The set-up failed, for the reason above. Run make again to go on from here.")
            place.parent.mkdir(exist_ok=True)
            place.write_text(str(PREFIX))
            stamp.write_text(digest)


if __name__ == "__main__":
    if sys.argv[1:] == ["--conda"]:
        import asyncio

        asyncio.run(solve_and_link())
        os._exit(0)  # Rattler's threads may still call into Python, which aborts an interpreter that is shutting down.
    else:
        main()
