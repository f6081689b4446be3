"""Time and peak memory of 30 lighting runs of a million steps through the luminaire's FMU, from command to report."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil

SCENARIO = """
format = 1
extends = "lighting"
sweep = false

[controllers]
always-on = false
lri = false
lrp = false
pursuit-dynamic = false
hierarchical-pursuit = false
"""


def _tree_memory(process: psutil.Popen) -> int:
    try:
        return sum(member.memory_full_info().pss for member in (process, *process.children(recursive=True)))
    except psutil.Error:  # a process ended meanwhile
        return 0


def measure() -> list[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        scenario, out = Path(folder, "pursuit.toml"), Path(folder, "run")
        scenario.write_text(SCENARIO, encoding="utf-8")
        before, start, peak = os.times(), time.perf_counter(), 0
        command = [sys.executable, "-m", "cosim", "run", scenario, "--out", out]
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, _tree_memory(process))
                time.sleep(0.1)
        seconds, after = time.perf_counter() - start, os.times()
        assert len(pd.read_csv(out / "summary.csv")) == 30
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    figure = f"{seconds:.1f} s ({cpu:.1f} s of CPU), {peak / 1e6:.0f} MB over all processes"
    return [("30 lighting runs of a million steps, with the best fixed slope and the report", figure)]


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
