"""Exact sparse derivatives, carried forwards through the graph."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

from cosim.equations.graph import LOGIC, TESTS, Loop, Node, Value, apply, carried_values, reachable, results, select
from cosim.equations.graph import shared as shared_node
from cosim.equations.linear import solve

Tangent = dict[Any, Value]  # by what it is taken with respect to, without zeros
Tangents = MutableMapping[Node, Any]  # a node with several results has a list of tangents
_NUDGE = 1e-6


def _unless_zero(base: Value, there: Value, elsewhere: Value) -> Value:
    return select(apply("eq", base, 0), there, elsewhere)


# For each operation, from its result and operands: the partial derivative for each operand.
_PARTIALS: dict[str, Callable[..., Sequence[Any]]] = {
    "add": lambda y, a, b: (1.0, 1.0),
    "sub": lambda y, a, b: (1.0, -1.0),
    "neg": lambda y, a: (-1.0,),
    "same": lambda y, a: (1.0,),
    "mul": lambda y, a, b: (b, a),
    "div": lambda y, a, b: (apply("div", 1, b), -y * apply("div", 1, b)),
    "abs": lambda y, a: (select(apply("lt", a, 0), -1.0, 1.0),),
    "sqrt": lambda y, a: (_unless_zero(a, 0.0, 0.5 / y),),
    "pow": lambda y, a, b: (_unless_zero(a, apply("eq", b, 1), b * y / a), _unless_zero(a, 0.0, y * apply("log", a))),
    "exp": lambda y, a: (y,),
    "log": lambda y, a: (1 / a,),
    "sin": lambda y, a: (apply("cos", a),),
    "cos": lambda y, a: (-apply("sin", a),),
    "tan": lambda y, a: (1 + y * y,),
    "asin": lambda y, a: ((1 - a * a) ** -0.5,),
    "acos": lambda y, a: (-((1 - a * a) ** -0.5),),
    "atan": lambda y, a: (1 / (1 + a * a),),
    "atan2": lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "sinh": lambda y, a: (apply("cosh", a),),
    "cosh": lambda y, a: (apply("sinh", a),),
    "tanh": lambda y, a: (1 - y * y,),
}


def differentiate(roots: Iterable[Value], known: Tangents) -> list[Tangent]:
    """`known` holds the tangents of the variables, and gains those of all that `roots` need."""
    roots = list(roots)
    for node in reachable(roots, known):
        if node not in known:  # a system fills in all of its unknowns
            known[node] = _tangent(node, [_of(operand, known) for operand in node.operands], known)
    return [_of(root, known) for root in roots]


def _of(value: Value, known: Tangents) -> Any:
    return known[value] if isinstance(value, Node) else {}


def _directions(tangents: Iterable[Tangent]) -> list[Hashable]:
    return list(dict.fromkeys(direction for tangent in tangents for direction in tangent))


def _sparse(entries: Iterable[tuple[Hashable, Value]]) -> Tangent:
    return {direction: value for direction, value in entries if value != 0}


def _chained(partials: Iterable[Value], tangents: Iterable[Tangent]) -> Tangent:
    total: Tangent = {}
    for partial, tangent in zip(partials, tangents, strict=True):
        for direction, value in tangent.items():
            total[direction] = total.get(direction, 0.0) + partial * value
    return _sparse(total.items())


def _tangent(node: Node, tangents: list[Any], known: Tangents) -> Any:
    if node.op == "unknown":
        return _through_system(node, known)
    if not any(tangents) or node.op in (*TESTS, *LOGIC, "floor", "solve", "delay"):
        return {}
    if node.op == "result":
        return tangents[0][node.detail]
    if node.op == "select":
        condition, (_, then, otherwise) = node.operands[0], tangents
        return _sparse(
            (key, select(condition, then.get(key, 0.0), otherwise.get(key, 0.0))) for key in _directions(tangents[1:])
        )
    if node.op == "loop":
        return _through_loop(node.detail, _directions(tangents), known) if node.detail.is_smooth else {}
    if node.op == "call":
        return _through_call(node, tangents)
    return _chained(_PARTIALS[node.op](node, *node.operands), tangents)


def _through_system(node: Node, known: Tangents) -> Tangent:
    """The residuals stay zero, whatever way the unknowns were found."""
    unknowns, residuals = node.detail
    older = [other for other in reachable(residuals, known) if other.number < unknowns[0].number]
    differentiate(older, known)
    rows = differentiate(residuals, ChainMap({unknown: {unknown: 1.0} for unknown in unknowns}, known))
    directions = [direction for direction in _directions(rows) if not any(direction is own for own in unknowns)]
    matrix = [[row.get(unknown, 0.0) for unknown in unknowns] for row in rows]
    changes = solve(matrix, [[-row.get(direction, 0.0) for row in rows] for direction in directions])
    for place, unknown in enumerate(unknowns):
        known[unknown] = _sparse(zip(directions, (change[place] for change in changes), strict=True))
    return known[node]


def _through_loop(loop: Loop, directions: list[Hashable], known: Tangents) -> list[Tangent]:
    """A second loop carries the tangents too."""
    count, width = len(loop.carried), len(directions)
    more = carried_values(count * width, loop.carried[0])

    def flat(tangents: list[Tangent]) -> list[Value]:
        return [tangent.get(direction, 0.0) for tangent in tangents for direction in directions]

    def grouped(values: Sequence[Value]) -> list[Tangent]:
        return [dict(zip(directions, values[row * width : (row + 1) * width], strict=True)) for row in range(count)]

    nexts = differentiate(loop.nexts, ChainMap(dict(zip(loop.carried, grouped(more), strict=True)), known))
    starts = [*loop.starts, *flat(differentiate(loop.starts, known))]
    return grouped(Loop([*loop.carried, *more], starts, [*loop.nexts, *flat(nexts)], loop.goes_on).close()[count:])


def _through_call(node: Node, tangents: list[Tangent]) -> list[Tangent]:
    """The standard tables give their own derivatives. Other C code is differenced."""
    call, operands = node.detail, node.operands
    # Asking a table for its next event also moves it on.
    moving = [place for place in call.real_operands if tangents[place] and not call.symbol.endswith("_nextTimeEvent")]
    columns: list[Sequence[Value]] = []
    for place in moving:
        if call.is_table and call.symbol.endswith("_getValue"):
            seeded = call.real_operands[: 2 if "2D" in call.symbol else 1]
            arguments = (*call.arguments, *[("Real", None, False)] * len(seeded))
            slope = replace(call, symbol=call.symbol.replace("getValue", "getDerValue"), arguments=arguments)
            seeds = [float(other == place) for other in seeded]
            columns.append(results(shared_node("call", [*operands, *seeds], slope), 1))
        else:
            nudge = _NUDGE * (abs(operands[place]) + 1e-3)
            sides = [[*operands[:place], operands[place] + move, *operands[place + 1 :]] for move in (nudge, -nudge)]
            above, below = (results(shared_node("call", side, call), call.result_count) for side in sides)
            columns.append([(high - low) / (2 * nudge) for high, low in zip(above, below, strict=True)])
    given = [tangents[place] for place in moving]
    return [_chained([column[result] for column in columns], given) for result in range(call.result_count)]
