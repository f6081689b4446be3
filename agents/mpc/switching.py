"""Actions in whole numbers. A plan holds their mean levels, and only its first step is decided."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_WHOLE = 1e-3  # of a level


@dataclass(frozen=True)
class Switches:
    """Each array has an entry for each action. Actions are shares of their ranges."""

    levels: np.ndarray  # the share between two whole numbers, or 0 for a smooth action
    least_run: int = 1  # steps
    present: np.ndarray | None = None
    locked: np.ndarray | int = 0  # the steps that the present levels must still hold

    def after(self, shares: np.ndarray) -> "Switches":
        """Once these have been taken for a step."""
        moved = True if self.present is None else np.abs(shares - self.present) > _WHOLE * self.levels
        locked = np.where(moved, self.least_run, self.locked) - 1
        return Switches(self.levels, self.least_run, shares, locked.clip(0) * (self.levels > 0))

    def rounded(self, shares: np.ndarray) -> np.ndarray:
        """(..., steps, actions): whole levels whose sum keeps up with that of the shares."""
        sizes = np.where(self.levels > 0, self.levels, 1)
        whole = np.diff(np.round(np.cumsum(shares / sizes, axis=-2)), axis=-2, prepend=0) * sizes
        return np.where(self.levels > 0, whole.clip(0, 1), shares)

    def floors(self, shares: np.ndarray, upwards: bool) -> np.ndarray:
        """The lower of the two levels between which each share may move, since a cost may bend at every level."""
        sizes = np.where(self.levels > 0, self.levels, 1)
        floors = np.floor(shares / sizes + (_WHOLE if upwards else -_WHOLE)) * sizes
        return np.where(self.levels > 0, floors.clip(0, 1 - sizes), shares)

    def limits(self, floors: np.ndarray, starts: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
        """(2, stages, actions), given the stages' `starts` and the smooth actions' limits."""
        limits = np.where(self.levels > 0, [floors, floors + self.levels], [lowest, highest])
        return limits if self.present is None else np.where(starts[:, None] < self.locked, self.present, limits)

    def decided(self, limits: np.ndarray, starts: np.ndarray, cost_within: Callable[[np.ndarray], float]) -> np.ndarray:
        """Narrows `limits` to the better first level of each action in turn. A new level lasts for the least run."""
        for action in np.flatnonzero((self.levels > 0) & (limits[1, 0] > limits[0, 0])):
            choices = []
            for level in limits[:, 0, action]:
                stays = self.present is not None and abs(level - self.present[action]) < _WHOLE * self.levels[action]
                choices.append(limits.copy())
                choices[-1][:, starts < (1 if stays else self.least_run), action] = level
            limits = min(choices, key=cost_within)
        return limits
