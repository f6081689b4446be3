"""Solving the systems of equations that omc could not sort into assignments."""

from collections.abc import Callable, Sequence

import numpy as np

from cosim.equations.derivatives import differentiate
from cosim.equations.graph import Loop, Node, Value, all_of, any_of, apply, carried_values, is_finite, select
from cosim.equations.linear import Matrix, solve

Residuals = Callable[[Sequence[Value]], list[Value]]
_LAST_STEP = 1e-7  # of an unknown's size. Newton's method squares it
_MAX_ITERATIONS, _LEAST_DAMPING, _ESCAPE = 200, 1e-3, 0.01


def linearised(residuals: Residuals, size: int) -> tuple[list[Node], list[Value], Matrix]:
    """Unknowns that a loop could carry, the residuals there, and their Jacobian."""
    unknowns = carried_values(size)
    misses = residuals(unknowns)
    rows = differentiate(misses, _OnlyWithin(unknowns))
    return unknowns, misses, [[row.get(unknown, 0.0) for unknown in unknowns] for row in rows]


class _OnlyWithin(dict[Node, object]):
    """Tangents, in which all that does not follow the unknowns is known to have none."""

    def __init__(self, unknowns: Sequence[Node]) -> None:
        super().__init__({unknown: {unknown: 1.0} for unknown in unknowns})

    def __contains__(self, node: object) -> bool:
        return super().__contains__(node) or (isinstance(node, Node) and not node.loops)

    def __missing__(self, node: Node) -> object:
        return {}


def newton(
    unknowns: Sequence[Node], misses: Sequence[Value], matrix: Matrix, guesses: Sequence[Value], nominals: list[float]
) -> list[Value]:
    """Newton's method, halving a step until the residuals fall. NaN if it does not converge."""
    size = len(unknowns)
    others = carried_values(3 * size + 4, unknowns[0])
    bases, steps, weights = (others[part * size : (part + 1) * size] for part in range(3))
    best, damping, iteration, _ = others[-4:]

    scales = [abs(unknown) + nominal for unknown, nominal in zip(unknowns, nominals, strict=True)]
    (full_steps,) = solve(matrix, [misses])
    converged = all_of(apply("le", abs(s), _LAST_STEP * scale) for s, scale in zip(full_steps, scales, strict=True))
    is_regular = is_finite(sum(full_steps))
    merit = _merit(weights, misses)
    gives_up = apply("and", apply("lt", damping, _LEAST_DAMPING), is_finite(merit))
    accepted = any_of([apply("le", merit, (1 - 0.1 * damping) * best), gives_up, converged, apply("eq", best, np.inf)])

    def renewed(new: Sequence[Value], old: Sequence[Value]) -> list[Value]:
        return [select(accepted, *pair) for pair in zip(new, old, strict=True)]

    # Where the Jacobian is singular or the guess divides by zero, a small move in any direction will do.
    moves = [select(is_regular, step, -_ESCAPE * scale) for step, scale in zip(full_steps, scales, strict=True)]
    row_weights = [
        1 / (sum(abs(entry) * scale for entry, scale in zip(row, scales, strict=True)) + 1e-100) for row in matrix
    ]
    to_beat = select(is_regular, _merit(row_weights, misses), np.inf)
    new_bases, new_steps = renewed(unknowns, bases), renewed(moves, steps)
    new_best, new_damping = renewed([to_beat, 1.0], [best, damping / 2])
    trials = [base - new_damping * step for base, step in zip(new_bases, new_steps, strict=True)]
    nexts = [*trials, *new_bases, *new_steps, *renewed(row_weights, weights), new_best, new_damping, iteration + 1]
    starts = [*guesses, *guesses, *[0.0] * (2 * size), np.inf, 1.0, 0.0, 0.0]
    goes_on = apply("and", apply("not", converged), apply("lt", iteration, _MAX_ITERATIONS))
    found = Loop([*unknowns, *others], starts, [*nexts, converged], goes_on, is_smooth=False).close()
    return [select(found[-1], value, np.nan) for value in found[:size]]


def _merit(weights: Sequence[Value], misses: Sequence[Value]) -> Value:
    return sum(apply("pow", weight * miss, 2) for weight, miss in zip(weights, misses, strict=True))
