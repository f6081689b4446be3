"""Running totals, kept at every base step. An episode's total is a KPI, and a step's share of it a reward term."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from types import MappingProxyType
from typing import Literal

from cosim.base.durations import HOUR
from cosim.base.errors import InputError
from cosim.base.ports import Port
from cosim.base.units import absolute, conversion, currencies_differ, difference, is_convertible, temperature_unit
from cosim.master.component import Component, Placement
from cosim.native.compiler import compiled
from cosim.native.frames import SETTLE, component_kernel
from cosim.native.memory import Pointer, Record, reals

_SIGNAL, _SCALE, _AREA = Port("signal"), Port("scale", default=1), Port("area", "m2", low=1e-12, default=1)
_ENERGY = Port("energy", "kW.h")


class Meter(Component):
    """Given arrays, a meter adds up over their elements. `unit` is that of the total, for reports and other meters."""

    role = "meter"
    elementwise = True
    state_count = 1
    over_episodes: Literal["sum", "max"] = "sum"
    usual_unit = ""
    _smooth = False

    def __init__(self, unit: str | None = None) -> None:
        self.unit = self.usual_unit if unit is None else unit
        self.outputs = (Port("", unit or "", like=self.inputs[0].name),)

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
        placement.frames["data"] = self._smooth


def _times(unit: str, time: str) -> str:
    return f"{absolute(unit)}.{time}" if unit not in ("", "1") else time


@compiled
def _step_start(frame: Record, value: float, state: Pointer) -> float:
    """The signal as the step began: a plant's output moves in a line, while anything else is held."""
    start = state[0] if frame.data else value
    state[0] = value
    return start


@compiled
def _elapsed_before(frame: Record) -> float:
    """When the meter's period began, in seconds of the episode. `elapsed` is when its last base step did."""
    return frame.elapsed - frame.step * (1 - 1 / frame.period)


@compiled
def _mean_excess(first: float, last: float) -> float:
    """The mean of the part above zero of a straight line."""
    if first <= 0 and last <= 0:
        return 0.0
    return (first + last) / 2 if first >= 0 and last >= 0 else max(first, last) ** 2 / (2 * abs(last - first))


@component_kernel
def _integral(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    start = _step_start(frame, inputs[0], state)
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
def _energy(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation != SETTLE:
        outputs[0] += (inputs[0] - state[0]) * inputs[1] / inputs[2]
    state[0] = inputs[0]
    return 0


class Energy(Meter):
    """What an energy counter gains in kWh, times a `rate` such as a price, over an area."""

    kernel = _energy
    inputs = (_ENERGY, Port("rate", default=1), _AREA)
    neutral = MappingProxyType({"rate": 1, "area": 1})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return _ENERGY.unit

    def link(self, sources: Sequence[tuple[Component | None, Port]]) -> None:
        super().link(sources)
        for first, second in combinations({rate.unit: None for _, rate in sources[1 :: len(self.inputs)]}, 2):
            if currencies_differ(first, second):
                raise InputError(f"prices in {first} and {second} cannot be added up. Give them in one currency.")

    def unit_of(self, port: Port, sources: Mapping[str, Port]) -> str:
        if port.name != "rate":
            return port.unit
        rate = sources["rate"]
        for unit in ("1/kWh", "kg/kWh", "1"):
            if not rate.unit or is_convertible(rate.unit, unit):
                return unit
        raise InputError(f"'{rate.name}' is in {rate.unit}. Give a price or a mass per energy, or a plain factor.")


@component_kernel
def _discomfort(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    start, end, lower, upper = _step_start(frame, inputs[0], state), inputs[0], inputs[1], inputs[2]
    if frame.operation != SETTLE:
        excess = _mean_excess(start - upper, end - upper) + _mean_excess(lower - start, lower - end)
        outputs[0] += excess * inputs[3] * frame.step / HOUR / frame.copies
    return 0


class Discomfort(Meter):
    """How far and how long a signal is outside a band, in hours times its unit, as a mean over the zones."""

    kernel = _discomfort
    usual_unit = "K·h"
    rising = (("lower", "upper"),)
    inputs = (
        _SIGNAL,
        Port("lower", like="signal", default=-math.inf),
        Port("upper", like="signal", default=math.inf),
        Port("weight", default=1),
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
    first, last = _step_start(frame, inputs[0], state) - inputs[1], inputs[0] - inputs[1]
    if frame.operation != SETTLE:
        squared = (first * first + first * last + last * last) / 3
        mean = squared if inputs[2] else _mean_excess(first, last) + _mean_excess(-first, -last)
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
    if frame.operation != SETTLE and (_elapsed_before(frame) > frame.step / 2 or frame.data):
        outputs[0] += abs(inputs[0] - state[0]) * inputs[1]
    state[0] = inputs[0]
    return 0


class Travel(Meter):
    """The sum of a signal's absolute changes."""

    kernel = _travel
    inputs = (_SIGNAL, _SCALE)
    neutral = MappingProxyType({"scale": 1})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return difference(sources["signal"].unit)


@component_kernel
def _reversals(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    move, direction = inputs[0] - state[0], state[1]
    if frame.operation == SETTLE or _elapsed_before(frame) < frame.step / 2 or move * direction > 0:
        state[0] = inputs[0]
    elif abs(move) > inputs[1]:
        outputs[0] += direction != 0
        state[0], state[1] = inputs[0], math.copysign(1, move)
    return 0


class Reversals(Meter):
    """How often a signal turns back by more than `dead_band`."""

    kernel = _reversals
    state_count = 2
    inputs = (_SIGNAL, Port("dead_band", low=0, default=0, like="signal", relative=True))


@component_kernel
def _peak(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    energy, area, window, warmup = inputs[0], inputs[1], max(inputs[2], frame.step), inputs[3]
    # The first element's state gathers all elements: the open window's energy and length, and this step's energy.
    total = reals(frame.state)
    counts = frame.operation != SETTLE and _elapsed_before(frame) > warmup - frame.step / 2
    total[3] += (energy - state[0]) / area if counts else 0.0
    state[0] = energy
    if counts and frame.copy == frame.copies - 1:
        total[1], total[2] = total[1] + total[3], total[2] + frame.step
        if total[2] > window * (1 - 1e-9):
            beyond = total[3] * (total[2] - window) / frame.step
            outputs[0] = max(outputs[0], (total[1] - beyond) * HOUR / window)
            total[1], total[2] = beyond, total[2] - window
        total[3] = 0.0
    return 0


class Peak(Meter):
    """The largest mean power in kW over a `window`, from an energy counter, over an area."""

    kernel = _peak
    state_count = 4
    over_episodes = "max"
    inputs = (_ENERGY, _AREA, Port("window", "s", low=0, default=900), Port("warmup", "s", default=0))
    neutral = MappingProxyType({"area": 1})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return "kW"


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
