"""Extends a traced model by its own derivative in one direction, which the solvers then integrate with it.

An event that comes `shift` later in that direction moves each state by its rate times the shift. So as an event opens,
the tangents take that in; `when` and `reinit` work on those; and as it closes, the new rates take it out again.
"""

from typing import Any

from cosim.equations.derivatives import differentiate
from cosim.equations.graph import EVENT, STATE, Node, UnsupportedError, Value, apply, select
from cosim.equations.tracing import Model
from cosim.native.kernels import CLOSING, OPENING

TANGENT = "$TAN."
_SHIFT = "$shift"


def _along(seeds: dict[Node, Value]) -> Any:
    known = {node: {0: seed} for node, seed in seeds.items()}
    return lambda value: differentiate([value], known)[0].get(0, 0.0)


def add_tangents(model: Model) -> dict[Node, Node]:
    """Returns the tangent of each input and parameter: a cell in which the direction is given."""
    if model.delays:
        raise UnsupportedError("a dead time, whose past has no derivatives")
    rates = {name: model.read(f"$DER.{name}", []) for name in model.states}
    remembered = {own.detail: own for own in model.held if own.detail}
    previous, states, variables = dict(model.previous), dict(model.states), dict(model.variables)
    given = {own: model.cell(own.level) for name, own in (model.given | model.inputs).items() if model.is_real(name)}
    seeds: dict[Node, Value] = {**given}
    for name, own in states.items():
        seeds[own] = model.states[TANGENT + name] = model.cell(STATE)
    for name, own in remembered.items():
        if model.is_real(name):
            seeds[own] = model.cell(EVENT)
    for name, own in previous.items():
        if model.is_real(name):
            seeds[own] = model.previous[TANGENT + name] = model.cell(EVENT)
    shift = model.states[_SHIFT] = model.cell(STATE)
    between, within = _along(seeds), _along(seeds | {model.time: shift})
    in_time = _along({states[name]: rate for name, rate in rates.items()} | {model.time: 1.0})

    new_shift: Value = 0.0
    for greater, lesser, holds in model.crossings.values():
        gap = apply("sub", greater, lesser)
        has_crossed = apply("not", apply("eq", apply("lt", 0, gap), holds))
        is_moving = apply("not", apply("eq", in_time(gap), 0))
        new_shift = select(apply("and", has_crossed, is_moving), -apply("div", between(gap), in_time(gap)), new_shift)
    for (start, period), (due, _) in model.samples.items():
        ticks = apply("floor", (due - start) / period + 0.5)
        new_shift = select(apply("le", due, model.time), between(start) + ticks * between(period), new_shift)
    opens, closes = (apply("eq", model.phase, phase) for phase in (OPENING, CLOSING))
    model.jumps[_SHIFT], model.variables[f"$DER.{_SHIFT}"] = select(opens, new_shift, select(closes, 0.0, shift)), 0.0
    for name, own in states.items():
        jumped = select(closes, seeds[own] - rates[name] * shift, within(model.jumps.get(name, own)))
        model.jumps[TANGENT + name] = select(opens, seeds[own] + rates[name] * new_shift, jumped)
        model.variables[f"$DER.{TANGENT}{name}"] = between(rates[name])
    model.held |= {seeds[own]: within(model.held[own]) for own in remembered.values() if own in seeds}  # type: ignore[misc]
    for name in {**variables, **previous}:
        model.variables[TANGENT + name] = (within if name in previous else between)(model.read(name, []))
    return given
