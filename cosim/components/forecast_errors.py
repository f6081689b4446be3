"""How far weather forecasts are off: first-order autoregressions over the hours ahead, at BOPTEST's three levels.

The figures are those of Zheng et al. (2025), "Quantifying and simulating the weather forecast uncertainty for advanced
building control", as BOPTEST lists them.
"""

from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

Level = Literal["low", "medium", "high"]


class _Law(NamedTuple):
    first_centre: float
    first_scale: float
    kept: float  # the share of an hour's error that the next one has too
    centre: float
    scale: float


_TEMPERATURE = {
    "low": _Law(0, 0.6, 0.92, 0, 0.4),
    "medium": _Law(0.15, 1.2, 0.93, 0, 0.6),
    "high": _Law(-0.58, 1.5, 0.95, -0.015, 0.7),
}
_SUN = {
    "low": _Law(4.44, 57.42, 0.62, 1.86, 45.64),
    "medium": _Law(15.02, 122.6, 0.63, 4.44, 91.97),
    "high": _Law(32.09, 119.94, 0.67, 10.63, 87.44),
}


def _course(law: _Law, draws: np.ndarray) -> np.ndarray:
    first, later = law.first_centre + law.first_scale * draws[0], law.centre + law.scale * draws[1:]
    return np.array([*accumulate(later, lambda error, shock: law.kept * error + shock, initial=first)])


def temperature_errors(level: Level, hours: int, random: np.random.Generator | np.random.RandomState) -> np.ndarray:
    """In kelvin, one for each hour from the forecast's issue."""
    return _course(_TEMPERATURE[level], random.standard_normal(hours))


def sun_errors(level: Level, hours: int, random: np.random.Generator | np.random.RandomState) -> np.ndarray:
    """Of the global horizontal irradiance by day, in W/m², one for each hour from the forecast's issue."""
    return _course(_SUN[level], random.laplace(size=hours))


def forecast_sun(true: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Between a fifth of the truth and twice it, so that nights stay dark."""
    return np.clip(true - errors, 0.2 * true, 2 * true)
