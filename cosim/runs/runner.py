"""Running a scenario's jobs, each in a worker process, into a folder that the same command can resume."""

import errno
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from cosim.base.cores import usable_cores
from cosim.base.errors import InputError, ModelWarning, SimulationError
from cosim.base.files import writing_to
from cosim.base.kinds import forget_folders
from cosim.base.model_warnings import WarningLog, stored_in
from cosim.base.scratch import DISK_FULL
from cosim.isolation.events import CurvePoint, Event, Trained
from cosim.results.edits import Watch
from cosim.results.folder import RunFolder, claim_folder, fingerprint_of, refuse_if_taken, saved_copy
from cosim.results.inputs import Inputs
from cosim.results.jobs import Job, plan, twins_among
from cosim.runs.checking import check, try_parameters
from cosim.runs.checkpoints import checkpoint_interval
from cosim.runs.cluster import Cluster
from cosim.runs.executors import Executor, LocalExecutor, dispatch
from cosim.runs.progress import RunProgress, TensorBoardLogs
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario

ALIKE_BEFORE_GIVING_UP = 3
_DISK_FULL = [os.strerror(code) for code in (*DISK_FULL, errno.EFBIG)]

Round = tuple[Sequence[Job], Sequence[Executor], int]  # jobs, where they run, and the threads of each


def run(
    scenario: str | Path | Scenario,
    *,
    fidelity: str | None = None,
    seeds: int | None = None,
    changes: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    tensorboard: bool = False,
    quiet: bool = False,
) -> RunFolder:
    """Runs every controller and writes the run's folder. `fidelity` may list several, with commas.

    If a job fails, the others still finish and are kept; then its error is raised.
    """
    asked = {"seeds": seeds, "fidelities": fidelity.split(",") if fidelity else None}
    given = {key: value for key, value in asked.items() if value is not None}
    loaded = load_scenario(scenario, {**(changes or {}), **given})
    saved_copy(loaded, {})
    jobs, interval = plan(loaded, [*loaded.fidelities] or [None]), checkpoint_interval()
    if out is not None:
        refuse_if_taken(Path(out))
    forget_folders()
    with ExitStack() as stack:
        logs = stack.enter_context(closing(TensorBoardLogs())) if tensorboard else None
        nodes = None if cluster is None else stack.enter_context(closing(Cluster(cluster)))
        count = min(usable_cores() if nodes else workers or usable_cores(), len(jobs))
        executors = [stack.enter_context(LocalExecutor()) for _ in range(count)]
        inputs = check(jobs, executors)
        loaded = _self_contained(loaded, inputs)
        watch = Watch([*inputs.files(), *inputs.model_files()])
        fingerprint = fingerprint_of(loaded, jobs, inputs.hashes())
        folder = stack.enter_context(claim_folder(None if out is None else Path(out), loaded.name, fingerprint))
        stack.enter_context(_explaining_resume(folder, jobs, quiet))
        # The longest first, so that no core waits at the end.
        waiting = sorted((job for job in jobs if not folder.has_finished(job)), key=lambda job: -job.steps)
        folder.discard_leftovers(waiting)
        folder.begin(loaded, jobs, inputs.fmus, fingerprint)
        idle = try_parameters(waiting, executors[0])
        twins = twins_among(waiting)
        distinct = [job for job in waiting if job.key in twins]
        if nodes:
            for executor in executors[1:]:
                executor.close()
            remote = nodes.executors(min(workers or len(jobs), len(distinct)), inputs, executors[0])
        rounds: list[Round] = [(distinct, remote, 1)] if nodes else _local_rounds(distinct, executors)
        with RunProgress(jobs, waiting, quiet) as progress:
            dispatcher = _Dispatcher(folder, jobs, interval, progress, logs, idle, watch, twins)
            for chosen, places, threads in filter(all, rounds):
                # A short run gains a second by loading the report's code early. A long one would only hold its memory.
                nearly_done = chosen is rounds[-1][0] and len(chosen) <= 2 * len(places)
                meanwhile = partial(import_module, "cosim.report.page") if nearly_done else lambda: None
                dispatch(chosen, places, partial(dispatcher.run, threads), meanwhile)
        for executor in executors:
            executor.close()
        _conclude(folder, jobs, dispatcher.errors)
    return folder


def _self_contained(scenario: Scenario, inputs: Inputs) -> Scenario:
    """So that its copy in the run's folder also finds what was found where the command ran."""
    if Path.cwd() in scenario.folders or not inputs.lie_under(Path.cwd()):
        return scenario
    return load_scenario(scenario, {"folders": [*map(str, scenario.folders), str(Path.cwd())]})


