"""Runs build.mos in the current folder. It leads a process group, which dies with whoever started it."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path


def clean_up_when_orphaned() -> None:
    os.read(0, 1)  # Returns when the parent's end of the pipe closes, however the parent ended.
    shutil.rmtree(Path.cwd(), ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def main(omc: Path) -> None:
    threading.Thread(target=clean_up_when_orphaned, daemon=True).start()
    if os.geteuid() == 0:
        # omc refuses to serve its unauthenticated socket as root. A script opens none.
        os._exit(subprocess.call([omc, "--locale=C", "build.mos"], stdin=subprocess.DEVNULL))

    from OMPython import OMCSessionLocal

    session = OMCSessionLocal(omhome=omc.parents[1], timeout=60)
    session.sendExpression(Path("build.mos").read_text(encoding="utf-8"), parsed=False)
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
