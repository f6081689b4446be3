"""Runs build.mos in the current folder. It leads a process group, which dies with whoever started it."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

exiting = threading.Lock()


def clean_up_when_orphaned() -> None:
    os.read(0, 1)  # Returns when the parent's end of the pipe closes, however the parent ended.
    with exiting:
        os.killpg(0, signal.SIGTERM)
        time.sleep(0.5)
        shutil.rmtree(Path.cwd(), ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


def run_script(omc: Path) -> None:
    subprocess.run([omc, "--locale=C", "build.mos"], stdin=subprocess.DEVNULL, check=False)


def run_through_ompython(omc: Path) -> None:
    from OMPython import OMCSessionLocal

    # OMPython would wait for ever on an omc that has crashed.
    signal.signal(signal.SIGCHLD, lambda *_: sys.exit("OpenModelica ended without an answer."))
    session = OMCSessionLocal(omhome=omc.parents[1], timeout=60)
    try:
        session.sendExpression(Path("build.mos").read_text(encoding="utf-8"), parsed=False)
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def main(omc: Path) -> None:
    os.environ["HOME"] = str(Path.cwd())
    signal.signal(signal.SIGTERM, lambda *_: None)  # Unlike SIG_IGN, omc does not inherit this.
    threading.Thread(target=clean_up_when_orphaned, daemon=True).start()
    try:
        # omc refuses to serve its unauthenticated socket as root. A script opens none.
        (run_script if os.geteuid() == 0 else run_through_ompython)(omc)
    finally:
        exiting.acquire()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
