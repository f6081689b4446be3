"""Runs Modelica's expressions, statements and functions on the graph's nodes, and so traces them.

Both sides of a branch that is not known beforehand are run, and what they assign is merged.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from lark import Tree

from cosim.build.syntax import unquoted
from cosim.equations.builtins import BUILT_IN, binary, promoted
from cosim.equations.graph import PARAMETER, Loop, Node, UnsupportedError, Value, any_of, apply, carried_values, select
from cosim.equations.syntax import steps_of
from cosim.equations.values import MAX_ELEMENTS, Step, Text, array_of, each, merged, part, scalars, with_part
from cosim.native.kernels import ERROR, WARNING

Syntax = Any  # a tree of the parser's
MAX_OPERATIONS, MAX_ROUNDS = 5_000_000, 1_000_000
# In a scope: whether the function has returned, whether the loop was left, and whether an assertion in it failed.
_RETURNED, _LEFT, _VIOLATED = "$returned", "$left", "$violated"


class Assertion(NamedTuple):
    violated: Value
    severity: int
    message: Text


class Trace:
    """What the interpreters of one model share."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]], enumerations: Sequence[Sequence[str]]) -> None:
        self.functions, self.operations = functions, itertools.count()
        self.assertions: list[Assertion] = []
        self.guard: Value = 1.0  # whether the code that is being traced runs
        self._enumerations = [(kind, [item.strip() for item in items.split(",")]) for items, kind in enumerations]
        self._enumerations.append(("AssertionLevel", ["error", "warning"]))

    def literal(self, name: str) -> float:
        """The flat model gives the name of an enumeration only where a value shows it."""
        kind, _, item = name.rpartition(".")
        fitting = [(own, items.index(item) + 1.0) for own, items in self._enumerations if kind and item in items]
        numbers = {number for own, number in fitting if own == kind} or {number for _, number in fitting}
        if len(numbers) != 1:
            raise UnsupportedError(f"the name {name}")
        return numbers.pop()

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        outer, self.guard = self.guard, apply("and", self.guard, condition)
        yield
        self.guard = outer

    def require(self, condition: Value, severity: int, *message: Any) -> None:
        if (violated := apply("and", self.guard, apply("not", condition))) != 0:
            self.assertions.append(Assertion(violated, severity, Text.of(*message)))


