"""An occupant who remembers dim light, and turns the lamps back up when it gets too dark."""

import math

from cosim.base.ports import Port
from cosim.master.component import Component
from cosim.native.frames import SETTLE, component_kernel, draw_uniform
from cosim.native.memory import Pointer, Record

FULL_SIGNAL = 90.0  # the paper's scale of light


@component_kernel
def _occupant(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    illuminance, present, forgetting, full = inputs[0], inputs[1], inputs[2], inputs[3]
    threshold, irritation, spread = inputs[4], inputs[5], inputs[6]
    outputs[0] = 0.0
    if frame.operation == SETTLE:
        state[0], outputs[1] = FULL_SIGNAL, threshold
    # The illuminance is that of the step just ended, and so must be the presence that goes with it.
    elif state[1] > 0:
        signal = FULL_SIGNAL * min(illuminance / full, 1.0)
        state[0] += forgetting * (signal - state[0])
        outputs[1] = sensitivity = threshold + irritation * (FULL_SIGNAL - state[0])
        outputs[0] = draw_uniform(frame) * (1 + math.exp((signal - sensitivity) / spread)) < 1
    state[1] = 0.0 if frame.operation == SETTLE else present
    return 0


class Occupant(Component):
    """Gives 1 in a step with an intervention, else 0, and `<name>_sensitivity`: the signal at which the odds are even.

    The signal s is 90 at the illuminance `full`. The memory h moves by forgetting × (s − h) each step, the
    sensitivity is m = threshold + irritation × (90 − h), and an intervention's chance is sigmoid((m − s) / spread).
    """

    kernel = _occupant
    elementwise = True
    state_count = 2
    inputs = (
        Port("illuminance", "lx"),
        Port("present", low=0, high=1, default=1),
        Port("forgetting", low=0, high=1, default=0.35),
        Port("full", "lx", low=1, default=500),
        Port("threshold", default=35),
        Port("irritation", default=0.25),
        Port("spread", low=1e-9, default=4),
    )
    outputs = (Port("", low=0, high=1), Port("_sensitivity"))
