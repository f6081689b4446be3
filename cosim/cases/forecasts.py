"""BOPTEST's weather forecasts with errors. One is issued each hour, and gives a value for each hour."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from cosim.base.durations import HOUR
from cosim.components.forecast_errors import Level, forecast_sun, sun_errors, temperature_errors

Uncertain = Literal["TDryBul", "HGloHor"]
MAX_HORIZON = 48 * HOUR
SUN_DRAWS = 200
_DAYLIGHT = 50.0  # W/m2


def hours_of(time: float, horizon: float) -> np.ndarray:
    """The times that the forecast which holds at `time` gives values for."""
    return time - time % HOUR + HOUR * np.arange(int(horizon / HOUR) + 2)


def erring_sun(true: np.ndarray, draws: Iterable[np.ndarray]) -> np.ndarray:
    """Of `draws`, each (candidates, hours) of errors, takes the first that leaves the day plausible, or the last."""
    day = true > _DAYLIGHT
    for errors in draws:
        fits = (forecast_sun(true[day], errors[:, day]) == true[day] - errors[:, day]).all(axis=1)
        guess = true - errors[fits.argmax() if fits.any() else -1]
        if fits.any():
            break
    guess[1:-1] = (guess[:-2] + guess[1:-1] + guess[2:]) / 3
    return forecast_sun(true, true - guess)


def issue(column: Uncertain, true: np.ndarray, level: Level, seed: int | None) -> np.ndarray:
    """From the true values at `hours_of`. A seed gives the errors that it gives in BOPTEST."""

    def stream(attempt: int) -> np.random.RandomState:
        return np.random.RandomState(None if seed is None else (seed + attempt**2) % 2**32)

    if column == "TDryBul":
        return true - temperature_errors(level, len(true), stream(0))
    return erring_sun(true, (sun_errors(level, len(true), stream(attempt))[None] for attempt in range(SUN_DRAWS)))
