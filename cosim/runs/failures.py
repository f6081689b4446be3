"""How a job's failure reaches the user, and when there is no point in going on."""

import errno
import os
import re
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import dropwhile

from cosim.base.errors import InputError, SimulationError
from cosim.base.scratch import DISK_FULL, explaining_full_disk
from cosim.results.jobs import Job

ALIKE_BEFORE_GIVING_UP = 3
_DISK_FULL = [os.strerror(code) for code in (*DISK_FULL, errno.EFBIG)]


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


class Failures:
    def __init__(self, finished: Iterable[Job]) -> None:
        self.errors: list[tuple[Job, Exception]] = []
        self._proven = {job.name for job in finished}
        self._ways: dict[str, list[str]] = {}
        self._disk_is_full = False

    def note_success(self, job: Job) -> None:
        self._proven.add(job.name)

    def note(self, job: Job, error: Exception) -> None:
        self.errors.append((job, error))
        way = f"{error.model} {error.cause}" if isinstance(error, SimulationError) else str(error)
        self._ways.setdefault(job.name, []).append(re.sub(r"\d+", "", way))
        self._disk_is_full |= any(text in way for text in _DISK_FULL)

    def is_hopeless(self, job: Job) -> bool:
        ways = [] if job.name in self._proven else self._ways.get(job.name, [])
        return self._disk_is_full or (len(ways) >= ALIKE_BEFORE_GIVING_UP and all(way == ways[0] for way in ways))
