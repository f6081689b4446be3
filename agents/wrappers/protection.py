"""Trying each action on a model first, and correcting those that it finds unsafe."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import FiniteFloat, NonNegativeFloat

from agents.mpc.model import Model
from agents.mpc.observer import Observer
from agents.mpc.planner import Planner
from agents.mpc.safety_filter import CAUTION, SafetyFilter
from agents.wrappers.terms import CORRECTION, AddedTerm, RealPlantOnly, require_unprotected
from cosim.base.errors import InputError
from cosim.base.settings import Share
from cosim.environment.protocols import Lanes, Step

_BLEND_ITERATIONS = 3


class Protection(AddedTerm, RealPlantOnly):
    """An action is unsafe if the model ends the step more than `violation` outside the reward's bands, summed over
    their elements, or with a reward below `reward`. The settings of the model are those of `Mpc` and `SafetyFilter`.

    `nearest` makes the smallest correction that keeps the bands. `blend` keeps the share `keep` of the action and
    takes the rest from one-step MPC: equation 10 of Zhao et al. The size of a correction, in shares of the actions'
    ranges, is the reward term `correction`, with this `weight`.
    """

    remembers = tuple(f"_observer.{name}" for name in Observer.remembers)

    def __init__(
        self,
        env: Lanes,
        mode: Literal["nearest", "blend"] = "nearest",
        violation: NonNegativeFloat | None = None,
        reward: FiniteFloat | None = None,
        keep: Share = 0.5,
        weight: FiniteFloat = 0.0,
        fidelity: str | None = None,
        set: Mapping[str, Any] | None = None,
        margin: NonNegativeFloat = 0.0,
        caution: NonNegativeFloat = CAUTION,
        correction: Share = 0.5,
        measured: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(env, CORRECTION, weight)
        require_unprotected(env)
        model = Model(env, fidelity, set, measured)
        if reward is not None and (mode == "nearest" or violation is not None):
            raise InputError('a threshold on the `reward` needs mode = "blend", and no `violation`.')
        if reward is None:
            model.require_bands()
        self._model, self._keep, self._max_violation, self._min_reward = model, keep, violation or 0.0, reward
        self._filter = SafetyFilter(model, correction, margin, caution)
        self._observer = self._filter.observer
        self._planner = Planner(self._observer, 1, 1) if mode == "blend" else None
        self._margin = margin
        self._untouched = np.zeros(env.num_envs)
        self._untouched.flags.writeable = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        self._observer.start(observations, (options or {}).get("reset_mask"))
        return observations, info

    def _unsafe_lanes(self, actions: np.ndarray) -> np.ndarray | None:
        safety_filter, shadow = self._filter, self._observer.shadow
        if self._min_reward is None:
            limit = self._max_violation
            return safety_filter.lanes_beyond(limit) if safety_filter.trial(actions) > limit else None
        before = shadow.cost(shadow.readings)
        safety_filter.trial(actions)
        discomfort = np.vecdot(safety_filter.excess() ** (1 + shadow.squared), shadow.penalties(shadow.readings))
        lanes = np.flatnonzero(before - shadow.cost(shadow.readings) - discomfort < self._min_reward)
        return lanes if len(lanes) else None

    def _corrected(self, actions: np.ndarray, lanes: np.ndarray) -> np.ndarray:
        if not (planner := self._planner):
            return self._filter.nearest(actions, lanes)
        blended = actions.copy()
        for lane in lanes:
            start = planner.new_plan(self._model.range.share_of(actions[lane]).clip(0, 1))
            situation = self._observer.situation(lane, self._observer.forecasts.expected(lane, 1))
            situation = replace(situation, margins=self._margin)
            best = planner.improve(situation, start, np.arange(2), _BLEND_ITERATIONS).shares[0]
            blended[lane] = self._keep * actions[lane] + (1 - self._keep) * self._model.range.at_share(best)
        self._observer.predict(blended, again=True)
        return blended

    def step(self, actions: np.ndarray) -> Step:
        proposed = applied = np.array(actions, dtype=float)
        if proposed.shape != self._observer.shadow.actions.shape:
            return self.env.step(actions)  # which refuses them
        protected = size = self._untouched
        if (unsafe := self._unsafe_lanes(proposed)) is not None:
            applied, protected = self._corrected(proposed, unsafe), protected.copy()
            protected[unsafe] = 1
            size = self._model.range.distance(applied, proposed)
        observations, rewards, terminated, truncated, info = self.env.step(applied)
        self._observer.update(observations)
        info["proposed_action"], info["applied_action"] = proposed, applied
        info["protected"], info[CORRECTION] = protected, size
        return observations, rewards if unsafe is None else rewards + self.weight * size, terminated, truncated, info

    def close(self, **options: Any) -> None:
        self._filter.close()
        if self._planner:
            self._planner.close()
        super().close(**options)
