"""Moist air, with temperatures in °C."""

import numpy as np


def saturation_pressure(temperature: np.ndarray) -> np.ndarray:
    """Over water, in Pa: Magnus's form with Alduchov and Eskridge's constants."""
    return 610.94 * np.exp(17.625 * temperature / (temperature + 243.04))


def wet_bulb(temperature: np.ndarray, vapour_pressure: np.ndarray, pressure: np.ndarray) -> np.ndarray:
    """Bisects the balance of adiabatic saturation (ASHRAE Fundamentals, chapter 1)."""

    def humidity_ratio(vapour: np.ndarray) -> np.ndarray:
        return 0.621945 * vapour / (pressure - vapour)

    low, high = temperature - 50, temperature
    for _ in range(30):
        wet = (low + high) / 2
        evaporated = (2501 - 2.326 * wet) * humidity_ratio(saturation_pressure(wet)) - 1.006 * (temperature - wet)
        too_warm = evaporated / (2501 + 1.86 * temperature - 4.186 * wet) > humidity_ratio(vapour_pressure)
        low, high = np.where(too_warm, low, wet), np.where(too_warm, wet, high)
    return low
