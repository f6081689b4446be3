"""Compiles the solvers' Python for a pack of lanes, so that the same source serves one lane and many.

Each lane's number is an element of a vector. A mask says which lanes run the present statement; a branch or a loop that
they disagree on runs for each side under its own mask. The lanes' memory is interleaved: what one lane would find at an
address lies, for all of them, at that address times the width. `words` and shared records are the same for all.
"""

import ast
import builtins
import inspect
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir

from cosim.native.memory import complexes, reals, words
from cosim.native.vectors import BIT, REAL, WORD, Number, Pair, Vectors

_JUMPS = (ast.Return, ast.Break, ast.Continue)
_OPERATORS: dict[Any, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.BitAnd: "and_", ast.BitOr: "or_"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}


@dataclass(frozen=True)
class Struct:
    """With no `moving` fields it is shared. The others are the same in all lanes, and some are `known` beforehand."""

    layout: np.dtype
    moving: Sequence[str] = ()
    known: Mapping[str, bool] = field(default_factory=dict)  # whether each is non-zero


@dataclass
class _View:
    of: Any  # a Struct, `reals`, `complexes` or `words`
    address: Any


@dataclass
class _Table:
    """An array of constants, of whose subscripts the first `depth` have been given."""

    constants: np.ndarray
    depth: int = 0
    index: Any = 0


@dataclass
class _Frame:
    """One inlined call. A name in `places` differs by lane and by path, so it lives in memory."""

    names: dict[str, Any]
    module: Mapping[str, Any]
    changing: set[str]
    places: dict[str, Any] = field(default_factory=dict)
    loops: list[tuple[Any, Any]] = field(default_factory=list)  # the lanes that have left each, or its present round


def _has(kinds: Any, *nodes: ast.AST) -> bool:
    return any(isinstance(inner, kinds) for node in nodes for inner in ast.walk(node))


def _jumps_out(node: ast.AST) -> bool:
    if isinstance(node, ast.For | ast.While):
        return _has(ast.Return, node)
    return isinstance(node, _JUMPS) or any(map(_jumps_out, ast.iter_child_nodes(node)))


@cache
def _parsed(function: Callable[..., Any]) -> tuple[ast.FunctionDef, set[str]]:
    """And its names that are assigned again, or read beyond the block that assigns them."""
    (definition,) = ast.parse(inspect.getsource(function)).body
    assert isinstance(definition, ast.FunctionDef)
    changing: set[str] = set()
    assigned: set[str] = set()

    def visit(statements: Sequence[ast.stmt], bound: set[str]) -> None:
        for statement in statements:
            blocks = [getattr(statement, part, []) for part in ("body", "orelse")]
            heads = [own for own in ast.iter_child_nodes(statement) if not isinstance(own, ast.stmt)]
            names = [name for head in heads for name in ast.walk(head) if isinstance(name, ast.Name)]
            stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
            changing.update(stored & bound, {name.id for name in names if isinstance(name.ctx, ast.Load)} - bound)
            assigned.update(stored)
            for block in blocks:
                visit(block, bound | stored)
            bound = bound if isinstance(statement, ast.For) else bound | stored

    visit(definition.body, {argument.arg for argument in definition.args.args})
    return definition, changing & assigned


