"""Sparse linear systems, real or complex, whose pattern and order of elimination are fixed in advance.

The matrix is always `shift - Jacobian`, which a shorter step makes more diagonal, so the diagonal gives the pivots.
Row `i` is stored from `firsts[i]` to `ends[i]`, by the order of elimination, and `columns` names each entry's state.
"""

from cosim.native.compiler import compiled
from cosim.native.memory import Pointer, Record, layout, record_at, words

# The states of one colour share no row, so one evaluation gives all their columns. A column's `rows` go to `places`.
SPARSITY = layout(
    words="""size entry_count order firsts diagonals ends columns is_read
        colour_count colour_firsts coloured column_firsts rows places
        state_references derivative_references reference_count"""
)
sparsity_at = record_at(SPARSITY)


@compiled
def reciprocal(value: complex) -> complex:
    return value.conjugate() * (1 / (value.real**2 + value.imag**2))


@compiled
def factorise(sparsity: Record, jacobian: Pointer, shift: complex, matrix: Pointer, row: Pointer) -> None:
    """The LU factors of `shift - jacobian`. The diagonal holds reciprocals, which are not finite if it is singular."""
    columns, diagonals, ends = words(sparsity.columns), words(sparsity.diagonals), words(sparsity.ends)
    for stage in range(sparsity.size):
        state = words(sparsity.order)[stage]
        first, diagonal = words(sparsity.firsts)[state], diagonals[state]
        for place in range(first, ends[state]):
            row[columns[place]] = -jacobian[place]
        row[state] += shift
        for place in range(first, diagonal):
            other = columns[place]
            matrix[place] = factor = row[other] * matrix[diagonals[other]]
            if factor != 0:
                for above in range(diagonals[other] + 1, ends[other]):
                    row[columns[above]] -= factor * matrix[above]
        matrix[diagonal] = reciprocal(row[state])
        for place in range(diagonal + 1, ends[state]):
            matrix[place] = row[columns[place]]


@compiled
def solve(sparsity: Record, matrix: Pointer, vector: Pointer) -> None:
    """Divides `vector` by a factorised matrix, in place."""
    order, columns, diagonals = words(sparsity.order), words(sparsity.columns), words(sparsity.diagonals)
    for stage in range(sparsity.size):
        state = order[stage]
        value = vector[state]
        for place in range(words(sparsity.firsts)[state], diagonals[state]):
            value -= matrix[place] * vector[columns[place]]
        vector[state] = value
    for stage in range(sparsity.size - 1, -1, -1):
        state = order[stage]
        value = vector[state]
        for place in range(diagonals[state] + 1, words(sparsity.ends)[state]):
            value -= matrix[place] * vector[columns[place]]
        vector[state] = value * matrix[diagonals[state]]
