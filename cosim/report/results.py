"""Reading finished jobs back, for reports and for users' own analyses."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from cosim.runs.folder import RunFolder
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario

IDENTITY = ["controller", "fidelity", "seed"]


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
