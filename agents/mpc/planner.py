"""Improving a plan by sequential quadratic programming. Every candidate is a lane."""

from dataclasses import dataclass, replace

import numpy as np

from agents.mpc.derivatives import Derivatives
from agents.mpc.model import Model
from agents.mpc.predictor import Predictor, Situation
from agents.mpc.quadratic import Limits, QuadraticProgram
from cosim.base.errors import InputError

MAX_VALUES = 50_000_000  # in the derivatives of one plan
_CURVATURE_LIFE = 4  # plans
_STEP_LENGTHS = np.array([1, 0.6, 0.3, 0.1])[:, None, None]
_SETTLED = 1e-3  # the relative gain at which a plan is good enough


@dataclass(frozen=True)
class Plan:
    shares: np.ndarray  # (stages, actions), from 0 to 1 over each action's range
    curvature: np.ndarray  # of each stage's cost; it only speeds the search, so an old one will do
    age: float = np.inf  # of the curvature
    cost: float = np.inf
    failed: bool = False

    def shifted(self) -> "Plan":
        """The warm start for one stage later."""
        later = np.minimum(np.arange(len(self.shares)) + 1, len(self.shares) - 1)
        return Plan(self.shares[later], self.curvature[later], self.age + 1)


@dataclass(frozen=True)
class _Rollout:
    shares: np.ndarray
    states: np.ndarray  # as each stage starts
    signals: np.ndarray
    limits: Limits
    cost: float
    first_signals: np.ndarray  # of the first candidate, best or not


class Planner:
    """Plans `stages` actions, each held for `hold` control steps, and keeps `margin` inside every band."""

    def __init__(self, model: Model, stages: int, hold: int = 1, margin: float = 0.0) -> None:
        self.model, self.stages, self.hold, self._margin = model, stages, hold, margin
        self._candidates = candidates = Predictor(model, len(_STEP_LENGTHS))
        actions, states = len(model.actions), len(candidates.state_names)
        if stages * (states + actions) * (states + actions + hold * candidates.signals.stop) > MAX_VALUES:
            self._candidates.close()
            raise InputError(f"a plan of {stages:,} steps is too large. Shorten it, or lengthen its step.")
        self._derivatives = Derivatives(model, stages, hold)

    def new_plan(self, shares: np.ndarray | float = 0.5) -> Plan:
        count = len(self.model.actions)
        return Plan(np.zeros((self.stages, count)) + shares, np.zeros((self.stages, count, count)))

    def improve(self, situation: Situation, plan: Plan, iterations: int, settled: float = _SETTLED) -> Plan:
        """The plan that costs least. One is only ever replaced by another that the model itself finds better."""
        levels = np.linspace(0, 1, len(_STEP_LENGTHS) - 1)
        best = self._best_of(situation, np.stack([plan.shares, *(0 * plan.shares + level for level in levels)]))
        if best is None:
            return replace(plan, failed=True)
        radius, linear = 1.0, None
        if plan.age >= min(_CURVATURE_LIFE, self.stages):
            plan = replace(plan, curvature=self._derivatives.curvature(situation, best.states, best.shares), age=0)
        for _ in range(iterations):
            linear = linear or self._derivatives.linearise(situation, best.states, best.shares, plan.curvature)
            room = np.maximum(-best.shares, -radius), np.minimum(1 - best.shares, radius)
            usable = all(np.isfinite(array).all() for array in vars(linear).values())
            program = QuadraticProgram(linear, best.limits, *room) if usable else None
            if not program or (change := program.solve(best.signals)) is None:
                return replace(plan, shares=best.shares, cost=best.cost, failed=True)
            promised, size = best.limits.cost(best.signals) - program.expected_cost(), np.abs(change).max()
            enough = settled * abs(best.cost)
            found = self._line_search(situation, best, program, change, enough)
            moved, gain = np.abs(found.shares - best.shares).max(), best.cost - found.cost
            if gain > 0:
                best, linear = found, None
            if promised < enough or size < 1e-4:
                break
            radius = 2 * radius if gain > promised / 2 else max(moved * (gain > 0), size / 10)
        return replace(plan, shares=best.shares, cost=best.cost)

    def _line_search(
        self,
        situation: Situation,
        around: _Rollout,
        program: QuadraticProgram,
        change: np.ndarray,
        enough: float,
    ) -> _Rollout:
        """The best plan along `change`, and along a second one if the signals curve away from the linear model."""
        found = self._best_of(situation, np.clip(around.shares + _STEP_LENGTHS * change, 0, 1))
        if found is None:
            return around
        expected = program.expected_change()
        residual = around.limits.cost(found.first_signals) - around.limits.cost(around.signals + expected)
        if not residual > enough / 10 or (second := program.solve(found.first_signals - expected)) is None:
            return found
        again = self._best_of(situation, np.clip(around.shares + _STEP_LENGTHS * second, 0, 1))
        return again if again and again.cost < found.cost else found

    def _best_of(self, situation: Situation, shares: np.ndarray) -> _Rollout | None:
        lanes, actions = self._candidates, self.model.range.at_share(shares)
        steps, count = len(situation.sources), len(shares)
        readings = np.empty((count, steps, lanes.readings.shape[1]))
        states = np.empty((count, steps + 1, len(situation.states)))
        lanes.actions[:], lanes.sources[:], states[:, 0] = actions[:, 0], situation.sources[0], situation.states
        lanes.start(situation.time, states[:, 0])
        drifts = bool(np.any(situation.drift))
        for step in range(steps):
            lanes.actions[:], lanes.sources[:] = actions[:, step // self.hold], situation.sources[step]
            lanes.system.step()
            readings[:, step], states[:, step + 1] = lanes.readings, lanes.read_states() + situation.drift
            if drifts:
                lanes.move_states(states[:, step + 1])
        signals = (readings[..., lanes.signals] + situation.signal_drift).reshape(count, self.stages, -1)
        healthy = np.flatnonzero(~lanes.system.failed)
        if not len(healthy):
            return None
        limits = self._limits(readings[healthy[0]])
        costs = lanes.cost(readings[:, -1]) + limits.cost(signals)
        lane = healthy[costs[healthy].argmin()]
        return _Rollout(shares[lane], states[lane, : -1 : self.hold], signals[lane], limits, costs[lane], signals[0])

    def _limits(self, readings: np.ndarray) -> Limits:
        """The end of one step is the start of the next, so both steps' limits hold there, if they can."""
        lanes = self._candidates
        lower, upper, penalty = readings[:, lanes.lower], readings[:, lanes.upper], lanes.penalties(readings)
        later = np.minimum(np.arange(len(readings)) + 1, len(readings) - 1)
        counts = penalty[later] > 0
        lower, upper = (
            np.where(counts, np.clip(lower[later], lower, upper), lower),
            np.where(counts, np.clip(upper[later], lower, upper), upper),
        )
        margin = np.minimum(self._margin, (upper - lower) / 2)
        parts = (lower + margin, upper - margin, penalty, np.broadcast_to(lanes.squared, penalty.shape))
        return Limits(*(part.reshape(self.stages, -1) for part in parts))

    def close(self) -> None:
        self._candidates.close()
        self._derivatives.close()
