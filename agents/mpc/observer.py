"""Keeping a model's states in step with the real plant, from the agent's observations alone."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numba
import numpy as np

from agents.mpc.forecasts import Forecasts
from agents.mpc.model import Model
from agents.mpc.predictor import Predictor, Situation, perturbations
from cosim.base.errors import InputError
from cosim.base.ports import positions

_FORGETTING = 0.5 ** (1 / 48)  # of the largest error, after each step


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
    drift: np.ndarray,
    errors: np.ndarray,
    share: float,
    gain: np.ndarray,
    observations: np.ndarray,
    readings: np.ndarray,
    columns: np.ndarray,
) -> None:
    count = states.shape[1]
    change = np.empty(gain.shape[1])
    for lane in range(len(states)):
        change[:] = 0
        for output in range(len(gain)):
            error = observations[lane, columns[0, output]] - readings[lane, columns[1, output]]
            for column in range(len(change)):
                change[column] += error * gain[output, column]
        for state in range(count):
            states[lane, state] += change[state]
            drift[lane, state] += share * (change[state] - drift[lane, state])
        for band in range(errors.shape[2]):
            residual = change[count + band] - errors[0, lane, band]
            errors[0, lane, band] += share * residual
            errors[1, lane, band] = max(abs(residual), _FORGETTING * errors[1, lane, band])


class Observer:
    """Runs the model beside the plant, and after each step makes the least change of state that fits the outputs.

    A share `correction` of that change is added to `drift`, which all predictions add at each step from then on.
    `measured` gives the observation for each output; by default, observed outputs stand for themselves.

    For each lane and band, `errors[0]` is what the drift adds to the signal, and `errors[1]` the largest error that
    was left in spite of it, halved for each 48 steps since. That one outlasts a reset.
    """

    remembers = ("states", "drift", "errors_by_lane", "shadow.system")

    def __init__(
        self, model: Model, measured: Mapping[str, str] | None, correction: float, known: Sequence[str] = ()
    ) -> None:
        self._model, self._forecasts, self._correction, env = model, Forecasts(model, known), correction, model.env
        self._outputs = dict(measured or {name: name for name in _observed_outputs(model)})
        missing = "measured: there is no observation"
        self._observed = np.array(
            [place for name in self._outputs.values() for place in positions(env.observation_names, name, missing)], int
        )
        self.shadow = shadow = Predictor(model, env.num_envs, list(self._outputs), keep_going=False)
        if len(self._observed) != shadow.measured.stop - shadow.measured.start:
            raise InputError("measured: each output needs an observation with as many elements.")
        self.states, self.drift = np.zeros((2, env.num_envs, len(shadow.state_names)))
        self.errors = np.zeros((2, env.num_envs, shadow.signals.stop))
        self.errors_by_lane = self.errors.swapaxes(0, 1)
        self._columns = np.array([self._observed, np.arange(shadow.measured.start, shadow.measured.stop)])
        self._real_values, self._calibrated = env.system.storage.values, False

    def _calibrate(self) -> None:
        """Finds how the measured outputs and the bands' signals follow each state at one instant."""
        shadow, first = self.shadow, self.shadow.read_states()[0]
        changes = np.diag(perturbations(first))
        with closing(Predictor(self._model, len(first) + 1, list(self._outputs), keep_going=False)) as probe:
            probe.system.drive[:] = shadow.system.drive[0]
            probe.start(shadow.system.times[0], np.vstack([first, first + changes]))
            readings = probe.readings[:, : shadow.measured.stop]
            effects = (readings[1:] - readings[0]) / perturbations(first)[:, None]
        if effects[:, shadow.signals].any() and not effects[:, shadow.measured].any():
            raise InputError(
                "no observation shows the model's state. Observe an output of the plant, "
                'or name its sensor, as in measured = { zone_temperature = "sensor" }.'
            )
        self._to_states = np.linalg.pinv(effects[:, shadow.measured], rcond=1e-6)
        self._gain, self._calibrated = np.hstack([self._to_states, self._to_states @ effects[:, shadow.signals]]), True

    def start(self, observations: np.ndarray, lanes: np.ndarray | None = None) -> None:
        """After a reset of `lanes`. What is not measured starts as the model would start it."""
        shadow, chosen = self.shadow, self.shadow.system.lane_numbers(lanes)
        shadow.actions[:], shadow.sources[:] = self._model.env.system.drive, self._forecasts.present()
        shadow.start(self._model.env.system.times[chosen], lanes=chosen)
        if not self._calibrated:
            self._calibrate()
        errors = observations[:, self._observed] - shadow.readings[:, shadow.measured]
        self.states[chosen] = (shadow.read_states() + errors @ self._to_states)[chosen]
        self.drift[chosen] = self.errors[0, chosen] = 0

    def predict(self, actions: np.ndarray, again: bool = False) -> None:
        """Takes the coming step in the model, without the drift. `again` if it has been taken with other actions."""
        shadow = self.shadow
        _set_drive(shadow.system.drive, actions, self._real_values, self._forecasts.columns)
        if again:
            shadow.start(self._model.env.system.times, self.states)
        else:
            shadow.move_states(self.states)
        shadow.system.step()

    def update(self, observations: np.ndarray) -> None:
        """After the plant has taken the step that was last predicted."""
        self.states, readings = self.shadow.read_states(), self.shadow.readings
        _correct(
            self.states, self.drift, self.errors, self._correction, self._gain, observations, readings, self._columns
        )

    def run_free(self) -> None:
        """In place of `update`: takes the prediction for the truth."""
        self.states = self.shadow.read_states()

    def situation(self, lane: int, steps: int) -> Situation:
        time, sources = self._model.env.system.times[lane], self._forecasts.expected(lane, steps)
        return Situation(time, self.states[lane], sources, self.drift[lane], self.errors[0, lane])

    def close(self) -> None:
        self.shadow.close()
        self._forecasts.close()


def _observed_outputs(model: Model) -> list[str]:
    """An output that jumps with an input says nothing sure of the states."""
    names = []
    for signal in model.env.assembly.observations:
        name = model.real.name_of(signal)
        if signal.node in model.scenario.plants and name in model.env.observation_names:
            plant = model.real.nodes[signal.node].component
            if not (signal.port.hidden or any(plant.follows(signal.port, port) for port in plant.inputs)):
                names.append(name)
    return names
