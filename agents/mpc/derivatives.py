"""How each stage of a plan answers small changes of its states and actions. Every change is a lane."""

import numpy as np

from agents.mpc.model import Model
from agents.mpc.predictor import Predictor, Situation, perturbations
from agents.mpc.quadratic import Linearised

_GRADIENT_STEP, _CURVATURE_STEP = 0.01, 0.1  # of an action's range
_MAX_GROUPS = 6


class Derivatives:
    """Around a plan: the `states` as each stage starts, and its actions' `shares`."""

    def __init__(self, model: Model, stages: int, hold: int) -> None:
        self._model, self._stages, self._hold = model, stages, hold
        self._probes: dict[int, Predictor] = {}

    def _probe(
        self, situation: Situation, states: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Runs each stage from several states and actions, which are (stages, probes, ...).

        Returns the states at its end, the bands' signals and the cost, with the same two axes first.
        """
        count, actions = shares.shape[1], self._model.range.at_share(shares)
        lanes = self._probes[count] = self._probes.get(count) or Predictor(self._model, count)
        ends, readings = np.empty(states.shape), np.empty((self._stages, self._hold, *lanes.readings.shape))
        for step, sources in enumerate(situation.sources):
            stage, held = divmod(step, self._hold)
            lanes.actions[:], lanes.sources[:] = actions[stage], sources
            if not step:
                lanes.start(situation.time, states[0])
            elif held:
                lanes.move_states(ends[stage] + situation.drift)
            else:
                lanes.move_states(states[stage])
                lanes.system.refresh()
            lanes.system.step()
            ends[stage], readings[stage, held] = lanes.read_states(), lanes.readings
        signals = readings[..., lanes.signals].transpose(0, 2, 1, 3).reshape(self._stages, count, -1)
        return ends, signals, np.diff(lanes.cost(readings[:, -1]), axis=0, prepend=0)

    def linearise(
        self, situation: Situation, states: np.ndarray, shares: np.ndarray, curvature: np.ndarray
    ) -> Linearised:
        count, actions = states.shape[1], shares.shape[1]
        state_steps = perturbations(np.abs(states).max(axis=0))
        action_steps = np.where(shares < 0.5, _GRADIENT_STEP, -_GRADIENT_STEP)
        free = count * (self._stages > 1)  # the first stage's states are given
        picks = np.eye(1 + free + actions)
        from_states = states[:, None] + np.pad(picks[:, 1 : 1 + free], ((0, 0), (0, count - free))) * state_steps
        with_shares = shares[:, None] + picks[:, 1 + free :] * action_steps[:, None]
        ends, signals, costs = self._probe(situation, from_states, with_shares)
        steps = np.hstack([np.ones((self._stages, free)), action_steps])
        dynamics, jacobian = (
            (values[:, 1:] - values[:, :1]).transpose(0, 2, 1) / steps[:, None]
            for values in ((ends / state_steps)[..., :free], signals)
        )
        gradient = (costs[:, 1:] - costs[:, :1]) / steps
        gradient[:, free:] -= action_steps / 2 * np.diagonal(curvature, axis1=1, axis2=2)
        # From perturbations to units in which no action moves a state by much more than 1, whatever its own unit.
        units = np.maximum(np.abs(dynamics[..., free:]).max(axis=(0, 2)), 1)
        columns = np.append(units, np.ones(actions))
        return Linearised(dynamics / units[:, None] * columns, jacobian * columns, gradient * columns, curvature)

    def curvature(self, situation: Situation, states: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Of each stage's cost in its actions, made convex.

        Each action is paired with itself and with a few groups of actions, since all pairs would be too many. The
        rest follows by Nyström's approximation, which is exact for few actions, or for a cost of a few totals.
        """
        count = shares.shape[1]
        units = np.eye(count)
        groups = np.array([part.sum(axis=0) for part in np.array_split(units, min(count, _MAX_GROUPS))])
        partners = np.concatenate([np.broadcast_to(groups, (count, *groups.shape)), units[:, None]], axis=1)
        corners = np.stack(np.broadcast_arrays(units[:, None] + partners, 0.0, units[:, None], partners))
        picks, places = np.unique(corners.reshape(-1, count), axis=0, return_inverse=True)
        steps = np.where(shares < 0.5, _CURVATURE_STEP, -_CURVATURE_STEP)
        from_states = np.repeat(states[:, None], len(picks), axis=1)
        *_, costs = self._probe(situation, from_states, shares[:, None] + picks * steps[:, None])
        both, neither, own, partner = costs[:, places.reshape(corners.shape[:-1])].swapaxes(0, 1)
        bends = np.nan_to_num(both + neither - own - partner)
        mixed = bends[..., :-1]
        measured = mixed @ np.linalg.pinv(groups @ mixed, rcond=1e-3, hermitian=True) @ mixed.transpose(0, 2, 1)
        measured[:, range(count), range(count)] = bends[..., -1]
        values, vectors = np.linalg.eigh(measured / (steps[:, None] * steps[..., None]))
        return vectors * np.abs(values)[:, None] @ vectors.transpose(0, 2, 1)

    def close(self) -> None:
        for predictor in self._probes.values():
            predictor.close()
