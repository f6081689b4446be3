"""The expression graph. Constants are plain floats, Booleans are 0 and 1, and equal expressions are one node."""

import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Union

import numpy as np

Value = Union[float, "Node"]
# How often a node can change: once an episode, at events, with time, or at each evaluation.
PARAMETER, EVENT, TIME, STATE = range(1, 5)
_MAX_MULTIPLIED_POWER = 16
_NUMBERS = itertools.count()
_NO_LOOPS: frozenset[object] = frozenset()

FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "floor", "exp", "log", "sin", "cos", "tan", "tanh")},
    **{name: getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan", "atan2")},
    **{"sinh": np.sinh, "cosh": np.cosh, "pow": np.power},
}
TESTS = {"lt": np.less, "le": np.less_equal, "eq": np.equal}
LOGIC = {"and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
_FOLDED: dict[str, Any] = FUNCTIONS | TESTS | LOGIC
_FOLDED |= {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative}


class UnsupportedError(Exception):
    """Names a construct that only the FMU can run."""


def _operator(op: str, reflected: bool = False) -> Callable[..., Any]:
    def operate(node: "Node", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return apply(op, other, node) if reflected else apply(op, node, other)

    return operate


class Node:
    """`number` is greater than that of each operand. `loops` are those whose carried values it depends on."""

    __slots__ = ("detail", "level", "loops", "number", "op", "operands", "users")

    def __init__(self, op: str, operands: Sequence[Value] = (), detail: Any = None, level: int = 0) -> None:
        self.op, self.operands, self.detail, self.number = op, tuple(operands), detail, next(_NUMBERS)
        self.level, self.loops = level, _NO_LOOPS
        self.users: dict[tuple[Any, ...], Node] = {}
        for operand in operands:
            if type(operand) is Node:
                self.level = max(self.level, operand.level)
                self.loops = self.loops | operand.loops if operand.loops else self.loops

    __add__, __sub__, __mul__, __truediv__, __pow__ = map(_operator, ("add", "sub", "mul", "div", "pow"))
    __radd__, __rsub__, __rmul__ = (_operator(op, True) for op in ("add", "sub", "mul"))
    __rtruediv__, __rpow__ = _operator("div", True), _operator("pow", True)

    def __neg__(self) -> Value:
        return apply("neg", self)

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __bool__(self) -> bool:
        raise UnsupportedError("a size that is not known until the model runs")


def level_of(value: Value) -> int:
    return (STATE if value.loops else value.level) if isinstance(value, Node) else 0


def _age(value: Value) -> int:
    return value.number if isinstance(value, Node) else -1


def shared(op: str, operands: Sequence[Value], detail: Any = None) -> Node:
    """The one node of this kind. Its youngest operand remembers it."""
    youngest, key = max(operands, key=_age), (op, detail, *operands)
    if not isinstance(youngest, Node):
        return Node(op, operands, detail, PARAMETER)
    if key not in youngest.users:
        youngest.users[key] = Node(op, operands, detail)
    return youngest.users[key]


def _is(value: Value, op: str) -> bool:
    return isinstance(value, Node) and value.op == op


def _power(base: Value, exponent: float) -> Value:
    if exponent < 0:
        return apply("div", 1.0, _power(base, -exponent))
    if exponent < 1:
        return apply("sqrt", base) if exponent else 1.0
    return base * _power(base, exponent - 1) if exponent % 2 else (half := _power(base, exponent // 2)) * half


def _product(slow: Any, fast: Any) -> Value | None:
    """Gathers the factors that the states do not move, so that they are multiplied once."""
    if slow in (0, 1, -1):
        return 0.0 if slow == 0 else fast if slow == 1 else -fast
    if _is(fast, "neg"):
        return -slow * fast.operands[0] if level_of(slow) < level_of(fast) else None
    if _is(fast, "mul") and level_of(fast) == STATE > max(level_of(slow), level_of(fast.operands[0])):
        return (slow * fast.operands[0]) * fast.operands[1]
    return None


def _simplified(op: str, first: Any, second: Any = None) -> Value | None:
    match op:
        case "add" | "or" if first == 0:
            return second
        case "sub" if second == 0 or first == 0 or first is second:
            return first if second == 0 else -second if first == 0 else 0.0
        case "mul":
            return _product(first, second)
        case "div" if first == 0 or second == 1:
            return first
        case "div" if level_of(first) == STATE > level_of(second):
            return first * apply("div", 1.0, second)
        case "pow" if isinstance(second, float) and abs(second) <= _MAX_MULTIPLIED_POWER and 2 * second % 1 == 0:
            return _power(first, second)
        case "neg" | "not" if first.op == op:
            return first.operands[0]
        case "and" | "or" if first is second or isinstance(first, float):
            return second if first is second or (op == "and" and first) else first
    return None


def apply(op: str, *given: Any) -> Value:
    operands = [operand if type(operand) is Node else float(operand) for operand in given]
    if Node not in map(type, operands):
        with np.errstate(all="ignore"):
            return float(_FOLDED[op](*operands))
    if op in ("add", "mul", "and", "or", "eq"):
        operands.sort(key=lambda operand: (level_of(operand), _age(operand)))
    simpler = _simplified(op, *operands)
    return shared(op, operands) if simpler is None else simpler


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    if not isinstance(condition, Node):
        return then if condition else otherwise
    if condition.op == "not":
        return select(condition.operands[0], otherwise, then)
    arms = [
        arm.operands[side] if isinstance(arm, Node) and arm.op == "select" and arm.operands[0] is condition else arm
        for side, arm in enumerate((then, otherwise), 1)
    ]
    then, otherwise = (arm if isinstance(arm, Node) else float(arm) for arm in arms)
    return then if then == otherwise else shared("select", (condition, then, otherwise))


def all_of(conditions: Iterable[Value]) -> Value:
    joint: Value = 1.0
    for condition in conditions:
        joint = apply("and", joint, condition)
    return joint


def any_of(conditions: Iterable[Value]) -> Value:
    joint: Value = 0.0
    for condition in conditions:
        joint = apply("or", joint, condition)
    return joint


def is_finite(value: Value) -> Value:
    return apply("lt", abs(value), np.inf)


def maximum(first: Value, second: Value) -> Value:
    first, second = sorted((first, second), key=level_of, reverse=True)  # as in C, a limit wins against NaN
    return select(apply("lt", second, first), first, second)


def minimum(first: Value, second: Value) -> Value:
    first, second = sorted((first, second), key=level_of, reverse=True)
    return select(apply("lt", first, second), first, second)


def results(node: Node, count: int) -> list[Node]:
    """Of a loop, a call of C code, or a linear solve."""
    return [shared("result", (node,), index) for index in range(count)]


def reachable(roots: Iterable[Value], known: Container[Node] = ()) -> list[Node]:
    """The nodes that `roots` need and that are not `known`, each after its operands."""
    found: set[Node] = set()
    waiting = list(roots)
    while waiting:
        if isinstance(node := waiting.pop(), Node) and node not in found and node not in known:
            found.add(node)
            waiting += node.operands
    return sorted(found, key=_age)


@dataclass(eq=False)
class Loop:
    """Runs at least once, and then while `goes_on`. Its node's operands are all that it reads from outside."""

    carried: Sequence[Node]
    starts: Sequence[Value]
    nexts: Sequence[Value]
    goes_on: Value
    is_smooth: bool = True  # or derivatives come another way

    def close(self) -> list[Node]:
        """The carried values after the last round."""
        own, ends = self.carried[0].loops, [*self.nexts, self.goes_on]
        inside = reachable(ends, _Outside(own))
        read = [*self.starts, *ends, *(operand for node in inside for operand in node.operands)]
        outside = dict.fromkeys(value for value in read if isinstance(value, Node) and not own <= value.loops)
        return results(Node("loop", list(outside), self, PARAMETER), len(self.carried))


@dataclass
class _Outside:
    loops: frozenset[object]

    def __contains__(self, node: Any) -> bool:
        return not self.loops <= node.loops


def carried_values(count: int, beside: Node | None = None) -> list[Node]:
    """Those of a new loop, or more for the loop that carries `beside`."""
    loops, nodes = frozenset([object()]) if beside is None else beside.loops, [Node("carried") for _ in range(count)]
    for node in nodes:
        node.loops = loops
    return nodes
