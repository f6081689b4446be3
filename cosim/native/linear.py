"""Linear systems, real or complex, stored whole by columns but worked on only where they are not zero.

A matrix of `size` rows has a `pattern` of `size + 3` words for each column: the pivot's row, the ends of two lists, and
those lists of rows: the ones that hold a value above the diagonal, then the ones below.
"""

from cosim.native.compiler import compiled
from cosim.native.memory import Pointer

PATTERN_HEAD = 3


@compiled
def factorise(matrix: Pointer, pattern: Pointer, size: int) -> None:
    """LU with row exchanges, in place. The diagonal holds reciprocals, which are not finite if it is singular."""
    for stage in range(size):
        column, head, pivot, largest = stage * size, stage * (size + PATTERN_HEAD), stage, 0.0
        for row in range(stage, size):
            magnitude = abs(matrix[column + row].real) + abs(matrix[column + row].imag)
            if magnitude > largest:
                pivot, largest = row, magnitude
        value = matrix[column + pivot]
        reciprocal = value.conjugate() * (1 / (value.real**2 + value.imag**2))
        matrix[column + pivot] = matrix[column + stage]
        matrix[column + stage] = reciprocal
        end = head + PATTERN_HEAD
        for row in range(size):
            if row == stage:
                pattern[head + 1] = end
            elif matrix[column + row] != 0:
                pattern[end] = row
                end += 1
                if row > stage:
                    matrix[column + row] *= reciprocal
        pattern[head], pattern[head + 2] = pivot, end
        for other in range(column + size, size * size, size):
            _eliminate(matrix, pattern, size, stage, matrix, other)


@compiled
def _eliminate(matrix: Pointer, pattern: Pointer, size: int, stage: int, target: Pointer, start: int) -> None:
    head = stage * (size + PATTERN_HEAD)
    value = target[start + pattern[head]]
    if pattern[head] != stage:
        target[start + pattern[head]] = target[start + stage]
        target[start + stage] = value
    if value != 0:
        for place in range(pattern[head + 1], pattern[head + 2]):
            target[start + pattern[place]] -= value * matrix[stage * size + pattern[place]]


@compiled
def solve(matrix: Pointer, pattern: Pointer, vector: Pointer, size: int) -> None:
    """Divides `vector` by a factorised matrix, in place."""
    for stage in range(size):
        _eliminate(matrix, pattern, size, stage, vector, 0)
    for stage in range(size - 1, -1, -1):
        head, value = stage * (size + PATTERN_HEAD), vector[stage] * matrix[stage * size + stage]
        vector[stage] = value
        for place in range(head + PATTERN_HEAD, pattern[head + 1]):
            vector[pattern[place]] -= value * matrix[stage * size + pattern[place]]
