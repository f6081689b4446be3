"""Running totals, kept at every base step. An episode's total is a KPI, and a step's share of it a reward term."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

import numpy as np

from cosim.base.durations import HOUR
from cosim.base.errors import InputError
from cosim.base.ports import Port
from cosim.base.units import (
    absolute,
    conversion,
    currencies_differ,
    currency,
    difference,
    is_convertible,
    temperature_unit,
)
from cosim.master.component import Component, Placement
from cosim.master.network import Feed
from cosim.native.compiler import compiled
from cosim.native.frames import SETTLE, component_kernel
from cosim.native.memory import Pointer, Record

_SIGNAL, _SCALE = Port("signal"), Port("scale", default=1)
SAMPLING = Port("sampling", "s", low=0, default=0)
_SMOOTH = 1  # the first bit of a meter's `frame.data`


@dataclass(frozen=True)
class Accounting:
    """What a scenario tells its meters."""

    warmup: float
    episode: float
    currency: str


class Meter(Component):
    """Given arrays, a meter adds up over their elements. `unit` is that of the total, for reports and other meters."""

    role = "meter"
    elementwise = True
    state_count = 1
    over_episodes: Literal["sum", "max"] = "sum"
    looks_back = False  # its gain in a step depends on the steps before
    usual_unit = ""
    is_cost = per_area = False
    parts: Sequence[tuple["Meter", float]] = ()  # the meters that it adds up, with their weights
    _currency = ""
    _smooth = False

    def __init__(self, unit: str | None = None) -> None:
        self.unit = self.usual_unit if unit is None else unit
        self.outputs = (Port("", unit or "", like=self.inputs[0].name),)

    def feeds(self, given: Mapping[str, Feed], accounting: Accounting) -> Mapping[str, Feed]:
        """What feeds its inputs in a scenario that has `given` these."""
        self._currency = accounting.currency
        return given

    def over_test(self, totals: np.ndarray, states: np.ndarray) -> float:
        """What episodes come to together, from the total and the last state of each."""
        return float(totals.max() if self.over_episodes == "max" else totals.sum())

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        """While its inputs are `neutral`."""
        return ""

    def output_unit(self, port: Port, sources: Mapping[str, Port]) -> str:
        return port.unit or (self.total_unit(sources) if port.like in sources else "")

    def link(self, sources: Sequence[tuple[Component | None, Port]]) -> None:
        source, port = sources[0]
        self._smooth = source is not None and source.role == "plant" and not port.discrete
        # An output that follows an input at once has jumped as the step began, so its last value is no guide.
        if source and not port.hidden and any(source.follows(port, fed) for fed in source.varying_inputs):
            self._smooth = False
        self._refuse_other_units([port for _, port in sources])
        names = [port.name for port in self.inputs]
        areas = [port for _, port in sources[names.index("area") :: len(names)]] if "area" in names else []
        self.per_area = any("area" in self.rescaling({"area": area}) for area in areas)

    def count_in_money(self, units: Sequence[str]) -> None:
        """Labels the total with the one currency of its prices, which are in `units`, and of the scenario."""
        self.is_cost = True
        stated = [unit for unit in units if currency(unit)]
        for unit in stated:
            if currencies_differ(stated[0], unit):
                raise InputError(f"prices in {stated[0]} and {unit} cannot be added up. Give them in one currency.")
            if self._currency and (currencies_differ(unit, self._currency) or not currency(self._currency)):
                raise InputError(f"a price is in {unit}, but the scenario's currency is {self._currency}. Change one.")
        money = self._currency or next(map(currency, stated), "")
        if currency(self.unit) and (self._currency or currencies_differ(self.unit, money)):
            self.unit = self.unit.replace(currency(self.unit), money)
        elif money and not self.unit:
            self.unit = money + "/m²" * self.per_area

    def _refuse_other_units(self, ports: Sequence[Port]) -> None:
        """Each element's total must be in the stated unit, or else in that of the first."""
        names, wanted = [port.name for port in self.inputs], self.outputs[0].unit
        for first in range(0, len(ports), len(names)):
            sources = dict(zip(names, ports[first:], strict=False))
            if self.rescaling(sources) or not (own := self.total_unit(sources)):
                continue
            wanted = wanted or own
            if is_convertible(own, wanted) and not math.isclose(factor := conversion(own, wanted)[0], 1):
                cure = f"Give it scale = {factor:.10g}, or" if "scale" in names else "Convert the signal, or"
                raise InputError(
                    f"the total of '{ports[first].name}' is in {own}, but counts as {wanted}. {cure} correct `unit`."
                )

    def open(self, placement: Placement) -> None:
        super().open(placement)
        placement.frames["data"] = _SMOOTH * self._smooth


def _times(unit: str, time: str) -> str:
    return f"{absolute(unit)}.{time}" if unit not in ("", "1") else time


@compiled
def step_start(frame: Record, value: float, state: Pointer) -> float:
    """The signal as the step began: a plant's output moves in a line, while anything else is held."""
    start = state[0] if frame.data & _SMOOTH else value
    state[0] = value
    return start


@compiled
def mean_excess(first: float, last: float) -> float:
    """The mean of the part above zero of a straight line."""
    if first <= 0 and last <= 0:
        return 0.0
    return (first + last) / 2 if first >= 0 and last >= 0 else max(first, last) ** 2 / (2 * abs(last - first))


