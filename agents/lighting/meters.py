"""Meters for signals that are constant over each base step."""

from cosim.base.durations import HOUR
from cosim.base.ports import Port
from cosim.components.meters import Meter
from cosim.native.frames import SETTLE, component_kernel
from cosim.native.memory import Pointer, Record


@component_kernel
def _tally(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation != SETTLE:
        outputs[0] += inputs[0]
    return 0


class Tally(Meter):
    """The sum of a signal over the base steps, which counts events if it is 0 or 1."""

    kernel = _tally
    inputs = (Port("signal"),)


@component_kernel
def _consumption(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation != SETTLE:
        outputs[0] += inputs[0] * frame.step / (HOUR * inputs[1])
    return 0


class Consumption(Meter):
    """Energy in kWh over an area, from the power at the end of each base step: for a plant without a counter."""

    kernel = _consumption
    inputs = (Port("power", "kW"), Port("area", "m2", low=1e-12, default=1))
