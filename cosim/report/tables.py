"""A table of the report, and the same table as CSV and as LaTeX."""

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
from cosim.report.wording import number

_NEGATIVE = re.compile(r"-[\d.]+(e[+-]\d+)?")  # a swept value, which is no formula
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
    | {"−": "$-$", "–": "--", "×": r"$\times$", "·": r"$\cdot$", "²": "$^2$", "³": "$^3$", "°": r"$^\circ$"}
)


@dataclass(frozen=True)
class Column:
    name: str  # in CSV
    title: str
    unit: str = ""


@dataclass(frozen=True)
class Cell:
    content: str | Estimate
    signed: bool = False
    note: str = ""  # on the page only
    verdict: str = ""  # "better", "worse" or "differs"
    colour: str = ""

    @property
    def is_number(self) -> bool:
        return isinstance(self.content, Estimate)

    @property
    def text(self) -> str:
        content = self.content
        return content if isinstance(content, str) else number(content.value, 4 - self.signed, self.signed)

    @property
    def interval(self) -> str:
        if isinstance(self.content, str) or not self.content.low < self.content.high:
            return ""
        return " to ".join(number(end, 4 - self.signed, self.signed) for end in (self.content.low, self.content.high))


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    columns: list[Column]
    rows: list[list[Cell]] = field(default_factory=list)

    def csv(self) -> str:
        """Numbers in full, with the ends of their intervals in columns of their own."""
        columns: list[list[object]] = []
        for column, *cells in zip(self.columns, *self.rows, strict=True):
            contents = [cell.content for cell in cells]
            for end, suffix in {"value": "", "low": "_low", "high": "_high"}.items():
                values = [_exported(content, end) for content in contents]
                if not suffix or any(isinstance(value, float) for value in values):
                    columns.append([as_cell(column.name + suffix + f" [{column.unit}]" * bool(column.unit)), *values])
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
        return text.getvalue()

    def latex(self) -> str:
        """A `tabular` that needs the package booktabs."""
        headings = [[column.title for column in self.columns], [column.unit for column in self.columns]]
        body = [[cell.text + f" ({cell.interval})" * bool(cell.interval) for cell in row] for row in self.rows]
        head_lines, body_lines = (
            [" & ".join(text.translate(_LATEX) for text in row) + r" \\" for row in rows if any(row)]
            for rows in (headings, body)
        )
        begin = r"\begin{tabular}{" + "".join("lr"[numeric] for numeric in self.numeric) + "}"
        return "\n".join(
            [begin, r"\toprule", *head_lines, r"\midrule", *body_lines, r"\bottomrule", "\\end{tabular}\n"]
        )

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
    table = Table(name, [Column("controller", "Controller"), *[Column("fidelity", "Fidelity")] * fidelities])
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
