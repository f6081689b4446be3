"""A table of the report, in parts that fit a page, and as CSV."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real

import pandas as pd

from cosim.base.files import as_cell
from cosim.report.comparison import Comparison, Group
from cosim.report.intervals import Estimate
from cosim.report.wording import number, percent_text

_NEGATIVE = re.compile(r"-[\d.]+(e[+-]\d+)?")  # a swept value, which is no formula
_SIGNIFICANT = "significant at 95 %"
# Each verdict's mark, and what it means.
VERDICTS = {
    "better": ("*", f"better, {_SIGNIFICANT}"),
    "worse": ("*", f"worse, {_SIGNIFICANT}"),
    "differs": ("*", _SIGNIFICANT),
    "unclear": ("n.s.", "not significant"),
    "untested": ("†", "not tested"),
}
_WIDEST_TEXT = 24  # in letters; longer text wraps


@dataclass(frozen=True)
class Column:
    name: str  # in CSV
    title: str
    unit: str = ""


@dataclass(frozen=True)
class Cell:
    content: str | Estimate
    signed: bool = False
    note: str = ""  # not in CSV
    verdict: str = ""  # a key of VERDICTS
    colour: str = ""
    percent: float = math.nan

    @property
    def is_number(self) -> bool:
        return isinstance(self.content, Estimate)

    @property
    def text(self) -> str:
        content = self.content
        return content if isinstance(content, str) else number(content.value, 4 - self.signed, self.signed)

    @property
    def lines(self) -> list[tuple[str, str]]:
        """Its figure, interval and notes, each with the verdict that marks it, if any."""
        content = self.content
        ends = (content.low, content.high) if isinstance(content, Estimate) and content.is_tested else ()
        printed = ([number(end, digits - self.signed, self.signed) for end in ends] for digits in range(3, 12))
        interval = " to ".join(next((pair for pair in printed if len(set(pair)) == len(pair)), ()))
        below = [(percent_text(self.percent), ""), (interval, ""), (self.note, self.verdict * (not self.signed))]
        return [(self.text, self.verdict * self.signed), *(line for line in below if line[0])]

    @property
    def width(self) -> int:
        """In letters."""
        return min(_WIDEST_TEXT, max(len(text) + 2 * bool(verdict) for text, verdict in self.lines))


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    columns: list[Column]
    rows: list[list[Cell]] = field(default_factory=list)
    keys: int = 1  # the first columns, which tell the rows apart

    def csv(self) -> str:
        """Numbers in full, with the ends of their intervals, percentages and verdicts in columns of their own."""
        columns: list[list[object]] = []
        for column, *cells in zip(self.columns, *self.rows, strict=True):
            contents = [cell.content for cell in cells]
            for end, suffix in {"value": "", "low": "_low", "high": "_high"}.items():
                values = [_exported(content, end) for content in contents]
                if not suffix or any(isinstance(value, float) for value in values):
                    columns.append([as_cell(column.name + suffix + f" [{column.unit}]" * bool(column.unit)), *values])
            if any(math.isfinite(cell.percent) for cell in cells):
                percents = (_exported(Estimate(cell.percent), "value") for cell in cells)
                columns.append([as_cell(f"{column.name}_percent"), *percents])
            if any(cell.verdict for cell in cells):
                columns.append([as_cell(f"{column.name}_verdict"), *(cell.verdict for cell in cells)])
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
        return text.getvalue()

    @property
    def widths(self) -> list[int]:
        """Of each column, in letters. Headings wrap between their words."""
        words = [max(map(len, [*column.title.split(), column.unit])) for column in self.columns]
        return [max([min(word, _WIDEST_TEXT), *(row[n].width for row in self.rows)]) for n, word in enumerate(words)]

    def parts(self, letters: int) -> list["Table"]:
        """Its columns over as many tables as it takes for each to fit that width. All repeat the keys."""
        widths = [width + 2 for width in self.widths]
        keys = [n for n in range(self.keys) if sum(widths[: n + 1]) <= letters - _WIDEST_TEXT - 2]

        def filled(room: int) -> list[list[int]]:
            parts = [list(keys)]
            for column in range(len(keys), len(widths)):
                if parts[-1] != keys and sum(widths[n] for n in (*parts[-1], column)) > room:
                    parts.append(list(keys))
                parts[-1].append(column)
            return parts

        # The narrowest that need no more parts, so that the last is not left with one column.
        fewest = len(filled(letters))
        parts = next(parts for room in range(letters + 1) if len(parts := filled(room)) == fewest)
        return [
            Table(self.name, [self.columns[n] for n in part], [[row[n] for n in part] for row in self.rows])
            for part in parts
        ]

    @property
    def verdicts(self) -> list[str]:
        used = {cell.verdict for row in self.rows for cell in row}
        return [verdict for verdict in VERDICTS if verdict in used]

    @property
    def numeric(self) -> list[bool]:
        return [any(row[position].is_number for row in self.rows) for position in range(len(self.columns))]


def _exported(content: str | Estimate, end: str) -> str | float:
    if isinstance(content, str):
        return "" if end != "value" else content if _NEGATIVE.fullmatch(content) else as_cell(content)
    return float(getattr(content, end)) if math.isfinite(getattr(content, end)) else ""


def group_table(name: str, comparison: Comparison, figures: Sequence[str], rows: dict[Group, list[Cell]]) -> Table:
    """A row for each group, after the columns that tell the groups apart."""
    fidelities, keys = len({group.fidelity for group in comparison.groups}) > 1, comparison.swept
    table = Table(
        name,
        [Column("controller", "Controller"), *[Column("fidelity", "Fidelity")] * fidelities],
        [],
        1 + fidelities + len(keys),
    )
    table.columns.extend(Column(key, title) for key, title in keys.items())
    table.columns.extend(Column(figure, comparison.title(figure), comparison.unit(figure)) for figure in figures)
    for group, cells in rows.items():
        case = [group.fidelity] * fidelities + [group.point.get(key, "") for key in keys]
        table.rows.append([Cell(group.label, colour=comparison.colours[group.label]), *map(Cell, case), *cells])
    return table


def frame_table(name: str, frame: pd.DataFrame, colours: dict[str, str]) -> Table:
    """An index that holds labels becomes the first columns."""
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[label or "" for label in frame.index.names], allow_duplicates=True)
    titles = [" ".join(map(str, title)).strip() if isinstance(title, tuple) else str(title) for title in frame.columns]

    def cell(value: object) -> Cell:
        if value is None or value is pd.NA:
            return Cell("")
        if isinstance(value, Real) and not isinstance(value, bool):
            return Cell(Estimate(float(value)))
        return Cell(str(value), colour=colours.get(str(value), ""))

    rows = [[cell(value) for value in row] for row in frame.itertuples(index=False)]
    return Table(name, [Column(title, title) for title in titles], rows)
