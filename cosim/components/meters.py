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
from cosim.native.memory import Pointer, Record, reals

AREA = Port("area", "m2", low=1e-12, default=1)
COUNTER, POWER = Port("energy", "kW.h"), Port("power", "kW")
_SIGNAL, _SCALE = Port("signal"), Port("scale", default=1)
_SMOOTH, _OF_POWER = 1, 2  # the bits of a meter's `frame.data`
_SHORTEST_WINDOW = 1e-6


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


class EnergyMeter(Meter):
    """Reads either a counter, `energy`, or a `power`. They are the first two of the class's inputs."""

    def __init__(self, unit: str | None = None) -> None:
        self._read(COUNTER, unit)

    def _read(self, port: Port, unit: str | None) -> None:
        self.inputs = (port, *type(self).inputs[2:])
        super().__init__(unit)

    def feeds(self, given: Mapping[str, Feed], accounting: Accounting) -> Mapping[str, Feed]:
        if ("energy" in given) == ("power" in given):
            raise InputError("Give either `energy`, which is a counter, or `power`.")
        self._read(POWER if "power" in given else COUNTER, self.outputs[0].unit or None)
        return super().feeds(given, accounting)

    def unit_of(self, port: Port, sources: Mapping[str, Port]) -> str:
        source, other = sources[port.name], {COUNTER: POWER, POWER: COUNTER}.get(port)
        if other and is_convertible(source.unit, other.unit):
            raise InputError(f"'{source.name}' is in {source.unit}. Give it as `{other.name}`.")
        return port.unit

    def open(self, placement: Placement) -> None:
        super().open(placement)
        placement.frames["data"] += _OF_POWER * (self.inputs[0] == POWER)


def _times(unit: str, time: str) -> str:
    return f"{absolute(unit)}.{time}" if unit not in ("", "1") else time


@compiled
def _step_start(frame: Record, value: float, state: Pointer) -> float:
    """The signal as the step began: a plant's output moves in a line, while anything else is held."""
    start = state[0] if frame.data & _SMOOTH else value
    state[0] = value
    return start


@compiled
def step_power(frame: Record, reading: float, state: Pointer) -> tuple[float, float]:
    """The kW as the step began and ended, from an `EnergyMeter`'s first input. `state[0]` is the last reading."""
    if frame.data & _OF_POWER:
        return _step_start(frame, reading, state), reading
    if frame.step == 0:
        return 0.0, 0.0
    mean = (reading - state[0]) * HOUR / frame.step
    state[0] = reading
    return mean, mean


@compiled
def largest_mean(level: float, length: float, window: float, opened: Pointer) -> float:
    """The largest mean of the windows that end while `level` holds for `length`, or 0.

    `opened` holds the integral and the length of the window that is still open.
    """
    largest, missing = 0.0, window - opened[1]
    if length > missing - 1e-7 * window:
        largest, length = (opened[0] + level * missing) / window, max(length - missing, 0.0)
        if length >= window:
            largest, length = max(largest, level), length % window
        opened[0] = opened[1] = 0.0
    opened[0] += level * length
    opened[1] += length
    return largest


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
    first, last = step_power(frame, inputs[0], state)
    rate, area, export_rate = inputs[1], inputs[2], inputs[1] if math.isinf(inputs[3]) else inputs[3]
    if frame.operation != SETTLE:
        per_hour = _mean_excess(first, last) * rate - _mean_excess(-first, -last) * export_rate
        outputs[0] += per_hour * frame.step / HOUR / area
    return 0


class Energy(EnergyMeter):
    """The kWh that are taken, times a `rate` such as a price, less those given back, times `export_rate`, by area."""

    kernel = _energy
    inputs = (COUNTER, POWER, Port("rate", default=1), AREA, Port("export_rate", default=math.inf))
    neutral = MappingProxyType({"rate": 1, "area": 1, "export_rate": math.inf})

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return COUNTER.unit

    def link(self, sources: Sequence[tuple[Component | None, Port]]) -> None:
        super().link(sources)
        width = len(self.inputs)
        rates = [port.unit for _, port in (*sources[1::width], *sources[3::width])]
        if currency(self.unit) or any(is_convertible(unit, "1/kWh") for unit in rates):
            self.count_in_money(rates)

    def unit_of(self, port: Port, sources: Mapping[str, Port]) -> str:
        if port.name not in ("rate", "export_rate"):
            return super().unit_of(port, sources)
        rate = sources["rate"] if sources["rate"].unit else sources[port.name]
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
def _peak(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    first, last = step_power(frame, inputs[0], state)
    area, window, warmup = inputs[1], max(inputs[2], _SHORTEST_WINDOW), inputs[3]
    # The first element's state serves all: the open window, this step's power, and the end of the warm-up.
    shared = reals(frame.state + 8)
    if frame.operation == SETTLE:
        shared[0], shared[1], shared[2], shared[3] = 0.0, 0.0, 0.0, frame.time + warmup
        return 0
    shared[2] += (first + last) / 2 / area
    if frame.copy == frame.copies - 1:
        counted = min(frame.step, frame.time - shared[3])
        if counted > 1e-6 * frame.step:
            outputs[0] = max(outputs[0], largest_mean(shared[2], counted, window, shared))
        shared[2] = 0.0
    return 0


class _Level(Energy):
    """Its rate is a plain factor, whatever the unit."""

    def unit_of(self, port: Port, sources: Mapping[str, Port]) -> str:
        return "" if "rate" in port.name else super().unit_of(port, sources)


class PeakMeter(EnergyMeter):
    """Counts the highest of a level: the power, times any rate, over the area."""

    looks_back = True

    def as_energy(self, feeds: Mapping[str, Feed]) -> tuple[Meter, Mapping[str, Feed]]:
        """A meter that gains the level in an hour, and what feeds it."""
        meter, own = _Level(), {key: feeds[key] for key in ("energy", "power", "rate", "area") if key in feeds}
        return meter, meter.feeds(own, Accounting(0, 0, ""))

    def standing(self, total: float, state: np.ndarray, time: float) -> tuple[float, float]:
        """The level that is already paid for in a lane, and what each unit above it adds to the total."""
        return total, 1.0


class Peak(PeakMeter):
    """The largest mean power in kW over a `window`, over an area."""

    kernel = _peak
    state_count = 5
    over_episodes = "max"
    inputs = (COUNTER, POWER, AREA, Port("window", "s", low=0, default=900), Port("warmup", "s", default=0))
    neutral = MappingProxyType({"area": 1})

    def feeds(self, given: Mapping[str, Feed], accounting: Accounting) -> Mapping[str, Feed]:
        return {"warmup": accounting.warmup, **super().feeds(given, accounting)}

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return "kW"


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
