"""Dividing by a matrix of expressions."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from cosim.equations.graph import PARAMETER, Value, apply, level_of, maximum, results, select, shared

Matrix = Sequence[Sequence[Value]]
_MAX_UNROLLED = 12


def _quotient(numerator: Value, denominator: Value) -> Value:
    """A flow of zero through a shut valve leaves 0 = 0, which any value solves."""
    quotient = apply("div", numerator, denominator)
    return quotient if level_of(denominator) <= PARAMETER else select(apply("eq", numerator, 0), 0.0, quotient)


def solve(matrix: Matrix, sides: Matrix) -> list[list[Value]]:
    """A solution for each of the right-hand `sides`."""
    size, entries = len(matrix), [entry for row in matrix for entry in row]
    given = [entry for side in sides for entry in side]
    if size > 1 and max(map(level_of, entries)) <= PARAMETER < max(map(level_of, given), default=0):
        return (np.array(sides, object) @ np.array(solve(matrix, np.eye(size).tolist()), object)).tolist()
    if size <= _MAX_UNROLLED and (size <= 3 or len(sides) <= size):
        return _eliminate(matrix, sides)
    solved = results(shared("solve", [*entries, *given], size), len(given))
    return [[*solved[first : first + size]] for first in range(0, len(given), size)]


def _eliminate(matrix: Matrix, sides: Matrix) -> list[list[Value]]:
    """Gauss's way, the sparsest column first. Each pivot is chosen while the model runs, by its share of its row."""
    size = len(matrix)
    weights = [apply("div", 1, reduce(maximum, map(abs, row))) for row in matrix]
    rows = [[*row, *(side[own] for side in sides), weights[own]] for own, row in enumerate(matrix)]
    columns, pivots = list(range(size)), []
    while columns:
        columns.remove(column := min(columns, key=lambda own: sum(row[own] != 0 for row in rows)))
        rows.sort(key=lambda row: (row[column] == 0, sum(entry != 0 for entry in row[:size])))
        pivot, *rows = rows
        for place, row in enumerate(rows):
            if row[column] != 0:
                is_better = apply("lt", abs(pivot[column]) * pivot[-1], abs(row[column]) * row[-1])
                rows[place] = [select(is_better, *pair) for pair in zip(pivot, row, strict=True)]
                pivot = [select(is_better, *pair) for pair in zip(row, pivot, strict=True)]
        reciprocal = select(apply("eq", pivot[column], 0), 0.0, apply("div", 1, pivot[column]))
        for row in rows:
            factor = row[column] * reciprocal
            row[:-1], row[column] = [own - factor * above for own, above in zip(row[:-1], pivot, strict=False)], 0.0
        pivots.append((column, pivot))
    solutions: list[list[Value]] = [[0.0] * size for _ in sides]
    for side, solution in enumerate(solutions, size):
        for column, row in reversed(pivots):
            known = sum(entry * value for entry, value in zip(row, solution, strict=False))
            solution[column] = _quotient(row[side] - known, row[column])
    return solutions
