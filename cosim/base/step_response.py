"""A first-order lag with a delay, fitted to a step response, and the PI gains that follow from it."""

import math

import numpy as np


def rise_time(times: np.ndarray, shares: np.ndarray, lags: float = 1.0) -> float:
    """When a response, in shares of its gain, first gets as far as a lag does in `lags` time constants."""
    return float(np.interp(1 - math.exp(-lags), np.maximum.accumulate(shares), times))


def fit_lag_and_delay(times: np.ndarray, shares: np.ndarray, lags: float = 1.0) -> tuple[float, float]:
    """Smith's two-point method. With fewer `lags`, it fits an earlier part of the response."""
    early, late = rise_time(times, shares, lags / 3), rise_time(times, shares, lags)
    lag = 1.5 * (late - early) / lags
    return lag, max(late - lags * lag, 0.0)


def simc(slope: float, time_constant: float, horizon: float) -> tuple[float, float]:
    """kp and ki by Skogestad's SIMC rule (Journal of Process Control 13, 2003).

    `slope` is the step response's first; `horizon` is the delay plus the wanted time constant.
    """
    kp = 1 / (slope * horizon)
    return kp, kp / min(time_constant, 4 * horizon)
