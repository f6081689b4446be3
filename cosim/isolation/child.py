"""The worker's own side: answers calls until its supervisor goes away."""

import os
import signal
import sys
import traceback
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from cosim.errors import InputError, SimulationError
from cosim.isolation import news
from cosim.model_warnings import divert_warnings
from cosim.scratch import explaining_full_disk


def _serve(connection: Connection, folder: str) -> None:
    while True:
        function, arguments = connection.recv()
        news.warned.clear()
        try:
            with explaining_full_disk(folder):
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
        from cosim.beacons import report_to
        from cosim.isolation import last_words

        connection = Connection(int(descriptor))
        os.set_inheritable(int(descriptor), False)
        report_to(Path(folder))
        last_words.listen()
        news.listeners.append(lambda item: connection.send(("news", item)))
        divert_warnings(news.tell_warning)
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
