"""The oscillation detector, and the meters that tuning costs need beside the standard ones."""

import math

from cosim.base.ports import Port
from cosim.components.meters import Meter
from cosim.master.component import Component
from cosim.native.frames import SETTLE, component_kernel
from cosim.native.memory import Pointer, Record

_HALF_CYCLES = 3


@component_kernel
def _oscillation(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation == SETTLE:
        return 0
    error, amplitude, cycle, longest = inputs[0], inputs[1], inputs[2], inputs[3]
    area, side, count, age = state[0], state[1], state[2], state[3] + frame.step
    area = area * (error * area >= 0) + error * frame.step
    # Noise crosses zero all the time, so a half-cycle lasts until the error has gathered enough on the other side.
    if area * side <= 0 and abs(area) > amplitude * cycle / math.pi:
        side, count, age = math.copysign(1, area), min(count + (side != 0), _HALF_CYCLES), 0.0
        outputs[4] += count
    if age > longest:
        count, age = -1.0, longest  # this half-cycle will not count when it ends
    state[0], state[1], state[2], state[3] = area, side, count if side else 0.0, age
    outputs[0], outputs[1], outputs[2], outputs[3] = count >= _HALF_CYCLES, side, state[2], age
    return 0


class Oscillation(Component):
    """1 after three half-cycles of `error` in a row that are large enough and under `longest` each; otherwise 0.

    After Hägglund (1995), large enough is an integral above 2 × amplitude / ω, with ω = 2π / `cycle`.

    The flag comes late and seldom, so a learner needs what leads up to it: the present half-cycle's `<name>_side` and
    `<name>_age`, the `<name>_count` of those before it, and `<name>_warnings`, to which each adds its count.
    """

    kernel = _oscillation
    elementwise = True
    state_count = 4
    inputs = (Port("error"), Port("amplitude", low=0), Port("cycle", "s", low=0), Port("longest", "s", low=0))
    outputs = (
        Port("", "", 0, 1),
        Port("_side", "", -1, 1),
        Port("_count", "", -1, _HALF_CYCLES),
        Port("_age", "s", low=0),
        Port("_warnings", low=0),
    )


@component_kernel
def _time_weighted_error(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation == SETTLE:
        return 0
    error, setpoint, restart, dead_zone, weight = inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]
    if abs(setpoint - state[0]) > restart:
        state[0], state[1] = setpoint, 0.0
    outputs[0] += (state[1] + frame.step / 2) * max(abs(error) - dead_zone, 0.0) * weight * frame.step
    state[1] += frame.step
    return 0


class TimeWeightedError(Meter):
    """∫ t × |error| beyond `dead_zone` × weight dt, where t restarts once the set point has moved by `restart`."""

    kernel = _time_weighted_error
    state_count = 2
    inputs = (
        Port("error"),
        Port("setpoint"),
        Port("restart", low=0, default=0),
        Port("dead_zone", low=0, default=0),
        Port("weight", default=1),
    )
