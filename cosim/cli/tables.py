"""Plain tables for the terminal."""

from collections.abc import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wraps or cuts a cell, so that names can be copied and output can be searched."""
    cells = [list(headings), *([_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print()


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.5g}" if abs(cell) < float("inf") else ""
    return "" if cell is None else "".join(letter if letter.isprintable() else " " for letter in str(cell))
