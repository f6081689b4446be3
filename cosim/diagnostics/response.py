"""Step responses: the model at rest, and with each lever at either limit."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosim.diagnostics.rig import Rig

NOISE = 1e-6  # of an output's size; the solver is held to a hundredth of it
_CPU_SECONDS = 4.0


@dataclass(frozen=True)
class Response:
    times: np.ndarray  # since the start
    rest: np.ndarray  # (times, outputs)
    low: np.ndarray  # (times, levers, outputs); NaN from where that lane failed
    high: np.ndarray
    failed_at: float | None  # when even the model at rest failed

    @cached_property
    def change(self) -> np.ndarray:
        """What raising each lever does: (times, levers, outputs)."""
        change, sizes = np.nan_to_num(self.high - self.low), np.abs(self.rest).max(axis=0)
        return change * (np.abs(change) > NOISE * sizes)

    @cached_property
    def effects(self) -> np.ndarray:
        """The largest change, with its sign: (levers, outputs)."""
        return np.take_along_axis(self.change, np.abs(self.change).argmax(axis=0)[None], axis=0)[0]

    def until(self, end: float) -> "Response":
        count = max(2, np.searchsorted(self.times, end) + 1)
        return Response(self.times[:count], self.rest[:count], self.low[:count], self.high[:count], self.failed_at)


def respond(rig: Rig, start: float, times: np.ndarray, even: bool) -> Response:
    """`times` count from 0. A slow model does not reach the last of them."""
    levers = rig.inputs.levers
    rows = np.tile(rig.at_rest(), (1, 1 + 2 * len(levers), 1))
    for number, lever in enumerate(levers):
        rows[0, 1:, rig.columns(lever)] = lever.working
        rows[0, 1 + 2 * number : 3 + 2 * number, rig.columns(lever)] = lever.low, lever.high
    failed_at = None
    with rig.open(rows.shape[1], times[1], tolerance=NOISE / 100, keep_going=True) as plant:
        seen = [plant.reset(start=start, inputs=rows[0])]
        deadline = time.process_time() + _CPU_SECONDS
        for end in times[1:]:
            outputs = plant.run(rows, None if even else np.array([start + end]))[0]
            if plant.failed[0]:
                if len(seen) == 1:
                    raise plant.component.failure(0)
                failed_at = times[len(seen) - 1]
                break
            seen.append(outputs)
            if time.process_time() > deadline:
                break
    table = np.array(seen)
    return Response(times[: len(table)], table[:, 0], table[:, 1::2], table[:, 2::2], failed_at)


def time_constant(times: np.ndarray, change: np.ndarray) -> float:
    """When the change first reaches 63 % of its largest size."""
    return float(times[np.argmax(np.abs(change) >= 0.63 * np.abs(change).max())])


def pi_gains(times: np.ndarray, change: np.ndarray, step: float) -> tuple[float, float]:
    """kp and ki from the steepest slope and the lag before it, after Skogestad's SIMC rule, on the cautious side."""
    grid = step * np.arange(max(2, int(times[-1] / step) + 1))
    sign = np.sign(change[np.abs(change).argmax()])
    rise = np.interp(grid, times, sign * change)
    rise[0] = 0
    steepest = int(np.diff(rise).argmax())
    slope = (rise[steepest + 1] - rise[steepest]) / step
    lag = max(0.0, grid[steepest] - rise[steepest] / slope) + step
    kp = sign * 0.4 / (slope * lag)
    return kp, kp / np.clip(time_constant(times, change), step, 8 * lag)
