"""Python's arithmetic as LLVM code on a pack of lanes, to the last bit as Numba does it for one."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

BIT, WORD, REAL = _KINDS = ir.IntType(1), ir.IntType(64), ir.DoubleType()
_TESTS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_ON_WORDS = {"floordiv": "sdiv", "mod": "srem"}  # never of negatives
_ON_REALS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


class Number(NamedTuple):
    """A vector, or a scalar where all lanes agree. What is known while compiling stays a Python number."""

    code: Any
    is_never_zero: bool = False


class Pair(NamedTuple):
    real: Any
    imaginary: Any


class _BlendedStore(ir.StoreInstr):
    """Volatile, or LLVM would make it a masked store, which takes ten times as long on AMD's processors."""

    def descr(self, buf: list[str]) -> None:
        super().descr(buf)
        buf[-1] = buf[-1].replace("store", "store volatile", 1)


def _kind(value: Any) -> Any:
    if isinstance(value, Number):
        return getattr(value.code.type, "element", value.code.type)
    return BIT if isinstance(value, bool | np.bool_) else WORD if isinstance(value, int | np.integer) else REAL


def _parts(value: Any) -> Pair:
    return (
        value
        if isinstance(value, Pair)
        else Pair(value, 0.0)
        if isinstance(value, Number)
        else Pair(value.real, value.imag)
    )


