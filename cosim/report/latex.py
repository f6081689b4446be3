"""A table as LaTeX that fits the text of a standard article, and needs only the package booktabs."""

import textwrap

from cosim.report.tables import VERDICTS, Cell, Table

_LETTERS = 78  # of \footnotesize across 345 pt
_LINES = 42  # on a page
_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " ", "\r": " "}
    | {"−": "$-$", "–": "--", "×": r"$\times$", "·": r"$\cdot$", "²": "$^2$", "³": "$^3$", "°": r"$^\circ$"}
    | {"†": r"\dag{}", "Δ": r"$\Delta$", "₂": "$_2$", "€": r"\texteuro{}", "£": r"\pounds{}", "¥": r"\textyen{}"}
    | {"₹": "INR"}
)


def latex(table: Table) -> str:
    """One `tabular`, or several under each other where the table is too wide or too long for a page."""
    tabulars = [tabular for part in table.parts(_LETTERS) for tabular in _tabulars(part)]
    meanings = {VERDICTS[verdict][0]: VERDICTS[verdict][1].rpartition(", ")[2] for verdict in table.verdicts}
    key = "; ".join(f"{mark} {meaning}" for mark, meaning in meanings.items()).translate(_ESCAPES)
    body = "\\par\\medskip\n".join(f"\\noindent{part}\n" for part in [*tabulars, *[f" {key}."] * bool(key)])
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{4pt}}\n{body}\\par}}\n"


def _tabulars(table: Table) -> list[str]:
    sides, widths = ["lr"[numeric] for numeric in table.numeric], table.widths
    titles = [
        [line for text in (column.title, column.unit) for line in textwrap.wrap(text, max(1, width))]
        for column, width in zip(table.columns, widths, strict=True)
    ]
    rows = [[_lines(cell, width) for cell, width in zip(row, widths, strict=True)] for row in table.rows]
    tallest = max((len(lines) for row in rows for lines in row), default=1)
    count = max(1, _LINES // max(1, tallest))
    head = [f"\\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}", r"\toprule", _row(titles, sides), r"\midrule"]
    return [
        "\n".join([*head, *(_row(row, sides) for row in rows[first : first + count]), "\\bottomrule\n\\end{tabular}"])
        for first in range(0, max(1, len(rows)), count)
    ]


def _lines(cell: Cell, width: int) -> list[str]:
    if not cell.is_number:
        return textwrap.wrap(cell.text, max(1, width))
    return [f"{text} {VERDICTS[verdict][0]}" if verdict else text for text, verdict in cell.lines]


def _row(cells: list[list[str]], sides: list[str]) -> str:
    def stacked(lines: list[str], side: str) -> str:
        text = r"\\ ".join(line.translate(_ESCAPES) for line in lines)
        return f"\\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\\end{{tabular}}" if lines[1:] else text

    return " & ".join(map(stacked, cells, sides)) + r" \\"
