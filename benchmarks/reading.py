"""Time and peak memory to read a million-row CSV file, in a new process, imports included."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 1_000_000
# The kernel's own high-water mark; getrusage would report the parent's, which a child inherits.
CHILD = """
import re, sys
from cosim.data import read_table
assert read_table(sys.argv[1]).values.shape == (int(sys.argv[2]), 4)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def measure() -> list[tuple[str, str]]:
    signals = np.random.default_rng(0).normal(20, 5, (ROWS, 4)).round(3)
    frame = pd.DataFrame(signals, columns=["temperature", "flow", "power", "price"])
    stamps = pd.date_range("2023-01-01", periods=ROWS, freq="min", name="time")
    files = {
        "seconds": (pd.RangeIndex(0, 60 * ROWS, 60, name="time"), ",", "."),
        "ISO time stamps": (stamps, ",", "."),
        "day-first stamps and decimal commas": (stamps.strftime("%d/%m/%Y %H:%M"), ";", ","),
    }
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for label, (times, delimiter, decimal) in files.items():
            frame.set_index(times).to_csv(path, sep=delimiter, decimal=decimal)
            start = time.perf_counter()
            kibibytes = int(subprocess.check_output([sys.executable, "-c", CHILD, str(path), str(ROWS)]))
            figure = f"{time.perf_counter() - start:.2f} s, {kibibytes * 1024 / 1e6:.0f} MB"
            figures.append((f"A million rows of four signals, with {label}", figure))
    return figures


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
