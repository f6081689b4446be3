"""Trying each action on a model first, and correcting those that it finds unsafe."""

from collections.abc import Mapping
from typing import Any, Literal

import numba
import numpy as np
from pydantic import FiniteFloat, NonNegativeFloat

from agents.mpc.controllers import Share
from agents.mpc.forecasts import Forecasts
from agents.mpc.model import Model
from agents.mpc.observer import Observer
from agents.mpc.planner import Planner
from agents.wrappers.penalty import CORRECTION, AddedTerm
from cosim.environment.lanes import Step
from cosim.errors import InputError

_BLEND_ITERATIONS = 3


@numba.njit(cache=True)
def _violations(
    readings: np.ndarray, drift: np.ndarray, to_signals: np.ndarray, lower: int, margin: float, excess: np.ndarray
) -> float:
    """Fills `excess` for each lane and band, and returns the largest sum of a lane. Limits start at column `lower`."""
    count, largest = excess.shape[1], 0.0
    for lane in range(len(excess)):
        total = 0.0
        for band in range(count):
            signal = readings[lane, band]
            for state in range(len(to_signals)):
                signal += drift[lane, state] * to_signals[state, band]
            low, high = readings[lane, lower + band], readings[lane, lower + count + band]
            outside = max(low - signal, signal - high) + min(margin, (high - low) / 2)
            excess[lane, band] = max(outside, 0.0) if readings[lane, lower + 2 * count + band] > 0 else 0.0
            total += excess[lane, band]
        largest = max(largest, total)
    return largest


class Protection(AddedTerm):
    """An action is unsafe if the model ends the step more than `violation` outside the reward's bands, summed over
    their elements, or with a reward below `reward`. The settings of the model are those of `Mpc`.

    `nearest` makes the smallest correction that keeps the bands. `blend` keeps the share `keep` of the action and
    takes the rest from one-step MPC: equation 10 of Zhao et al. The size of a correction, in shares of the actions'
    ranges, is the reward term `correction`, with this `weight`.
    """

    real_plant_only = True

    def __init__(
        self,
        env: Any,
        mode: Literal["nearest", "blend"] = "nearest",
        violation: NonNegativeFloat | None = None,
        reward: FiniteFloat | None = None,
        keep: Share = 0.5,
        weight: FiniteFloat = 0.0,
        fidelity: str | None = None,
        set: Mapping[str, Any] | None = None,
        margin: NonNegativeFloat = 0.0,
        correction: Share = 0.5,
        measured: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(env, CORRECTION, weight)
        model = Model(env, fidelity, set)
        if reward is not None and (mode == "nearest" or violation is not None):
            raise InputError('a threshold on the `reward` needs mode = "blend", and no `violation`.')
        if reward is None and not model.bands:
            raise InputError(
                "there is no band to protect. Give a measure of kind 'discomfort' a weight under [reward]."
            )
        self._blends, self._keep, self._margin = mode == "blend", keep, margin
        self._most_violation, self._least_reward = violation or 0.0, reward
        self._forecasts = Forecasts(model)
        self._observer = Observer(model, self._forecasts, measured, correction)
        self._planner = Planner(model, 1, margin=margin)
        self._excess = np.zeros((env.num_envs, self._observer.shadow.signals.stop))
        self._untouched = np.zeros(env.num_envs)
        self._untouched.flags.writeable = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        self._observer.start(observations, (options or {}).get("reset_mask"))
        return observations, info

    def _unsafe_lanes(self, actions: np.ndarray) -> list[int]:
        observer, shadow, excess = self._observer, self._observer.shadow, self._excess
        before = 0.0 if self._least_reward is None else shadow.cost(shadow.readings)
        observer.predict(actions)
        readings = shadow.readings
        worst = _violations(readings, observer.drift, observer.to_signals, shadow.lower.start, self._margin, excess)
        if self._least_reward is None:
            most = self._most_violation
            return np.flatnonzero(excess.sum(axis=1) > most).tolist() if worst > most else []
        rewards = before - shadow.cost(readings) - np.vecdot(excess ** (1 + shadow.squared), shadow.penalties(readings))
        return np.flatnonzero(rewards < self._least_reward).tolist()

    def _corrected(self, lane: int, action: np.ndarray) -> np.ndarray:
        planner, situation = self._planner, self._observer.situation(lane, 1)
        shares = np.clip((action - planner.model.low) / (planner.model.high - planner.model.low), 0, 1)
        if not self._blends:
            return planner.actions(planner.nearest_safe(situation, shares).shares[0])
        best = planner.actions(planner.improve(situation, planner.new_plan(shares), _BLEND_ITERATIONS).shares[0])
        return self._keep * action + (1 - self._keep) * best

    def step(self, actions: np.ndarray) -> Step:
        proposed = applied = np.array(actions, dtype=float)
        if proposed.shape != self._observer.shadow.actions.shape:
            return self.env.step(actions)  # which refuses them
        protected = size = self._untouched
        if unsafe := self._unsafe_lanes(proposed):
            applied, protected, model = proposed.copy(), protected.copy(), self._planner.model
            for lane in unsafe:
                applied[lane], protected[lane] = self._corrected(lane, proposed[lane]), 1
            size = (np.abs(applied - proposed) / (model.high - model.low)).sum(axis=1)
            self._observer.predict(applied, again=True)
        observations, rewards, terminated, truncated, info = self.env.step(applied)
        self._observer.update(observations)
        info.update({"proposed_action": proposed, "applied_action": applied, "protected": protected, CORRECTION: size})
        return observations, rewards + self.weight * size if unsafe else rewards, terminated, truncated, info

    def close(self, **options: Any) -> None:
        for part in (self._planner, self._observer, self._forecasts):
            part.close()
        super().close(**options)
