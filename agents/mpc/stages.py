"""Dividing a horizon into stages, within which the actions hold."""

from dataclasses import dataclass

import numpy as np

_BLOCKS, _FEW_STEPS = 24, 32


@dataclass(frozen=True)
class Staging:
    """All lengths are in control steps. A plan of `steps` is made as each `block` starts.

    If `is_fine`, a plan's first steps are stages of their own, and the next two blocks are planned again at each step.
    Twice in each horizon a plan looks `beyond` it, to find what the states at its end are worth.
    """

    steps: int
    block: int = 1
    is_fine: bool = False
    beyond: int = 0

    @classmethod
    def usual(cls, steps: int, beyond: int = 0) -> "Staging":
        block = 1 if steps <= _FEW_STEPS else -(-steps // _BLOCKS)
        return cls(steps, block, block > 1, beyond)

    def edges(self, step: int = 0, is_first: bool = True) -> np.ndarray:
        """Where the stages of a plan that is made at `step` start, and where the last one ends."""
        phase = step % self.block
        is_short = phase and not is_first
        looks_beyond = is_first or step % (self.block * -(-self.steps // (2 * self.block))) == 0
        end = 2 * self.block - phase if is_short else self.steps + self.beyond * looks_beyond
        fine = [*range(8), *2 ** np.arange(3, self.block.bit_length())] if self.is_fine else []
        fine = [own for own in fine if own < (end if is_short else self.block)]
        blocks = np.arange(self.block - phase, end, self.block)
        is_kept = (blocks <= self.steps) | ((step + blocks) % (2 * self.block) == 0)  # beyond, blocks go in pairs
        return np.unique([0, *fine, *blocks[is_kept], end])


def stage_means(by_step: np.ndarray, edges: np.ndarray) -> np.ndarray:
    sums = np.add.reduceat(by_step[: edges[-1]], edges[:-1])
    return sums / np.diff(edges).reshape(-1, *[1] * (sums.ndim - 1))
