"""The worker's own side: answers calls until its supervisor goes away."""

import contextlib
import os
import shutil
import signal
import sys
import threading
import traceback
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from cosim.beacons import report_to
from cosim.errors import InputError, SimulationError
from cosim.isolation import news


def _follow_supervisor(folder: Path) -> None:
    """Standard input ends when the supervisor does, however it dies."""
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection) -> None:
    while True:
        function, arguments = connection.recv()
        try:
            connection.send(("result", function(*arguments)))
        except (InputError, SimulationError, OSError, AttributeError) as error:
            error.add_note(traceback.format_exc())
            connection.send(("error", error))
        except Exception:
            connection.send(("error", RuntimeError(f"In a worker process:\n{traceback.format_exc()}")))


def main(descriptor: str, folder: str, *preload: str) -> None:
    connection = Connection(int(descriptor))
    report_to(Path(folder))
    news.listeners.append(lambda item: connection.send(("news", item)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    watcher = threading.Thread(target=_follow_supervisor, args=(Path(folder),), daemon=True)
    watcher.start()
    with contextlib.suppress(KeyboardInterrupt):
        with contextlib.suppress(EOFError, ConnectionError):
            for module in preload:
                import_module(module)
            _serve(connection)
        watcher.join()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
