"""A simulation's CSV file, written while it runs."""

import csv
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from cosim.base.errors import SimulationError
from cosim.base.files import as_cell, replacing
from cosim.isolation.worker import Worker


class RowWriter:
    """Formats one stretch on a thread of its own while the worker computes the next."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._thread, self.count = file.buffer, ThreadPoolExecutor(1), 0
        self._writing: Future[None] | None = None

    def add(self, times: np.ndarray, rows: np.ndarray, shown: np.ndarray) -> None:
        """Rows that a failure kept from being reached are left out."""
        kept = shown & np.isfinite(rows).all(axis=1)
        self._wait()
        # 3 × 0.1 should read 0.3
        self._writing = self._thread.submit(self._write, [times[kept].round(9), *rows[kept].T])
        self.count += int(kept.sum())

    def _write(self, columns: list[np.ndarray]) -> None:
        import pyarrow as pa
        import pyarrow.csv

        # From buffers, since pyarrow would import pandas to convert an array.
        arrays = [pa.Array.from_buffers(pa.float64(), len(one), [None, pa.py_buffer(one.copy())]) for one in columns]
        table = pa.Table.from_arrays(arrays, [""] * len(arrays))
        pyarrow.csv.write_csv(table, self._file, pyarrow.csv.WriteOptions(include_header=False))

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def close(self) -> None:
        self._thread.shutdown()
        self._wait()


@contextmanager
def writing_rows(out: Path, names: Sequence[str], worker: Worker) -> Iterator[RowWriter]:
    """`out` is replaced only by a whole result. After a model's failure, the rows so far go to a file beside it."""
    with replacing(out) as draft:
        worker.remove_if_killed(draft)
        try:
            with draft.open("w", newline="", encoding="utf-8") as file, closing(RowWriter(file)) as writer:
                csv.writer(file, lineterminator="\n").writerow(["time", *map(as_cell, names)])
                file.flush()
                yield writer
        except SimulationError as error:
            draft.replace(partial := out.with_suffix(f".partial{out.suffix}"))
            error.add_note(f"The {writer.count} rows before it are in {partial}.")
            raise
