import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from own_models.fmus import SOURCE, compile_c, pack
from typer.testing import CliRunner

from cosim.cli import application


@pytest.fixture(scope="session")
def binaries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binaries")
    return {version: compile_c(SOURCE, folder / f"room{version}.so", f"-DFMI={version}") for version in (2, 3)}


@pytest.fixture
def room(binaries, tmp_path):
    def make(habits="", version=2, interface="cs", name="Room.fmu", **options):
        return pack(tmp_path / name, binaries[version], version, interface, habits, **options)

    return make


def processes_in(folder):
    """Those that were started with their temporary files in `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={folder}".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_bytes())
    return found


@pytest.fixture(autouse=True)
def leaves_nothing(tmp_path, tmp_path_factory, monkeypatch):
    """Every test here also shows that no process and no temporary file outlives what it did."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    deadline = time.monotonic() + 3  # a killed process takes a moment to go
    while (left := [*processes_in(folder), *folder.iterdir()]) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not left


@pytest.fixture
def command():
    """Runs a command in this process, which spares its start-up. Its errors are raised."""
    return lambda *arguments: CliRunner().invoke(application(), list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def launch():
    def start(*arguments):
        line = [sys.executable, "-m", "cosim", *map(str, arguments)]
        return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start
