"""Fewer points that draw the same line."""

import numpy as np


def extremes(values: np.ndarray, most: int) -> np.ndarray:
    """In order, at most `most` positions: both ends, and the lowest and highest value of each stretch."""
    count = len(values)
    if count <= most:
        return np.arange(count)
    width = -(-count // (most // 2 - 1))
    stretches = np.pad(values, (0, -count % width), mode="edge").reshape(-1, width)
    gaps, firsts = np.isnan(stretches), np.arange(0, count, width)
    lowest, highest = np.where(gaps, np.inf, stretches).argmin(1), np.where(gaps, -np.inf, stretches).argmax(1)
    return np.unique(np.concatenate([[0, count - 1], firsts + lowest, firsts + highest]))
