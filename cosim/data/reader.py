"""The one reader for prices, inputs and trend logs: a sheet's cells become a sorted, checked table."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from cosim.base.durations import DAY, HOUR, parse_duration
from cosim.base.errors import InputError
from cosim.base.units import conversion, difference, is_difference
from cosim.data.names import fold, unit_for
from cosim.data.plain import read_plain
from cosim.data.plausibility import is_named_difference, wrong_unit
from cosim.data.table import Table, usual_step

if TYPE_CHECKING:
    from cosim.data.sheet import Column, Sheet


def read_table(
    path: str | Path,
    columns: Sequence[str] | None = None,
    *,
    time_column: str | Sequence[str] | None = None,
    stamps: Literal["start", "end"] | None = None,
    day_first: bool | None = None,
    timezone: str | None = None,
    units: Mapping[str, str] | None = None,
    to_units: Mapping[str, str] | None = None,
    max_gap: float | str | None = "auto",
    decimal: Literal[".", ","] | None = None,
    table: str | None = None,
) -> Table:
    """Read a CSV file or a Modelica .mos table. Each value holds until the next row.

    `columns` are found whatever their letter case and keep the caller's spelling; None takes every numeric column.
    `units` says what the file's columns are in and `to_units` what they should become; `to_units` may name columns
    that the file lacks. `max_gap` is a duration, "auto", or "off" (also None) for files that are sparse on purpose.
    Times in seconds stay as they are. Stamps count from the earliest, which becomes the table's `origin`.
    """
    path = Path(path).expanduser()
    columns = [columns] if isinstance(columns, str) else columns
    unguided = not (time_column or stamps or units or decimal or table)
    plain = read_plain(path, columns, to_units or {}) if unguided else None
    if plain and np.diff(plain.times).max(initial=0) <= _gap_limit(plain.times, max_gap):
        return plain

    # These import pyarrow and pandas, which take several times as long as all the rest.
    from cosim.data.numbers import is_numeric, read_numbers
    from cosim.data.sheet import read_sheet
    from cosim.data.stamps import read_axis, time_columns

    if stamps not in ("start", "end", None):
        raise InputError(f"stamps must be 'start' or 'end', not '{stamps}'.")
    if decimal not in (".", ",", None):
        raise InputError(f"decimal must be '.' or ',', not '{decimal}'.")
    sheet = read_sheet(path, table)
    stated = {sheet.find(name).heading: unit for name, unit in (units or {}).items()}
    clocks = time_columns(sheet, time_column)
    axis = read_axis(sheet, clocks, stated.get(clocks[0].heading, clocks[0].unit), day_first, timezone, decimal)
    if columns is None:
        others = [column for column in sheet.columns if not any(column is clock for clock in clocks)]
        others = [column for column in others if fold(column.name) != "unix time" and is_numeric(column)]
        chosen = [(column.name, sheet.find(column.name)) for column in others]
        if not chosen:
            raise InputError(f"{sheet.path} has no column of numbers beside its times. Add one.")
    else:
        chosen = [(name, sheet.find(name)) for name in columns]

    order = np.argsort(axis.seconds, kind="stable")
    seconds = axis.seconds[order]
    last_of_time = np.append(np.diff(seconds) > 0, True)
    times = seconds[last_of_time]
    limit = _gap_limit(times, max_gap)
    if (gaps := np.diff(seconds) > limit).any():
        row = gaps.argmax() + 1
        raise sheet.refusal(order[row], clocks[0], f"comes after {_gap(seconds[row] - seconds[row - 1], limit)}")

    values, final_units = np.empty((len(times), len(chosen))), []
    for place, (name, column) in enumerate(chosen):
        numbers = read_numbers(sheet, column, decimal)
        source = stated.get(column.heading, column.unit)
        target = unit_for(name, to_units or {})
        if len(times) < len(seconds):
            _refuse_clashes(sheet, column, numbers[order], order, seconds, axis.dated)
        filled = _filled(sheet, column, numbers[order], order, seconds, limit)
        if is_difference(source) or is_difference(target):
            source, target = difference(source), difference(target)
        if wrong := wrong_unit(
            name, numbers, source or target, "option" if stated.get(column.heading) else "heading" if source else None
        ):
            raise sheet.refusal(wrong[0], column, wrong[1])
        try:
            scale, offset = conversion(source, target)
        except InputError as error:
            raise InputError(f"{sheet.path}, column '{column.heading}': {error} Set units to correct it.") from None
        values[:, place] = filled[last_of_time] * scale + (0 if is_named_difference(name) else offset)
        final_units.append(target or source)

    if stamps == "end" or (stamps is None and _ends_intervals(times, fold(clocks[-1].name), axis.dated)):
        times = np.append(times[0] - usual_step(times[:4]), times[:-1])
    origin = None
    if axis.dated:
        origin, times = datetime(1970, 1, 1) + timedelta(seconds=times[0]), np.round(times - times[0], 6)
    return Table(
        times, tuple(name for name, _ in chosen), values, tuple(final_units), origin=origin, in_utc=axis.in_utc
    )


def _ends_intervals(times: np.ndarray, heading: str, dated: bool) -> bool:
    if re.search(r"\b(end|ending|he|endtime|hourending|settlementdate)\b", heading):  # the last is AEMO's
        return True
    if not dated and heading not in ("hour", "hr"):
        return False
    # Even stamps from one step past midnight up to midnight cover whole days only if each ends its interval.
    step = usual_step(times)
    return bool(0 < step <= HOUR and times[0] % DAY == step and times[-1] % DAY == 0 and np.ptp(np.diff(times)) == 0)


def _gap_limit(times: np.ndarray, max_gap: float | str | None) -> float:
    if max_gap is None or max_gap in ("off", math.inf) or len(times) < 2:
        return math.inf
    if max_gap != "auto":
        return parse_duration(max_gap)
    # A sampled log that stops has lost data. A schedule, or a log of changes, is expected to rest.
    step = usual_step(times)
    sampled = np.mean(np.abs(np.diff(times) - step) <= 0.1 * step) > 0.6
    return max(6 * HOUR, 3 * step) if sampled else max(7 * DAY, 10 * step)


def _gap(length: float, limit: float) -> str:
    return (
        f"a gap of {length / HOUR:.4g} h, and the limit is {limit / HOUR:.4g} h. "
        "Fill the gap, or set max_gap to a longer time or to 'off' to hold the last value across it."
    )


def _refuse_clashes(
    sheet: "Sheet", column: "Column", values: np.ndarray, order: np.ndarray, seconds: np.ndarray, dated: bool
) -> None:
    """Simulators write a step as the old and the new value at one time. Any other pair would lose a value."""
    known = np.flatnonzero(~np.isnan(values))
    changes = np.diff(values[known]) != 0
    clashes = changes & (np.diff(seconds[known]) == 0)
    if not dated:
        clashes[1:] &= changes[:-1] | (np.diff(order[known])[1:] != 1)
    if clashes.any() and not sheet.is_modelica:
        first, second = order[known[clashes.argmax() :][:2]]
        cure = "Keep one row for each time" + (", or set timezone if the clocks went back." if dated else ".")
        raise sheet.refusal(second, column, f"differs from line {sheet.lines[first]}, which has the same time. {cure}")


def _filled(
    sheet: "Sheet", column: "Column", values: np.ndarray, order: np.ndarray, seconds: np.ndarray, limit: float
) -> np.ndarray:
    """Values in time order, each missing one replaced by the one before it (at the start, by the first)."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        raise InputError(f"{sheet.path}, column '{column.heading}' has no values. Fill it, or choose another.")
    if len(known) == len(values):
        return values
    edges = np.concatenate([[0], known, [len(values) - 1]])
    if (gaps := np.diff(seconds[edges])).max() > limit:
        longest = gaps.argmax()
        raise sheet.refusal(order[edges[longest] + (longest > 0)], column, f"starts {_gap(gaps[longest], limit)}")
    return values[known[np.maximum(np.searchsorted(known, np.arange(len(values)), side="right") - 1, 0)]]
