"""Step responses: the model at rest, and with each action at either limit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosim.base.step_response import fit_lag_and_delay, rise_time, simc
from cosim.diagnostics.bench import Bench
from cosim.diagnostics.work import fmu_of, work_done
from cosim.isolation.events import Status, emit

NOISE = 1e-6  # of an output's size; the solver is held to a hundredth of it
MAX_LANE_WORK, MIN_RESPONSE_WORK, MAX_RESPONSE_WORK = 0.6, 5.0, 25.0
_SETTLED_SAMPLES = 20
_FITTED_LAGS = 0.2  # a building seldom settles within an episode, so only the start of its response is fitted


@dataclass(frozen=True)
class Response:
    times: np.ndarray  # since the start
    rest: np.ndarray  # (times, outputs); of another lane, if the model does not last at rest
    low: np.ndarray  # (times, actions, outputs); NaN from where that lane failed
    high: np.ndarray
    failed_at: float | None  # when the last lane failed
    costly: bool  # the work allowed ran out before the last time

    @cached_property
    def change(self) -> np.ndarray:
        """What raising each action does: (times, actions, outputs)."""
        change, sizes = np.nan_to_num(self.high - self.low), np.abs(self.rest).max(axis=0)
        return change * (np.abs(change) > NOISE * sizes)

    @cached_property
    def effects(self) -> np.ndarray:
        """The largest change, with its sign: (actions, outputs)."""
        return np.take_along_axis(self.change, np.abs(self.change).argmax(axis=0)[None], axis=0)[0]

    @property
    def failures(self) -> int:
        """Of the lanes that hold an action at a limit."""
        return sum(int(np.isnan(lanes[-1]).any(axis=1).sum()) for lanes in (self.low, self.high))

    def fatal_limits(self, action: int) -> tuple[bool, bool]:
        """Whether the model fails with the action held low and held high, where it lasts with the other."""
        low, high = (bool(np.isnan(lanes[-1, action]).any()) for lanes in (self.low, self.high))
        return low and not high, high and not low

    def until(self, end: float) -> "Response":
        count = max(2, np.searchsorted(self.times, end) + 1)
        return replace(
            self, times=self.times[:count], rest=self.rest[:count], low=self.low[:count], high=self.high[:count]
        )


def respond(bench: Bench, times: np.ndarray, even: bool) -> Response:
    """`times` count from 0. A costly model does not reach the last of them."""
    actions = bench.inputs.actions
    rows = np.tile(bench.at_rest(), (1, 1 + 2 * len(actions), 1))
    for number, action in enumerate(actions):
        rows[0, 1:, bench.columns(action)] = action.working
        rows[0, 1 + 2 * number : 3 + 2 * number, bench.columns(action)] = action.low, action.high
    failed_at, costly, shown = None, False, 0
    allowed = np.clip(MAX_LANE_WORK * rows.shape[1], MIN_RESPONSE_WORK, MAX_RESPONSE_WORK)
    emit(Status("Trying each input at its limits"))
    with bench.open(rows.shape[1], times[1], tolerance=fine_tolerance(bench), keep_going=True) as plant:
        seen = [bench.reset(plant)]
        for end in times[1:]:
            outputs = plant.run(rows, None if even else np.array([bench.start + end]))[0]
            if plant.failed.all():
                if len(seen) == 1:
                    raise fmu_of(plant).failure(0)
                failed_at = times[len(seen) - 1]
                break
            seen.append(outputs)
            spent = work_done(fmu_of(plant)) / allowed
            costly = bool(spent > 1)
            # A co-simulation FMU's work within ever longer steps is not counted, so it gets no more than it needs.
            if costly or (fmu_of(plant).interface == "cs" and not even and _has_settled(seen)):
                break
            if int(5 * spent) > shown:
                shown = int(5 * spent)
                emit(Status(f"Trying each input at its limits: {20 * shown} %"))
    table = np.array(seen)
    rest = table[:, np.isfinite(table[-1]).all(axis=1).argmax()]
    return Response(times[: len(table)], rest, table[:, 1::2], table[:, 2::2], failed_at, costly)


def fine_tolerance(bench: Bench) -> float:
    return min(NOISE / 100, bench.options.get("tolerance") or NOISE)


def _has_settled(seen: list[np.ndarray]) -> bool:
    """The outputs have moved, beyond their first jump, and have long been still."""
    moved = (np.abs(np.array(seen[1:]) - seen[-1]) > NOISE * np.abs(seen[-1])).any(axis=(1, 2))
    return moved.any() and not moved[-_SETTLED_SAMPLES:].any()


def pi_gains(times: np.ndarray, change: np.ndarray, step: float) -> tuple[float, float]:
    """kp and ki, on the cautious side."""
    gain = change[np.abs(change).argmax()]
    shares = np.maximum.accumulate(change / gain)
    lag, delay = fit_lag_and_delay(times, shares, _FITTED_LAGS)
    # One lag misses a small, quick part, such as a room's air before its walls, on which the loop would swing.
    largest_move = np.diff(np.interp(np.arange(step, times[-1] + step, step), times, shares), prepend=0).max()
    slope = gain * max(1 / max(lag, step), largest_move / step)
    return simc(slope, max(rise_time(times, shares), step), 2.5 * (delay + step))
