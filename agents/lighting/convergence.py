"""Convergence as the paper defines it, and the reward curve from which regret is taken."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

Threshold = Annotated[float, Field(gt=0, le=1)]
THRESHOLDS = (0.7, 0.8, 0.9, 0.93, 0.95, 0.97, 0.99)


def share_near(probabilities: np.ndarray, best: int) -> np.ndarray:
    """The probability of the best action and the likelier of its neighbours. Actions lie along the last axis."""
    padded = np.pad(probabilities, [(0, 0)] * (probabilities.ndim - 1) + [(1, 1)])
    return padded[..., best + 1] + np.maximum(padded[..., best], padded[..., best + 2])


def steps_to_converge(shares: pd.Series, threshold: float) -> float:
    """The step from which `shares`, indexed by step, stay at or above the threshold; infinite if they end below."""
    stays = np.logical_and.accumulate(shares.to_numpy()[::-1] >= threshold - 1e-9)[::-1]
    return float(shares.index[stays][0]) if stays[-1] else np.inf


def reward_curve(rewards: np.ndarray, cycles: np.ndarray) -> np.ndarray:
    """The mean reward of the cycles that end in each bin, (bins, runs), from running totals at the bins' edges.

    A bin in which none ends belongs to the cycle that ends next, or else to the last.
    """
    with np.errstate(invalid="ignore"):
        means = np.diff(rewards, axis=0) / np.diff(cycles, axis=0)
    return pd.DataFrame(means).bfill().ffill().fillna(0.0).to_numpy()
