"""Keeping a model's states in step with the real plant, from the agent's observations alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import cast

import numba
import numpy as np

from agents.mpc.forecasts import Forecasts
from agents.mpc.linear_model import STEPS, LinearModel
from agents.mpc.model import Model, Quality
from agents.mpc.predictor import Memory, Predictor, Situation
from agents.mpc.probes import Probes
from cosim.base.errors import InputError
from cosim.base.ports import positions
from cosim.components.energy import PeakMeter
from cosim.components.signals import Noise

FORGETTING = 0.5 ** (1 / 48)  # of the largest error, after each step


# A protector runs these at every step, where NumPy's calls would cost several times the plant's own step.
@numba.njit(cache=True)
def _set_drive(drive: np.ndarray, actions: np.ndarray, values: np.ndarray, columns: np.ndarray) -> None:
    count = actions.shape[1]
    for lane in range(len(drive)):
        for index in range(drive.shape[1]):
            drive[lane, index] = actions[lane, index] if index < count else values[lane, columns[index - count]]


@numba.njit(cache=True)
def _correct(
    states: np.ndarray,
    bias: np.ndarray,
    errors: np.ndarray,
    share: float,
    gain: np.ndarray,
    observations: np.ndarray,
    readings: np.ndarray,
    columns: np.ndarray,
) -> None:
    """A row of `gain` holds what an output's error does to the states, to the bands' signals and to the outputs."""
    count, bands = states.shape[1], errors.shape[2]
    change = np.empty(gain.shape[1])
    for lane in range(len(states)):
        change[:] = 0
        for output in range(len(gain)):
            error = observations[lane, columns[0, output]] - readings[lane, columns[1, output]]
            for column in range(len(change)):
                change[column] += error * gain[output, column]
        for state in range(count):
            states[lane, state] += change[state]
        for band in range(bands):
            residual = change[count + band] - errors[0, lane, band]
            errors[0, lane, band] += share * residual
            errors[1, lane, band] = max(abs(residual), FORGETTING * errors[1, lane, band])
        for output in range(len(gain)):
            bias[lane, output] += share * (change[count + bands + output] - bias[lane, output])


class Observer:
    """Runs the model beside the plant, and after each step corrects its states by a Kalman filter. One with
    foresight is given the true states instead.

    A share `correction` of each output's error goes into its `bias`, which predictions add at each step as it fades.
    For each lane and band, `errors[0]` is what the bias adds to the signal, and `errors[1]` the largest error that
    was left in spite of it, halved for each 48 steps since. That one outlasts a reset.
    """

    remembers = ("states", "bias", "errors_by_lane", "shadow.system")

    def __init__(self, model: Model, correction: float, known: Sequence[str] = (), quality: Quality = "medium") -> None:
        self.model, self._correction, env = model, correction, model.env
        missing = "measured: there is no observation"
        self._observed = np.array(
            [place for name in model.measured.values() for place in positions(env.observation_names, name, missing)],
            int,
        )
        self.shadow = shadow = Predictor(model, env.num_envs, keep_going=False)
        if len(self._observed) != shadow.measured.stop - shadow.measured.start:
            raise InputError("measured: each output needs an observation with as many elements.")
        self.forecasts = Forecasts(model, known, quality)
        self.probes = Probes(model, all(plant.can_clone for plant in shadow.plants))
        self.states, self.bias = (
            np.zeros((env.num_envs, shadow.state_count)),
            np.zeros((env.num_envs, len(self._observed))),
        )
        self.errors = np.zeros((2, env.num_envs, shadow.signals.stop))
        self.errors_by_lane = self.errors.swapaxes(0, 1)
        self._columns = np.array([self._observed, np.arange(shadow.measured.start, shadow.measured.stop)])
        self._real_values, self._loops = env.system.storage.values, [env.system.storage.states[n] for n in model.loops]
        self._memory: Memory = None  # before the step that was last predicted
        self._has_memory, self._linear = False, list[LinearModel]()

    @property
    def linear(self) -> LinearModel:
        return self._linear[0]

    def _calibrate(self) -> None:
        shadow, self._has_memory = self.shadow, self.shadow.memory(0) is not None
        linear = LinearModel(self.probes, self._present(0, self.forecasts.expected(0, STEPS)))
        outputs, to_states = linear.outputs[: shadow.measured.stop], linear.units[:, None]
        if outputs[shadow.signals].any() and not (outputs[shadow.measured].any() or self.model.foresight):
            raise InputError(
                "no observation shows the model's state. Observe an output of the plant, "
                'or name its sensor, as in measured = { zone_temperature = "sensor" }.'
            )
        gain = linear.gain([*map(self._deviation, self._observed)])
        shown = outputs @ linear.least_change @ outputs[shadow.measured] @ gain
        self._gain, self._to_states = np.vstack([to_states * gain, shown]).T.copy(), (to_states * linear.least_change).T
        self._linear, self._drift = [linear], cache(linear.drift)

    def _deviation(self, observation: int) -> float:
        """Of a sensor, where the scenario states it."""
        assembly = self.model.env.assembly
        sensors = assembly.observations[observation : observation + 1]
        nodes = [own.node for own in sensors if own.node in assembly.network.nodes]
        noisy = [name for name in nodes if isinstance(assembly.network.nodes[name].component, Noise)]
        wires = [assembly.network.wires_by_copy(name)[0]["deviation"] for name in noisy]
        return sum((wire.source.port.default or 0.0) * wire.scale for wire in wires)

    def start(self, observations: np.ndarray, lanes: np.ndarray | None = None) -> None:
        """After a reset of `lanes`. What is not measured starts as the model would start it."""
        shadow, model, chosen = self.shadow, self.model, self.shadow.system.lane_numbers(lanes)
        shadow.actions[:], shadow.sources[:] = [port.default for port in model.actions], self.forecasts.present()
        shadow.begin(model.env.system.times[chosen], chosen, model.true_parameters(shadow.system.network, chosen))
        self.states[chosen] = shadow.read_states()[chosen]
        if not self._linear:
            self._calibrate()
        errors = observations[:, self._observed] - shadow.readings[:, shadow.measured]
        self.states[chosen] += (errors @ self._to_states)[chosen]
        self.bias[chosen] = self.errors[0, chosen] = 0
        self._take_known()

    def _take_known(self) -> None:
        """A controller can read its own loops."""
        if self.model.foresight:
            true = [self.model.env.system.read_states(plant.name) for plant in self.shadow.plants]
            self.states = np.hstack([*true, *self._loops])
        elif self._loops:
            self.states[:, self.shadow.loop_states] = np.hstack(self._loops)

    def predict(self, actions: np.ndarray, again: bool = False) -> None:
        """Takes the coming step in the model, without the bias. `again` if it has been taken with other actions."""
        shadow = self.shadow
        _set_drive(shadow.system.drive, actions, self._real_values, self.forecasts.columns)
        if again:
            shadow.start(self.model.env.system.times, self.states, [self._memory])
        else:
            self._memory = shadow.memory() if self._has_memory else None
            shadow.move_states(self.states)
        shadow.system.step()

    def update(self, observations: np.ndarray) -> None:
        """After the plant has taken the step that was last predicted."""
        self.states, readings = self.shadow.read_states(), self.shadow.readings
        _correct(
            self.states, self.bias, self.errors, self._correction, self._gain, observations, readings, self._columns
        )
        self._take_known()

    def run_free(self) -> None:
        """In place of `update`: takes the prediction for the truth."""
        self.states = self.shadow.read_states()

    def _present(self, lane: int, sources: np.ndarray) -> Situation:
        memory = self.shadow.memory(lane) if self._has_memory else None
        parameters = self.model.true_parameters(self.shadow.system.network, lane)
        return Situation(self.model.env.system.times[lane], self.states[lane], sources, memory, parameters=parameters)

    def situation(self, lane: int, sources: np.ndarray) -> Situation:
        drift = self._drift(1 << len(sources).bit_length())[: len(sources)] @ self.bias[lane]
        situation, real = self._present(lane, sources), self.model.env.system
        peaks = np.zeros((2, len(self.model.peaks)))
        for place, name in enumerate(self.model.peaks):
            meter = cast(PeakMeter, self.model.env.assembly.meters[name])
            level, price = meter.standing(real.read(name)[lane, 0], real.storage.states[name][lane], situation.time)
            peaks[:, place] = level, price * max(-self.model.weights[name], 0)
        return replace(situation, drift=drift, peaks=peaks)

    def close(self) -> None:
        self.shadow.close()
        self.probes.close()
        self.forecasts.close()
