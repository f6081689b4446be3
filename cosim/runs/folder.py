"""A run's folder: where each result goes, and whether it is complete."""

import csv
import hashlib
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from cosim.errors import InputError
from cosim.files import as_cell, replacing
from cosim.runs.jobs import Job
from cosim.scenario.schema import Scenario

FORMAT = 1
_PACKAGES = ("building-cosim", "numpy", "numba", "fmpy", "gymnasium", "stable-baselines3", "torch")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary, self.report = path / "summary.csv", path / "report.html"
        self.scenario, self._record = path / "scenario.toml", path / "run.json"

    def table(self, name: str, key: str) -> Path:
        return self.path / name / f"{key}.parquet"

    def policy(self, key: str) -> Path:
        return self.path / "policies" / key

    def _job(self, key: str) -> Path:
        return self.path / "jobs" / f"{key}.json"

    def record(self) -> dict[str, Any]:
        """The run's versions, FMU hashes and job keys."""
        try:
            record = json.loads(self._record.read_text(encoding="utf-8"))
            newer = record["format"] > FORMAT
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} is not a run's folder: it has no readable {self._record.name}.") from None
        if newer:
            raise InputError(f"{self.path} was written by a later release. Upgrade building-cosim.")
        return record

    def is_empty(self) -> bool:
        return not self.path.exists() or (
            self.path.is_dir() and all(file.name == ".lock" for file in self.path.iterdir())
        )

    def is_unfinished(self, fingerprint: str) -> bool:
        if not self._record.is_file():
            return False
        record = self.record()
        return record["fingerprint"] == fingerprint and not record["finished"]

    def begin(self, scenario: Scenario, jobs: Sequence[Job], fmus: Mapping[str, str], fingerprint: str) -> None:
        record = {
            "format": FORMAT,
            "name": scenario.name,
            "fingerprint": fingerprint,
            "finished": False,
            "versions": {package: version(package) for package in _PACKAGES},
            "fmus": fmus,
            "jobs": [job.key for job in jobs],
        }
        _write(self._record, json.dumps(record, indent=1))
        facts = [f"# {name} {detail}\n" for part in ("versions", "fmus") for name, detail in record[part].items()]  # type: ignore[attr-defined]
        _write(
            self.scenario, "".join(line for line in facts if line[:-1].isprintable()) + tomli_w.dumps(scenario.document)
        )

    def has_finished(self, job: Job) -> bool:
        return self._job(job.key).exists()

    def finish_job(self, job: Job, figures: Mapping[str, float], units: Mapping[str, str]) -> None:
        identity = {
            "key": job.key,
            "controller": job.name,
            "fidelity": job.fidelity,
            "seed": job.seed,
            "point": job.point,
        }
        numbers = {name: value if math.isfinite(value) else None for name, value in figures.items()}
        _write(self._job(job.key), json.dumps(identity | {"figures": numbers, "units": units}, indent=1, default=str))

    def finished_jobs(self) -> list[dict[str, Any]]:
        files = [self._job(key) for key in self.record()["jobs"]]
        return [json.loads(file.read_text(encoding="utf-8")) for file in files if file.exists()]

    def write_summary(self) -> None:
        rows = [
            {key: job[key] for key in ("controller", "fidelity", "seed")}
            | {as_cell(key): _cell(value) for key, value in job["point"].items()}
            | job["figures"]
            for job in self.finished_jobs()
        ]
        with replacing(self.summary) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(itertools.chain.from_iterable(rows))))
            writer.writeheader()
            writer.writerows(rows)

    def finish(self) -> None:
        _write(self._record, json.dumps(self.record() | {"finished": True}, indent=1))


def fingerprint_of(scenario: Scenario, jobs: Sequence[Job], sources: Mapping[str, str]) -> str:
    """Equal only for runs whose jobs would give equal results. `sources` are the hashes of FMUs and data."""
    facts = [scenario.document, [job.key for job in jobs], sources, [version(package) for package in _PACKAGES]]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def choose_folder(out: Path | None, name: str, fingerprint: str) -> RunFolder:
    """A folder that is new, or that holds this very run unfinished."""
    paths = [out] if out else (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    for path in paths:
        folder = RunFolder(path.expanduser().absolute())
        if folder.is_empty() or folder.is_unfinished(fingerprint):
            return folder
    raise InputError(
        f"{out} already holds a finished run, a different one or other files. Choose another --out, or delete it."
    )


def _cell(value: Any) -> Any:
    return value if isinstance(value, int | float) else as_cell(value if isinstance(value, str) else json.dumps(value))


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
