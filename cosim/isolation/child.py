"""The worker's own side: answers calls until its supervisor goes away."""

import os
import signal
import sys
import traceback
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from cosim.base.cores import core_limit
from cosim.base.errors import InputError, SimulationError
from cosim.base.model_warnings import divert_warnings
from cosim.base.scratch import explaining_full_disk
from cosim.isolation import events


def _serve(connection: Connection, folder: str) -> None:
    while True:
        function, arguments, cores = connection.recv()
        events.warned.clear()
        try:
            with explaining_full_disk(folder), core_limit(cores):
                result = function(*arguments)
            connection.send(("result", result))
        except (InputError, SimulationError, OSError, AttributeError) as error:
            error.add_note(traceback.format_exc())
            connection.send(("error", error))
        except Exception:
            connection.send(("error", RuntimeError(f"In a worker process:\n{traceback.format_exc()}")))


def main(descriptor: str, folder: str, *preload: str) -> None:
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        from cosim.isolation import crash_handler
        from cosim.isolation.heartbeats import report_to

        connection = Connection(int(descriptor))
        os.set_inheritable(int(descriptor), False)
        report_to(Path(folder))
        crash_handler.listen()
        events.listeners.append(lambda event: connection.send(("event", event)))
        divert_warnings(events.emit_warning)
        for module in preload:
            import_module(module)
        _serve(connection, folder)
    except (KeyboardInterrupt, EOFError, ConnectionError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