@component_kernel
def _integral(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    start = step_start(frame, inputs[0], state)
    if frame.operation != SETTLE:
        outputs[0] += (start + inputs[0]) / 2 * inputs[1] * inputs[2] * frame.step
    return 0


class Integral(Meter):
    """∫ signal × weight dt × scale, with time in seconds."""

    kernel = _integral
    inputs = (_SIGNAL, Port("weight", default=1), _SCALE)
    neutral = MappingProxyType({"weight": 1, "scale": 1})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return _times(sources["signal"].unit, "s")


@component_kernel
def _discomfort(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    last, end, lower, upper, sampling = state[0], inputs[0], inputs[1], inputs[2], inputs[4]
    start = step_start(frame, end, state)
    start = last if sampling else start
    if frame.operation != SETTLE:
        excess = mean_excess(start - upper, end - upper) + mean_excess(lower - start, lower - end)
        # What the limits' jump adds to the excess. The trapezoid rule counts it from half a sample before.
        jump = max(last - upper, lower - last, 0.0) - state[1]
        outputs[0] += (excess + jump * sampling / 2 / frame.step) * inputs[3] * frame.step / HOUR / frame.copies
    state[1] = max(end - upper, lower - end, 0.0)
    return 0


class Discomfort(Meter):
    """How far and how long a signal is outside a band, in hours times its unit, as a mean over the zones.

    With `sampling`, it is what the trapezoid rule gives on samples so far apart, whatever the step.
    """

    kernel = _discomfort
    state_count = 2
    usual_unit = "K·h"
    rising = (("lower", "upper"),)
    inputs = (
        _SIGNAL,
        Port("lower", like="signal", default=-math.inf),
        Port("upper", like="signal", default=math.inf),
        Port("weight", default=1),
        SAMPLING,
    )
    neutral = MappingProxyType({"weight": 1})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return _times(sources["signal"].unit, "h")

    def link(self, sources: Sequence[tuple[Component | None, Port]]) -> None:
        super().link(sources)
        unit = absolute(sources[0][1].unit)
        if self.unit == self.usual_unit and unit and temperature_unit(unit) not in ("degC", "K"):
            self.unit = f"{unit}·h"


@component_kernel
def _error(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    first, last = step_start(frame, inputs[0], state) - inputs[1], inputs[0] - inputs[1]
    if frame.operation != SETTLE:
        squared = (first * first + first * last + last * last) / 3
        mean = squared if inputs[2] else mean_excess(first, last) + mean_excess(-first, -last)
        outputs[0] += mean * inputs[3] * frame.step
    return 0


class TrackingError(Meter):
    """∫ |signal − setpoint| dt × scale, or the same of the square, with time in seconds."""

    kernel = _error
    inputs = (_SIGNAL, Port("setpoint", like="signal"), Port("squared", low=0, high=1, default=0), _SCALE)
    neutral = MappingProxyType({"squared": 0, "scale": 1})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return _times(sources["signal"].unit, "s")


@component_kernel
def _travel(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    # The first command of an episode is where the actuator starts.
    if frame.operation != SETTLE and (state[1] or frame.data & _SMOOTH):
        outputs[0] += abs(inputs[0] - state[0]) * inputs[1]
    state[0], state[1] = inputs[0], frame.operation != SETTLE
    return 0


class Travel(Meter):
    """The sum of a signal's absolute changes."""

    kernel = _travel
    state_count = 2
    looks_back = True
    inputs = (_SIGNAL, _SCALE)
    neutral = MappingProxyType({"scale": 1})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return difference(sources["signal"].unit)


@component_kernel
def _reversals(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    move, direction, has_stepped = inputs[0] - state[0], state[1], state[2]
    state[2] = frame.operation != SETTLE
    if frame.operation == SETTLE or not has_stepped or move * direction > 0:
        state[0] = inputs[0]
    elif abs(move) > inputs[1]:
        outputs[0] += direction != 0
        state[0], state[1] = inputs[0], math.copysign(1, move)
    return 0


class Reversals(Meter):
    """How often a signal turns back by more than `dead_band`."""

    kernel = _reversals
    state_count = 3
    looks_back = True
    inputs = (_SIGNAL, Port("dead_band", low=0, default=0, like="signal", relative=True))


@component_kernel
def _weighted_sum(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation != SETTLE:
        outputs[0] += (inputs[0] - state[0]) * inputs[1]
    state[0] = inputs[0]
    return 0


class WeightedSum(Meter):
    """Other measures, each times its weight."""

    kernel = _weighted_sum
    inputs = (Port("measures"), Port("weights", default=1))

    def link(self, sources: Sequence[tuple[Component | None, Port]]) -> None:
        super().link(sources)
        self.parts = [
            (part, weight.default or 0.0)
            for (part, _), (steering, weight) in zip(sources[::2], sources[1::2], strict=True)
            if isinstance(part, Meter) and steering is None
        ]


@component_kernel
def _reward(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    outputs[0] = 0.0
    for term in range(frame.state_count):
        outputs[1 + term] = inputs[2 * term] - state[term]
        outputs[0] += inputs[2 * term + 1] * outputs[1 + term]
        state[term] = inputs[2 * term]
    return 0


class Reward(Component):
    """What each meter gained in the last control step, and the weighted sum of those gains."""

    role = "meter"
    kernel = _reward

    def __init__(self, terms: Sequence[str]) -> None:
        self.state_count = len(terms)
        self.inputs = [Port(name) for term in terms for name in (f"total_{term}", term)]
        self.outputs = [Port(""), *(Port(f"_{term}") for term in terms)]
