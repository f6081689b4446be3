"""Writes the kernels as LLVM code. Each is `int kernel(double *row, double *outputs, void **context)`."""

import itertools
import struct
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cosim.equations.externals import Call
from cosim.equations.graph import FUNCTIONS, Loop, Node, Value, reachable
from cosim.equations.stages import Routine
from cosim.native.kernels import DELAY_ROUTINE, EXTERNALS, LANE_RECORD, SOLVE_ROUTINE

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq"}
_INSTRUCTIONS = {"abs": "llvm.fabs.f64", "sqrt": "llvm.sqrt.f64", "floor": "llvm.floor.f64"}
_C_TYPES = {"Real": "double", "Integer": "i32", "Size": "i64", "Object": "ptr"}
# In additions. The sides of a choice get a branch of their own if they cost more than one.
_COSTS = dict.fromkeys((*FUNCTIONS, "call", "loop", "solve"), 30) | {"div": 4, "sqrt": 6, "abs": 1, "floor": 1}
_BRANCH_COST = 12


class Register(NamedTuple):
    name: str
    is_truth: bool = False


@dataclass
class _Known:
    """What needs no computing here: cells, what an earlier stage has left in the row, and what has a register."""

    level: int
    registers: Mapping[Node, Any]

    def __contains__(self, node: Any) -> bool:
        return node in self.registers or node.op in ("load", "object") or (node.level < self.level and not node.loops)


def module_text(routines: Mapping[str, Routine], slots: Mapping[Node, int]) -> tuple[str, list[str]]:
    """And the external functions, in their order in the context."""
    symbols: list[str] = []
    declarations = [
        f"declare double @{_INSTRUCTIONS.get(name, name)}({', '.join(['double'] * function.nin)}) nounwind memory(none)"
        for name, function in FUNCTIONS.items()
    ]
    bodies = [_Function(routine, slots, symbols).text(name) for name, routine in routines.items()]
    return "\n".join([*declarations, *bodies]), symbols


