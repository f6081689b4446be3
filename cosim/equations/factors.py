"""The stiff solvers' sparse factorisation and solve, unrolled for one model by running them on the graph's nodes."""

from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

from cosim.equations.graph import STATE, Node, Value, apply
from cosim.fmi.sparsity import Sparsity
from cosim.native import linear

_MAX_OPERATIONS = 30_000  # longer code would not stay in the processor's cache


def _on_nodes(function: Any) -> Callable[..., None]:
    replaced = {"words": lambda listed: listed, "reciprocal": lambda value: apply("div", 1, value)}
    return FunctionType(function.py_func.__code__, vars(linear) | replaced)


def unrolled(sparsity: Sparsity, slots: dict[Node, int]) -> dict[str, dict[int, Value]]:
    """What each stores. Their row is the solver's Jacobian, which the shift, the factors and the vector follow."""
    lists = SimpleNamespace(size=len(sparsity.places), **sparsity.lists)
    entries, below = sparsity.entry_count, lists.ends - lists.diagonals
    lower = [lists.columns[first:diagonal] for first, diagonal in zip(lists.firsts, lists.diagonals, strict=False)]
    if sum(below[columns].sum() for columns in lower) > _MAX_OPERATIONS:
        return {"factorise": {}, "solve": {}}
    cells = [Node("load", level=STATE) for _ in range(2 * entries + 1 + lists.size)]
    slots |= {own: place for place, own in enumerate(cells)}
    filled = set(range(entries)) - set(lists.places.tolist())
    jacobian = [0.0 if place in filled else cells[place] for place in range(entries)]
    factors: list[Value] = [0.0] * entries
    vector: list[Value] = [*cells[2 * entries + 1 :]]
    _on_nodes(linear.factorise)(lists, jacobian, cells[entries], factors, [0.0] * lists.size)
    _on_nodes(linear.solve)(lists, cells[entries + 1 :], vector)
    return {"factorise": dict(enumerate(factors, entries + 1)), "solve": dict(enumerate(vector, 2 * entries + 1))}
