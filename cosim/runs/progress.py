"""A bar for each controller; in a log, a line for each finished job."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from cosim.results.jobs import Job


class RunProgress:
    def __init__(self, jobs: Sequence[Job], waiting: Sequence[Job], quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        columns = (*Progress.get_default_columns(), TimeElapsedColumn())
        self._bars = Progress(*columns, console=self._console, disable=not self._console.is_terminal)
        left = Counter(job.name for job in waiting)
        self._tasks = {
            name: self._bars.add_task(name, total=count, completed=count - left[name])
            for name, count in Counter(job.name for job in jobs).items()
        }
        self._shares: dict[str, float] = {}
        if len(waiting) < len(jobs):
            self._console.print(f"Resuming: {len(jobs) - len(waiting)} of {len(jobs)} jobs had finished.")

    def update(self, job: Job, share: float) -> None:
        """`share` is how much of the job is done."""
        before = self._shares.get(job.key, 0.0)
        self._shares[job.key] = share
        self._bars.advance(self._tasks[job.name], share - before)
        if not self._console.is_terminal and int(share * 4) > int(before * 4):
            self._console.print(f"{job.key}: {'finished' if share == 1 else f'{share:.0%} trained'}")

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()
