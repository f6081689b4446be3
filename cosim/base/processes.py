"""Processes that do not outlive the one that started them."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# Its input ends when its parent does, however that dies. A link named `draft` points to one more file to remove.
_REAPER = """read -r line; kill -s KILL -- "-$1"; rm -f -- "$(readlink -- "$2/draft")"
rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }"""


class ProcessGroup(subprocess.Popen):
    """A command and all that it starts. If this process dies first, a reaper kills them and removes `folder`."""

    def __init__(self, command: Sequence[str | Path], folder: Path, **options: Any) -> None:
        super().__init__(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", _REAPER, "cosim-reaper", str(self.pid), folder.absolute()],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def kill_all(self) -> bool:
        """Whether any was left to kill."""
        try:
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            return False
        finally:
            self.wait()
        return True

    def stop_reaper(self) -> None:
        with self._reaper:
            self._reaper.kill()