class Lockstep(Vectors):
    """A method is named after the node of Python's syntax that it compiles."""

    def __init__(self, width: int, meanings: Mapping[Any, Any]) -> None:
        """`meanings` has a Struct for each viewer of records, and a function of ours for each that is not compiled."""
        super().__init__(width)
        self._meanings: dict[Any, Any] = {
            **{viewer: partial(_View, viewer) for viewer in (reals, complexes, words)},
            **{function: partial(self.function, name) for function, name in _LIBRARY.items()},
            **{min: lambda *given: reduce(partial(self.extreme, "lt"), given), int: partial(self.cast, WORD)},
            **{max: lambda *given: reduce(partial(self.extreme, "gt"), given)},
            **{math.isnan: lambda value: self.operate("ne", value, value)},
            **{math.isfinite: lambda value: self.operate("lt", self.function("fabs", value), math.inf)},
        }
        for function, meaning in meanings.items():
            self._meanings[function] = (
                partial(_View, meaning) if isinstance(meaning, Struct) else partial(meaning, self)
            )

    def entry(self, function: Any, struct: Struct) -> ir.Module:
        """`int64 name(record, lanes)`, which takes and gives lanes as bits: those to run, and those that said True."""
        record, lanes = self.begin(function.__name__)
        self.mask = lanes
        self.finish(self.both(lanes, self._inline(function, [_View(struct, record)])))
        return self.module

    def _run(self, node: ast.AST) -> Any:
        return getattr(self, f"_{type(node).__name__.lower()}")(node)

    # Calls

    def _call(self, node: ast.Call) -> Any:
        function, given = self._run(node.func), [*map(self._run, node.args)]
        if function in self._meanings:
            return self._meanings[function](*given)
        return self._inline(function, given) if hasattr(function, "py_func") else function(*given)

    def _inline(self, function: Any, given: list[Any]) -> Any:
        definition, changing = _parsed(function.py_func)
        parameters = definition.args.args
        for place, (parameter, value) in enumerate(zip(parameters, given, strict=True)):
            if ast.unparse(parameter.annotation or ast.Constant("")) == "Uniform" and self.varies(value):
                return self._for_each_value(function, given, place)
        outer, mask = getattr(self, "_frame", None), self.mask
        self._frame = frame = _Frame({}, function.py_func.__globals__, changing)
        for parameter, value in zip(parameters, given, strict=True):
            self._bind(parameter.arg, value)
        *first, last = definition.body
        if isinstance(last, ast.Return) and last.value and not _has(ast.Return, *first):
            self._block(first)
            result = self._run(last.value)
        else:
            self._block(definition.body)
            result = self.fetch(frame.places["return"]) if "return" in frame.places else None
        self._frame, self.mask = outer, mask  # type: ignore[assignment]
        return result

    def _for_each_value(self, function: Any, given: list[Any], place: int) -> Any:
        places: dict[str, Any] = {}
        values, mask, left = given[place], self.mask, self.variable(self.mask)
        with self.repeating(lambda: self.any(self.fetch(left))):
            value = self.first(values, waiting := self.fetch(left))
            self.mask = same = self.both(waiting, self.operate("eq", values, value))
            self.put(left, self.both(waiting, self.negate(same)))
            if (result := self._inline(function, [*given[:place], value, *given[place + 1 :]])) is not None:
                self._keep(places, "result", result)
        self.mask = mask
        return self.fetch(places["result"]) if places else None

    # Names and memory

    def _keep(self, places: dict[str, Any], name: str, value: Any) -> None:
        self.put(places[name] if name in places else places.setdefault(name, self.place_for(value)), value, self.mask)

    def _bind(self, name: str, value: Any) -> None:
        if name in self._frame.changing:
            self._keep(self._frame.places, name, value)
        else:
            self._frame.names[name] = value

    def _name(self, node: ast.Name) -> Any:
        frame = self._frame
        if node.id in frame.places:
            return self.fetch(frame.places[node.id])
        return (
            frame.names[node.id] if node.id in frame.names else frame.module.get(node.id, vars(builtins).get(node.id))
        )

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(map(self._run, node.elts))

    def _place(self, view: _View, key: Any) -> Any:
        """Where a field or an element lies among the lanes' memory."""
        if isinstance(view.of, Struct):
            kind, offset = view.of.layout.fields[key][:2]  # type: ignore[index]
            return self.lane_place(REAL if kind.kind == "f" else WORD, view.address, offset // 8)
        if view.of is complexes:
            first = self.operate("mul", key, 2)
            return Pair(*(self.lane_place(REAL, view.address, self.operate("add", first, part)) for part in range(2)))
        return self.lane_place(REAL, view.address, key)

    def _attribute(self, node: ast.Attribute) -> Any:
        owner, name = self._run(node.value), node.attr
        if isinstance(owner, Number | Pair):
            real, imaginary = owner if isinstance(owner, Pair) else (owner, 0.0)
            conjugate = Pair(real, self.operate("sub", -0.0, imaginary)) if isinstance(owner, Pair) else owner
            return {"real": real, "imag": imaginary, "conjugate": lambda: conjugate}[name]
        if not isinstance(owner, _View):
            return getattr(owner, name)
        if name in owner.of.moving:
            return self.fetch(self._place(owner, name))
        if owner.of.known.get(name) is False:
            return 0
        kind, offset = owner.of.layout.fields[name][:2]
        address = self.operate("add", owner.address, offset)
        value = self.constant_at(
            REAL if kind.kind == "f" else WORD, self.operate("mul", address, self.width if owner.of.moving else 1)
        )
        return value._replace(is_never_zero=name in owner.of.known)

    def _subscript(self, node: ast.Subscript) -> Any:
        owner, key = self._run(node.value), self._run(node.slice)
        if isinstance(owner, tuple | np.ndarray):
            if isinstance(key, int):
                return owner[key]
            owner = _Table(np.array(owner))
        if isinstance(owner, _Table):
            for own in key if type(key) is tuple else (key,):
                first = self.operate("mul", owner.index, owner.constants.shape[owner.depth])
                owner = _Table(owner.constants, owner.depth + 1, self.operate("add", first, own))
            return owner if owner.depth < owner.constants.ndim else self.look_up(owner.constants, owner.index)
        if owner.of is words:
            return self.constant_at(WORD, self.operate("add", owner.address, self.operate("mul", key, 8)))
        return self.fetch(self._place(owner, key))

    def _store(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, value)
        elif isinstance(target, ast.Tuple):
            for pair in zip(target.elts, value, strict=True):
                self._store(*pair)
        elif isinstance(target, ast.Attribute):
            owner = self._run(target.value)
            assert target.attr in owner.of.moving, target.attr
            self.put(self._place(owner, target.attr), value, self.mask)
        else:
            assert isinstance(target, ast.Subscript)
            self.put(self._place(self._run(target.value), self._run(target.slice)), value, self.mask)

    # Expressions

    def _binop(self, node: ast.BinOp) -> Any:
        return self.operate(_OPERATORS[type(node.op)], self._run(node.left), self._run(node.right))

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        value = self._run(node.operand)
        if isinstance(node.op, ast.Not):
            return self.negate(value)
        return self.operate("mul", -1, value) if isinstance(value, Number | Pair) else operator.neg(value)

    def _compare(self, node: ast.Compare) -> Any:
        values = [*map(self._run, (node.left, *node.comparators))]
        tests = zip(node.ops, values, values[1:], strict=False)
        return reduce(self.both, (self.operate(_OPERATORS[type(test)], *pair) for test, *pair in tests))

    def _choose(self, condition: Any, then: ast.expr, otherwise: ast.expr, convert: Callable[[Any], Any]) -> Any:
        """A side that calls something runs only for its own lanes."""
        if not isinstance(condition := self.cast(BIT, condition), Number):
            return convert(self._run(then if condition else otherwise))
        sides = []
        for side, own in ((then, condition), (otherwise, self.negate(condition))):
            places: dict[str, Any] = {}
            if any(hasattr(self._name(name), "py_func") for name in ast.walk(side) if isinstance(name, ast.Name)):
                mask = self.mask
                with self.only(self.both(mask, own)):
                    self._keep(places, "side", convert(self._run(side)))
                self.mask = mask
            sides.append(self.fetch(places["side"]) if places else convert(self._run(side)))
        return self.select(condition, *sides)

    def _ifexp(self, node: ast.IfExp) -> Any:
        return self._choose(self._run(node.test), node.body, node.orelse, lambda value: value)

    def _boolop(self, node: ast.BoolOp) -> Any:
        first, *others = node.values
        rest, is_and = ast.BoolOp(node.op, others) if others[1:] else others[0], isinstance(node.op, ast.And)
        then, otherwise = (rest, ast.Constant(False)) if is_and else (ast.Constant(True), rest)
        return self._choose(self._run(first), then, otherwise, partial(self.cast, BIT))

    # Statements

    def _block(self, statements: Sequence[ast.stmt]) -> bool:
        """Says whether it is sure to end in a jump."""
        for place, statement in enumerate(statements):
            if self._run(statement) is True:
                return True
            if statements[place + 1 :] and _jumps_out(statement):
                with self.only(self.mask):
                    return self._block(statements[place + 1 :])
        return False

    def _expr(self, node: ast.Expr) -> None:
        self._run(node.value)

    def _assign(self, node: ast.Assign) -> None:
        value = self._run(node.value)
        for target in node.targets:
            self._store(target, value)

    def _augassign(self, node: ast.AugAssign) -> None:
        self._store(node.target, self._binop(ast.BinOp(node.target, node.op, node.value)))

    def _leave(self, waiting: Any = None) -> bool:
        if waiting is not None:
            self.put(waiting, True, self.mask)
        self.mask = False
        return True

    def _return(self, node: ast.Return) -> bool:
        if node.value:
            self._keep(self._frame.places, "return", self._run(node.value))
        return self._leave()

    def _break(self, _: ast.Break) -> bool:
        return self._leave(self._frame.loops[-1][0])

    def _continue(self, _: ast.Continue) -> bool:
        return self._leave(self._frame.loops[-1][1])

    def _if(self, node: ast.If) -> bool:
        if not isinstance(condition := self.cast(BIT, self._run(node.test)), Number):
            return self._block(node.body if condition else node.orelse)
        if not self.varies(condition):
            with self.builder.if_else(condition.code) as sides:
                for side, block in zip(sides, (node.body, node.orelse), strict=True):
                    with side:
                        self._block(block)
            return False
        mask, survivors = self.mask, []
        for block, own in ((node.body, condition), (node.orelse, self.negate(condition))):
            with self.only(self.both(mask, own)):
                self._block(block)
            survivors.append(self.mask)
        self.mask = self.operate("or_", *survivors) if _jumps_out(node) else mask
        return False

    @contextmanager
    def _rounds(self, goes_on: Callable[[], Any]) -> Iterator[None]:
        """A loop that each lane leaves in its own time."""
        done, resting = self.variable(False), self.variable(False)

        def test() -> Any:
            mask, condition = self.mask, goes_on()
            self.put(done, True, self.both(mask, self.negate(condition)))
            self.mask = self.both(mask, condition)
            return self.any(self.mask)

        self._frame.loops.append((done, resting))
        with self.repeating(test):
            yield
            self.mask = self.operate("or_", self.mask, self.fetch(resting))
            self.put(resting, False)
        self._frame.loops.pop()
        self.mask = self.fetch(done)

    def _while(self, node: ast.While) -> None:
        with self._rounds(lambda: self._run(node.test)):
            self._block(node.body)

    def _for(self, node: ast.For) -> None:
        """Over a range. All lanes count together, and one whose range has not begun sits the round out."""
        assert isinstance(node.iter, ast.Call)
        given = [*map(self._run, node.iter.args)]
        start, stop, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
        if all(isinstance(bound, int) for bound in given) and stop <= 3 and not _has(_JUMPS, node):
            for index in range(start, stop, step):
                self._store(node.target, index)
                self._block(node.body)
            return
        before, counter = "lt" if step > 0 else "gt", self.variable(self.earliest(start, step), varies=False)
        is_plain = not (self.varies(start) or self.varies(stop) or _has(_JUMPS, node))
        with (self.repeating if is_plain else self._rounds)(lambda: self.operate(before, self.fetch(counter), stop)):
            self._store(node.target, index := self.fetch(counter))
            if self.varies(start):
                self.put(
                    self._frame.loops[-1][1], True, self.both(self.mask, is_early := self.operate(before, index, start))
                )
                self.mask = self.both(self.mask, self.negate(is_early))
            self._block(node.body)
            self.put(counter, self.operate("add", index, step))


_LIBRARY = {abs: "fabs", math.sqrt: "sqrt", np.ceil: "ceil"}