class Vectors:
    def __init__(self, width: int) -> None:
        self.width, self.module = width, ir.Module()

    def begin(self, name: str) -> tuple[Number, Number]:
        function = ir.Function(self.module, ir.FunctionType(ir.IntType(32), [WORD, WORD]), name)
        self._locals, self.builder = (ir.IRBuilder(function.append_basic_block()) for _ in range(2))
        self._mask = self.place_for(True)
        lanes = self.builder.trunc(function.args[1], ir.IntType(self.width))
        return Number(function.args[0]), Number(self.builder.bitcast(lanes, ir.VectorType(BIT, self.width)))

    def finish(self, lanes: Number) -> None:
        self.builder.ret(self.builder.trunc(self.bits(lanes), ir.IntType(32)))
        self._locals.branch(self.builder.function.blocks[1])

    @property
    def mask(self) -> Any:
        return self.fetch(self._mask)

    @mask.setter
    def mask(self, lanes: Any) -> None:
        self.put(self._mask, lanes)

    @staticmethod
    def varies(value: Any) -> bool:
        return isinstance(value, Number) and isinstance(value.code.type, ir.VectorType)

    def _type(self, kind: Any, varies: bool) -> Any:
        return ir.VectorType(kind, self.width) if varies else kind

    def code(self, value: Any, kind: Any, varies: bool) -> Any:
        if not isinstance(value := self.cast(kind, value), Number):
            return self._type(kind, varies)([kind(value)] * self.width if varies else value)
        if self.varies(value) or not varies:
            return value.code
        first = self.builder.insert_element(self._type(kind, True)(ir.Undefined), value.code, WORD(0))
        return self.builder.shuffle_vector(first, first, self._type(ir.IntType(32), True)(None))

    def _alike(self, *values: Any, least: Any = BIT) -> tuple[Any, list[Any]]:
        kind = max((least, *map(_kind, values)), key=_KINDS.index)
        return kind, [self.code(value, kind, any(map(self.varies, values))) for value in values]

    def cast(self, kind: Any, value: Any) -> Any:
        if not isinstance(value, Number):
            return (bool, int, float)[_KINDS.index(kind)](value)
        if (own := _kind(value)) == kind:
            return value
        if kind == BIT:
            return value.is_never_zero or self.operate("ne", value, 0)
        how = ("zext" if own == BIT else "fptosi") if kind == WORD else "uitofp" if own == BIT else "sitofp"
        return Number(getattr(self.builder, how)(value.code, self._type(kind, self.varies(value))))

    def operate(self, name: str, left: Any, right: Any) -> Any:
        """`name` is that of a function in `operator`."""
        if name == "pow" and type(right) is int:
            return self.operate("mul", left, self.operate(name, left, right - 1)) if right > 1 else left
        if not (isinstance(left, Number | Pair) or isinstance(right, Number | Pair)):
            return getattr(operator, name)(left, right)
        if isinstance(left, Pair | complex) or isinstance(right, Pair | complex):
            return self._on_pairs(name, *_parts(left), *_parts(right))
        if name == "pow":
            return self.function("pow", left, right)
        least = BIT if name in ("and_", "or_") else REAL if name == "truediv" else WORD
        kind, (first, second) = self._alike(left, right, least=least)
        if name in _TESTS:
            how = "icmp_signed" if kind == WORD else "fcmp_unordered" if name == "ne" else "fcmp_ordered"
            return Number(getattr(self.builder, how)(_TESTS[name], first, second))
        return Number(getattr(self.builder, (_ON_REALS if kind == REAL else _ON_WORDS).get(name, name))(first, second))

    def _on_pairs(self, name: str, a: Any, b: Any, c: Any, d: Any) -> Any:
        operate = self.operate
        if name == "ne":
            return operate("or_", operate(name, a, c), operate(name, b, d))
        if name != "mul":
            return Pair(operate(name, a, c), operate(name, b, d))
        if b == 0 or d == 0:
            return Pair(operate(name, a, c), operate(name, a, d) if b == 0 else operate(name, b, c))
        ac, bd, ad, bc = (operate(name, *pair) for pair in ((a, c), (b, d), (a, d), (b, c)))
        return Pair(operate("sub", ac, bd), operate("add", ad, bc))

    def _intrinsic(self, name: str, result: Any, given: list[Any]) -> Any:
        prototype = ir.FunctionType(result, [own.type for own in given])
        return self.builder.call(self.module.globals.get(name) or ir.Function(self.module, prototype, name), given)

    def function(self, name: str, *values: Any) -> Number:
        given = self._alike(*values, least=REAL)[1]
        suffix = f"v{self.width}" * any(map(self.varies, values))
        return Number(self._intrinsic(f"llvm.{name}.{suffix}f64", given[0].type, given))

    def select(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if not isinstance(condition, Number):
            return then if condition else otherwise
        if then is otherwise:
            return then
        _, (_, first, second) = self._alike(condition, then, otherwise)
        return Number(
            self.builder.select(self.code(condition, BIT, isinstance(first.type, ir.VectorType)), first, second)
        )

    def extreme(self, test: str, best: Any, other: Any) -> Any:
        return self.select(self.operate(test, other, best), other, best)

    def negate(self, value: Any) -> Any:
        truth = self.cast(BIT, value)
        return self.select(truth, False, True)

    def both(self, first: Any, second: Any) -> Any:
        return self.operate("and_", self.cast(BIT, first), self.cast(BIT, second))

    def bits(self, lanes: Any) -> Any:
        return self.builder.zext(self.builder.bitcast(self.code(lanes, BIT, True), ir.IntType(self.width)), WORD)

    def any(self, lanes: Any) -> Number:
        return self.operate("ne", Number(self.bits(lanes)), 0)

    def first(self, values: Number, lanes: Number) -> Number:
        lane = self._intrinsic("llvm.cttz.i64", WORD, [self.bits(lanes), BIT(1)])
        return Number(self.builder.extract_element(values.code, lane))

    def earliest(self, starts: Any, step: int) -> Any:
        """Among the running lanes, for a count in that direction."""
        if not self.varies(starts):
            return starts
        running = self.select(self.mask, starts, step * 2**62).code
        return Number(
            self._intrinsic(f"llvm.vector.reduce.{'smin' if step > 0 else 'smax'}.v{self.width}i64", WORD, [running])
        )

    # A place is a pointer, or a Pair of them.

    def place_for(self, value: Any, varies: bool = True) -> Any:
        if isinstance(value, Pair):
            return Pair(self.place_for(0.0), self.place_for(0.0))
        place = self._locals.alloca(kind := self._type(_kind(value), varies))
        self._locals.store(kind(None), place)
        return place

    def variable(self, value: Any, varies: bool = True) -> Any:
        self.put(place := self.place_for(value, varies), value)
        return place

    def lane_place(self, kind: Any, address: Any, index: Any) -> Any:
        assert not self.varies(address), "annotate the parameter as Uniform"
        first = self.builder.inttoptr(
            self.operate("mul", address, self.width).code, self._type(kind, True).as_pointer()
        )
        return self.builder.gep(first, [self.code(index, WORD, False)])

    def fetch(self, place: Any) -> Any:
        return Pair(*map(self.fetch, place)) if isinstance(place, Pair) else Number(self.builder.load(place))

    def put(self, place: Any, value: Any, lanes: Any = True) -> None:
        if isinstance(place, Pair):
            for own, part in zip(place, _parts(value), strict=True):
                self.put(own, part, lanes)
            return
        old = self.fetch(place)
        assert _KINDS.index(_kind(value)) <= _KINDS.index(_kind(old)), "give the name its widest type first"
        store = self.builder.store(self.code(self.select(lanes, value, old), _kind(old), self.varies(old)), place)
        if not isinstance(place, ir.AllocaInstr):
            store.__class__ = _BlendedStore

    def constant_at(self, kind: Any, address: Number) -> Number:
        value = self.builder.load(self.builder.inttoptr(address.code, kind.as_pointer()))
        value.set_metadata("invariant.load", self.module.add_metadata([]))
        return Number(value)

    def look_up(self, table: np.ndarray, index: Any) -> Number:
        kind = ir.ArrayType(_kind(table.flat[0]), table.size)
        constants = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("table"))
        constants.initializer, constants.linkage, constants.global_constant = (
            kind(table.ravel().tolist()),
            "private",
            True,
        )

        def entry(place: Any) -> Any:
            return self.builder.load(self.builder.gep(constants, [WORD(0), place]))

        if not self.varies(index):
            return Number(entry(self.code(index, WORD, False)))
        places, found = self.select(self.mask, index, 0).code, self._type(kind.element, True)(ir.Undefined)
        for lane in map(WORD, range(self.width)):
            found = self.builder.insert_element(found, entry(self.builder.extract_element(places, lane)), lane)
        return Number(found)

    def call_for_lanes(self, function: Number, row: Any, outputs: Any, context: Any) -> None:
        """A model's kernel for this width."""
        given = [self.operate("mul", row, self.width), self.operate("mul", outputs, self.width), context]
        pointer = self.builder.inttoptr(function.code, ir.FunctionType(ir.IntType(32), [WORD] * 4).as_pointer())
        self.builder.call(pointer, [*(self.code(own, WORD, False) for own in given), self.bits(self.mask)])

    @contextmanager
    def only(self, lanes: Any) -> Iterator[None]:
        self.mask = lanes
        with self.builder.if_then(self.any(lanes).code):
            yield

    @contextmanager
    def repeating(self, test: Callable[[], Any]) -> Iterator[None]:
        head, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(head)
        self.builder.position_at_end(head)
        self.builder.cbranch(self.code(test(), BIT, False), body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(head)
        self.builder.position_at_end(after)