class Interpreter:
    """For the body of a function. A method is named after the rule of the grammar that it runs."""

    def __init__(self, trace: Trace, place: str = "") -> None:
        self.trace, self.place = trace, place
        self.scope: dict[str, Any] = {}

    def value(self, syntax: Syntax) -> Any:
        if next(self.trace.operations) > MAX_OPERATIONS:
            raise UnsupportedError(f"more than {MAX_OPERATIONS:,} operations")
        return getattr(self, f"_{syntax.data}")(syntax, *syntax.children)

    # Variables

    def reference(self, syntax: Syntax) -> tuple[str, list[Step]]:
        """A name as it is written, and the further steps into it."""
        if syntax.data == "name":
            return str(syntax.children[0]), []
        (name, steps), last = self.reference(syntax.children[0]), syntax.children[1]
        return name, [*steps, *(steps_of(last) if syntax.data == "field" else [self.value(last)])]

    def read(self, name: str, steps: Sequence[Step]) -> Any:
        root, *inner = steps_of(name)
        if root in self.scope:
            return part(self.scope[str(root)], [*inner, *steps])
        if name in ("true", "false"):
            return float(name == "true")
        return self.trace.functions[name] if name in self.trace.functions else self.trace.literal(name)

    def write(self, name: str, steps: Sequence[Step], new: Any) -> None:
        root, *inner = steps_of(name)
        self.scope[str(root)] = with_part(self.scope[str(root)], [*inner, *steps], new)

    def unassigned(self, name: str) -> Any:
        """The value of a variable that only the other side of a branch has put in the scope."""
        return 0.0 if name in (_RETURNED, _LEFT, _VIOLATED) else None

    def _name(self, syntax: Syntax, *_: Syntax) -> Any:
        root = syntax
        while root.data in ("element", "field"):
            root = root.children[0]
        if root.data == "name":
            return self.read(*self.reference(syntax))
        inner, last = syntax.children
        if inner.data == "call" and isinstance(outputs := self.outputs(inner), list):
            if syntax.data == "element" and len(outputs) > 1:
                return part(outputs, [self.value(last)])
            return part(outputs[0], steps_of(last) if syntax.data == "field" else [self.value(last)])
        return part(self.value(inner), steps_of(last) if syntax.data == "field" else [self.value(last)])

    _element = _field = _name

    # Expressions

    def _subscripts(self, _: Syntax, *subscripts: Syntax) -> tuple[Any, ...]:
        return tuple(None if subscript.data == "whole" else self.value(subscript) for subscript in subscripts)

    def _number(self, _: Syntax, text: str) -> float:
        return float(text)

    def _string(self, _: Syntax, text: str) -> str:
        return unquoted(text)

    def _array(self, _: Syntax, elements: Syntax) -> np.ndarray:
        return array_of([self.value(element) for element in elements.children])

    def _matrix(self, _: Syntax, *rows: Syntax) -> np.ndarray:
        return np.block([[promoted(self.value(element), 2) for element in row.children] for row in rows])

    def _range(self, _: Syntax, *bounds: Syntax) -> np.ndarray:
        first, *steps, last = map(self.value, bounds)
        if isinstance(count := apply("div", last - first, step := steps[0] if steps else 1.0), Node):
            raise UnsupportedError("a size that is not known until the model runs")
        if count > MAX_ELEMENTS:
            raise UnsupportedError(f"an array of more than {MAX_ELEMENTS:,} elements")
        return array_of([first + place * step for place in range(math.floor(count + 1e-12) + 1)])

    def _comprehension(self, _: Syntax, body: Syntax, iterators: Syntax) -> np.ndarray:
        *others, name, span = iterators.children
        outer, elements = self.scope, []
        for index in self.value(span):
            self.scope = outer | {str(name): index}
            elements.append(self._comprehension(_, body, Tree("", others)) if others else self.value(body))
        self.scope = outer
        return array_of(elements)

    def _reduction(self, syntax: Syntax, name: str, body: Syntax, iterators: Syntax) -> Any:
        elements = self._comprehension(syntax, body, iterators)
        if name == "sum" and len(iterators.children) == 2:
            return sum(elements, 0.0)
        return elements if name == "array" else BUILT_IN[name](elements)

    def _sign(self, _: Syntax, symbol: str, operand: Syntax) -> Any:
        return each(partial(apply, "neg"), self.value(operand)) if symbol[-1] == "-" else self.value(operand)

    def _binary(self, syntax: Syntax, *_: Syntax) -> Any:
        chain = []  # a long sum would nest too deeply for recursion
        while syntax.data == "binary":
            syntax, *link = syntax.children
            chain.append(link)
        total = self.value(syntax)
        for symbol, right in reversed(chain):
            total = binary(symbol, total, self.value(right))
        return total

    def _not_(self, _: Syntax, operand: Syntax) -> Any:
        return each(partial(apply, "not"), self.value(operand))

    def _both(self, _: Syntax, left: Syntax, right: Syntax) -> Any:
        first = self.value(left)
        return (
            0.0
            if first is not None and np.ndim(first) == 0 and first == 0
            else each(partial(apply, "and"), first, self.value(right))
        )

    def _either(self, _: Syntax, left: Syntax, right: Syntax) -> Any:
        first = self.value(left)
        return 1.0 if np.ndim(first) == 0 and first == 1 else each(partial(apply, "or"), first, self.value(right))

    def _relation(self, syntax: Syntax, left: Syntax, symbol: str, right: Syntax) -> Value:
        first, second = self.value(left), self.value(right)
        if symbol in ("==", "<>"):
            if isinstance(first, Text) or isinstance(second, Text):  # harmless where only the FMU's assertions need it
                return Node("text", level=PARAMETER)
            equal = float(first == second) if isinstance(first, str) else apply("eq", first, second)
            return equal if symbol == "==" else apply("not", equal)
        return self.is_less(syntax, *((first, second) if "<" in symbol else (second, first)), "=" in symbol)

    def is_less(self, syntax: Syntax, first: Value, second: Value, or_equal: bool) -> Value:
        return apply("le" if or_equal else "lt", first, second)

    def floor(self, key: object, value: Value) -> Value:
        return apply("floor", value)

    def _rounded(self, syntax: Syntax, name: str, value: Value, other: Value = 1.0, *_: Value) -> Value:
        """omc adds the number of the event as a last argument."""
        if name in ("floor", "integer", "ceil"):
            return -self.floor(syntax, -value) if name == "ceil" else self.floor(syntax, value)
        ratio = apply("div", value, other)
        count = self.floor(syntax, ratio)
        if name != "mod":  # towards zero
            count = select(apply("lt", count, 0), -self.floor((syntax, "above"), -ratio), count)
        return count if name == "div" else value - count * other

    def _choice(self, _: Syntax, test: Syntax, then: Syntax, otherwise: Syntax) -> Any:
        if not isinstance(condition := self.value(test), Node):
            return self.value(then if condition else otherwise)
        with self.trace.only_if(condition):
            first = self.value(then)
        with self.trace.only_if(apply("not", condition)):
            return merged(condition, first, self.value(otherwise))

    def _arguments(self, _: Syntax, *given: Syntax) -> tuple[list[Any], dict[str, Any]]:
        named = {str(one.children[0]): self.value(one.children[1]) for one in given if one.data == "named"}
        return [self.value(one) for one in given if one.data != "named"], named

    def _partial(self, _: Syntax, name: str, arguments: Syntax) -> Callable[..., Any]:
        function, (bound, named) = self.read(name, []), self.value(arguments)
        return lambda *free: function(*free, *bound, **named)

    def outputs(self, call: Syntax) -> Any:
        """A list for a function of the model's, and else the one value."""
        name, arguments = call.children
        if name in ("noEvent", "smooth"):
            return self.without_events(arguments.children[-1])
        if name == "homotopy":
            return self.value(arguments.children[0])
        given, named = self.value(arguments)
        if name in ("floor", "integer", "ceil", "div", "mod", "rem"):
            return each(partial(self._rounded, call, name), *given)
        if name == "assert":
            return self.trace.require(given[0], WARNING if given[2:] == [2.0] else ERROR, self.place, given[1])
        return BUILT_IN[name](*given) if name in BUILT_IN else self.read(name, [])(*given, **named)

    def without_events(self, syntax: Syntax) -> Any:
        return self.value(syntax)

    def _call(self, syntax: Syntax, *_: Syntax) -> Any:
        outputs = self.outputs(syntax)
        return (outputs[0] if outputs else None) if isinstance(outputs, list) else outputs

    # Statements

    def _block(self, _: Syntax, *statements: Syntax) -> None:
        for place, statement in enumerate(statements):
            if (is_over := self._is_over()) != 0:
                return self.branch(apply("not", is_over), partial(self._rest, statements[place:]))
            self.value(statement)
        return None

    def _is_over(self) -> Value:
        return apply("or", self.scope.get(_RETURNED, 0.0), self.scope.get(_LEFT, 0.0))

    def _rest(self, statements: Sequence[Syntax]) -> None:
        self.scope[_RETURNED] = self.scope[_LEFT] = 0.0
        self._block(None, *statements)

    def _perform(self, _: Syntax, call: Syntax) -> None:
        self.value(call)

    def _break_(self, _: Syntax) -> None:
        self.scope[_LEFT] = 1.0

    def _return_(self, _: Syntax) -> None:
        self.scope[_RETURNED] = 1.0

    def _assign(self, _: Syntax, target: Syntax, source: Syntax) -> None:
        if target.data not in ("tuple", "array", "call"):
            self.write(*self.reference(target), self.value(source))
        else:
            self._unpack(target, self.outputs(source) if target.data == "tuple" else self.value(source))

    def _unpack(self, target: Syntax, new: Any) -> None:
        if target.data in ("tuple", "array", "call"):  # the last is a record's constructor
            inner = target.children if target.data == "tuple" else target.children[-1].children
            for pair in zip(inner, new.values() if isinstance(new, dict) else new, strict=target.data != "tuple"):
                self._unpack(*pair)
        elif target.data == "sign":
            self._unpack(target.children[1], -new)
        elif target.children != ["_"]:
            self.write(*self.reference(target), new)

    def branch(self, condition: Value, then: Callable[[], Any], otherwise: Callable[[], Any] = lambda: None) -> None:
        if not isinstance(condition, Node):
            (then if condition else otherwise)()
            return
        before, scopes = self.scope, []
        for own_condition, run in ((condition, then), (apply("not", condition), otherwise)):
            self.scope = dict(before)
            with self.trace.only_if(own_condition):
                run()
            scopes.append(self.scope)
        self.scope = {
            name: merged(condition, *(scope[name] if name in scope else self.unassigned(name) for scope in scopes))
            for name in scopes[0] | scopes[1]
        }

    def _if_(self, _: Syntax, *parts: Syntax) -> None:
        if len(parts) > 1:
            self.branch(self.value(parts[0]), partial(self.value, parts[1]), partial(self._if_, _, *parts[2:]))
        elif parts:
            self.value(parts[0])

    def _for_(self, _: Syntax, iterator: str, span: Syntax, body: Syntax) -> None:
        name = str(iterator)
        outer = {name: self.scope[name]} if name in self.scope else {}
        first, *steps, last = [self.value(bound) for bound in span.children] if span.data == "range" else (0.0, 0.0)
        if isinstance(first, Node) or isinstance(last, Node):
            step, self.scope[name] = steps[0] if steps else 1.0, first

            def advance() -> None:
                self.value(body)
                self.scope[name] += step

            self._repeat(lambda: apply("le", (self.scope[name] - last) * step, 0), advance, body, name)
        else:
            for index in self.value(span):
                self.scope[name] = index
                self.value(body)
        self.scope = {key: value for key, value in self.scope.items() if key not in (name, _LEFT)} | outer

    def _while_(self, _: Syntax, test: Syntax, body: Syntax) -> None:
        self._repeat(partial(self.without_events, test), partial(self.value, body), body)
        self.scope.pop(_LEFT, None)

    def _repeat(self, test: Callable[[], Value], run: Callable[[], Any], body: Syntax, *more: str) -> None:
        """Unrolled for as long as the test is known, and then a loop of the graph."""

        def goes_on() -> Value:
            return 0.0 if (is_over := self._is_over()) == 1 else apply("and", apply("not", is_over), test())

        while (condition := goes_on()) == 1:
            run()
        if condition == 0:
            return
        names = [*dict.fromkeys([*self.assigned_in(body), *more]), _RETURNED, _LEFT, _VIOLATED]
        before = {name: self.scope[name] if name in self.scope else self.unassigned(name) for name in names}
        starts, assertions = [*scalars(before), 0.0], len(self.trace.assertions)
        *_, rounds = carried = carried_values(len(starts))
        symbols = iter(carried)
        self.scope |= each(lambda _: next(symbols), before)
        self.branch(condition := apply("and", goes_on(), self.trace.guard), run)
        within, self.trace.assertions[assertions:] = self.trace.assertions[assertions:], []
        errors = [assertion for assertion in within if assertion.severity == ERROR]
        self.scope[_VIOLATED] = any_of([self.scope[_VIOLATED], *(error.violated for error in errors)])
        nexts = [*scalars({name: self.scope[name] for name in names}), rounds + 1]
        ends = iter(Loop(carried, starts, nexts, apply("and", condition, apply("lt", rounds, MAX_ROUNDS))).close())
        self.scope |= each(lambda _: next(ends), before)
        self.trace.require(apply("le", next(ends), MAX_ROUNDS), ERROR, f"{self.place}a loop does not end")
        if before[_RETURNED] == 0 and not any(body.find_data("return_")):
            del self.scope[_RETURNED]
        violated = self.scope.pop(_VIOLATED)
        for error in errors[:1]:
            words = [piece if isinstance(piece, str) else "?" for piece in error.message]
            self.trace.require(apply("not", violated), ERROR, *words)

    def assigned_in(self, body: Syntax) -> list[str]:
        names = []
        for assignment in body.find_data("assign"):
            target = assignment.children[0]
            for one in target.children if target.data == "tuple" else [target]:
                while one.data != "name":
                    one = one.children[0]
                names.append(str(steps_of(one.children[0])[0]))
        if not self.scope.keys() >= set(names) - {"_"}:
            raise UnsupportedError("a loop outside a function, of a length that is not known beforehand")
        return [name for name in names if name != "_"]
