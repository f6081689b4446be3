"""Runs build.mos in the current folder."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def run_script(omc: Path) -> None:
    subprocess.run([omc, "--locale=C", "build.mos"], stdin=subprocess.DEVNULL, check=False)


def run_through_ompython(omc: Path) -> None:
    from OMPython import OMCSessionLocal

    # OMPython would wait for ever on an omc that has crashed.
    signal.signal(signal.SIGCHLD, lambda *_: sys.exit("OpenModelica ended without an answer."))
    session = OMCSessionLocal(omhome=omc.parents[1], timeout=60)
    try:
        session.sendExpression(Path("build.mos").read_text(encoding="utf-8"), parsed=False)
        print(session.get_log())
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)


if __name__ == "__main__":
    os.environ["HOME"] = str(Path.cwd())  # only now, since Python finds the user's packages by it
    # omc refuses to serve its unauthenticated socket as root. A script opens none.
    (run_script if os.geteuid() == 0 else run_through_ompython)(Path(sys.argv[1]))
