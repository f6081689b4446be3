"""Solving the systems of equations that omc could not sort into assignments."""

from collections.abc import Callable, Sequence
from operator import mul

import numpy as np

from cosim.equations.derivatives import differentiate
from cosim.equations.graph import Loop, Node, Value, all_of, any_of, apply, carried_values, is_finite, select
from cosim.equations.linear import Matrix, solve

Residuals = Callable[[Sequence[Value]], list[Value]]
# In shares of an unknown's size: a step that Newton's method will square; one that is good enough where the residuals
# fall no further; and how far from the guess the first and the last fresh attempt begin.
_LAST_STEP, _NEAR_ENOUGH, _FIRST_NUDGE, _LAST_NUDGE = 1e-7, 1e-5, 0.01, 100.0
_MAX_ITERATIONS = 60  # of an attempt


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
    """Newton's method, which shortens a step until the residuals fall. NaN if it finds no solution.

    Where it sticks, as at a fan's speed of zero, it tries again from ever further on either side of the guess.
    """
    size = len(unknowns)
    others = carried_values(3 * size + 5, unknowns[0])
    bases, steps, weights = (others[part * size : (part + 1) * size] for part in range(3))
    best, damping, iteration, nudge, _ = others[-5:]
    scales = [abs(unknown) + nominal for unknown, nominal in zip(unknowns, nominals, strict=True)]

    def within(moves: Sequence[Value], share: Value) -> Value:
        return all_of(apply("le", abs(move), share * scale) for move, scale in zip(moves, scales, strict=True))

    def chosen(condition: Value, then: Sequence[Value], otherwise: Sequence[Value]) -> list[Value]:
        return [select(condition, *pair) for pair in zip(then, otherwise, strict=True)]

    (full_steps,) = solve(matrix, [misses])
    converged = within(full_steps, _LAST_STEP)
    is_better = apply("lt", _merit(weights, misses), (1 - 0.1 * damping) * best)
    accepted = any_of([is_better, converged, apply("eq", best, np.inf)])
    is_stalled = apply("and", apply("not", accepted), within(steps, _LAST_STEP / damping))
    is_done = apply("or", converged, apply("and", is_stalled, within(steps, _NEAR_ENOUGH)))
    is_singular = apply("and", accepted, apply("not", is_finite(sum(full_steps))))
    is_stuck = any_of([is_stalled, is_singular, apply("lt", _MAX_ITERATIONS, iteration)])
    restarts = apply("and", is_stuck, apply("not", is_done))

    row_weights = [1 / (sum(map(mul, map(abs, row), scales)) + 1e-100) for row in matrix]
    new_bases, new_steps = chosen(accepted, unknowns, bases), chosen(accepted, full_steps, steps)
    shorter = damping * select(apply("lt", damping, 0.2), 0.2, 0.5)
    new_best, new_damping = chosen(accepted, [_merit(row_weights, misses), 1.0], [best, shorter])
    trials = [base - new_damping * step for base, step in zip(new_bases, new_steps, strict=True)]
    fresh = [guess + nudge * (abs(guess) + nominal) for guess, nominal in zip(guesses, nominals, strict=True)]
    counters = chosen(restarts, [np.inf, 1.0, 0.0, -3 * nudge], [new_best, new_damping, iteration + 1, nudge])
    nexts = [*chosen(restarts, fresh, trials), *new_bases, *new_steps, *chosen(accepted, row_weights, weights)]
    starts = [*guesses, *guesses, *[0.0] * (2 * size), np.inf, 1.0, 0.0, _FIRST_NUDGE, 0.0]
    goes_on = apply("and", apply("not", is_done), apply("lt", abs(nudge), _LAST_NUDGE))
    found = Loop([*unknowns, *others], starts, [*nexts, *counters, is_done], goes_on, is_smooth=False).close()
    return [select(found[-1], value, np.nan) for value in found[:size]]


def _merit(weights: Sequence[Value], misses: Sequence[Value]) -> Value:
    return sum(apply("pow", weight * miss, 2) for weight, miss in zip(weights, misses, strict=True))
