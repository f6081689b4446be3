"""A test case's CSV files as two tables of a year: the weather, which is interpolated, and all else, which holds."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cosim.base.durations import HOUR, YEAR
from cosim.base.errors import InputError, suggest
from cosim.base.ports import array_name
from cosim.build.archive import open_archive
from cosim.cases.case import SAMPLING, Case
from cosim.cases.weather import WEATHER, weather_of
from cosim.data import Table
from cosim.data.ibpsa_weather import weather_tables

_UNITS = {"Price": "1/kWh", "Emissions": "kg/kWh", "InternalGains": "W", "UpperCO2": "ppm", "Occupancy": ""}
_UNITS |= dict.fromkeys(("LowerSetp", "UpperSetp"), "K")
_Columns = dict[str, tuple[np.ndarray, np.ndarray]]  # times and values


class CaseTables(NamedTuple):
    timetables: Table
    weather: Table

    @property
    def units(self) -> dict[str, str]:
        return {name: unit for table in self for name, unit in zip(table.names, table.units, strict=True)}

    def at(self, name: str, times: np.ndarray) -> np.ndarray:
        if name not in self.units:
            raise InputError(f"The test case's CSV files have no column '{name}'. {suggest(name, self.units)}")
        return values_at(self.weather if name in self.weather.names else self.timetables, name, times)


def values_at(table: Table, name: str, times: np.ndarray) -> np.ndarray:
    values, within_period = table.column(name), times % (table.period or YEAR)
    if table.held[table.names.index(name)]:
        return values[np.searchsorted(table.times, within_period, side="right") - 1]
    return np.interp(within_period, np.append(table.times, table.period or YEAR), np.append(values, values[0]))


@lru_cache(maxsize=8)
def tables_of(case: Case) -> CaseTables:
    """Where the files give no weather, it comes from the table that the model reads."""
    columns = dict(_columns(case))
    weather = {name: columns.pop(name) for name in WEATHER if name in columns}
    if not weather:
        with open_archive(case.description.path) as archive:
            weather = next(map(weather_of, weather_tables(archive).values()), {})
    # BOPTEST keeps all columns on the grid of the finest file, which puts off a change that falls between its rows.
    grid = max(min([HOUR, *(times[1] - times[0] for times, _ in (*columns.values(), *weather.values()))]), SAMPLING)
    held = {name: (np.ceil(times / grid - 1e-9) * grid, values) for name, (times, values) in columns.items()}
    return CaseTables(_joined(held, held=True), _joined(weather, held=False))


def _columns(case: Case) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    import pandas as pd

    homes: dict[str, str] = {}
    with open_archive(case.description.path) as archive:
        for member in archive.infolist():
            file = member.filename.rpartition("/")[2]
            is_data = member.filename.startswith("resources/") and file.endswith(".csv")
            if not is_data or file in case.config.resource_file_exclusion:
                continue
            cure = "Correct it, or list the file under resource_file_exclusion in config.json."
            try:
                frame = pd.read_csv(archive.open(member), comment="#", encoding_errors="replace")
                if "time" not in frame:
                    continue
                frame = frame.astype(float)
            except ValueError as error:
                raise InputError(f"{file} is not a table of numbers ({str(error).strip()}). {cure}") from None
            times = frame.pop("time").to_numpy()
            if len(times) < 2 or not (np.diff(times) >= 0).all():
                raise InputError(f"{file} needs two or more rows, with times in seconds that rise. {cure}")
            for name in frame:
                given = np.isfinite(values := frame[name].to_numpy())  # an empty cell is no row for its column
                if not given[0] or given.sum() < 2:
                    raise InputError(
                        f"{file}: the column '{name}' needs a number in its first row, and another. {cure}"
                    )
                if homes.setdefault(name, member.filename) != member.filename:
                    raise InputError(f"{file}: the column '{name}' is in {homes[name]} too. {cure}")
                yield name, (times[given], values[given])


def _joined(columns: _Columns, held: bool) -> Table:
    knots = [times[1:][np.diff(values) != 0] if held else times for times, values in columns.values()]
    # A table's year leads back to its first row, so the value that a file gives for the end stands just before it.
    rows = np.unique(np.concatenate([[0.0], *knots]).clip(0, YEAR if held else YEAR - 1))
    rows = rows[rows < YEAR]
    values = [
        own[(np.searchsorted(times, rows, side="right") - 1).clip(0)] if held else np.interp(rows, times, own)
        for times, own in columns.values()
    ]
    table = np.reshape(values, (len(columns), len(rows))).T
    return Table(rows, tuple(columns), table, tuple(map(_unit_of, columns)), (held,) * len(columns), YEAR)


def _unit_of(name: str) -> str:
    return WEATHER.get(name) or next((unit for start, unit in _UNITS.items() if array_name(name).startswith(start)), "")
