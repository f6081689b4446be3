"""Reading finished jobs back, for reports and for users' own analyses."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow.parquet as pq
from pyarrow import ArrowInvalid

from cosim.runs.folder import RunFolder
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario

IDENTITY = ["controller", "fidelity", "seed"]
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
