"""Bootstrap intervals of a mean, over seeds or over test episodes."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri, stdtrit

_TAIL = 0.025
_RESAMPLES = 4000


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95 % interval, whose ends are NaN where there is none."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def sign(self) -> int:
        """0 unless the whole interval lies on one side of zero."""
        return int(self.low > 0) - int(self.high < 0)

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


@lru_cache(maxsize=4)
def _resampling(count: int) -> np.ndarray:
    """Each row holds the share of every value in one resample. The seed is fixed, so a redraw changes nothing."""
    resamples = min(_RESAMPLES, max(400, 1000 * _RESAMPLES // count))
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples) / count


def mean_of(values: np.ndarray) -> Estimate:
    """Percentiles of resampled means, stretched about the mean as Student's t is against the normal.

    Plain percentiles never leave the range of the values, so with three seeds they miss the truth one time in four.
    """
    values = values[np.isfinite(values)]
    count = len(values)
    if count < 2:
        return Estimate(*values.tolist())
    mean = float(values[0] if np.ptp(values) == 0 else values.mean())
    stretch = math.sqrt(count / (count - 1)) * stdtrit(count - 1, _TAIL) / ndtri(_TAIL)
    low, high = mean + stretch * np.quantile(_resampling(count) @ (values - mean), [_TAIL, 1 - _TAIL])
    return Estimate(mean, float(low), float(high))
