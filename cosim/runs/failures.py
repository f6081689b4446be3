"""How a job's failure reaches the user."""

import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile

from cosim.base.errors import InputError, SimulationError
from cosim.base.scratch import explaining_full_disk
from cosim.results.jobs import Job


class CodeError(SimulationError):
    """An exception from an agent, a wrapper or the like. Its `log` is the traceback."""

    def __str__(self) -> str:
        return f"{self.model} raised an exception.\n{self.log}"


@contextmanager
def explained(job: Job) -> Iterator[None]:
    """Turns an unforeseen exception into one that shows its traceback from the first line outside this package."""
    try:
        with explaining_full_disk(tempfile.gettempdir()):
            yield
    except (InputError, SimulationError):
        raise
    except (Exception, SystemExit) as error:
        story = traceback.TracebackException.from_exception(error)
        frames = zip(story.stack, traceback.walk_tb(error.__traceback__), strict=False)
        foreign = dropwhile(lambda pair: _is_plumbing(pair[1][0].f_globals.get("__name__", "")), frames)
        story.stack[:] = [summary for summary, _ in foreign] or story.stack
        raise CodeError(f"The controller '{job.name}'", repr(error), log="".join(story.format()).rstrip()) from None


def _is_plumbing(module: str) -> bool:
    return module.partition(".")[0] in ("cosim", "contextlib", "importlib")
