"""A CSV file or Modelica table as headed columns of text, with the line that each row came from."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cosim.base.errors import InputError, suggest
from cosim.base.units import is_unit
from cosim.data.names import squeeze

MAX_BYTES = 500_000_000
MAX_COLUMNS = 5000
MAX_CELLS = 100_000_000
MAX_LINE = 500_000
SAMPLED_LINES = 500

TIME_HEADING = re.compile(
    r"(?i)time|date|stamp|zeit|datum|epoch|unix|^(ts?|sec(ond)?s?|min(ute)?s?|hours?|days?)\b|^seconds_"
)
_WEATHER = re.compile(r"(?im)^LOCATION\W.*\n+DESIGN CONDITIONS|^Date \(MM/DD/YYYY\)\WTime \(HH:MM\)\WETR")
SWITCHES = {"true": "1", "false": "0", "on": "1", "off": "0", "yes": "1", "no": "0"}
_COMMENT = r"(?:#(?:[^A-Z]|[A-Z][^A-Z/]|[A-Z]?$)|#[A-Z ]+(?:[^A-Z!?/]|$)|//|```)"  # but not #N/A or #REF!
_VALUE = re.compile(rf"[-+−(]?[$€£]?[.,]?\d.*|[a-z]{{3,9}}\.? \d+,? \d{{4}}.*|{'|'.join(SWITCHES)}", re.I)
_BRACKETS = re.compile(r"(.+?)(\s*)(?:\[([^\[\]]*)\](?:\(\w+\))?|\(((?:[^()]|\([^()]*\))*)\))")
_DESCRIBED = re.compile(r'^"?# *(\w+):.*\[([^\[\]\n]+)\][ ,;\t"]*$', re.M)  # BOPTEST's "# name: what it is [unit]"
_MODELICA_TABLE = re.compile(r"^[ \t]*(?:double|float)[ \t]+(\w+)[ \t]*\([ \t]*(\d+)[ \t]*,[ \t]*\d+[ \t]*\).*", re.M)


class MissingColumn(InputError):
    pass


@dataclass(frozen=True)
class Column:
    heading: str  # as written
    name: str  # without its unit
    unit: str
    cells: pa.Array


@dataclass(frozen=True)
class Sheet:
    path: Path
    columns: list[Column]
    lines: np.ndarray
    delimiter: str
    is_modelica: bool

    def find(self, name: str) -> Column:
        """By the exact spelling if there is one, else whatever the case, spaces and underscores."""
        for spelling in (str, squeeze):
            if found := [c for c in self.columns if spelling(name) in (spelling(c.heading), spelling(c.name))]:
                if len(found) > 1:
                    raise InputError(f"{self.path} has {len(found)} columns named '{name}'. Rename all but one.")
                return found[0]
        raise MissingColumn(f"{self.path} has no column '{name}'. {suggest(name, (c.name for c in self.columns))}")

    def refusal(self, row: int, column: Column, problem: str) -> InputError:
        cell = column.cells[row].as_py()[:60]
        return InputError(f"{self.path}, line {self.lines[row]}, column '{column.heading}': '{cell}' {problem}")


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def read_sheet(path: Path, table: str | None = None) -> Sheet:
    text = _read_text(path)
    if _WEATHER.search(text[:2000]):
        raise InputError(f"{path} is a weather file. Give it as the weather, or read it with read_weather.")
    is_modelica = text.lstrip().startswith("#1") and bool(_MODELICA_TABLE.search(text))
    if is_modelica:
        text = _modelica_as_csv(text, table, path)
    elif table is not None:
        raise InputError(f"{path} is not a Modelica table file. Leave out the option table.")
    head = text.split("\n", SAMPLED_LINES)[:SAMPLED_LINES]
    if max(map(len, head)) > MAX_LINE:
        raise InputError(f"{path} has a line of over {MAX_LINE:,} characters. Give a table with one row to a line.")
    delimiter = "," if is_modelica else _delimiter(head)
    if delimiter == " ":
        delimiter, text = ",", _spaces_as_commas(text)
        head = text.split("\n", SAMPLED_LINES)[:SAMPLED_LINES]
    rows = [_split(line, delimiter) for line in head]
    headings, units, first, width = _layout(rows, path)
    data = text[sum(len(line) + 1 for line in head[:first]) :].encode()
    del text
    cells, lines = _parse(data, delimiter, width, first + 1, path)
    del data
    pa.default_memory_pool().release_unused()  # or the parser's buffers would add to the peak

    keep = ~matches(cells[0], f"^(?:{_COMMENT}|(?i:totals?|sum|average)$)")
    empty = repeated_header = np.ones(len(lines), dtype=bool)
    for heading, column in zip([*headings, *[""] * width], cells, strict=False):
        empty = empty & pc.equal(column, "").to_numpy(zero_copy_only=False)
        repeated_header = repeated_header & pc.equal(column, heading).to_numpy(zero_copy_only=False)
    if not (keep := keep & ~empty & ~repeated_header).all():
        cells, lines = [column.filter(keep) for column in cells], lines[keep]
    if not len(lines):
        raise _no_rows(path)
    for column in cells[len(headings) :]:
        if (filled := matches(column, ".")).any():
            raise _too_many_cells(path, lines[filled][0])

    described = {squeeze(name): unit for name, unit in _DESCRIBED.findall("\n".join(head[:first]))}
    columns = []
    for number, (heading, column) in enumerate(zip(headings, cells, strict=False)):
        name, unit = _name_and_unit(heading or f"column{number + 1}")
        unit = unit or units.get(number) or described.get(squeeze(name), "")
        columns.append(Column(heading or name, name, unit, column))
    return Sheet(path, columns, lines, delimiter, is_modelica)


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if text is None or len(text) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES / 1e6:g} MB. Keep only the columns and the period that you need.")
    if "\0" in text[:12]:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    return text


def _spaces_as_commas(text: str) -> str:
    lines = pc.utf8_trim(pa.array(text.split("\n")), " \t,;")
    return "\n".join(pc.replace_substring_regex(lines, r"[ \t,;]+", ",").to_pylist())


def _modelica_as_csv(text: str, table: str | None, path: Path) -> str:
    """The chosen table alone, on the same lines, under the comment before it."""
    declared = list(_MODELICA_TABLE.finditer(text))
    names = [declaration[1] for declaration in declared]
    if table is None and len(names) > 1:
        raise InputError(f"{path} holds several tables. Set table to one of {', '.join(names[:12])}.")
    if table is not None and table not in names:
        raise InputError(f"{path} has no table '{table}'. {suggest(table, names)}")
    number = names.index(table) if table else 0
    start, stop = declared[number].end(), declared[number + 1].start() if number + 1 < len(names) else None
    body = _spaces_as_commas(re.sub("#.*", "", text[start:stop]))
    if (count := len(body.split())) != int(declared[number][2]):
        raise InputError(
            f"{path}: table '{names[number]}' declares {declared[number][2]} rows and has {count}. "
            "Restore the rows, or correct the declaration."
        )
    return re.sub(r"(?m)^[^#\n].*", "", text[:start]) + body


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == "," and "[" in line:  # the comma in x[1,2] is part of a name
        line = re.sub(r"(?<![^,]) *([\w.]+\[\d+(?:, ?\d+)+\])(?![^,])", r'"\1"', line)
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return [line]


def _delimiter(head: list[str]) -> str:
    """Commas come last, since they are also decimal marks."""
    lines = [re.sub(r'"[^"]*"', "", line) for line in head if re.search(r"\d", line) and not re.match(_COMMENT, line)]
    lines = lines[len(lines) // 2 :]
    return next((mark for mark in "\t;|," if sum(mark in line for line in lines) > 0.6 * len(lines)), " ")


def _layout(rows: list[list[str]], path: Path) -> tuple[list[str], dict[int, str], int, int]:
    """The headings, any units in a row below them, the index of the first row of data, and its number of cells."""
    comments = {n for n, row in enumerate(rows) if row and re.match(_COMMENT, row[0])}
    shapes = [
        () if n in comments else tuple(place for place, cell in enumerate(row) if _VALUE.fullmatch(cell))
        for n, row in enumerate(rows)
    ]
    counts = Counter(shape for shape in reversed(shapes) if len(shape) > 1) or Counter(filter(None, reversed(shapes)))
    if not counts:
        raise _no_rows(path)
    shape = counts.most_common(1)[0][0]
    typical = shapes.index(shape)
    if max(map(len, rows[: typical + 1])) > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS:,} columns. Keep only those that you need.")

    # Of the lines above a typical row, the header is the one that names most of that row's values.
    candidates = []
    for n, row in enumerate(rows[:typical]):
        if n in comments:
            row = [re.sub(r"(?i)^[#/\s]*(columns:\s*)?", "", row[0]), *row[1:]]
        names_time = any(TIME_HEADING.search(cell) for cell in row)
        named = sum(bool(row[place]) for place in shape if place < len(row))
        fits = len(row) == len(rows[typical]) and bool(TIME_HEADING.search(row[0])) if n in comments else len(row) > 1
        if fits and named and shape[0] not in shapes[n]:
            candidates.append((n not in comments, named, names_time, n, row))
    if not candidates:
        first = next(n for n, other in enumerate(shapes) if shape[0] in other)
        return [""] * len(rows[typical]), {}, first, len(rows[typical])
    *_, position, headings = max(candidates)
    while len(headings) > len(rows[typical]) and not headings[-1]:
        headings = headings[:-1]
    first = rows.index(rows[position]) + 1
    units = {}
    if first < typical and first not in comments and shape[0] not in shapes[first] and len(rows[first]) > 1:
        cells = (re.sub(r"^[\[(](.*)[\])]$", r"\1", cell) for cell in rows[first])
        units = {place: cell for place, cell in enumerate(cells) if cell != "-" and ("/" in cell or is_unit(cell))}
        first += not any(_VALUE.fullmatch(cell) and cell != "1" and "/" not in cell for cell in rows[first])
    return headings, units, first, max(len(rows[typical]), len(headings))


def _parse(data: bytes, delimiter: str, width: int, first_line: int, path: Path) -> tuple[list[pa.Array], np.ndarray]:
    """Arrow takes the rows that have `width` cells. The others are padded here and put back in their place."""
    line_count = data.count(b"\n") + (not data.endswith(b"\n"))
    if line_count * width > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} cells. Keep only the columns and the period that you need.")
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(number) for number in range(width)]
    unclosed = InputError(f"{path} has a quotation mark that is never closed, or an overlong line. Correct it.")
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        raise unclosed from None
    count = len(table) + len(ragged)
    if count < line_count and data.count(b'"') % 2:
        raise unclosed
    if ragged:
        rows = [[] if re.match(_COMMENT, line.lstrip()) else _split(line, delimiter) for line in ragged.values()]
        if overlong := [number for number, row in zip(ragged, rows, strict=True) if any(row[width:])]:
            raise _too_many_cells(path, overlong[0] + first_line)
        padded = pa.table([[row[n] if n < len(row) else "" for row in rows] for n in range(width)], table.schema.names)
        places = np.concatenate([np.delete(np.arange(count), list(ragged)), list(ragged)])
        table = pa.concat_tables([table, padded]).take(places.argsort())
    cells = [pc.utf8_trim(column, ' \t"\0\xa0').combine_chunks() for column in table.columns]
    return cells, np.arange(count) + first_line


def _no_rows(path: Path) -> InputError:
    return InputError(f"{path} has no rows of data. It needs a header, then rows with a time and a number.")


def _too_many_cells(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line} has more cells than the header. "
        "Name every column, and separate cells with semicolons if numbers have decimal commas."
    )


def _name_and_unit(heading: str) -> tuple[str, str]:
    """`T [degF]` and `T (°F)` carry a unit; `airflow[1]`, `der(T)` and `Price (NSW)` are names."""
    if len(heading) > 300 or not (match := _BRACKETS.fullmatch(heading)):
        return heading, ""
    name, space, square, parenthesised = match.groups()
    if square is not None and (space or not re.fullmatch(r"[\d, ]*", square)):
        return (heading, "") if square.isdigit() and square != "1" else (name, square.strip())
    if (
        parenthesised
        and name != "der"
        and not parenthesised.isdigit()
        and ("/" in parenthesised or is_unit(parenthesised))
    ):
        return name, parenthesised.strip()
    return heading, ""
