"""An operation's lift: the kelvins by which its runs move the room from where it would have been.

A transit's effort grows ever faster with the weather, while its lift follows it in a straight line. So homes and nodes
learn lifts. Those of a sustain are of its cycles kept up for the longest lead.
"""

import numpy as np

from agents.fleet.model.priors import FADING_HOURS, LASTING, stage_shares
from agents.fleet.model.records import MAX_LEAD, TRANSIT, sign_of, top_stage

TIMED_SHARE = 0.75  # of the load; timed cycles lean to the cheap edge of the range, and the guard adds the rest
_SHARES = np.linspace(0, 1, 49)  # of the longest lead
_HOURS = MAX_LEAD * _SHARES
_RESPONSE = LASTING * _HOURS - (1 - LASTING) * FADING_HOURS * np.expm1(-_HOURS / FADING_HOURS)
FULL_RESPONSE = _RESPONSE[-1]  # K for each K/h that runs through the longest lead
_STAGES_BELOW = np.arange(3)
# For heating and cooling, tuned with `bias_correction.MODEL`. The offset is in K.
_COASTING = np.array([0.75, 0.7])  # times the passive ECU
_GAIN, _OFFSET = np.array([1.1, 1.0]), np.array([0.83, 0.8])


def stage_rates(requests: np.ndarray) -> np.ndarray:
    """K/h at each stage."""
    shares = stage_shares(requests["cooling"], requests["outdoor"])
    return shares / (shares[..., 1] * requests["active_time"])[..., None]


def lift_of(efforts: np.ndarray, requests: np.ndarray) -> np.ndarray:
    running = np.clip(efforts[..., None] - _STAGES_BELOW, 0, 1)
    transit = (requests["operation"] == TRANSIT)[..., None]
    response = np.where(transit, np.interp(running, _SHARES, _RESPONSE), running * FULL_RESPONSE)
    return (np.diff(stage_rates(requests), prepend=0) * response).sum(axis=-1)


def effort_for(lifts: np.ndarray, requests: np.ndarray) -> np.ndarray:
    """The inverse of `lift_of`, within what the equipment can do."""
    rates = stage_rates(requests)
    steps = np.diff(rates, prepend=0)
    response = (lifts[..., None] - FULL_RESPONSE * (rates - steps)) / steps
    transit = (requests["operation"] == TRANSIT)[..., None]
    running = np.where(transit, np.interp(response, _RESPONSE, _SHARES), np.clip(response / FULL_RESPONSE, 0, 1))
    return np.minimum(running.sum(axis=-1), top_stage(requests))


def drive_and_gap(requests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The K by which the outdoors and the room fall short of the target."""
    sign = sign_of(requests["cooling"])
    return sign * (requests["target"] - requests["outdoor"]), sign * (requests["target"] - requests["indoor"])


def modelled_lift(requests: np.ndarray) -> np.ndarray:
    """What a first-order home with these ECUs needs, below zero if nothing. Requests are made as a period starts."""
    cooling, (drive, gap) = requests["cooling"], drive_and_gap(requests)
    coasted = np.exp(-_COASTING[cooling] * requests["passive_ecu"] * (requests["start"] % 12))
    transit = _GAIN[cooling] * (drive + (gap - drive) * coasted) + _OFFSET[cooling]
    sustain = TIMED_SHARE * requests["holding_ecu"] * drive * FULL_RESPONSE
    return np.where(requests["operation"] == TRANSIT, transit, sustain)
