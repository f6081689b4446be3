"""Learning curves as they grow, and then the test's figures, as TensorBoard logs."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cosim.base.errors import InputError


class TensorBoardLogs:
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
        try:
            if folder not in self._writers:
                self._writers[folder] = self._open(str(folder))
            for name, value in values.items():
                self._writers[folder].add_scalar(f"{group}/{name}", value, step)
            self._writers[folder].flush()
        except OSError as error:
            raise InputError(f"Cannot write {folder}: {error.strerror or error}.") from None

    def close(self) -> None:
        for writer in self._writers.values():
            with suppress(OSError):  # its job has failed already
                writer.close()
