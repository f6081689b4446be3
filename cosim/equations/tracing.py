"""Traces a model's sorted equations into one graph, which serves both between events and in them.

Whatever changes only at an event is cut out of it as a `Memory`: the graph reads its present value from the lane, and
also gives its next one. An event stores those until nothing changes.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cosim.equations.functions import Functions
from cosim.equations.graph import (
    EVENT,
    PARAMETER,
    STATE,
    TIME,
    Node,
    UnsupportedError,
    Value,
    any_of,
    apply,
    level_of,
    select,
    shared,
)
from cosim.equations.interpreter import Interpreter, Syntax
from cosim.equations.linear import solve
from cosim.equations.syntax import parse, steps_of
from cosim.equations.systems import linearised, newton
from cosim.equations.values import Step, Text, array_of, each, part, scalars, with_part
from cosim.native.kernels import ERROR, TERMINATE, WARNING

_SEVERITIES = {"$assert": ERROR, "$warn": WARNING, "$terminate": TERMINATE}


class Crossing(NamedTuple):
    """An event is due once `greater > lesser` is no longer as `holds` says."""

    greater: Value
    lesser: Value
    holds: Value


class Model(Interpreter):
    """`scope` holds what the present equation has assigned, by full names, and `variables` what earlier ones did."""

    def __init__(self, kept: Mapping[str, Any], inputs: Sequence[str]) -> None:
        super().__init__(Functions(kept["functions"], kept["enumerations"]).trace)
        self.references = {
            name: (kind, reference) for kind, names in kept["variables"].items() for reference, name in enumerate(names)
        }
        self._kept, self._bindings = kept, kept["bindings"] | kept["texts"] | {"__HOM_LAMBDA": "1"}
        self.cells: list[Node] = []
        self.time, (self.is_live, self.is_ticking, self.phase) = self.cell(TIME), (self.cell(EVENT) for _ in range(3))
        self.states = {name: self.cell(STATE, name) for name in kept["variables"]["Real"][: kept["states"]]}
        self.inputs = {name: self.cell(EVENT, name) for name in inputs}
        self.objects: dict[str, Node] = {}
        self.given: dict[str, Node] = {}  # what no equation assigns
        self.variables: dict[str, Any] = self.states | self.inputs
        # Each cell's next value: within a round of an event; after it; at each solution.
        self.held: dict[Node, Value] = {}
        self.previous: dict[str, Node] = {}
        self.jumps: dict[str, Value] = {}
        self.guesses: dict[Node, Value] = {}
        self.samples: dict[tuple[Value, Value], tuple[Node, Node]] = {}  # by start and period: when due, and if now
        self.delays: dict[float, tuple[Value, Value, Value]] = {}  # the signal, the dead time and its limit
        self.crossings: dict[Hashable, Crossing] = {}
        self._holders: dict[Hashable, Node] = {}
        self._quiet, self._system, self._in_when = 0, -1, 0
        self._switched: set[str] = set()
        self._texts: dict[str, str] = {}
        self._members: dict[str, dict[Step, str]] = defaultdict(dict)
        for name in (*self.references, *self._bindings):
            prefix = ""
            for step in steps_of.__wrapped__(name):
                self._members[prefix][step] = longer = _joined(prefix, step)
                prefix = longer
        for number, equation in enumerate(kept["equations"]):
            self._trace(number, equation)
        self.tables = {name: self._constructor_of(name) for name in self.objects}

    def _trace(self, number: int, equation: Mapping[str, Any]) -> None:
        try:
            body = parse.__wrapped__(equation["text"], "block")
            if "unknowns" in equation:
                self._system = number
                self._solve(body, equation["unknowns"], equation["linear"])
                self._system = -1
            else:
                self.value(body)
        except UnsupportedError:
            raise
        except Exception as error:  # of whatever kind: the FMU can still run it
            text = " ".join(equation["text"].split())
            raise UnsupportedError(f"the equation `{text[:120]}{' ...' * (len(text) > 120)}`") from error
        for name, value in self.scope.items():
            self.variables[name] = self.cell(EVENT, name) if name in self._switched else value
            if name in self._switched:
                self.held[self.variables[name]] = value
        self.scope, self._switched = {}, set()

    # Variables

    def cell(self, level: int, source: str | None = None, op: str = "load") -> Node:
        """A place in a lane's row. The FMU's variable `source` gives its first value."""
        self.cells.append(Node(op, (), source, level))
        return self.cells[-1]

    def _one_cell(self, cells: dict[Any, Node], key: Any, level: int, source: str | None, op: str = "load") -> Node:
        return cells[key] if key in cells else cells.setdefault(key, self.cell(level, source, op))

    def is_real(self, name: str) -> bool:
        return self.references[name][0] == "Real"

    def _full_name(self, name: str, steps: Sequence[Step]) -> tuple[str, Sequence[Step]]:
        while steps and _is_known(steps[0]) and (longer := self._members.get(name, {}).get(steps[0])):
            name, steps = longer, steps[1:]
        return name, steps

    def _names_in(self, name: str) -> Any:
        """The name, or an array or a record of the names within it."""
        if not (members := self._members.get(name)):
            return name
        if isinstance(next(iter(members)), str):
            return {field: self._names_in(member) for field, member in members.items()}
        shape = np.max(list(members), axis=0).astype(int)
        names = [members[tuple(place + 1.0 for place in index)] for index in np.ndindex(*shape)]
        return array_of([*map(self._names_in, names)]).reshape(shape)

    def _scalar(self, name: str) -> Any:
        if name in self.scope:
            return self.scope[name]
        if name in self.variables:
            return self.variables[name]
        if name in self.references:
            return self._one_cell(self.given, name, PARAMETER, name)
        if name in self._kept["texts"]:
            return Text.of(self.value(parse(self._bindings[name], "expression")))
        return self.value(parse(self._bindings[name], "expression"))

    def _within(self, read: Callable[[str], Any], name: str, steps: Sequence[Step]) -> Any:
        name, steps = self._full_name(name, steps)
        names = self._names_in(name)
        return each(read, part(names, steps)) if all(map(_is_known, steps)) else part(each(read, names), steps)

    def read(self, name: str, steps: Sequence[Step]) -> Any:
        name, steps = self._full_name(name, steps)
        if name in self._texts:
            return Text.of(self._texts[name])
        if name == "time":
            return self.time
        if name in self._kept["objects"]:
            if not self._kept["constructors"][name][0].startswith("Modelica.Blocks.Types.ExternalCombi"):
                raise UnsupportedError(f"the external object {name}")
            return self._one_cell(self.objects, name, PARAMETER, name, "object")
        if name.startswith("$PRE."):
            return self._within(self._previous, name.removeprefix("$PRE."), steps)
        if name in self.references or name in self.variables or name in self._bindings or name in self._members:
            return self._within(self._scalar, name, steps)
        return super().read(name, steps)

    def write(self, name: str, steps: Sequence[Step], new: Any) -> None:
        name, steps = self._full_name(name, steps)
        names = self._names_in(name)
        if isinstance(new, str | Text):
            self._texts[name] = name  # good only for a message, which then gives its name
            return
        if steps:
            new = with_part(each(self._scalar, names), steps, new)
        each(self._assign_scalar, names, new)

    def _assign_scalar(self, name: str, new: Any) -> None:
        if name not in self.references and name not in self._bindings:
            raise UnsupportedError(f"the variable {name}, which is no number")
        if name in self.references and new is not self.given.get(name):
            self.scope[name] = new if isinstance(new, Node) else float(new)
            self._switched |= {name} if self._in_when else set()

    def unassigned(self, name: str) -> Any:
        if name in self.references:
            return self._previous(name) if name in self._switched else self.variables.get(name)
        return super().unassigned(name)

    def _previous(self, name: str) -> Any:
        if name in self.references:
            return self._one_cell(self.previous, name, EVENT, name)
        if name in self._bindings or name in ("true", "false"):
            return (
                self._before(parse(self._bindings[name], "expression"))
                if name in self._bindings
                else self.read(name, [])
            )
        return Text.of(name)

    def _constructor_of(self, name: str) -> tuple[int, str, list[Node]]:
        """An external object's number and class, and the parameters that it is made from."""
        kind, names = self._kept["constructors"][name]
        read = [own for name in names for own in scalars(self._names_in(name)) if own in self.references]
        return self._kept["objects"].index(name), kind.rpartition(".External")[2], [*map(self._scalar, read)]

    def _named(self, syntax: Syntax) -> Any:
        name, steps = self._full_name(*self.reference(syntax))
        return part(self._names_in(name), steps)

    def _before(self, syntax: Syntax) -> Any:
        if syntax.data in ("sign", "not_"):
            return each(partial(apply, "neg" if syntax.data == "sign" else "not"), self._before(syntax.children[-1]))
        is_variable = syntax.data in ("name", "element", "field")
        return self._within(self._previous, *self.reference(syntax)) if is_variable else self.value(syntax)

    # Events

    def without_events(self, syntax: Syntax) -> Any:
        self._quiet += 1
        value = self.value(syntax)
        self._quiet -= 1
        return value

    def _hold(self, place: object, value: Value, *read: Value) -> Node | None:
        """The cell for a value that would else change between events."""
        # A system is traced several times, with other nodes for its unknowns, and each time needs the same cell.
        iterators = tuple(value for name, value in self.scope.items() if name not in self.references)
        in_system = (self._system, place, iterators)
        key = in_system if in_system in self._holders or (isinstance(value, Node) and value.loops) else value
        if self._quiet or self._in_when or (key is value and max(map(level_of, read)) <= EVENT):
            return None
        self.held[held := self._one_cell(self._holders, key, EVENT, None)] = value
        return held

    def is_less(self, syntax: Syntax, first: Value, second: Value, or_equal: bool) -> Value:
        lesser, greater = (second, first) if or_equal else (first, second)
        if (held := self._hold(syntax, apply("lt", lesser, greater), first, second)) is None:
            return super().is_less(syntax, first, second, or_equal)
        self.crossings[held] = Crossing(greater, lesser, held)
        return apply("not", held) if or_equal else held

    def floor(self, key: object, value: Value) -> Value:
        if (held := self._hold(key, apply("floor", value), value)) is None:
            return super().floor(key, value)
        self.crossings |= {(held, 0): Crossing(held, value, 0.0), (held, 1): Crossing(held + 1, value, 1.0)}
        return held

    def _when(self, _: Syntax, *parts: Syntax) -> None:
        if not parts:
            return
        tests = parts[0].children[0].children if parts[0].data == "array" else parts[:1]
        edges = [self._edge(test) for test in tests if test.data != "call" or test.children[0] != "initial"]

        def fire() -> None:
            self._in_when += 1
            self.value(parts[1])
            self._in_when -= 1

        fires = apply("and", self.is_live, any_of(edges))
        # Even one that never fires makes its variables discrete.
        never = apply("lt", self.is_live, 0)
        self.branch(fires if isinstance(fires, Node) else never, fire, partial(self._when, _, *parts[2:]))

    def _edge(self, syntax: Syntax) -> Value:
        return apply("and", self.value(syntax), apply("not", self._before(syntax)))

    def outputs(self, call: Syntax) -> Any:
        name, arguments = call.children[0], call.children[1].children
        match name:
            case "pre":
                return self._before(arguments[0])
            case "edge":
                return self._edge(arguments[0])
            case "change":
                return apply("not", apply("eq", self.value(arguments[0]), self._before(arguments[0])))
            case "der":
                return each(lambda own: self._scalar(f"$DER.{own}"), self._named(arguments[0]))
            case "reinit":
                return each(self._jump, self._named(arguments[0]), self.value(arguments[1]))
            case "$residual":
                return self._residuals.extend(scalars(self.value(arguments[0])))
            case "$assert" | "$warn" | "$terminate":
                condition = 0.0 if name == "$terminate" else self.value(arguments[1])
                message = self.value(arguments[0]), self.without_events(arguments[-1])
                return self.trace.require(condition, _SEVERITIES[name], *message)
            case "sample":
                start, period = map(self.value, arguments[-2:])
                return self.samples.setdefault((start, period), (self.cell(EVENT), self.cell(EVENT)))[1]
            case "delay":
                number, signal, length, limit = map(self.value, arguments)
                self.delays[number] = signal, length, limit
                return shared("delay", (self.time, signal, length), number)
            case "spatialDistribution":
                raise UnsupportedError(name)
        return super().outputs(call)

    def _jump(self, name: str, new: Value) -> None:
        self.jumps[name] = select(self.trace.guard, new, self.jumps.get(name, self.states[name]))

    # Systems

    def _solve(self, body: Syntax, names: Sequence[str], is_linear: bool) -> None:
        assertions = len(self.trace.assertions)

        def residuals(values: Sequence[Value]) -> list[Value]:
            self.scope = dict(zip(names, values, strict=True))
            self._residuals: list[Value] = []
            del self.trace.assertions[assertions:]
            self.value(body)
            if len(self._residuals) != len(names):
                raise UnsupportedError(f"an algorithm that is solved backwards for {names[0]}")
            return self._residuals

        unknowns, misses, matrix = linearised(residuals, len(names))
        if is_linear and not any(isinstance(entry, Node) and entry.loops for row in matrix for entry in row):
            (found,) = solve(matrix, [[-miss for miss in residuals([0.0] * len(names))]])
        else:
            guesses = [self.cell(PARAMETER, name) for name in names]
            nominals = [abs(float(self._kept["nominals"].get(str(self.references[name][1]), 1))) for name in names]
            # Until the relations are known, the FMU's own solution stands.
            found = newton(unknowns, misses, matrix, guesses, nominals)
            found = [select(self.is_live, *pair) for pair in zip(found, guesses, strict=True)]
            self.guesses |= dict(zip(guesses, found, strict=True))
        solution = [Node("unknown", [value], level=PARAMETER) for value in found]
        system = solution, residuals(solution)
        for unknown in solution:
            unknown.detail = system


def _is_known(step: Step) -> bool:
    return isinstance(step, str) or all(isinstance(subscript, float) for subscript in step)


def _joined(prefix: str, step: Step) -> str:
    if isinstance(step, str):
        return f"{prefix}.{step}" if prefix else step
    return f"{prefix}[{','.join(f'{subscript:.0f}' for subscript in step)}]"
