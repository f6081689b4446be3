"""Reading finished jobs back, for reports and for users' own analyses."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pyarrow import ArrowInvalid

from cosim.base.ports import array_name
from cosim.results.folder import RunFolder
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario
from cosim.scenario.timing import Timing

IDENTITY = ["controller", "fidelity", "seed"]
VALUES_AT_ONCE = 1_000_000
UNREADABLE = (OSError, ArrowInvalid)  # what a lost or damaged table raises


class Results:
    """One run's results. `summary` has a row for each job, indexed by the job's key."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.jobs = folder, folder.finished_jobs()
        rows = [{key: job[key] for key in IDENTITY} | job["point"] | job["figures"] for job in self.jobs]
        self.summary = pd.DataFrame(rows, index=[job["key"] for job in self.jobs])

    @cached_property
    def scenario(self) -> Scenario:
        return load_scenario(self.folder.scenario)

    def table(self, name: str, keys: Sequence[str] | None = None) -> pd.DataFrame:
        """A table such as "learning" for all jobs that have it, or for `keys`, with columns that name the job."""
        frames = [
            pd.read_parquet(file).assign(job=job["key"], **{key: job[key] for key in IDENTITY})
            for job in self.jobs
            if (keys is None or job["key"] in keys) and (file := self.folder.table(name, job["key"])).exists()
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["job", *IDENTITY])

    def signals(self, key: str) -> dict[str, Any]:
        """A trajectory's `columns`, `units`, `held`, `outputs` and `actions`, without reading its rows."""
        schema = pq.read_schema(self.folder.table("trajectories", key))
        return json.loads(schema.metadata[b"PANDAS_ATTRS"]) | {"columns": schema.names}

    def trajectory(self, key: str, columns: Sequence[str], episodes: Sequence[int] | None = None) -> pd.DataFrame:
        """Some columns of one job's trajectory, over all test episodes or those given."""
        filters = None if episodes is None else [("episode", "in", list(episodes))]
        return pd.read_parquet(self.folder.table("trajectories", key), columns=list(columns), filters=filters)

    def pieces(self, key: str, columns: Sequence[str], spans: Iterable[range]) -> Iterator[np.ndarray]:
        """A trajectory's (rows, columns) for each of `spans`, which ascend. Little more than one is in memory."""
        path = self.folder.table("trajectories", key)
        with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            batches = file.iter_batches(max(1, VALUES_AT_ONCE // len(columns)), columns=columns, use_threads=False)
            batch: Any = None
            first = end = 0
            for span in spans:
                piece, filled = np.empty((len(span), len(columns)), order="F"), 0
                while filled < len(span):
                    while end <= span[filled]:
                        if (batch := next(batches, None)) is None:
                            raise ArrowInvalid(f"{path.name} has fewer rows than its scenario has steps")
                        first, end = end, end + len(batch)
                    rows = batch.slice(span[filled] - first, len(span) - filled).select(columns)
                    piece[filled : filled + len(rows)] = rows.to_tensor(null_to_nan=True, row_major=False)
                    filled += len(rows)
                yield piece


def columns_of(name: str, columns: list[str]) -> list[str]:
    """A signal's column, or its elements' columns. They leave out the plant's name where it is not needed."""
    for wanted in (name, name.partition(".")[2]):
        if found := [column for column in columns if wanted in (column, array_name(column))]:
            return found
    return []


def spans_of(timing: Timing, episode: int, length: int) -> list[range]:
    """An episode's rows after its warm-up, in spans of `length`."""
    rows = range(episode * (timing.steps + 1), (episode + 1) * (timing.steps + 1))[timing.warmup_steps :]
    return [rows[first : first + length] for first in range(0, len(rows), length)]
