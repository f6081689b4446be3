"""Time and peak memory to read tables and weather, each in a new process, imports included."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.data import read_weather

ROWS = 1_000_000
# The kernel's own high-water mark; getrusage would report the parent's, which a child inherits.
CHILD = """
import re, sys, time
from cosim.data import read_table, read_weather
table = read_table(sys.argv[2]) if sys.argv[2:] else read_weather()
assert len(table.times) == int(sys.argv[1])
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _read_in_new_process(rows: int, *path: Path) -> str:
    start = time.perf_counter()
    cpu, kibibytes = map(float, subprocess.check_output([sys.executable, "-c", CHILD, str(rows), *path]).split())
    return f"{time.perf_counter() - start:.2f} s ({cpu:.2f} s of CPU), {kibibytes * 1024 / 1e6:.0f} MB"


def measure() -> list[tuple[str, str]]:
    signals = np.random.default_rng(0).normal(20, 5, (ROWS, 4)).round(3)
    frame = pd.DataFrame(signals, columns=["temperature", "flow", "power", "price"])
    seconds = pd.RangeIndex(0, 60 * ROWS, 60, name="time")
    stamps = pd.date_range("2023-01-01", periods=ROWS, freq="min", name="time")
    files = {
        "A thousand rows, in seconds": (seconds[:1000], ",", "."),
        "A million rows, in seconds": (seconds, ",", "."),
        "A million rows, ISO stamps": (stamps, ",", "."),
        "A million rows, day-first stamps and decimal commas": (stamps.strftime("%d/%m/%Y %H:%M"), ";", ","),
    }
    figures = [("A cached weather year", _read_in_new_process(len(read_weather().times)))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for label, (times, delimiter, decimal) in files.items():
            frame[: len(times)].set_index(times).to_csv(path, sep=delimiter, decimal=decimal)
            figures.append((label, _read_in_new_process(len(times), path)))
    return figures
