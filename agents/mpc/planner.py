"""Improving a plan by sequential quadratic programming. Every derivative and every candidate is a lane."""

from dataclasses import dataclass, replace

import numpy as np

from agents.mpc.model import Model
from agents.mpc.predictor import Predictor, nudges
from agents.mpc.quadratic import Limits, Linearised, Programme
from cosim.errors import InputError

MOST_VALUES = 50_000_000  # in the derivatives of one plan
_CURVATURE_LIFE = 4  # plans
_SLOPE_NUDGE, _CURVATURE_NUDGE = 0.01, 0.1  # of an action's range
_STRIDES = np.array([1, 0.6, 0.3, 0.1])[:, None, None]
_SETTLED = 1e-3  # the relative gain at which a plan is good enough


@dataclass(frozen=True)
class Situation:
    time: float
    states: np.ndarray
    sources: np.ndarray  # (steps, sources)
    drift: np.ndarray | float = 0.0  # added to the states after each step
    signal_drift: np.ndarray | float = 0.0  # its effect on the bands' signals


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
        self._candidates = candidates = Predictor(model, len(_STRIDES))
        actions, states = len(model.actions), len(candidates.state_names)
        if stages * (states + actions) * (states + actions + hold * candidates.signals.stop) > MOST_VALUES:
            self._candidates.close()
            raise InputError(f"a plan of {stages:,} steps is too large. Shorten it, or lengthen its step.")
        self._probes: dict[int, Predictor] = {}

    def new_plan(self, shares: np.ndarray | float = 0.5) -> Plan:
        count = len(self.model.actions)
        return Plan(np.zeros((self.stages, count)) + shares, np.zeros((self.stages, count, count)))

    def improve(self, situation: Situation, plan: Plan, iterations: int, settled: float = _SETTLED) -> Plan:
        """The plan that costs least. One is only ever replaced by another that the model itself finds better."""
        levels = np.linspace(0, 1, len(_STRIDES) - 1)
        best = self._best_of(situation, np.stack([plan.shares, *(0 * plan.shares + level for level in levels)]))
        if best is None:
            return replace(plan, failed=True)
        radius, linear = 1.0, None
        if plan.age >= min(_CURVATURE_LIFE, self.stages):
            plan = replace(plan, curvature=self._curvature(situation, best), age=0)
        for _ in range(iterations):
            linear = linear or self._linearise(situation, best, plan.curvature)
            room = np.maximum(-best.shares, -radius), np.minimum(1 - best.shares, radius)
            usable = all(np.isfinite(array).all() for array in vars(linear).values())
            programme = Programme(linear, best.limits, *room) if usable else None
            if not programme or (change := programme.solve(best.signals)) is None:
                return replace(plan, shares=best.shares, cost=best.cost, failed=True)
            promised, size = best.limits.cost(best.signals) - programme.expected_cost(), np.abs(change).max()
            enough = settled * abs(best.cost)
            found = self._stride(situation, best, programme, change, enough)
            moved, gain = np.abs(found.shares - best.shares).max(), best.cost - found.cost
            if gain > 0:
                best, linear = found, None
            if promised < enough or size < 1e-4:
                break
            radius = 2 * radius if gain > promised / 2 else max(moved * (gain > 0), size / 10)
        return replace(plan, shares=best.shares, cost=best.cost)

    def _stride(
        self,
        situation: Situation,
        around: _Rollout,
        programme: Programme,
        change: np.ndarray,
        enough: float,
    ) -> _Rollout:
        """The best plan along `change`, and along a second one if the signals curve away from the linear model."""
        found = self._best_of(situation, np.clip(around.shares + _STRIDES * change, 0, 1))
        if found is None:
            return around
        expected = programme.expected_change()
        surprise = around.limits.cost(found.first_signals) - around.limits.cost(around.signals + expected)
        if not surprise > enough / 10 or (second := programme.solve(found.first_signals - expected)) is None:
            return found
        again = self._best_of(situation, np.clip(around.shares + _STRIDES * second, 0, 1))
        return again if again and again.cost < found.cost else found

    def _best_of(self, situation: Situation, shares: np.ndarray) -> _Rollout | None:
        lanes, actions = self._candidates, self.model.actions_at(shares)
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

    def _probe(
        self, situation: Situation, states: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Runs each stage from several states and actions, which are (stages, probes, ...).

        Returns the states at its end, the bands' signals and the cost, with the same two axes first.
        """
        count, actions = shares.shape[1], self.model.actions_at(shares)
        lanes = self._probes[count] = self._probes.get(count) or Predictor(self.model, count)
        ends, readings = np.empty(states.shape), np.empty((self.stages, self.hold, *lanes.readings.shape))
        for step, sources in enumerate(situation.sources):
            stage, held = divmod(step, self.hold)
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
        signals = readings[..., lanes.signals].transpose(0, 2, 1, 3).reshape(self.stages, count, -1)
        return ends, signals, np.diff(lanes.cost(readings[:, -1]), axis=0, prepend=0)

    def _linearise(self, situation: Situation, around: _Rollout, curvature: np.ndarray) -> Linearised:
        count, actions = around.states.shape[1], around.shares.shape[1]
        state_nudges = nudges(np.abs(around.states).max(axis=0))
        action_nudges = np.where(around.shares < 0.5, _SLOPE_NUDGE, -_SLOPE_NUDGE)
        free = count * (self.stages > 1)  # the first stage's states are given
        picks = np.eye(1 + free + actions)
        states = around.states[:, None] + np.pad(picks[:, 1 : 1 + free], ((0, 0), (0, count - free))) * state_nudges
        shares = around.shares[:, None] + picks[:, 1 + free :] * action_nudges[:, None]
        ends, signals, costs = self._probe(situation, states, shares)
        steps = np.hstack([np.ones((self.stages, free)), action_nudges])
        dynamics, slopes = (
            (values[:, 1:] - values[:, :1]).transpose(0, 2, 1) / steps[:, None]
            for values in ((ends / state_nudges)[..., :free], signals)
        )
        gradient = (costs[:, 1:] - costs[:, :1]) / steps
        gradient[:, free:] -= action_nudges / 2 * np.diagonal(curvature, axis1=1, axis2=2)
        # From nudges to units in which no action moves a state by much more than 1, whatever its own unit.
        units = np.maximum(np.abs(dynamics[..., free:]).max(axis=(0, 2)), 1)
        columns = np.append(units, np.ones(actions))
        return Linearised(dynamics / units[:, None] * columns, slopes * columns, gradient * columns, curvature)

    def _curvature(self, situation: Situation, around: _Rollout) -> np.ndarray:
        """Of each stage's cost in its actions, made convex."""
        count = around.shares.shape[1]
        (first, second), units = np.triu_indices(count), np.eye(count)
        picks = np.vstack([np.zeros(count), units, units[first] + units[second]])
        steps = np.where(around.shares < 0.5, _CURVATURE_NUDGE, -_CURVATURE_NUDGE)
        states = np.repeat(around.states[:, None], len(picks), axis=1)
        *_, costs = self._probe(situation, states, around.shares[:, None] + picks * steps[:, None])
        bends = costs[:, 1 + count :] - costs[:, 1 + first] - costs[:, 1 + second] + costs[:, :1]
        measured = np.empty((self.stages, count, count))
        measured[:, first, second] = measured[:, second, first] = bends / (steps[:, first] * steps[:, second])
        values, vectors = np.linalg.eigh(np.nan_to_num(measured))
        return vectors * np.abs(values)[:, None] @ vectors.transpose(0, 2, 1)

    def close(self) -> None:
        for predictor in (self._candidates, *self._probes.values()):
            predictor.close()