class _Function:
    def __init__(self, routine: Routine, slots: Mapping[Node, int], symbols: list[str]) -> None:
        self._slots, self._symbols, self._numbers = slots, symbols, itertools.count()
        self._registers: ChainMap[Node, Any] = ChainMap()
        self._level, self._block = routine.level, "entry"
        self._lines: list[str] = []
        self._allocations: list[str] = []
        targets: dict[Value, list[tuple[str, int]]] = {}
        for base, stores in (("%row", routine.stores), ("%outputs", routine.outputs)):
            for index, value in stores.items():
                targets.setdefault(value, []).append((base, index))

        def store(value: Value) -> None:
            for base, index in targets.pop(value, ()):
                self._lines.append(f"store double {self._number(value)}, ptr {self._address(base, index)}")

        self._compute(list(targets), store)
        for value in list(targets):
            store(value)

    def text(self, name: str) -> str:
        head = f"define i32 @{name}(ptr %row, ptr noalias %outputs, ptr noalias %context) nounwind {{\nentry:"
        return "\n".join([head, *self._allocations, *self._lines, "ret i32 0\n}"])

    def _new(self, instruction: str) -> str:
        self._lines.append(f"{(name := f'%v{next(self._numbers)}')} = {instruction}")
        return name

    def _labels(self, count: int) -> list[str]:
        return [f"b{next(self._numbers)}" for _ in range(count)]

    def _begin(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._block = label

    def _address(self, base: str, index: int, kind: str = "double") -> str:
        return self._new(f"getelementptr inbounds {kind}, ptr {base}, i64 {index}")

    def _load(self, base: str, index: int, kind: str = "double") -> str:
        return self._new(f"load {kind}, ptr {self._address(base, index, kind)}")

    def _array(self, kind: str, elements: Sequence[str]) -> str:
        self._allocations.append(f"{(name := f'%v{next(self._numbers)}')} = alloca {kind}, i64 {max(len(elements), 1)}")
        for index, element in enumerate(elements):
            self._lines.append(f"store {kind} {element}, ptr {self._address(name, index, kind)}")
        return name

    def _register(self, value: Value) -> Register:
        if not isinstance(value, Node):
            return Register(f"0x{struct.pack('>d', value).hex()}")
        return self._registers.get(value) or Register(self._load("%row", self._slots[value]))

    def _number(self, value: Value) -> str:
        name, is_truth = self._register(value)
        return self._new(f"select i1 {name}, double 1.0, double 0.0") if is_truth else name

    def _truth(self, value: Value) -> str:
        name, is_truth = self._register(value)
        return name if is_truth else self._new(f"fcmp une double {name}, 0.0")

    def _compute(self, roots: Sequence[Value], then: Callable[[Node], None] = lambda _: None) -> None:
        """A node that only one side of a choice needs is left to that side."""
        nodes = reachable(roots, _Known(self._level, self._registers))
        sides: dict[Value, tuple[Node, int] | None] = dict.fromkeys(roots)
        costs: Counter[Node] = Counter()
        for node in reversed(nodes):
            if side := sides[node]:
                costs[side[0]] += _COSTS.get(node.op, 1)
            for place, operand in enumerate(node.operands):
                use = side or ((node, place) if node.op == "select" and place else None)
                sides[operand] = use if sides.get(operand, use) == use else None
        for node in nodes:
            if not ((side := sides[node]) and costs[side[0]] > _BRANCH_COST):
                self._registers[node] = self._branch(node) if costs[node] > _BRANCH_COST else self._operate(node)
                then(node)

    def _inner(self, roots: Sequence[Value], known: Mapping[Node, Register]) -> list[str]:
        """Within a block of its own, whose registers the rest cannot use."""
        self._registers = self._registers.new_child(dict(known))
        self._compute(roots)
        names = [*map(self._number, roots)]
        self._registers = self._registers.parents
        return names

    def _either(self, condition: str, *sides: Callable[[], Iterable[str]]) -> list[str]:
        (*labels, joined), entries = self._labels(3), []
        self._lines.append(f"br i1 {condition}, label %{labels[0]}, label %{labels[1]}")
        for label, side in zip(labels, sides, strict=True):
            self._begin(label)
            entries.append([f"[{name}, %{self._block}]" for name in [*side()]])
            self._lines.append(f"br label %{joined}")
        self._begin(joined)
        return [self._new(f"phi double {first}, {second}") for first, second in zip(*entries, strict=True)]

    def _branch(self, node: Node) -> Register:
        condition, then, otherwise = node.operands
        sides = (lambda: self._inner([then], {}), lambda: self._inner([otherwise], {}))
        return Register(*self._either(self._truth(condition), *sides))

    def _operate(self, node: Node) -> Any:
        op, operands = node.op, node.operands
        match op:
            case "unknown" | "same":
                return self._register(operands[0])
            case "result":
                return Register(self._registers[operands[0]][node.detail])  # type: ignore[index]
            case "loop":
                return self._loop(node.detail)
            case "call":
                idle = ["0.0"] * node.detail.result_count
                return self._either(self._truth(operands[0]), lambda: self._call(node.detail, operands[1:]), lambda: idle)
            case "and" | "or" | "not":
                first, second, *_ = (*map(self._truth, operands), "true")
                return Register(self._new(f"{'xor' if op == 'not' else op} i1 {first}, {second}"), True)
            case "select":
                condition, then, otherwise = self._truth(operands[0]), *map(self._number, operands[1:])
                return Register(self._new(f"select i1 {condition}, double {then}, double {otherwise}"))
        given = [*map(self._number, operands)]
        if op in ("solve", "delay"):
            return self._own_routine(node, given)
        if op in _COMPARISONS:
            return Register(self._new(f"fcmp {_COMPARISONS[op]} double {', '.join(given)}"), True)
        if op in FUNCTIONS:
            return Register(self._new(f"call double @{_INSTRUCTIONS.get(op, op)}(double {', double '.join(given)})"))
        return Register(self._new(f"{_ARITHMETIC.get(op, 'fneg')} double {', '.join(given)}"))

    def _own_routine(self, node: Node, given: list[str]) -> Any:
        """Both work on an array of their operands, and leave their results at its end."""
        array, solves = self._array("double", given), node.op == "solve"
        count = len(given) - node.detail**2 if solves else 1
        last = f"i64 {count // node.detail}" if solves else f"ptr {self._load('%context', LANE_RECORD, 'ptr')}"
        routine = self._load("%context", SOLVE_ROUTINE if solves else DELAY_ROUTINE, "ptr")
        self._new(f"call i32 {routine}(ptr {array}, i64 {int(node.detail)}, {last})")
        found = [self._load(array, index) for index in range(len(given) - count, len(given))]
        return found if solves else Register(*found)

    def _loop(self, loop: Loop) -> list[str]:
        starts, before, (body, after) = [*map(self._number, loop.starts)], self._block, self._labels(2)
        self._lines.append(f"br label %{body}")
        self._begin(body)
        first, names = len(self._lines), [self._new("") for _ in starts]
        *nexts, goes_on = self._inner([*loop.nexts, loop.goes_on], dict(zip(loop.carried, map(Register, names), strict=True)))
        for place, (start, following) in enumerate(zip(starts, nexts, strict=True), first):
            self._lines[place] += f"phi double [{start}, %{before}], [{following}, %{self._block}]"
        self._lines.append(f"br i1 {self._new(f'fcmp une double {goes_on}, 0.0')}, label %{body}, label %{after}")
        self._begin(after)
        return nexts

    def _call(self, call: Call, operands: Sequence[Value]) -> list[str]:
        def converted(kind: str, value: Any) -> str:
            if kind == "Object":
                return self._address("%row", self._slots[value])
            number = self._number(value)
            return number if kind == "Real" else self._new(f"fptosi double {number} to {_C_TYPES[kind]}")

        given, arguments, written = iter(operands), [], []
        for kind, length, is_output in call.arguments:
            count, c_type = 1 if length is None else length, _C_TYPES[kind]
            elements = [converted(kind, 0.0 if is_output else next(given)) for _ in range(count)]
            if length is None and not is_output:
                arguments.append(f"{c_type} {elements[0]}")
            else:
                arguments.append(f"ptr {(array := self._array(c_type, elements))}")
                written += [(c_type, array, index) for index in range(count * is_output)]
        self._symbols += [call.symbol] * (call.symbol not in self._symbols)
        function = self._load("%context", EXTERNALS + self._symbols.index(call.symbol), "ptr")
        returned = _C_TYPES[call.returns or "Integer"]
        found = [(returned, self._new(f"call {returned} {function}({', '.join(arguments)})"))][: bool(call.returns)]
        found += [(c_type, self._load(array, index, c_type)) for c_type, array, index in written]
        return [name if c_type == "double" else self._new(f"sitofp {c_type} {name} to double") for c_type, name in found]
