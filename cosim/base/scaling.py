"""Actions in their own units, as shares of their ranges, and scaled to run from -1 to 1."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cosim.base.ports import Port


class ActionRange(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, ports: Sequence[Port]) -> Self:
        return cls(*np.array([(port.low, port.high) for port in ports]).reshape(-1, 2).T)

    def share_of(self, actions: np.ndarray) -> np.ndarray:
        return (actions - self.low) / (self.high - self.low)

    def at_share(self, shares: np.ndarray) -> np.ndarray:
        return self.low + shares * (self.high - self.low)

    def scale(self, actions: np.ndarray) -> np.ndarray:
        return 2 * self.share_of(actions) - 1

    def unscale(self, scaled: np.ndarray) -> np.ndarray:
        return self.at_share((scaled + 1) / 2)

    def distance(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """In shares, summed over each lane's actions."""
        return (np.abs(one - other) / (self.high - self.low)).sum(axis=1)
