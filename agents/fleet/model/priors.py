"""Priors for a house and its heat pump, which are all that a new thermostat knows. Pairs are heating and cooling."""

import numpy as np

GAINS, SUN = 2.5, 0.025  # K that people and each W/m² of sun add to the outdoor temperature
FORECAST_SUN = np.array([0.037, 0.023])  # the same, for the hours of a plan
# Of the warmth that a run gives the air, this share lasts. The rest fades into the fabric with this time constant.
LASTING, FADING_HOURS = 0.17, 0.9
RATES, POWER = np.array([4.7, 5.2]), 1.8  # K/h and kW, at stage 2
STAGE_POWER = np.array([0.6, 1, 2.8])  # what each stage takes, over what stage 2 takes
SIZED_FOR = np.array([36.0, 33.0])  # K of difference that stage 2 holds
PASSIVE = np.array([0.032, 0.026])  # 1/h
_STAGE_HEAT = np.array([0.67, 0.33, 0.53])  # what each stage adds, over what stage 2 gives
_CAPACITY_SLOPES = np.array([0.02, -0.01])  # for each K outdoors
_RATING_TEMPERATURES = np.array([8.0, 35.0])


def stage_shares(cooling: np.ndarray, outdoor: np.ndarray) -> np.ndarray:
    """Each stage's heat over stage 2's rating. The third adds a resistance heater, which weather does not affect."""
    capacity = 1 + _CAPACITY_SLOPES[cooling] * (outdoor - _RATING_TEMPERATURES[cooling])
    return (_STAGE_HEAT * np.where([True, True, False], np.maximum(capacity, 0.3)[..., None], 1)).cumsum(axis=-1)
