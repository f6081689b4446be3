"""A whole run: check everything, share the jobs among supervised workers, then summarise."""

import queue
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cosim.cores import usable_cores
from cosim.errors import InputError, SimulationError
from cosim.isolation.worker import Worker
from cosim.runs.folder import RunFolder, choose_folder, fingerprint_of
from cosim.runs.jobs import Job, plan
from cosim.runs.progress import RunProgress
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario

_WORK = "cosim.runs.work"


def run(
    scenario: str | Path | Scenario,
    *,
    fidelity: str | None = None,
    seeds: int | None = None,
    changes: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> RunFolder:
    """Runs every controller and writes the run's folder. `fidelity` may list several, with commas.

    If a job fails, the others still finish and are kept; then its error is raised.
    """
    loaded = load_scenario(scenario, {**(changes or {}), **({} if seeds is None else {"seeds": seeds})})
    jobs = plan(loaded, fidelity.split(",") if fidelity else [*loaded.fidelities] or [None])
    with ExitStack() as stack:
        pool = [stack.enter_context(Worker([_WORK])) for _ in range(min(workers or usable_cores(), len(jobs)))]
        distinct = list({(job.name, job.fidelity, job.point_number): job for job in jobs}.values())
        for job in distinct:
            pool[0].call(_work, "check_settings", job)
        fmus = {name: digest for job in distinct for name, digest in pool[0].call(_work, "check_systems", job).items()}
        fingerprint = fingerprint_of(loaded, jobs, fmus)
        folder = choose_folder(None if out is None else Path(out), loaded.name, fingerprint)
        _claim(folder, stack)
        folder.begin(loaded, jobs, fmus, fingerprint)
        waiting = [job for job in jobs if not folder.has_finished(job)]
        with RunProgress(jobs, waiting, quiet) as progress:
            failures = _share_out(waiting, pool, folder, progress.update)
        if len(failures) < len(jobs):
            from cosim.report.page import write_report

            folder.write_summary()
            write_report([folder], folder.report)
        for job, error in failures[:1]:
            kept = len(jobs) - len(failures)
            error.__notes__ = [
                f"That was job {job.key}. {kept} of {len(jobs)} jobs finished, and are kept in {folder.path}."
            ]
            raise error
        folder.finish()
    return folder


def _work(name: str, *arguments: Any) -> Any:
    """Runs in a worker, which spares the supervisor the heavy imports."""
    return getattr(import_module(_WORK), name)(*arguments)


def _claim(folder: RunFolder, stack: ExitStack) -> None:
    try:
        stack.enter_context(FileLock(folder.path / ".lock", timeout=0))
    except Timeout:
        raise InputError(
            f"Another command is writing to {folder.path}. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder.path}: {error.strerror}.") from None


def _share_out(
    jobs: Sequence[Job], pool: list[Worker], folder: RunFolder, report: Callable[[Job, float], None]
) -> list[tuple[Job, Exception]]:
    idle: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in range(len(pool)):
        idle.put(number)
    training = sum(bool(job.controller.stages) for job in jobs)
    threads = max(1, usable_cores() // max(1, min(len(pool), training or len(jobs))))

    def carry_out(job: Job) -> None:
        number = idle.get()
        try:
            if not pool[number].alive:
                pool[number].close()
                pool[number] = Worker()
            pool[number].call(_work, "carry_out", job, folder.path, threads, on_news=lambda share: report(job, share))
        finally:
            idle.put(number)

    failures: list[tuple[Job, Exception]] = []
    executor = ThreadPoolExecutor(len(pool))
    try:
        # The longest first, so that no core waits at the end.
        ordered = sorted(jobs, key=lambda job: -sum(stage.steps for stage in job.controller.stages))
        futures = {executor.submit(carry_out, job): job for job in ordered}
        import_module("cosim.report.page")  # while there is nothing else to do
        for future in as_completed(futures):
            try:
                future.result()
                report(futures[future], 1.0)
            except (InputError, SimulationError, RuntimeError) as error:
                failures.append((futures[future], error))
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        for worker in pool:
            worker.close()
    return failures
