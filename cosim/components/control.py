"""Sampled controllers. Every gain and limit is an input, so it can be a number, a signal or differ by lane."""

import math
from collections.abc import Mapping

from cosim.base.ports import Port
from cosim.components.signals import Levelled, unit_to_add
from cosim.master.component import Placement
from cosim.native.frames import SETTLE, component_kernel
from cosim.native.memory import Pointer, Record

_MEASUREMENT, _SETPOINT = Port("measurement"), Port("setpoint", like="measurement")


@component_kernel
def _pid(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    measurement, setpoint, kp, ki, kd, filter_time = inputs[0], inputs[1], inputs[2], inputs[3], inputs[4], inputs[5]
    low, high, dead_zone, start, added = inputs[6], inputs[7], inputs[8], inputs[9], inputs[10]
    error = outputs[1] = setpoint - measurement
    if frame.operation == SETTLE:
        state[0] = outputs[0] = outputs[2] = min(max(start, low), high)
        return 0
    error = math.copysign(max(abs(error) - dead_zone, 0.0), error)
    # On the measurement, so that a new set point gives no kick.
    if frame.elapsed > 0:
        state[2] += (state[1] - measurement - state[2] * frame.step) / (filter_time + frame.step)
    state[1] = measurement
    direct = kp * error + kd * state[2]
    # The integral moves only as far as takes the whole sum to its limit.
    integral, room_above, room_below = state[0], high - direct - added, low - direct - added
    state[0] = min(max(integral + ki * error * frame.step, min(integral, room_below)), max(integral, room_above))
    outputs[2] = min(max(direct + state[0], low), high)
    outputs[0] = min(max(direct + state[0] + added, low), high)
    return 0


class Pid(Levelled):
    """kp e + ki ∫e dt + kd de/dt + added, within the limits, with e = setpoint − measurement and time in seconds.

    Cooling takes negative gains. Also gives `<name>_error`, and `<name>_feedback`, which leaves `added` out.
    """

    kernel = _pid
    is_feedback = True
    state_count = 3
    level_inputs = ("low", "high", "start")
    rising = (("low", "high"),)
    inputs = (
        _MEASUREMENT,
        _SETPOINT,
        Port("kp"),
        Port("ki", default=0),
        Port("kd", default=0),
        Port("filter_time", "s", low=0, default=0),
        Port("low", default=0),
        Port("high", default=1),
        Port("dead_zone", low=0, default=0, like="measurement", relative=True),
        Port("start", default=0),
        Port("added", default=0),
    )
    outputs = (Port(""), Port("_error", like="measurement", relative=True), Port("_feedback"))

    def unit_of(self, port: Port, sources: Mapping[str, Port]) -> str:
        if port.name == "added":
            return unit_to_add(sources["added"], self._level_unit(sources))
        return super().unit_of(port, sources)


@component_kernel
def _thermostat(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    measurement, setpoint, hysteresis, below, above = inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
    if frame.operation == SETTLE:
        outputs[0] = min(below, above)
        state[0] = above < below
        return 0
    if abs(measurement - setpoint) > hysteresis / 2:
        state[0] = measurement > setpoint
    outputs[0] = above if state[0] else below
    return 0


class Thermostat(Levelled):
    """Switches between `below` and `above` when the measurement leaves a band of width `hysteresis`."""

    kernel = _thermostat
    is_feedback = True
    state_count = 1
    level_inputs = passed_on = ("below", "above")
    inputs = (
        _MEASUREMENT,
        _SETPOINT,
        Port("hysteresis", low=0, default=1, like="measurement", relative=True),
        Port("below"),
        Port("above"),
    )


@component_kernel
def _ramp(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    measurement, setpoint, band, below, above = inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
    share = min(max(0.5 + (measurement - setpoint) / band, 0.0), 1.0)
    outputs[0] = min(below, above) if frame.operation == SETTLE and frame.data else below + share * (above - below)
    return 0


class Ramp(Levelled):
    """Moves from `below` to `above` across a `band` around the set point: a proportional rule, or a reset curve."""

    kernel = _ramp
    is_feedback = True
    level_inputs = ("below", "above")
    inputs = (
        _MEASUREMENT,
        _SETPOINT,
        Port("band", low=1e-12, like="measurement", relative=True),
        Port("below"),
        Port("above"),
    )

    def open(self, placement: Placement) -> None:
        # Closing a loop, it starts from a fixed value: passed round and round, its own might never settle.
        placement.frames["data"] = self.in_loop
