"""From a traced model to what each kernel computes, and where in a lane's row everything lies.

Work is staged by what it depends on. A kernel reads what changes more slowly from the row, where another left it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from cosim.equations.derivatives import differentiate
from cosim.equations.factors import unrolled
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
    is_finite,
    level_of,
    maximum,
    minimum,
    reachable,
    select,
)
from cosim.equations.tangents import TANGENT, add_tangents
from cosim.equations.tracing import Crossing, Model
from cosim.fmi.sparsity import Sparsity
from cosim.native import kernels as row
from cosim.native.kernels import OBJECT_WORDS

# A relation changes between events only once it has left this band, or is exactly at its edge. Noise stays within.
_RELATIVE_BAND, _LEAST_BAND = 1e-11, 1e-13
_STRAIGHT = ("load", "add", "sub", "neg", "mul", "div", "select")
_LEAVES = ("load", "object")
_STAGES = {TIME: "timed", EVENT: "discrete", PARAMETER: "prepare"}


@dataclass
class Routine:
    """A kernel. It computes what changes at least as often as `level`."""

    level: int
    stores: dict[int, Value]  # in the row
    outputs: dict[int, Value]

    @property
    def nodes(self) -> list[Node]:
        return reachable([*self.stores.values(), *self.outputs.values()], Slower(self.level))


def _words(cell: Node) -> int:
    return OBJECT_WORDS if cell.op == "object" else 1


def _inputs(routine: Routine) -> list[Node]:
    """What it reads from the row."""
    read = [
        *routine.stores.values(),
        *routine.outputs.values(),
        *(own for node in routine.nodes for own in node.operands),
    ]
    return [node for node in read if isinstance(node, Node) and (node.op in _LEAVES or node.level < routine.level)]


@dataclass
class Slower:
    level: int

    def __contains__(self, node: Any) -> bool:
        return node.level < self.level


class Stages:
    """`layout` is all that stepping needs to know besides the code, as JSON."""

    def __init__(self, model: Model, negated: Iterable[Sequence[Any]], with_tangents: bool = False) -> None:
        directions = add_tangents(model) if with_tangents else {}
        self._model, self._is_hesitant = model, Node("load", level=EVENT)
        self.slots = {model.time: row.TIME, model.is_live: row.IS_LIVE, model.is_ticking: row.IS_TICKING}
        self.slots |= {model.phase: row.PHASE, self._is_hesitant: row.IS_HESITANT}
        self._size = row.STATES
        self.layout: dict[str, Any] = {}
        self._update = Routine(EVENT, {}, {})
        self.routines = {"update": self._update} | {name: Routine(level, {}, {}) for level, name in _STAGES.items()}
        states = model.states
        self._remember("jumps", {own: model.jumps.get(name, own) for name, own in states.items()}, bool(model.jumps))
        indicators = self._plan_events()
        self._plan_variables(negated)
        alarm = self._plan_assertions()
        self.layout["delays"] = [self._kept(value) for _, delay in sorted(model.delays.items()) for value in delay]

        derivatives = [model.read(f"$DER.{name}", []) for name in states]
        rows = differentiate(derivatives, {own: {number: 1.0} for number, own in enumerate(states.values())})
        pattern = self.layout["pattern"] = tuple(tuple(sorted(entries)) for entries in rows)
        places = (sparsity := Sparsity(pattern)).places
        jacobian = {places[own][state]: entry for own, entries in enumerate(rows) for state, entry in entries.items()}
        self.routines["derivatives"] = Routine(STATE, {}, dict(enumerate(derivatives)))
        self.routines["jacobian"] = Routine(STATE, {}, jacobian)
        self.routines["watch"] = Routine(STATE, {row.ALARM: alarm} | indicators, {})
        for routine in sorted(
            self.routines.values(), key=lambda routine: (-routine.level, routine is not self._update)
        ):
            self._hoist(routine)
        self._list_sources()
        numbers = {own: number for number, own in enumerate(model.cells)}
        self.layout["directions"] = [
            (numbers[own], self.slots[seed]) for own, seed in directions.items() if seed in self.slots
        ]
        self._list_packed()
        self.routines |= {name: Routine(STATE, stores, {}) for name, stores in unrolled(sparsity, self.slots).items()}
        self.layout["has_factors"] = bool(self.routines["solve"].stores)

    def _take(self, count: int = 1) -> int:
        self._size += count
        return self._size - count

    def slot(self, node: Node) -> int:
        if node not in self.slots:
            self.slots[node] = self._take(_words(node))
        return self.slots[node]

    def _kept(self, value: Value) -> int:
        """Where the value stands once the lane is up to date."""
        if isinstance(value, Node) and value.op == "load":
            return self.slot(value)
        self.routines["update" if level_of(value) > PARAMETER else "prepare"].stores[slot := self._take()] = value
        return slot

    def _remember(self, name: str, nexts: dict[Node, Value], changes: bool = True) -> None:
        """The cells side by side, and after them their next values."""
        first = self._take(len(nexts))
        self.slots |= {own: first + place for place, own in enumerate(nexts)}
        self._update.stores |= {self._take(): value for value in nexts.values() if changes}
        self.layout[name] = first, len(nexts) * changes

    def _plan_events(self) -> dict[int, Value]:
        model, held = self._model, dict(self._model.held)
        indicators: list[Value] = []
        times: list[Value] = [np.inf]
        for key, crossing in model.crossings.items():
            gap = apply("sub", crossing.greater, crossing.lesser)
            band = _RELATIVE_BAND * (abs(crossing.greater) + abs(crossing.lesser)) + _LEAST_BAND
            indicator = select(apply("eq", gap, 0), 0.0, gap + select(crossing.holds, band, -band))
            if (slope := self._slope(gap)) is not None:
                times.append(self._time_of(crossing, slope))
            elif level_of(gap) > EVENT:
                indicators.append(indicator)
            if isinstance(key, Node) and slope is None:
                held[key] = select(self._is_hesitant, apply("lt", 0, indicator), held[key])
        for (start, period), (due, is_now) in model.samples.items():
            following = start + maximum(apply("floor", (model.time - start) / period + 1e-9) + 1, 0.0) * period
            waits = apply("or", model.is_ticking, apply("lt", model.time, due))
            held[due] = select(apply("and", model.is_live, waits), due, following)
            held[is_now] = apply("and", model.is_ticking, apply("le", due, model.time))
            times.append(due)
        self._remember("held", held)
        self._update.stores[row.NEXT_EVENT] = reduce(minimum, times)
        values = {own: model.read(name, []) for name, own in model.previous.items()}
        is_smooth = {
            own: model.is_real(name.removeprefix(TANGENT)) and values[own] not in held and name not in model.inputs
            for name, own in model.previous.items()
        }
        self._remember("previous", {own: value for own, value in values.items() if not is_smooth[own]})
        self._remember("left_limits", {own: value for own, value in values.items() if is_smooth[own]})
        self._remember("guesses", {own: self._next_guess(own) for own in model.guesses})
        self.layout["indicators"] = self._size, len(indicators)
        return {self._take(): indicator for indicator in indicators}

    def _next_guess(self, guess: Node) -> Value:
        return select(is_finite(self._model.guesses[guess]), self._model.guesses[guess], guess)

    def _slope(self, gap: Value) -> Value | None:
        """Of a gap that moves in proportion to time between events."""
        moving = reachable([gap], Slower(TIME)) if level_of(gap) == TIME else []
        if not moving or any(node.op not in _STRAIGHT for node in moving):
            return None
        slope = differentiate([gap], {self._model.time: {"time": 1.0}})[0].get("time", 0.0)
        return slope if level_of(slope) <= EVENT else None

    def _time_of(self, crossing: Crossing, slope: Value) -> Value:
        """At that very time the relation may not have changed yet, and is then tried again one rounding later."""
        time, (greater, lesser, holds) = self._model.time, crossing
        rounding = np.finfo(float).eps * maximum(maximum(abs(time), apply("div", abs(greater), abs(slope))), 1e-3)
        is_coming = select(holds, apply("lt", slope, 0), apply("lt", 0, slope))
        return select(is_coming, maximum(time - apply("div", greater - lesser, slope), time + rounding), np.inf)

    def _plan_variables(self, negated: Iterable[Sequence[Any]]) -> None:
        model = self._model
        values = {model.references[name]: (name, 1) for name in model.variables if name in model.references}
        values |= {
            (kind, own): (values[kind, target][0], -1) for kind, own, target in negated if (kind, target) in values
        }
        self.layout |= {"variables": [], "tangents": {}}
        for (kind, reference), (name, sign) in values.items():
            value = model.variables[name]
            slot = self._kept(apply("not", value) if kind == "Boolean" and sign < 0 else sign * value)
            self.layout["variables"].append((kind, reference, name, slot))
            if TANGENT + name in model.variables:
                self.layout["tangents"][slot] = self._kept(sign * model.variables[TANGENT + name])
        self.layout["input_slots"] = [*map(self.slot, model.inputs.values())]

    def _plan_assertions(self) -> Value:
        """The FMU has checked those on parameters. Returns the alarm of those that can fail between events."""
        assertions = [one for one in dict.fromkeys(self._model.trace.assertions) if level_of(one.violated) > PARAMETER]
        told = [Node("load", level=EVENT) for _ in assertions]
        alarms = [apply("and", one.violated, apply("not", own)) for one, own in zip(assertions, told, strict=True)]
        self.layout["assertions"] = [
            (self._kept(alarm), self.slot(own), one.severity, [self._in_message(piece) for piece in one.message])
            for one, own, alarm in zip(assertions, told, alarms, strict=True)
        ]
        self._update.stores[row.ALARM] = any_of(alarms)
        alarm = any_of(alarm for alarm in alarms if level_of(alarm) > EVENT)
        self.layout["watches_assertions"] = isinstance(alarm, Node)
        return alarm

    def _in_message(self, piece: str | Value) -> str | int:
        return piece if isinstance(piece, str) else self._kept(piece)

    def _hoist(self, routine: Routine) -> None:
        if routine is not self._update:
            computed = set(routine.nodes)
            guesses = [guess for guess, found in self._model.guesses.items() if found in computed]
            routine.stores |= {self.slots[guess]: self._next_guess(guess) for guess in guesses}
        for node in _inputs(routine):
            slot = self.slot(node)
            if node.op not in _LEAVES:
                self.routines[_STAGES[node.level]].stores[slot] = node

    def _list_packed(self) -> None:
        """The slots that a pack writes, and those that it reads besides."""
        routines = [routine for name, routine in self.routines.items() if name in row.PACK_ROUTINES]
        written = {
            *range(row.ALARM, row.STATES + len(self._model.states)),
            *(slot for own in routines for slot in own.stores),
        }
        read = {self.slots[node] for own in routines for node in _inputs(own) if node.op != "object"}
        self.layout |= {"written_in_pack": sorted(written), "read_in_pack": sorted(written | read)}

    def _list_sources(self) -> None:
        model = self._model
        for name, own in model.given.items():
            if name in model.variables and own in self.slots:
                raise UnsupportedError(f"{name}, which is read before it is assigned")
        tables = [
            (number, kind, self.slot(model.objects[name]), [*map(self.slot, parameters)])
            for name, (number, kind, parameters) in model.tables.items()
        ]
        cells = [(own.detail, slot) for own, slot in self.slots.items() if own.op == "load" and own.detail]
        self.layout |= {"sources": [(*model.references[name], slot) for name, slot in cells], "tables": tables}
        # In the order of tracing, which is the same with tangents.
        self.layout["cells"] = [
            (self.slots[own], self.slots[own] + _words(own)) if own in self.slots else None for own in model.cells
        ]
        self.layout["size"] = self._size
