"""What a whole command costs, its workers included."""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLE_SECONDS = 0.25


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu: float
    megabytes: float  # the peak over all its processes; 0 if it ended before the first look

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu:.2f} s of CPU)" + f", {self.megabytes:.0f} MB" * bool(self.megabytes)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _megabytes(process: psutil.Popen) -> float:
    with suppress(psutil.Error):  # a process ended meanwhile
        return sum(member.memory_full_info().pss for member in (process, *process.children(recursive=True))) / 1e6
    return 0.0


def cost_of(tool: str, *arguments: object, memory: bool = True) -> Cost:
    """Runs a program that lies beside this Python. Watching its `memory` takes a little of the machine."""
    command, peak = [Path(sys.executable).with_name(tool), *map(str, arguments)], 0.0
    began, used = time.perf_counter(), _children_cpu()
    with tempfile.TemporaryFile("w+") as output, psutil.Popen(command, stdout=output, stderr=output) as process:
        while process.returncode is None:
            try:
                process.wait(_SAMPLE_SECONDS if memory else None)
            except psutil.TimeoutExpired:
                peak = max(peak, _megabytes(process))
        seconds = time.perf_counter() - began
        if process.returncode:
            output.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{output.read()}")
    return Cost(seconds, _children_cpu() - used, peak)
