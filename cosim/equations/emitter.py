"""Writes kernels as LLVM code, for one lane or for a pack whose rows are interleaved.

Each is `int kernel(double *row, double *outputs, void **context, int64 lanes)`. It changes only the lanes whose
bits are set.
"""

import itertools
import struct
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from cosim.equations.elementary import ELEMENTARY
from cosim.equations.externals import Call
from cosim.equations.graph import FUNCTIONS, STATE, TIME, Loop, Node, UnsupportedError, Value, reachable
from cosim.equations.stages import Routine
from cosim.native.kernels import DELAY_ROUTINE, EXTERNALS, HOME, LANE_RECORD, SOLVE_ROUTINE

_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq"}
_INSTRUCTIONS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "fma": "fmuladd"}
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


class Module:
    """`symbols` are the external functions, in their order in the context."""

    def __init__(self, slots: Mapping[Node, int], symbols: list[str], width: int) -> None:
        self.slots, self.symbols, self.width = slots, symbols, width
        self.definitions: dict[str, str] = {}

    def text(self, routines: Mapping[str, Routine]) -> str:
        for name, routine in routines.items():
            self.definitions[name] = _Function(self, routine.level).kernel(name, routine)
        return "\n".join(self.definitions.values())


class _Function:
    def __init__(self, module: Module, level: int) -> None:
        self._module, self._level, self._width, self._numbers = module, level, module.width, itertools.count()
        self._real, self._bit, self._word = (
            f"<{self._width} x {kind}>" if self._width > 1 else kind for kind in ("double", "i1", "i64")
        )
        self._registers: ChainMap[Node, Any] = ChainMap()
        self._block, self._mask = "entry", "true"
        self._lines: list[str] = []
        self._allocations: list[str] = []

    def kernel(self, name: str, routine: Routine) -> str:
        targets: dict[Value, list[tuple[str, int]]] = {}
        for base, stores in (("%row", routine.stores), ("%outputs", routine.outputs)):
            for index, value in stores.items():
                targets.setdefault(value, []).append((base, index))
        if self._width > 1:
            self._mask = self._new(
                f"bitcast i{self._width} {self._new(f'trunc i64 %lanes to i{self._width}')} to {self._bit}"
            )

        how = "store volatile" if self._width > 1 else "store"  # as in `cosim.native.vectors`

        def store(value: Value) -> None:
            for base, index in targets.pop(value, ()):
                number = self._number(value)
                number = self._select(self._mask, number, self._load(base, index)) if self._width > 1 else number
                self._lines.append(f"{how} {self._real} {number}, ptr {self._address(base, index, self._real)}")

        self._compute(list(targets), store)
        for value in list(targets):
            store(value)
        return self._text(f"i32 @{name}(ptr %row, ptr noalias %outputs, ptr noalias %context, i64 %lanes)", "i32 0")

    def elementary(self, name: str, count: int) -> str:
        given = {Node("argument", level=STATE): Register(f"%a{place}") for place in range(count)}
        (result,) = self._inner([ELEMENTARY[name](*given)], given, flat=True)  # type: ignore[operator]
        parameters = ", ".join(f"{self._real} {register.name}" for register in given.values())
        return self._text(f"internal {self._real} @own.{name}({parameters})", f"{self._real} {result}")

    def _text(self, head: str, result: str) -> str:
        return "\n".join([f"define {head} nounwind {{\nentry:", *self._allocations, *self._lines, f"ret {result}\n}}"])

    # Instructions

    def _new(self, instruction: str) -> str:
        self._lines.append(f"{(name := f'%v{next(self._numbers)}')} = {instruction}")
        return name

    def _labels(self, count: int) -> list[str]:
        return [f"b{next(self._numbers)}" for _ in range(count)]

    def _begin(self, label: str, after: str) -> None:
        self._lines += [after, f"{label}:"]
        self._block = label

    def _address(self, base: str, index: object, kind: str) -> str:
        return self._new(f"getelementptr inbounds {kind}, ptr {base}, i64 {index}")

    def _load(self, base: str, index: object, kind: str = "") -> str:
        return self._new(f"load {kind or self._real}, ptr {self._address(base, index, kind or self._real)}")

    def _array(self, kind: str, elements: Sequence[str]) -> str:
        self._allocations.append(f"{(name := f'%v{next(self._numbers)}')} = alloca {kind}, i64 {max(len(elements), 1)}")
        for index, element in enumerate(elements):
            self._lines.append(f"store {kind} {element}, ptr {self._address(name, index, kind)}")
        return name

    def _constant(self, value: float) -> str:
        kind, text = {bool: ("i1", str(value).lower()), int: ("i64", value)}.get(type(value)) or (
            "double",
            f"0x{struct.pack('>d', value).hex()}",
        )
        return f"splat ({kind} {text})" if self._width > 1 else str(text)

    def _select(self, condition: str, then: str, otherwise: str) -> str:
        return self._new(f"select {self._bit} {condition}, {self._real} {then}, {self._real} {otherwise}")

    def _logic(self, op: str, first: str, second: str = "") -> str:
        return self._new(f"{'xor' if op == 'not' else op} {self._bit} {first}, {second or self._constant(True)}")

    def _any(self, lanes: str) -> str:
        return self._new(f"icmp ne i{self._width} {self._new(f'bitcast {self._bit} {lanes} to i{self._width}')}, 0")

    def _function(self, name: str, kind: str, given: Sequence[str]) -> str:
        self._module.definitions.setdefault(
            name, f"declare {kind} @{name}({', '.join([kind] * len(given))}) memory(none)"
        )
        return self._new(f"call {kind} @{name}({', '.join(f'{kind} {own}' for own in given)})")

    def _register(self, value: Value) -> Register:
        if not isinstance(value, Node):
            return Register(self._constant(float(value)))
        return self._registers.get(value) or Register(self._load("%row", self._module.slots[value]))

    def _number(self, value: Value) -> str:
        name, is_truth = self._register(value)
        return self._select(name, self._constant(1.0), self._constant(0.0)) if is_truth else name

    def _truth(self, value: Value) -> str:
        name, is_truth = self._register(value)
        return name if is_truth else self._is_set(name)

    def _is_set(self, number: str) -> str:
        return self._new(f"fcmp une {self._real} {number}, {self._constant(0.0)}")

    # The graph

    def _compute(
        self, roots: Sequence[Value], then: Callable[[Node], None] = lambda _: None, flat: bool = False
    ) -> None:
        """A node that only one side of a choice needs is left to that side."""
        nodes = reachable(roots, _Known(self._level, self._registers))
        sides: dict[Value, tuple[Node, int] | None] = dict.fromkeys(roots)
        costs: Counter[Node] = Counter()
        for node in reversed(nodes):
            if (side := sides[node]) and not flat:
                costs[side[0]] += _COSTS.get(node.op, 1)
            for place, operand in enumerate(node.operands):
                use = side or ((node, place) if node.op == "select" and place else None)
                sides[operand] = use if sides.get(operand, use) == use else None
        for node in nodes:
            if not ((side := sides[node]) and costs[side[0]] > _BRANCH_COST):
                self._registers[node] = self._branch(node) if costs[node] > _BRANCH_COST else self._operate(node)
                then(node)

    def _inner(
        self, roots: Sequence[Value], known: Mapping[Node, Register], mask: str = "", flat: bool = False
    ) -> list[str]:
        """Within a block of its own, whose registers the rest cannot use."""
        outer = self._registers, self._mask
        self._registers, self._mask = self._registers.new_child(dict(known)), mask
        self._compute(roots, flat=flat)
        names = [*map(self._number, roots)]
        self._registers, self._mask = outer
        return names

    def _either(self, condition: str, kind: str, *sides: Callable[[], Iterable[str]]) -> list[str]:
        (*labels, joined), entries = self._labels(3), []
        jump = f"br i1 {condition}, label %{labels[0]}, label %{labels[1]}"
        for label, side in zip(labels, sides, strict=True):
            self._begin(label, jump)
            entries.append([f"[{name}, %{self._block}]" for name in [*side()]])
            jump = f"br label %{joined}"
        self._begin(joined, jump)
        return [self._new(f"phi {kind} {first}, {second}") for first, second in zip(*entries, strict=True)]

    def _branch(self, node: Node) -> Register:
        condition, arms = self._truth(node.operands[0]), node.operands[1:]
        if self._width == 1:
            return Register(
                self._either(condition, "double", *(partial(self._inner, [arm], {}, "true") for arm in arms))[0]
            )
        sides = []
        for arm, own in zip(arms, (condition, self._logic("not", condition)), strict=True):
            run = partial(self._inner, [arm], {}, lanes := self._logic("and", self._mask, own))
            sides += self._either(self._any(lanes), self._real, run, lambda: ["zeroinitializer"])
        return Register(self._select(condition, *sides))

    def _loop(self, loop: Loop) -> list[str]:
        """A lane that is done keeps its values while the others go on."""
        starts, before, (body, after) = [*map(self._number, loop.starts), self._mask], self._block, self._labels(2)
        self._begin(body, f"br label %{body}")
        first, (*carried, lanes) = len(self._lines), [self._new("") for _ in starts]
        known = dict(zip(loop.carried, map(Register, carried), strict=True))
        *nexts, goes_on = self._inner([*loop.nexts, loop.goes_on], known, lanes if self._width > 1 else "true")
        nexts = [self._select(lanes, *pair) for pair in zip(nexts, carried, strict=True)] if self._width > 1 else nexts
        running = self._logic("and", lanes, self._is_set(goes_on))
        for place, (start, following) in enumerate(zip(starts, [*nexts, running], strict=True)):
            kind = self._real if place < len(nexts) else self._bit
            self._lines[first + place] += f"phi {kind} [{start}, %{before}], [{following}, %{self._block}]"
        self._begin(after, f"br i1 {self._any(running)}, label %{body}, label %{after}")
        return nexts

    def _operate(self, node: Node) -> Any:
        op, operands = node.op, node.operands
        match op:
            case "unknown" | "same":
                return self._register(operands[0])
            case "result":
                return Register(self._registers[operands[0]][node.detail])  # type: ignore[index]
            case "text":
                raise UnsupportedError("an equation that compares texts")
            case "loop":
                return self._loop(node.detail)
            case "call":
                given = [
                    self._object(own) if getattr(own, "op", "") == "object" else self._number(own)
                    for own in operands[1:]
                ]
                lanes = self._logic("and", self._mask, self._truth(operands[0]))
                return self._by_lane(partial(self._call, node.detail), given, node.detail.result_count, lanes)
            case "and" | "or" | "not":
                return Register(self._logic(op, *map(self._truth, operands)), True)
            case "select":
                return Register(self._select(self._truth(operands[0]), *map(self._number, operands[1:])))
        given = [*map(self._number, operands)]
        if op == "solve":
            count = len(given) - node.detail**2
            return self._by_lane(partial(self._own_routine, node, count), given, count, self._mask)
        if op in _COMPARISONS:
            return Register(self._new(f"fcmp {_COMPARISONS[op]} {self._real} {', '.join(given)}"), True)
        return Register(self._own_routine(node, 1, given)[0] if op == "delay" else self._calculate(op, given))

    def _calculate(self, op: str, given: list[str]) -> str:
        real, word, constant = self._real, self._word, self._constant
        if op in _ARITHMETIC:
            return self._new(f"{_ARITHMETIC[op]} {real} {', '.join(given)}")
        if op in _INSTRUCTIONS:
            return self._function(f"llvm.{_INSTRUCTIONS[op]}.{f'v{self._width}' * (self._width > 1)}f64", real, given)
        if op == "two_to":  # in 2^52 + n, the last bits are n
            bits = self._new(f"bitcast {real} {self._calculate('add', [*given, constant(2.0**52 + 1023)])} to {word}")
            return self._new(f"bitcast {word} {self._new(f'shl {word} {bits}, {constant(52)}')} to {real}")
        if op == "exponent":
            biased = self._new(f"lshr {word} {self._new(f'bitcast {real} {given[0]} to {word}')}, {constant(52)}")
            offset = self._new(f"bitcast {word} {self._new(f'or {word} {biased}, {constant(0x433 << 52)}')} to {real}")
            return self._calculate("sub", [offset, constant(2.0**52 + 1023)])
        if op in ELEMENTARY and self._level >= TIME:
            if f"own.{op}" not in self._module.definitions:
                self._module.definitions[f"own.{op}"] = _Function(self._module, 0).elementary(op, len(given))
            return self._function(f"own.{op}", real, given)
        if self._width == 1:
            return self._function(op, real, given)
        return self._by_lane(lambda own: [self._function(op, "double", own)], given, 1, self._mask)[0]

    # Code that takes one lane at a time

    def _by_lane(self, run: Callable[[list[str]], list[str]], given: list[str], count: int, lanes: str) -> list[str]:
        if self._width == 1:
            return self._either(lanes, "double", partial(run, given), lambda: ["0.0"] * count)
        real, width = self._real, self._width
        sources, targets = self._array(real, given), self._array(real, ["zeroinitializer"] * count)
        bits = self._new(f"zext i{width} {self._new(f'bitcast {self._bit} {lanes} to i{width}')} to i64")
        before, (head, body, after) = self._block, self._labels(3)
        self._begin(head, f"br label %{head}")
        first, left = len(self._lines), self._new("")
        self._begin(body, f"br i1 {self._new(f'icmp eq i64 {left}, 0')}, label %{after}, label %{body}")
        self._module.definitions["cttz"] = "declare i64 @llvm.cttz.i64(i64, i1)"
        lane = self._new(f"call i64 @llvm.cttz.i64(i64 {left}, i1 true)")
        source, target = (self._address(array, lane, "double") for array in (sources, targets))
        for index, result in enumerate(
            run([self._load(source, index * width, "double") for index in range(len(given))])
        ):
            self._lines.append(f"store double {result}, ptr {self._address(target, index * width, 'double')}")
        rest = self._new(f"and i64 {left}, {self._new(f'sub i64 {left}, 1')}")
        self._lines[first] += f"phi i64 [{bits}, %{before}], [{rest}, %{self._block}]"
        self._begin(after, f"br label %{head}")
        return [self._load(targets, index) for index in range(count)]

    def _own_routine(self, node: Node, count: int, given: list[str]) -> list[str]:
        """Both work on an array of their operands, and leave their results at its end."""
        array, solves = self._array("double", given), node.op == "solve"
        last = f"i64 {count // node.detail}" if solves else f"ptr {self._load('%context', LANE_RECORD, 'ptr')}"
        routine = self._load("%context", SOLVE_ROUTINE if solves else DELAY_ROUTINE, "ptr")
        self._new(f"call i32 {routine}(ptr {array}, i64 {int(node.detail)}, {last})")
        return [self._load(array, index, "double") for index in range(len(given) - count, len(given))]

    def _object(self, node: Any) -> str:
        """Its address as the bits of a double. It stays in its lane's own row, where C can read it."""
        home = self._load("%row", HOME, self._word) if self._width > 1 else self._new("ptrtoint ptr %row to i64")
        address = self._new(f"add {self._word} {home}, {self._constant(8 * self._module.slots[node])}")
        return self._new(f"bitcast {self._word} {address} to {self._real}")

    def _call(self, call: Call, operands: Sequence[str]) -> list[str]:
        def converted(kind: str, number: str) -> str:
            if kind == "Object":
                return self._new(f"inttoptr i64 {self._new(f'bitcast double {number} to i64')} to ptr")
            return number if kind == "Real" else self._new(f"fptosi double {number} to {_C_TYPES[kind]}")

        given, arguments, written, symbols = iter(operands), [], [], self._module.symbols
        for kind, length, is_output in call.arguments:
            count, c_type = 1 if length is None else length, _C_TYPES[kind]
            elements = [converted(kind, "0.0" if is_output else next(given)) for _ in range(count)]
            if length is None and not is_output:
                arguments.append(f"{c_type} {elements[0]}")
            else:
                arguments.append(f"ptr {(array := self._array(c_type, elements))}")
                written += [(c_type, array, index) for index in range(count * is_output)]
        symbols += [call.symbol] * (call.symbol not in symbols)
        function = self._load("%context", EXTERNALS + symbols.index(call.symbol), "ptr")
        returned = _C_TYPES[call.returns or "Integer"]
        found = [(returned, self._new(f"call {returned} {function}({', '.join(arguments)})"))][: bool(call.returns)]
        found += [(c_type, self._load(array, index, c_type)) for c_type, array, index in written]
        return [
            name if c_type == "double" else self._new(f"sitofp {c_type} {name} to double") for c_type, name in found
        ]
