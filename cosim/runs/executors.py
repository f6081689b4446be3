"""Dispatching jobs to worker processes."""

import tempfile
import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib import import_module
from itertools import dropwhile
from pathlib import Path
from typing import Any, Protocol, TypeVar

from cosim.base.cores import core_limit
from cosim.base.errors import InputError, SimulationError
from cosim.base.scratch import explaining_full_disk
from cosim.isolation.events import Listener
from cosim.isolation.worker import Closing, Worker
from cosim.results.edits import noting_files
from cosim.results.folder import RunFolder
from cosim.results.inputs import Inputs, seen_while_checking
from cosim.results.jobs import Job

WORK = "cosim.runs.work"
JobResult = tuple[dict[str, float], dict[str, str], dict[str, Any]]  # figures, their units, and the tuner's changes


class Executor(Protocol):
    """A place where one job at a time is run."""

    def is_ready(self) -> bool:
        """May wait a moment for it."""

    def run(self, job: Job, folder: Path, threads: int, checkpoint_seconds: float, on_event: Listener) -> JobResult: ...

    def close(self) -> None:
        """For good, from any thread."""


AnyExecutor = TypeVar("AnyExecutor", bound=Executor)
_Result = TypeVar("_Result")


class LocalExecutor(Closing):
    """A worker, which is replaced when it dies."""

    def __init__(self) -> None:
        self._lock, self._closed = threading.Lock(), False
        self._worker = Worker([WORK])

    def is_ready(self) -> bool:
        return True

    def worker(self) -> Worker:
        with self._lock:
            if self._closed:
                raise SimulationError("A worker process", "the run has stopped")
            if not self._worker.alive:
                self._worker.close()
                self._worker = Worker()
            return self._worker

    def check(self, name: str, job: Job) -> Inputs:
        return self.worker().call(_check, name, job)

    def run(self, job: Job, folder: Path, threads: int, checkpoint_seconds: float, on_event: Listener) -> JobResult:
        with core_limit(threads):  # for the systems that agents and analyses make themselves
            return self.worker().call(_run, job, folder, threads, checkpoint_seconds, on_event=on_event)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._worker.close()


class CodeError(SimulationError):
    """An exception from an agent, a wrapper or the like. Its `log` is the traceback."""

    def __str__(self) -> str:
        return f"{self.model} raised an exception.\n{self.log}"


def work(name: str, job: Job, *arguments: Any) -> Any:
    """Runs in a worker, which spares the supervisor the heavy imports.

    An unforeseen exception shows its traceback from the first line outside this package.
    """
    try:
        with explaining_full_disk(tempfile.gettempdir()):
            return getattr(import_module(WORK), name)(job, *arguments)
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


def _run(job: Job, folder: Path, *options: Any) -> JobResult:
    with noting_files(RunFolder(folder).journal(job.key), (*job.scenario.folders, Path.cwd()), folder):
        return work("run_job", job, folder, *options)


def _check(name: str, job: Job) -> Inputs:
    return seen_while_checking(job, work(name, job) or {})


def dispatch(
    jobs: Sequence[Job],
    executors: Sequence[AnyExecutor],
    do: Callable[[AnyExecutor, Job], _Result],
    meanwhile: Callable[[], object] = lambda: None,
) -> list[_Result]:
    """Each executor takes the next job until none is left. An exception, Ctrl-C too, closes them all."""
    waiting, results = deque(jobs), {}

    def serve(executor: AnyExecutor) -> None:
        while waiting:
            if executor.is_ready():
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                results[job.key] = do(executor, job)

    with ThreadPoolExecutor(len(executors)) as pool:
        try:
            futures = [pool.submit(serve, executor) for executor in executors]
            meanwhile()
            for future in as_completed(futures):
                future.result()
        except BaseException:
            waiting.clear()
            with ThreadPoolExecutor(len(executors)) as closers:  # each may take a few seconds
                for executor in executors:
                    closers.submit(executor.close)
            raise
    return [results[job.key] for job in jobs]
