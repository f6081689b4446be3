"""Series from weather years, files and weekly timetables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat

from cosim.base.durations import DAY, HOUR
from cosim.base.errors import InputError, suggest, within
from cosim.base.settings import Settings
from cosim.base.units import conversion, currency
from cosim.components.series import Series
from cosim.data import Table, read_table, read_weather

_DAY_NAMES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAYS = {"all": range(7), "weekdays": range(5), "weekends": (5, 6)} | {day: (n,) for n, day in enumerate(_DAY_NAMES)}


def _time_of_day(text: object) -> float:
    match = re.fullmatch(r"(\d\d?):([0-5]\d)(?::00)?", str(text))
    if not match or (seconds := int(match[1]) * HOUR + int(match[2]) * 60) > DAY:
        raise ValueError(f"'{text}' is not a time of day. Write it like \"07:30\".")
    return seconds


class Span(Settings):
    """Part of a day. One that ends before it starts runs past midnight."""

    start: Annotated[float, BeforeValidator(_time_of_day)] = Field(0.0, alias="from")
    end: Annotated[float, BeforeValidator(_time_of_day)] = Field(DAY, alias="to")
    days: str | list[str] = "all"
    value: FiniteFloat


def _timetable(value: float, spans: Sequence[Span], unit: str) -> Table:
    """Time 0, which is 1 January, is a Monday, and the weeks run on over New Year. A later span wins."""
    minutes = np.full(7 * 1440, value, dtype=float)
    for span in spans:
        length = (span.end - span.start) % DAY or DAY
        for name in [span.days] if isinstance(span.days, str) else span.days:
            if name.lower() not in _DAYS:
                raise InputError(f"There are no days '{name}'. {suggest(name, _DAYS)}")
            for day in _DAYS[name.lower()]:
                minutes[(round((day * DAY + span.start) / 60) + np.arange(round(length / 60))) % len(minutes)] = (
                    span.value
                )
    changes = np.flatnonzero(np.diff(minutes, prepend=np.nan))
    return Table(60.0 * changes, ("",), minutes[changes, None], (unit,), period=7 * DAY)


class Schedule(Series):
    """`value`, except within the `spans`."""

    def __init__(self, value: FiniteFloat = 0.0, spans: Sequence[Span] = (), unit: str = "") -> None:
        super().__init__(_timetable(value, spans, unit))


class Weather(Series):
    """A bundled year by its `name`, or an EPW or TMY `file`."""

    def __init__(self, name: str = "greensboro", file: Path | None = None) -> None:
        super().__init__(read_weather(file or name))


class _FromFile(Series):
    @staticmethod
    def further_settings() -> dict[str, Any]:
        """The options that it hands to the reader."""
        options = get_type_hints(read_table)
        return {name: options[name] for name in options if name not in ("path", "columns", "return")}


def _read(file: Path, columns: Sequence[str] | None, reading: dict[str, Any], interpolate: bool = False) -> Table:
    table = read_table(file, columns, **reading)
    with within(str(file)):
        return replace(table, held=(not interpolate,) * len(table.names)).on_calendar()


class FileSeries(_FromFile):
    """Columns of a file under their own names, or one `column` under the component's name."""

    def __init__(
        self,
        file: Path,
        column: str | None = None,
        columns: Sequence[str] | None = None,
        interpolate: bool = False,
        **reading: Any,
    ) -> None:
        if column and columns:
            raise InputError("Give `column` or `columns`, not both.")
        table = _read(file, [column] if column else columns, reading, interpolate)
        super().__init__(replace(table, names=("",)) if column else table)


class Tariff(_FromFile):
    """The price of a kWh: by time of use, or from a `column` of a `file`, where it is in `unit`."""

    def __init__(
        self,
        off_peak: FiniteFloat = 0.08,
        shoulder: FiniteFloat = 0.14,
        peak: FiniteFloat = 0.36,
        file: Path | None = None,
        column: str | None = None,
        unit: str | None = None,
        **reading: Any,
    ) -> None:
        if file is None:
            if column or reading:
                raise InputError(f"`{next(iter(reading), 'column')}` says how to read a file. Give `file` too.")
            hours = {("08:00", "22:00"): shoulder, ("14:00", "19:00"): peak}
            spans = [
                {"from": start, "to": end, "days": "weekdays", "value": price} for (start, end), price in hours.items()
            ]
            super().__init__(_in_kwh(_timetable(off_peak, list(map(Span.model_validate, spans)), ""), unit or "1/kWh"))
            return
        table = _read(file, [column] if column else None, reading)
        if len(table.names) > 1:
            raise InputError(
                f"{file} has several columns. Say which is the price with `column`: {', '.join(table.names)}."
            )
        if not (unit := unit or table.units[0]):
            raise InputError(f'{file} does not say what its prices are for. Give unit = "1/kWh" or "1/MWh".')
        super().__init__(_in_kwh(table, unit))


def _in_kwh(prices: Table, unit: str) -> Table:
    per_kwh = f"{currency(unit) or 1}/kWh"
    return replace(prices, names=("",), values=conversion(unit, per_kwh)[0] * prices.values, units=(per_kwh,))
