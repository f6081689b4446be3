"""A user's agents. MISHAP names what befalls the second stage of training, and DIARY a file for what they did."""

import ctypes
import os
import resource
import signal
import time
import warnings
from pathlib import Path

import numpy as np
from study_constants import START

from cosim.base.cores import usable_cores
from cosim.base.errors import ModelWarning


class Climber:
    """Holds one airflow, which it nudges by the rewards that it has seen."""

    def __init__(self, env, seed, offsets: Path, gain: float = 1.0, crash: bool = False, waits_on: str = ""):
        self.waits = os.environ.get("NODE") == waits_on
        self.random, self.offsets, self.gain, self.crash = np.random.default_rng(seed), offsets, gain, crash
        self.airflow = np.full(len(env.action_names), START + float(offsets.read_text()))

    def act(self, observations):
        if self.crash:
            ctypes.string_at(0)
        return np.tile(self.airflow, (len(observations), 1))

    def inherit(self, previous):
        self.airflow = previous.airflow

    def learn(self, env, steps):
        note(f"{steps} {os.getpid()}")
        if steps == 200:
            for at in (900, 60, 300):
                warnings.warn(ModelWarning("Coil", "frost", "<b>it froze</b>.", at), stacklevel=1)
        if steps == 100 and self.waits:
            note("waiting")
            MISHAPS["wait"]()
        if steps == 100:
            MISHAPS[os.environ.get("MISHAP", "none")]()
        observations, _ = env.reset()
        for _ in range(steps // env.num_envs):
            observations, rewards, _, ended, _ = env.step(self.act(observations))
            nudge = 0.01 * self.gain * self.random.normal(size=len(self.airflow)) * np.tanh(rewards.mean())
            self.airflow = np.clip(self.airflow + nudge, 0, 1)
            if ended.any():
                observations, _ = env.reset()

    def checkpoint(self):
        return {"airflow": self.airflow}

    def restore(self, state):
        self.airflow = state["airflow"]

    def save(self, folder):
        (folder / "airflow.txt").write_text(" ".join(map(str, self.airflow)))

    def load(self, folder):
        self.airflow = np.array((folder / "airflow.txt").read_text().split(), float)

    def summary(self):
        note(f"from {__file__} {self.offsets} {os.environ.get('NODE')}")
        return {"first_airflow": self.airflow[0], "threads": usable_cores()}


class Broken:
    def act(self, observations):
        note("acted")
        return {}["no such key"]


class Tuner:
    def tune(self, job, threads):
        note("tuned")
        return {"controllers.rule.components.airflow.band": 0.5}, {}, {}


def note(line):
    if diary := os.environ.get("DIARY"):
        with Path(diary).open("a") as file:
            print(line, file=file)


def fill_disk():
    """Writes now break off after 2 kB."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


MISHAPS = {
    "none": lambda: None,
    "wait": lambda: time.sleep(600),
    "death": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "full disk": fill_disk,
}
