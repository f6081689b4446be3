"""Runs commands in OpenModelica under a deadline, and leaves no process behind."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from cosim.base.durations import parse_duration
from cosim.base.errors import InputError
from cosim.base.processes import ProcessGroup
from cosim.build.sorted_equations import DUMP_START
from cosim.build.toolchain import require_compiler, tool_path

WORKER = Path(__file__).with_name("worker.py")
HOME_LIBRARIES = Path(".openmodelica", "libraries")
PRINTED = "printed.txt"
DEADLINE = "30min"
DYING_SECONDS = 0.2


def run_commands(
    task: str, commands: Sequence[str], folder: Path, variables: Mapping[str, str] | None = None
) -> tuple[bool, str]:
    """Runs Boolean `commands` in `folder` until one is false. Returns whether all were true, and omc's messages."""
    script = [
        "cosimGood := true;",
        *(f"if cosimGood then cosimGood := false; cosimGood := {command}; end if;" for command in commands),
        "cosimMessages := getErrorString();",
        'writeFile(if cosimGood then "succeeded.txt" else "failed.txt", cosimMessages);\n',
    ]
    # `folder` is omc's home. With no folder among the libraries there, it would unpack those that came with it and
    # then download its package index.
    (folder / HOME_LIBRARIES / "none").mkdir(parents=True, exist_ok=True)
    (folder / "build.mos").write_text("\n".join(script), encoding="utf-8")
    deadline = parse_duration(os.environ.get("COSIM_BUILD_DEADLINE") or DEADLINE)
    try:
        _run_worker(folder, deadline, variables or {})
    except subprocess.TimeoutExpired:
        raise InputError(
            f"{task} was stopped after {deadline:g} s. To allow longer, set COSIM_BUILD_DEADLINE (for example to 2h)."
        ) from None
    report = next(path for name in ("succeeded.txt", "failed.txt", PRINTED) if (path := folder / name).exists())
    messages = report.read_text(encoding="utf-8", errors="replace").partition(DUMP_START)[0].rstrip("*\n ").strip()
    if report.name != PRINTED:
        report.unlink()  # or the next run in this folder would find it
    return report.name == "succeeded.txt", messages


def _run_worker(folder: Path, deadline: float, variables: Mapping[str, str]) -> None:
    omc = require_compiler()
    environment = {
        **os.environ,
        "PATH": tool_path(omc),
        "OPENMODELICAHOME": str(omc.parents[1]),
        "TMPDIR": str(folder),
        **variables,
    }
    with (folder / PRINTED).open("wb") as output:
        command = [sys.executable, "-P", str(WORKER), str(omc)]
        worker = ProcessGroup(command, folder, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        worker.wait(deadline)
    finally:
        if worker.kill_all():
            time.sleep(DYING_SECONDS)  # Or a compiler's last write could land in the folder as it is removed.
        worker.stop_reaper()