def _local_rounds(jobs: Sequence[Job], executors: Sequence[Executor]) -> list[Round]:
    """Long jobs that are too few to fill the executors get every core once the compiled controllers are done."""
    long = [job for job in jobs if job.controller.agent or job.controller.tuner]
    short = [job for job in jobs if not (job.controller.agent or job.controller.tuner)]
    groups = [short, long] if 0 < len(long) <= len(executors) // 2 else [long + short]
    shares = [(group, executors[: len(group)]) for group in groups if group]
    return [(group, own, max(1, usable_cores() // len(own))) for group, own in shares]


@dataclass
class _Dispatcher:
    """Sees each job through, and alone marks it as finished."""

    folder: RunFolder
    jobs: Sequence[Job]
    checkpoint_seconds: float
    progress: RunProgress
    logs: TensorBoardLogs | None
    idle: Mapping[str, Sequence[ModelWarning]]  # each job's parameters that move nothing
    watch: Watch
    twins: Mapping[str, Sequence[Job]]  # those that get a copy of each job's results

    def __post_init__(self) -> None:
        self.errors: list[tuple[Job, Exception]] = []
        self._proven = {job.name for job in self.jobs if self.folder.has_finished(job)}
        self._ways: dict[str, list[str]] = {}  # in which each controller has failed
        self._warned, self._disk_is_full = WarningLog(warnings.warn), False
        for warning in chain(*map(stored_in, self.folder.finished_jobs()), *self.idle.values()):
            self._warned.add(warning)

    def run(self, threads: int, executor: Executor, job: Job) -> None:
        if self._is_hopeless(job):
            return
        met = WarningLog(self._warned.add)
        try:
            on_event = partial(self._on_event, job, met)
            figures, units, tuned = executor.run(job, self.folder.path, threads, self.checkpoint_seconds, on_event)
            for warning in (*self.idle[job.key], *self.watch.changes()):
                met.add(warning)
            for each in (job, *self.twins[job.key]):
                if each is not job:
                    _copy_results(self.folder, job, each)
                if self.logs:
                    self.logs.finish(self.folder.tensorboard(each.key), figures)
                self.folder.finish_job(each, figures, units, tuned, met)
                self.progress.update(each, 1.0)
        except (InputError, SimulationError) as error:
            self._note_failure(job, error)
        else:
            self._proven.add(job.name)

    def _note_failure(self, job: Job, error: Exception) -> None:
        self.errors.append((job, error))
        way = f"{error.model} {error.cause}" if isinstance(error, SimulationError) else str(error)
        self._ways.setdefault(job.name, []).append(re.sub(r"\d+", "", way))
        if any(text in way for text in _DISK_FULL):
            self._disk_is_full = True

    def _is_hopeless(self, job: Job) -> bool:
        ways = [] if job.name in self._proven else self._ways.get(job.name, [])
        return self._disk_is_full or (len(ways) >= ALIKE_BEFORE_GIVING_UP and all(way == ways[0] for way in ways))

    def _on_event(self, job: Job, met: WarningLog, event: Event | ModelWarning) -> None:
        if isinstance(event, ModelWarning):
            met.add(event)
        elif isinstance(event, Trained):
            self.progress.update(job, event.share)
        elif isinstance(event, CurvePoint) and self.logs:
            self.logs.add_point(self.folder.tensorboard(job.key), event.values)


def _copy_results(folder: RunFolder, job: Job, twin: Job) -> None:
    with writing_to(folder.path):
        for name in (path.name for path in folder.path.iterdir()):
            if (table := folder.table(name, job.key)).exists():
                shutil.copyfile(table, folder.table(name, twin.key))
        if folder.policy(job.key).exists():
            shutil.copytree(folder.policy(job.key), folder.policy(twin.key))


def _conclude(folder: RunFolder, jobs: Sequence[Job], errors: Sequence[tuple[Job, Exception]]) -> None:
    from cosim.report.page import write_report

    cause = errors[0][1] if errors else None
    try:
        if any(map(folder.has_finished, jobs)):
            folder.write_summary()
            write_report([folder], folder.report)
        if cause is None:
            return folder.finish()
    except InputError as error:
        cause = cause or error
    notes = []
    if failed := [job.key for job, _ in errors]:
        others = f" Also failed: {', '.join(failed[1:6])}{', ...' if failed[6:] else '.'}" if failed[1:] else ""
        skipped = sum(not folder.has_finished(job) for job in jobs) - len(failed)
        notes = [f"That was job {failed[0]}.{others}" + (f" {skipped} more were not tried." if skipped else "")]
    cause.__notes__ = [*notes, _what_is_kept(folder, jobs)]
    raise cause


def _what_is_kept(folder: RunFolder, jobs: Sequence[Job]) -> str:
    finished = sum(map(folder.has_finished, jobs))
    return f"{finished} of {len(jobs)} jobs are finished and kept in {folder.path}. The same command resumes the run."


@contextmanager
def _explaining_resume(folder: RunFolder, jobs: Sequence[Job], quiet: bool) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        if not quiet:
            print(f"Stopped. {_what_is_kept(folder, jobs)}", file=sys.stderr)
        raise
