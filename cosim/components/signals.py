"""Arithmetic, delay, noise and the clock."""

import math
from collections.abc import Mapping

from cosim.durations import DAY, HOUR, whole_multiple
from cosim.errors import InputError
from cosim.master.component import Component, Placement
from cosim.native.frames import SETTLE, component_kernel, draw_normal, draw_uniform, normal_at, uniform_at
from cosim.native.memory import Pointer, Record
from cosim.ports import Port
from cosim.settings import Duration
from cosim.units import conversion

MOST_DELAY_STEPS = 1_000_000


@component_kernel
def _linear(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    outputs[0] = min(max(inputs[0] * inputs[1] + inputs[2], inputs[3]), inputs[4])
    return 0


class Linear(Component):
    """signal × gain + offset, within the limits. Each may be a signal, so this is the sum and the product too.

    The result keeps the signal's unit unless `unit` names another. With no gain or offset, `unit` converts it.
    """

    kernel = _linear
    elementwise = algebraic = rescales = True
    rising = (("low", "high"),)
    inputs = (
        Port("signal"),
        Port("gain", default=1),
        Port("offset", default=0),
        Port("low", default=-math.inf),
        Port("high", default=math.inf),
    )

    def __init__(self, unit: str = "") -> None:
        self.outputs = (Port("", unit, like="signal"),)

    def unit_of(self, port: Port, sources: Mapping[str, Port]) -> str:
        unit, fed = self.outputs[0].unit or sources["signal"].unit, sources[port.name]
        plain = all(sources[name] == Port(f"{self.name}.{name}", default=n) for name, n in (("gain", 1), ("offset", 0)))
        if port.name == "signal" and plain:
            return unit
        if port.name in ("signal", "gain") or unit == "1":
            return ""
        if port.name == "offset" and conversion(fed.unit, unit)[1]:
            raise InputError(
                f"'{fed.name}', in {fed.unit}, could be a temperature or a difference. Convert it first, with a "
                f'component of kind "linear" and unit = "{unit}".'
            )
        return unit


@component_kernel
def _delay(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    length = frame.state_count - 1
    if frame.operation == SETTLE:
        outputs[0] = inputs[0] if math.isinf(inputs[1]) else inputs[1]
        for index in range(length):
            state[index] = outputs[0]
        return 0
    state[int(state[length])] = inputs[0]
    state[length] = (state[length] + 1) % length
    outputs[0] = state[int(state[length])]
    return 0


class Delay(Component):
    """The signal as it was `time` ago, one period by default. Until then: `start`, or the signal's first value."""

    role = "memory"
    kernel = _delay
    elementwise = True
    inputs = (Port("signal"), Port("start", like="signal", default=math.inf))
    outputs = (Port("", like="signal"),)

    def __init__(self, time: Duration | None = None) -> None:
        self._time = time

    def open(self, placement: Placement) -> None:
        steps = whole_multiple(placement.period if self._time is None else self._time, placement.period, "A delay")
        if not 1 <= steps <= MOST_DELAY_STEPS:
            raise InputError(f"The delay {self.label} must last from 1 to {MOST_DELAY_STEPS:,} of its periods.")
        self.state_count = steps + 1


@component_kernel
def _noise(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation == SETTLE:
        state[0] = normal_at(frame.seed, -1 - frame.copy)
    elif frame.elapsed > 0:
        kept = math.exp(-frame.step / inputs[2]) if inputs[2] else 0.0
        state[0] = kept * state[0] + math.sqrt(1 - kept * kept) * draw_normal(frame)
    outputs[0] = min(max(inputs[0] + inputs[1] * state[0], inputs[3]), inputs[4])
    return 0


class Noise(Component):
    """The signal plus seeded Gaussian noise, which is white unless it has a `correlation_time`."""

    kernel = _noise
    elementwise = algebraic = True
    state_count = 1
    rising = (("low", "high"),)
    inputs = (
        Port("signal", default=0),
        Port("deviation", low=0),
        Port("correlation_time", "s", low=0, default=0),
        Port("low", default=-math.inf),
        Port("high", default=math.inf),
    )
    outputs = (Port("", like="signal"),)


@component_kernel
def _random_steps(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    low, high, shortest, longest = inputs[0], inputs[1], inputs[2], inputs[3]
    if frame.operation == SETTLE:
        state[0] = uniform_at(frame.seed, -1 - 2 * frame.copy)
        state[1] = shortest + (longest - shortest) * uniform_at(frame.seed, -2 - 2 * frame.copy)
    elif frame.elapsed >= state[1]:
        state[0] = draw_uniform(frame)
        state[1] = frame.elapsed + shortest + (longest - shortest) * draw_uniform(frame)
    outputs[0] = low + (high - low) * state[0]
    return 0


class RandomSteps(Component):
    """Seeded levels between `low` and `high`, each held for a time between `shortest` and `longest`."""

    kernel = _random_steps
    elementwise = True
    state_count = 2
    rising = (("low", "high"), ("shortest", "longest"))
    inputs = (Port("low"), Port("high"), Port("shortest", "s", low=0), Port("longest", "s", low=0))

    def __init__(self, unit: str = "") -> None:
        self.outputs = (Port("", unit),)


@component_kernel
def _clock(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    share = frame.time % DAY / DAY
    outputs[0], outputs[1] = math.sin(math.tau * share), math.cos(math.tau * share)
    outputs[2], outputs[3] = frame.time % DAY / HOUR, frame.time // DAY % 7
    return 0


class Clock(Component):
    """The time of day as a point on a circle and as an hour, and the day of the week from Monday, 0."""

    kernel = _clock
    elementwise = True
    outputs = (Port("_sine", "", -1, 1), Port("_cosine", "", -1, 1), Port("_hour", "h", 0, 24), Port("_day", "", 0, 6))
