"""`python -m benchmarks [NAME...]` prints one table. Each benchmark runs in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from cosim.cli.tables import print_table

FOLDER = Path(__file__).parent
NAMES = sorted(file.stem for file in FOLDER.glob("[a-z]*.py") if "\ndef measure(" in file.read_text(encoding="utf-8"))


def _measure_apart(name: str) -> list[list[str]]:
    print(f"Measuring {name}...", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "figures.json")
        # Co-simulation FMUs print their solver's settings at each start.
        subprocess.run(
            [sys.executable, "-m", "benchmarks", "--into", file, name],
            stdout=subprocess.DEVNULL,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            check=True,
        )
        return [[name, *row] for row in json.loads(file.read_text(encoding="utf-8"))]


if sys.argv[1:2] == ["--into"]:
    Path(sys.argv[2]).write_text(json.dumps(import_module(f"benchmarks.{sys.argv[3]}").measure()), encoding="utf-8")
elif unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark '{unknown.pop()}'. Choose from: {', '.join(NAMES)}.")
else:
    print_table(
        ["Benchmark", "Work", "Figure"], [row for name in sys.argv[1:] or NAMES for row in _measure_apart(name)]
    )
