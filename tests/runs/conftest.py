import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

TIMED = ["time_rat", "plant_speed", "train_seconds", "threads"]


class Study:
    """A user's folder, with a scenario, its agents and its data, and the command as that user runs it."""

    def __init__(self, path):
        self.path, self._diary = path, path / "diary"
        shutil.copytree(Path(__file__).parent / "study", path / "own")
        self.scenario = path / "own" / "study.toml"

    def start(self, *arguments, **variables):
        self._diary.write_text("")
        return subprocess.Popen(
            [sys.executable, "-m", "cosim", *map(str, arguments)],
            cwd=self.path,
            env=os.environ | {"DIARY": str(self._diary)} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def cosim(self, *arguments, status=0, **variables):
        process = self.start(*arguments, **variables)
        out, errors = process.communicate(timeout=300)
        assert process.returncode == status, errors
        return out + errors

    def diary(self):
        return [line.split() for line in self._diary.read_text().splitlines()]

    def results(self, run):
        """The summary, without what depends on the machine."""
        return pd.read_csv(self.path / run / "summary.csv").drop(columns=TIMED, errors="ignore")

    def warnings(self, run):
        """Each finished job's, as subject and time."""
        jobs = [json.loads(file.read_text()) for file in sorted((self.path / run).glob("jobs/*.json"))]
        return {job["key"]: [(one["subject"], one["time"]) for one in job["warnings"]] for job in jobs}

    @staticmethod
    def wait_until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The study after one undisturbed run into runs/study. Its data lies where the command ran."""
    study = Study(tmp_path_factory.mktemp("finished"))
    (study.path / "own" / "offsets.txt").rename(study.path / "offsets.txt")
    study.scenario.write_text(study.scenario.read_text().replace('fidelities = ["low"]', ""))
    study.output = study.cosim("run", "own/study.toml", "--fidelity", "low", "--tensorboard", COSIM_THREADS="2")
    study.run = study.path / "runs" / "study"
    return study
