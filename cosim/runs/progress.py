"""How a run shows its progress: in the terminal, and in TensorBoard."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from cosim.base.errors import InputError
from cosim.base.files import writing_to
from cosim.isolation.worker import Closing
from cosim.results.jobs import Job


class RunProgress(Closing):
    """A bar for each controller; in a log, a line for each finished job."""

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
        self._bars.start()

    def update(self, job: Job, share: float) -> None:
        """`share` is how much of the job is done."""
        before = self._shares.get(job.key, 0.0)
        self._shares[job.key] = share
        self._bars.advance(self._tasks[job.name], share - before)
        if not self._console.is_terminal and int(share * 4) > int(before * 4):
            self._console.print(f"{job.key}: {'finished' if share == 1 else f'{share:.0%} done'}")

    def close(self) -> None:
        self._bars.stop()


class TensorBoardLogs:
    """Learning curves as they grow, and then the test's figures."""

    def __init__(self) -> None:
        try:
            from tensorboard.summary import Writer
        except ImportError:
            raise InputError(
                "--tensorboard needs TensorBoard. Install it: pip install 'building-cosim[tensorboard]'"
            ) from None
        self._open, self._writers = Writer, dict[Path, Any]()

    def add_point(self, folder: Path, point: Mapping[str, Any]) -> None:
        values = {name: value for name, value in point.items() if name not in ("stage", "steps")}
        self._write(folder, "train", values, point["steps"])

    def finish(self, folder: Path, figures: Mapping[str, float]) -> None:
        self._write(folder, "test", figures, int(figures.get("train_steps", 0)))
        self._writers.pop(folder).close()

    def _write(self, folder: Path, group: str, values: Mapping[str, float], step: int) -> None:
        with writing_to(folder):
            if folder not in self._writers:
                self._writers[folder] = self._open(str(folder))
            for name, value in values.items():
                self._writers[folder].add_scalar(f"{group}/{name}", value, step)
            self._writers[folder].flush()

    def close(self) -> None:
        for writer in self._writers.values():
            with suppress(OSError):  # its job has failed already
                writer.close()
