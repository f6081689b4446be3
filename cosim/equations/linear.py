"""Dividing by a matrix of expressions."""

from collections.abc import Sequence

import numpy as np

from cosim.equations.graph import PARAMETER, Value, apply, level_of, results, select, shared

Matrix = Sequence[Sequence[Value]]


def _quotient(numerator: Value, denominator: Value) -> Value:
    """A flow of zero through a shut valve leaves 0 = 0, which any value solves."""
    quotient = apply("div", numerator, denominator)
    return quotient if level_of(denominator) <= PARAMETER else select(apply("eq", numerator, 0), 0.0, quotient)


def solve(matrix: Matrix, sides: Matrix) -> list[list[Value]]:
    """A solution for each of the right-hand `sides`."""
    size, entries = len(matrix), [entry for row in matrix for entry in row]
    if size == 1:
        return [[_quotient(side[0], entries[0])] for side in sides]
    given = [entry for side in sides for entry in side]
    if max(map(level_of, entries)) <= PARAMETER < max(map(level_of, given), default=0):
        inverse = solve(matrix, np.eye(size).tolist())
        return (np.array(sides, object) @ np.array(inverse, object)).tolist()
    # The pivots depend on the values, so compiled code eliminates.
    solved = results(shared("solve", [*entries, *given], size), len(given))
    return [[*solved[first : first + size]] for first in range(0, len(given), size)]
