"""Runs commands in OpenModelica under a deadline, and leaves no process behind."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

WORKER = Path(__file__).with_name("worker.py")


def run_script(omc: Path, script: str, folder: Path, deadline: float, variables: Mapping[str, str]) -> str:
    """Runs `script` in `folder` and returns what omc printed. Raises subprocess.TimeoutExpired."""
    (folder / "build.mos").write_text(script, encoding="utf-8")
    environment = {
        **os.environ,
        "PATH": os.pathsep.join([str(omc.parent), *os.get_exec_path()]),
        "OPENMODELICAHOME": str(omc.parents[1]),
        "TMPDIR": str(folder),
        **variables,
    }
    log = folder / "session.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-P", WORKER, omc],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as worker,
    ):
        try:
            worker.wait(deadline)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
    return log.read_text(encoding="utf-8", errors="replace")
