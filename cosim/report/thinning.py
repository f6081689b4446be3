"""Fewer points that draw the same line, from values that come a piece at a time."""

import numpy as np


class Thinning:
    """Of `count` values keeps at most `most`: both ends, and the lowest and highest value of each stretch."""

    def __init__(self, count: int, most: int) -> None:
        self.count, self.width = count, 1 if count <= most else -(-count // (most // 2 - 1))

    def kept(self, piece: np.ndarray, first: int) -> np.ndarray:
        """In order, the positions within a piece of whole stretches that begins at `first`."""
        length, width = len(piece), self.width
        if width == 1:
            return np.arange(length)
        stretches = np.pad(piece, (0, -length % width), mode="edge").reshape(-1, width)
        gaps, firsts = np.isnan(stretches), np.arange(0, length, width)
        lowest, highest = np.where(gaps, np.inf, stretches).argmin(1), np.where(gaps, -np.inf, stretches).argmax(1)
        ends = np.array([end - first for end in (0, self.count - 1) if 0 <= end - first < length], dtype=int)
        return np.unique(np.concatenate([ends, firsts + lowest, firsts + highest]))
