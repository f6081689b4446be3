"""A household's day: two intervals at home, each with a comfort range, and a wider range in between."""

from cosim.base.durations import DAY, HOUR, YEAR
from cosim.base.ports import Port
from cosim.master.component import Component
from cosim.native.frames import component_kernel
from cosim.native.memory import Pointer, Record

PERIOD = DAY / 2  # each holds one interval at home, and is planned as it starts


@component_kernel
def _household(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    coolest, warmest, setback, cooling_from, cooling_until = inputs[4], inputs[5], inputs[6], inputs[7], inputs[8]
    hour, day = frame.time % DAY / HOUR, frame.time % YEAR / DAY
    start, end = (inputs[0], inputs[1]) if hour < 12 else (inputs[2], inputs[3])
    at_home = start <= hour < end
    if cooling_from <= cooling_until:
        cooling = cooling_from <= day < cooling_until
    else:
        cooling = not cooling_until <= day < cooling_from
    outputs[0] = at_home
    outputs[1] = coolest if at_home else coolest - setback
    outputs[2] = warmest if at_home else warmest + setback
    outputs[3] = cooling
    outputs[4] = warmest if cooling else coolest
    outputs[5] = start
    return 0


class Household(Component):
    """Times are hours of the day. `target` is the cheaper end of the comfort range, due at `interval_start`."""

    kernel = _household
    inputs = (
        Port("wake", "h", low=4, high=12, default=6.5),
        Port("leave", "h", low=4, high=11.5, default=8.5),
        Port("back", "h", low=16, high=24, default=17),
        Port("bed", "h", low=16, high=23.5, default=22.5),
        Port("coolest", "degC", low=10, high=35, default=20.5),
        Port("warmest", "degC", low=10, high=35, default=24.5),
        Port("setback", "ΔK", low=0, high=15, default=4),
        Port("cooling_from", low=0, high=365, default=120),
        Port("cooling_until", low=0, high=365, default=273),
    )
    outputs = (
        Port("occupancy", "1"),
        Port("lower", "degC"),
        Port("upper", "degC"),
        Port("cooling"),
        Port("target", "degC"),
        Port("interval_start", "h"),
    )
