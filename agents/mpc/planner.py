"""Improving a plan by sequential quadratic programming. Every candidate is a lane."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from agents.mpc.derivatives import MAX_GROUPS, Derivatives
from agents.mpc.observer import Observer
from agents.mpc.predictor import Course, Predictor, Situation
from agents.mpc.probes import Points
from agents.mpc.quadratic import Prices, QuadraticProgram
from agents.mpc.stages import stage_means
from agents.mpc.switching import Switches
from cosim.base.durations import HOUR
from cosim.base.errors import InputError

MAX_VALUES = 50_000_000  # in the derivatives of one plan
_CURVATURE_LIFE = 1 / 6  # of the horizon
_STEP_LENGTHS = np.array([1, 0.6, 0.3, 0.1])[:, None, None]
_SETTLED = 1e-3  # the relative gain at which a plan is good enough
_SURCHARGE, _STRAY = 2.0, 1e-4
_KEPT_PRICE = 0.9  # so that the price of a state that never fades cannot feed on itself


@dataclass(frozen=True)
class Plan:
    """The first axis is the control step."""

    shares: np.ndarray  # (steps, actions), from 0 to 1 over each action's range
    curvature: np.ndarray  # of each step's cost; it only speeds the search, so an old one will do
    state_prices: np.ndarray | None = None  # (steps, states): what they add to the cost from that step on
    peaks: np.ndarray | float = 0.0  # the highest levels that it will reach
    age: float = np.inf  # of the curvature, in steps
    failed: bool = False

    def shifted(self) -> "Plan":
        """The warm start for one step later."""
        later = np.minimum(np.arange(len(self.shares)) + 1, len(self.shares) - 1)
        prices = None if self.state_prices is None else self.state_prices[later]
        return Plan(self.shares[later], self.curvature[later], prices, self.peaks, self.age + 1)


@dataclass(frozen=True)
class _Trial:
    """The first axis is the stage."""

    shares: np.ndarray
    course: Course
    signals: np.ndarray
    levels: np.ndarray
    running: float  # the smooth measures' cost
    terminal: float

    def total(self, prices: Prices) -> float:
        return self.running + self.terminal + prices.cost(self.signals, self.levels)


class Planner:
    def __init__(self, observer: Observer, steps: int, stages: int) -> None:
        self.model, self._observer, self.steps = observer.model, observer, steps
        actions, shadow = len(self.model.actions), observer.shadow
        width = min(shadow.state_count, 4 * (actions + shadow.signals.stop)) + actions
        if stages * width * (width + shadow.signals.stop) + steps * shadow.system.record.shape[1] > MAX_VALUES:
            raise InputError(f"a plan of {steps:,} steps is too large. Shorten it, or lengthen its step.")
        self.lanes = Predictor(self.model, len(_STEP_LENGTHS))

    def new_plan(self, shares: np.ndarray | float = 0.5) -> Plan:
        count = len(self.model.actions)
        return Plan(np.zeros((self.steps, count)) + shares, np.zeros((self.steps, count, 1 + min(count, MAX_GROUPS))))

    def improve(
        self,
        situation: Situation,
        plan: Plan,
        edges: np.ndarray,
        iterations: int,
        switches: Switches | None = None,
        settled: float = _SETTLED,
    ) -> Plan:
        """Its steps up to the last of `edges`, knowing what the states there are worth to the rest."""
        switches = switches or Switches(np.zeros(len(self.model.actions)))
        derivatives = Derivatives(self._observer.probes, *(basis := self._observer.linear.basis))
        search = _Search(self.lanes, derivatives, basis[1], situation, plan, edges, switches)
        return search.switch(iterations) if switches.levels.any() else search.descend(iterations, settled)

    def close(self) -> None:
        self.lanes.close()


class _Search:
    def __init__(
        self,
        lanes: Predictor,
        derivatives: Derivatives,
        measures: np.ndarray,
        situation: Situation,
        plan: Plan,
        edges: np.ndarray,
        switches: Switches,
    ) -> None:
        self._lanes, self._derivatives, self._measures, self._switches = lanes, derivatives, measures, switches
        self._situation, self._plan, self._edges, self._lengths = situation, plan, edges, np.diff(edges)
        self._counts = (edges[:-1] < situation.peak_steps)[:, None]  # each stage's levels
        self._is_whole, self._prices = edges[-1] == len(plan.shares), list[Prices]()

    def descend(self, iterations: int, settled: float) -> Plan:
        """A plan is only ever replaced by another that the model itself finds better."""
        shares = stage_means(self._plan.shares, self._edges)
        steady = np.stack([shares, *(0 * shares + level for level in np.linspace(0, 1, len(_STEP_LENGTHS) - 1))])
        is_new = self._plan.state_prices is None
        trials = [] if is_new else self._try(shares[None])
        trials = trials if any(trials) else self._try(steady)
        if not (any(trials) and (best := _cheapest(trials, self._prices[0]))):
            return replace(self._plan, failed=True)
        radius, program, prices = 1.0, None, self._prices[0]
        for _ in range(iterations):
            latest = program = program or self._program(best, best.shares)
            room = np.maximum(-best.shares, -radius), np.minimum(1 - best.shares, radius)
            if (change := latest.solve(best.signals, best.levels, *room)) is None:
                return self._result(best.shares, best.levels, None)
            merit, size = self._merit(latest), np.abs(change).max()
            promised = merit.cost(best.signals, best.levels) - latest.expected_cost()
            found = self._line_search(best, latest, change, room, merit, promised)
            moved, gain = np.abs(found.shares - best.shares).max(), best.total(merit) - found.total(merit)
            if gain > 0:
                best, program = found, None
            missed = max(promised, gain, best.total(prices) - best.total(merit))
            if missed < settled * abs(best.running + prices.cost(best.signals, best.levels)):
                break
            radius = 2 * radius if gain > promised / 2 else max(moved * (gain > 0), size / 10)
        return self._result(best.shares, best.levels, latest)

    def _merit(self, program: QuadraticProgram) -> Prices:
        """A limit that is missed after the first stage can still be kept, at about the price of keeping it now.

        At the full penalty, the little that a nonlinear plant strays from the linear model would bar every long move.
        """
        prices, keeping = self._prices[0], program.limit_prices()
        usual = keeping.sum(axis=0) / self._edges[-1] * self._lengths[:, None]
        penalty = np.where(prices.squared, prices.penalty, np.minimum(prices.penalty, _SURCHARGE * (keeping + usual)))
        return replace(prices, penalty=np.vstack([prices.penalty[:1], penalty[1:]]))

    def _line_search(
        self,
        around: _Trial,
        program: QuadraticProgram,
        change: np.ndarray,
        room: tuple[np.ndarray, ...],
        merit: Prices,
        promised: float,
    ) -> _Trial:
        """The best plan along `change`, and along a second one if the signals curve away from the linear model."""
        trials = self._try(np.clip(around.shares + _STEP_LENGTHS * change, 0, 1))
        if full := trials[0]:
            signals, levels = program.expected_changes()
            strayed = merit.cost(full.signals, full.levels) - merit.cost(
                around.signals + signals, around.levels + levels
            )
            if strayed > max(promised / 2, _STRAY * abs(around.running)):
                second = program.solve(full.signals - signals, full.levels - levels, *room)
                trials += [] if second is None else self._try(np.clip(around.shares + _STEP_LENGTHS * second, 0, 1))
        return _cheapest(trials, merit) or around

    def switch(self, iterations: int) -> Plan:
        """The model can only try whole levels, so here the linear one is trusted between them."""
        shares, switches, starts = stage_means(self._plan.shares, self._edges), self._switches, self._edges[:-1]
        for left in range(max(iterations, 2) - 1, -1, -1):
            if not (trial := self._try(shares[None])[0]):
                return replace(self._plan, failed=True)
            floors, radius = switches.floors(shares, upwards=left % 2 == 1), 0.1 * (1 + left)
            program = self._program(trial, floors)
            limits = switches.limits(floors, starts, (shares - radius).clip(0), (shares + radius).clip(max=1))
            if not left:
                limits = switches.decided(limits, starts, partial(_cost_within, program, trial))
            if (change := program.solve(trial.signals, trial.levels, *(limits - trial.shares))) is None:
                return self._result(shares.clip(*limits), trial.levels, None)
            shares, levels = (trial.shares + change).clip(*limits), trial.levels
        return self._result(shares, levels + program.expected_changes()[1], program)

    def _result(self, shares: np.ndarray, levels: np.ndarray, program: QuadraticProgram | None) -> Plan:
        by_step = np.vstack([shares.repeat(self._lengths, axis=0), self._plan.shares[self._edges[-1] :]])
        plan = replace(self._plan, shares=by_step, failed=program is None)
        if program is None:
            return plan
        prices = program.state_prices().repeat(self._lengths, axis=0)
        if self._is_whole or plan.state_prices is None:
            return replace(plan, state_prices=prices, peaks=levels.max(axis=0))
        return replace(plan, state_prices=np.vstack([prices, plan.state_prices[len(prices) :]]))

    def _program(self, trial: _Trial, shares: np.ndarray) -> QuadraticProgram:
        """Each stage is taken at the states of its middle step."""
        situation, edges, lengths, states = self._situation, self._edges, self._lengths, trial.course.states
        model, levels = self._lanes.model, self._switches.levels
        points = Points(
            situation.time + model.step * edges[:-1],
            states[:-1] + np.diff(states, axis=0) * ((lengths - 1) / (2 * lengths))[:, None],
            np.hstack([model.range.at_share(shares), self._sources()]),
            trial.course.memories,
            situation.parameters,
        )
        if self._is_whole and self._plan.age >= _CURVATURE_LIFE * edges[-1]:
            curvature = self._derivatives.curvature(points, levels).repeat(lengths, axis=0)
            self._plan = replace(self._plan, curvature=curvature, age=0)
        linear = self._derivatives.linearise(points, lengths, levels, self._plan.curvature[edges[:-1]])
        return QuadraticProgram(replace(linear, levels=linear.levels * self._counts[..., None]), self._prices[0])

    def _sources(self) -> np.ndarray:
        """Each stage's means, except of a source that only takes whole numbers."""
        sources = self._situation.sources
        is_whole = (sources == sources.round()).all(axis=0)
        return np.where(is_whole, sources[self._edges[:-1]], stage_means(sources, self._edges))

    def _try(self, shares: np.ndarray) -> list[_Trial | None]:
        by_step = self._switches.rounded(shares.repeat(self._lengths, axis=1))
        courses = self._lanes.roll(self._situation, self._lanes.model.range.at_share(by_step), self._edges.tolist())
        return [self._judged(steps, own) if own else None for steps, own in zip(by_step, courses, strict=True)]

    def _judged(self, shares: np.ndarray, course: Course) -> _Trial:
        lanes, situation, lasts = self._lanes, self._situation, self._edges[1:] - 1
        self._prices = self._prices or [self._prices_along(course.readings)]
        prices, readings = self._prices[0], course.readings[lasts]
        signals = readings[:, lanes.signals] + situation.drift[lasts]
        if lanes.travels.any():
            signals -= (
                np.vstack([0 * signals[0] if situation.previous is None else situation.previous, signals[:-1]])
                * lanes.travels
            )
        levels = (
            np.diff(readings[:, lanes.peaks], axis=0, prepend=0) * HOUR / (lanes.model.step * self._lengths[:, None])
        )
        costs = float(lanes.cost(readings[-1])), float(prices.terminal @ (course.states[-1] @ self._measures))
        return _Trial(stage_means(shares, self._edges), course, signals, levels * self._counts, *costs)

    def _prices_along(self, readings: np.ndarray) -> Prices:
        """A stage is checked at its end, where the next step's limits hold too, if they can."""
        lanes, situation, plan, lasts = self._lanes, self._situation, self._plan, self._edges[1:] - 1
        penalty, later = lanes.penalties(readings), np.minimum(lasts + 1, len(readings) - 1)
        lower, upper = (np.where(lanes.travels, 0, readings[:, side]) for side in (lanes.lower, lanes.upper))
        lower, upper = (
            np.where(penalty[later] > 0, np.clip(side[later], lower[lasts], upper[lasts]), side[lasts])
            for side in (lower, upper)
        )
        margin = np.minimum(situation.margins, (upper - lower) / 2)
        penalty = stage_means(penalty, self._edges) * np.where(lanes.travels, 1, self._lengths[:, None])
        penalty[0] *= ~lanes.travels | (situation.previous is not None)
        paid, terminal = situation.peaks[0], np.zeros(self._measures.shape[1])
        if plan.state_prices is not None and not self._is_whole:
            paid, terminal = np.maximum(paid, plan.peaks), plan.state_prices[self._edges[-1]]
        elif plan.state_prices is not None and len(lasts) > 1:
            terminal = _KEPT_PRICE * plan.state_prices.mean(axis=0)
        squared = np.broadcast_to(lanes.squared, penalty.shape)
        return Prices(
            lower + margin, upper - margin, penalty, squared, lanes.travels, paid, situation.peaks[1], terminal
        )


def _cost_within(program: QuadraticProgram, trial: _Trial, limits: np.ndarray) -> float:
    change = program.solve(trial.signals, trial.levels, *(limits - trial.shares))
    return np.inf if change is None else program.expected_cost()


def _cheapest(trials: list[_Trial | None], prices: Prices) -> _Trial | None:
    return min(filter(None, trials), key=lambda trial: trial.total(prices), default=None)
