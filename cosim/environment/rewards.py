"""The reward as a weighted sum of its terms."""

from collections.abc import Iterable, Mapping

import numpy as np


def weighted_reward(terms: np.ndarray, names: Iterable[str], weights: Mapping[str, float]) -> np.ndarray:
    """Sums the last axis of `terms`, whose entries are `names`. A term with no weight counts for nothing."""
    return terms @ np.array([weights.get(name, 0.0) for name in names])
