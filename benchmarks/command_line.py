"""Whole processes: `cosim --help`, and a year of the office under `cosim simulate` and `fmpy simulate`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import Cost, cost_of
from cosim.base.durations import DAY, HOUR, YEAR
from cosim.build.description import describe
from cosim.data import read_weather
from cosim.models import resolve_model

STEP = 900


def _quickest(repeats: int, *command: object) -> Cost:
    return min(cost_of(*command, memory=False) for _ in range(repeats))


def _hourly_inputs(fmu: Path) -> pd.DataFrame:
    """Real weather, and random airflows by day."""
    weather, random = read_weather(), np.random.default_rng(0)
    hours = np.arange(0, YEAR, HOUR)
    occupied = (hours % DAY >= 8 * HOUR) & (hours % DAY < 18 * HOUR)
    columns = {"time": hours}
    for port in describe(fmu).having("input"):
        if port.name in weather.names:
            columns[port.name] = np.interp(hours, weather.times, weather.column(port.name))
        elif port.name.startswith("airflow"):
            columns[port.name] = occupied * random.random(len(hours))
        else:
            columns[port.name] = occupied * 1.0 if port.name == "occupancy" else np.full(len(hours), port.default)
    return pd.DataFrame(columns).round(2)


def _temperatures(file: Path) -> np.ndarray:
    rows = pd.read_csv(file).drop_duplicates("time").set_index("time").filter(like="zone_temperature")
    return rows.loc[np.arange(0, YEAR + 1, STEP)].to_numpy()


def measure() -> list[tuple[str, str]]:
    figures = [("`cosim --help`", str(_quickest(3, "cosim", "--help")))]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fmu = resolve_model("multizone", fidelity="medium").save(folder / "Office.fmu")
        inputs = _hourly_inputs(fmu)
        inputs.to_csv(folder / "held.csv", index=False)
        # FMPy draws lines between rows, so it is given both ends of each hour.
        both_ends = pd.concat([inputs, inputs.assign(time=inputs["time"] + HOUR)]).sort_index(kind="stable")
        both_ends.to_csv(folder / "stairs.csv", index=False)

        ours = ("cosim", "simulate", fmu, "--stop", "1y", "--step", STEP, "--input", folder / "held.csv", "--out")
        _quickest(1, *ours, folder / "exact.csv", "--tolerance", 1e-10)
        theirs = (
            *("fmpy", "simulate", fmu, "--stop-time", YEAR, "--output-interval", STEP, "--dont-record-events"),
            *("--input-file", folder / "stairs.csv", "--interface-type", "ModelExchange", "--output-file"),
        )
        for label, repeats, command in (("`cosim simulate`", 3, ours), ("`fmpy simulate`", 1, theirs)):
            cost = _quickest(repeats, *command, folder / "out.csv")
            error = np.abs(_temperatures(folder / "out.csv") - _temperatures(folder / "exact.csv")).max()
            figure = f"{cost}, within {error:.1g} K"
            figures.append((f"{label}, a year of the medium office at 15 min", figure))
    return figures
