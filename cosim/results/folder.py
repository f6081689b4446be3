"""A run's folder: where each result goes, and whether it is complete."""

import csv
import hashlib
import itertools
import json
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from cosim.base.errors import InputError, ModelWarning
from cosim.base.files import as_cell, replacing, write_whole
from cosim.base.model_warnings import as_records
from cosim.base.settings import MAX_BYTES
from cosim.results.edits import are_as_noted
from cosim.results.gap import add_gap_closed, role_of
from cosim.results.jobs import Job
from cosim.scenario.schema import Scenario

FORMAT = 1
_PACKAGES = ("building-cosim", "numpy", "numba", "fmpy", "gymnasium", "stable-baselines3", "torch")
_OTHER_FOLDER = "Choose another --out, or delete it."
_LOCK, _DRAFTS = ".lock", ".*.draft"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary, self.report = path / "summary.csv", path / "report.html"
        self.scenario, self._record = path / "scenario.toml", path / "run.json"

    def table(self, name: str, key: str) -> Path:
        return self.path / name / f"{key}.parquet"

    def policy(self, key: str) -> Path:
        return self.path / "policies" / key

    def checkpoint(self, key: str) -> Path:
        return self.path / "checkpoints" / f"{key}.safetensors"

    def journal(self, key: str) -> Path:
        """The user's files that the job has opened. Like a checkpoint, it serves only to resume."""
        return self.path / "checkpoints" / f"{key}.opened"

    def tensorboard(self, key: str) -> Path:
        return self.path / "tensorboard" / key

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
            self.path.is_dir() and all(file.name == _LOCK or file.match(_DRAFTS) for file in self.path.iterdir())
        )

    def is_unfinished(self) -> bool:
        return self._record.is_file() and not self.record()["finished"]

    def can_resume(self, fingerprint: str) -> bool:
        journals = self.journal("*").parent.glob(self.journal("*").name)
        return self.is_unfinished() and self.record()["fingerprint"] == fingerprint and are_as_noted(journals)

    def begin(self, scenario: Scenario, jobs: Sequence[Job], fmus: Mapping[str, str], fingerprint: str) -> None:
        text = saved_copy(scenario, fmus)
        record = {
            "format": FORMAT,
            "name": scenario.name,
            "fingerprint": fingerprint,
            "finished": False,
            "versions": versions(),
            "fmus": fmus,
            "jobs": [job.key for job in jobs],
        }
        write_whole(self._record, json.dumps(record, indent=1))
        write_whole(self.scenario, text)

    def discard_leftovers(self, unfinished: Sequence[Job]) -> None:
        """Removes drafts, and all that these jobs have written but their checkpoints."""
        names = {name for job in unfinished for name in (job.key, f"{job.key}.parquet")}
        for path in [*self.path.glob(_DRAFTS), *self.path.glob("*/*")]:
            if path.name in names or path.match(_DRAFTS):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def has_finished(self, job: Job) -> bool:
        return self._job(job.key).exists()

    def finish_job(
        self,
        job: Job,
        figures: Mapping[str, float],
        units: Mapping[str, str],
        tuned: Mapping[str, Any] | None = None,
        warnings: Iterable[ModelWarning] = (),
    ) -> None:
        """Marks the job as finished. `tuned` are the changes that its tuner made to the scenario."""
        identity = {
            "key": job.key,
            "controller": job.name,
            "role": role_of(job.controller),
            "fidelity": job.fidelity,
            "seed": job.seed,
            "point": job.point,
            "case": job.scenario.model_dump(include={"period", "price"}, exclude_none=True),
        }
        numbers = {name: value if math.isfinite(value) else None for name, value in figures.items()}
        results = {"figures": numbers, "units": units, "tuned": tuned or {}, "warnings": as_records(warnings)}
        write_whole(self._job(job.key), json.dumps(identity | results, indent=1, default=str))
        self.checkpoint(job.key).unlink(missing_ok=True)

    def finished_jobs(self) -> list[dict[str, Any]]:
        """Their records, with the figure that only all of them together give."""
        files = [self._job(key) for key in self.record()["jobs"]]
        jobs = [json.loads(file.read_text(encoding="utf-8")) for file in files if file.exists()]
        add_gap_closed(jobs)
        return jobs

    def write_summary(self) -> None:
        rows = [
            {key: job[key] for key in ("controller", "fidelity", "seed")}
            | {as_cell(key): _cell(value) for key, value in (job.get("case", {}) | job["point"]).items()}
            | job["figures"]
            for job in self.finished_jobs()
        ]
        with replacing(self.summary) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(itertools.chain.from_iterable(rows))))
            writer.writeheader()
            writer.writerows(rows)

    def finish(self) -> None:
        shutil.rmtree(self.checkpoint("").parent, ignore_errors=True)
        write_whole(self._record, json.dumps(self.record() | {"finished": True}, indent=1))


def versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def saved_copy(scenario: Scenario, fmus: Mapping[str, str]) -> str:
    """The text of `scenario.toml`. One that the report could not read back is refused."""
    facts = [f"# {name} {detail}\n" for name, detail in (*versions().items(), *fmus.items())]
    text = "".join(line for line in facts if line[:-1].isprintable()) + tomli_w.dumps(_plain(scenario.document))
    if len(text.encode()) > MAX_BYTES:
        raise InputError(
            f"{scenario.place}: with its changes and all that it extends, the run's copy of it would pass "
            f"{MAX_BYTES // 2**20} MB. Keep data in CSV files that it names."
        )
    return text


def fingerprint_of(scenario: Scenario, jobs: Sequence[Job], sources: Mapping[str, str]) -> str:
    """Equal only for runs whose jobs would give equal results. `sources` are the hashes of FMUs, data and modules."""
    facts = [scenario.document, [job.key for job in jobs], sorted(sources.items()), versions()]
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()


def refuse_if_taken(out: Path) -> None:
    """What can be told before anything is compiled."""
    folder = RunFolder(out.expanduser())
    if not (folder.is_empty() or folder.is_unfinished()):
        raise InputError(f"{out} already holds a finished run, or other files. {_OTHER_FOLDER}")


@contextmanager
def claim_folder(out: Path | None, name: str, fingerprint: str) -> Iterator[RunFolder]:
    """A folder that is new, or that holds this very run unfinished. No other command can have it meanwhile."""
    paths = [out] if out else (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))

    def suits(folder: RunFolder) -> bool:
        return folder.is_empty() or folder.can_resume(fingerprint)

    for folder in filter(suits, (RunFolder(path.expanduser().absolute()) for path in paths)):
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(folder.path / _LOCK, timeout=0))
            except Timeout:
                raise InputError(
                    f"Another command is writing to {folder.path}. Wait for it, or choose another --out."
                ) from None
            except OSError as error:
                raise InputError(f"Cannot write to {folder.path}: {error.strerror}.") from None
            if suits(folder):  # another command may have come and gone
                yield folder
                return
    raise InputError(f"{out} already holds a run with other settings, data or code. {_OTHER_FOLDER}")


def _plain(value: Any) -> Any:
    """What TOML can hold, since changes made from Python may bring paths and None."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _cell(value: Any) -> Any:
    return value if isinstance(value, int | float) else as_cell(value if isinstance(value, str) else json.dumps(value))
