"""A backend from outside the package: one room, stepped exactly, with no FMU."""

import math

import numpy as np

from cosim import Port
from cosim.master.callback import CalledBack
from cosim.master.plant import PlantComponent
from cosim.native.frames import RESET, STEP


class Room(CalledBack, PlantComponent):
    inputs = (Port("heating", low=0, high=1),)
    outputs = (Port("temperature", "degC"),)
    state_names = ("temperature",)
    can_move_states = can_rewind = True

    def __init__(self, request):
        self.label, self.outdoor = request.name, request.parameters.get("outdoor", 0)

    def follows(self, output, source):
        return False

    def open(self, placement):
        super().open(placement)
        self.states, self.starts = np.zeros((2, placement.lanes, 1))

    def before_reset(self, lanes, parameters):
        super().before_reset(lanes, parameters)
        self.starts[lanes] = 20

    def give_states(self, lanes, states):
        self.starts[lanes, 0] = states["temperature"]

    def read_states(self):
        return self.states.copy()

    def move_states(self, states):
        self.states[:] = states

    def operate(self, frame, inputs, outputs):
        state = self.states[frame["lane"]]
        if frame["operation"] == RESET:
            state[:] = self.starts[frame["lane"]]
        elif frame["operation"] == STEP:
            state += (self.outdoor + 30 * inputs[0] - state) * -math.expm1(-frame["step"] / 7200)
        outputs[:] = state
