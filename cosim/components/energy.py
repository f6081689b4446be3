"""Meters of a counter or a power: the energy, its cost, and its peak."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from cosim.base.durations import HOUR
from cosim.base.errors import InputError
from cosim.base.ports import Port
from cosim.base.units import (
    currency,
    is_convertible,
)
from cosim.components.meters import SAMPLING, Accounting, Meter, mean_excess, step_start
from cosim.master.component import Component, Placement
from cosim.master.network import Feed
from cosim.native.compiler import compiled
from cosim.native.frames import SETTLE, component_kernel
from cosim.native.memory import Pointer, Record, reals

AREA = Port("area", "m2", low=1e-12, default=1)
COUNTER, POWER = Port("energy", "kW.h"), Port("power", "kW")
_OF_POWER = 2  # the second bit of a meter's `frame.data`
_SHORTEST_WINDOW = 1e-6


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


@compiled
def step_power(frame: Record, reading: float, state: Pointer) -> tuple[float, float]:
    """The kW as the step began and ended, from an `EnergyMeter`'s first input. `state[0]` is the last reading."""
    if frame.data & _OF_POWER:
        return step_start(frame, reading, state), reading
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


@component_kernel
def _energy(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    first, last = step_power(frame, inputs[0], state)
    rate, area, export_rate = inputs[1], inputs[2], inputs[1] if math.isinf(inputs[3]) else inputs[3]
    if frame.operation != SETTLE:
        per_hour = mean_excess(first, last) * rate - mean_excess(-first, -last) * export_rate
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
def _peak(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    sampled = state[0]
    first, last = step_power(frame, inputs[0], state)
    area, window, warmup = inputs[1], max(inputs[2], _SHORTEST_WINDOW), inputs[3]
    # The first element's state serves all: the open window, this step's power, and the end of the warm-up.
    shared = reals(frame.state + 8)
    if frame.operation == SETTLE:
        shared[0], shared[1], shared[2], shared[3] = 0.0, 0.0, 0.0, frame.time + warmup
        return 0
    mean = (first + last) / 2
    shared[2] += (mean + (sampled - mean) * min(inputs[4] / frame.step, 1.0)) / area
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
    """The largest mean power in kW over a `window`, over an area.

    With `sampling`, it is the mean of samples of `power` so far apart, from the window's start to just before its end.
    """

    kernel = _peak
    state_count = 5
    over_episodes = "max"
    inputs = (COUNTER, POWER, AREA, Port("window", "s", low=0, default=900), Port("warmup", "s", default=0), SAMPLING)
    neutral = MappingProxyType({"area": 1})

    def feeds(self, given: Mapping[str, Feed], accounting: Accounting) -> Mapping[str, Feed]:
        if "sampling" in given and "power" not in given:
            raise InputError("`sampling` is for a `power`. A counter needs none.")
        return {"warmup": accounting.warmup, **super().feeds(given, accounting)}

    def total_unit(self, sources: Mapping[str, Port]) -> str:
        return "kW"
