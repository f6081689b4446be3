"""What the strategies learn with: a plan as one number, its effort, and a request as a point on scaled axes."""

import numpy as np

from agents.fleet.records import LONGEST_LEAD, PLAN, TRANSIT, sign_of, top_stage

CYCLE = 0.5  # hours
LOW_STAGE = 0.67  # what stage 1 of a typical heat pump gives, over stage 2
_EFFORT_UNIT = 0.5  # stages
_FOLLOWED = 0.8  # how much of a change in the typical home's effort shows in real ones


def effort_of(plans: np.ndarray, operation: np.ndarray | int) -> np.ndarray:
    """The mean stage over the longest lead, or over a cycle. Unlike stages and times, efforts can be averaged."""
    stage, time, duration = plans["stage"], plans["time"], plans["duration"]
    transit = ((stage + 1) * time - duration) / LONGEST_LEAD
    return np.where(operation == TRANSIT, transit, stage - 1 + duration / np.maximum(time + duration, 1e-9))


def plans_for(effort: np.ndarray, requests: np.ndarray) -> np.ndarray:
    """The cheapest way to spend an effort: a higher stage only for what the lower one cannot do in the time."""
    effort, transit = np.clip(effort, 0, top_stage(requests)), requests["operation"] == TRANSIT
    plans = np.zeros(len(effort), PLAN)
    plans["stage"] = stage = np.maximum(np.where(transit, np.floor(effort), np.ceil(effort)), 1)
    lead = np.minimum(effort, 1) * LONGEST_LEAD
    plans["time"] = np.where(transit, lead, (stage - effort) * CYCLE)
    plans["duration"] = np.where(transit, np.minimum(stage + 1 - effort, 1) * lead, (effort - stage + 1) * CYCLE)
    return plans


def _usual_effort(rows: np.ndarray, drive: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """The mean stage that a first-order home with these ECUs and typical stages needs, to hold or to recover."""
    passive = rows["passive_ecu"]
    short = drive + (gap - drive) * np.exp(-passive * np.maximum(rows["start"] % 12 - LONGEST_LEAD, 0))
    recovery = np.where(rows["operation"] == TRANSIT, short / np.expm1(passive * LONGEST_LEAD), 0)
    return np.interp(passive * (drive + recovery) * rows["active_time"], [-0.33, LOW_STAGE, 1, 2.2], [-0.5, 1, 2, 4])


def conditions_of(rows: np.ndarray) -> np.ndarray:
    """Axes scaled so that one unit is a marked difference: the ECUs first, then the conditions and the schedule."""
    sign = sign_of(rows["cooling"])
    drive, gap = sign * (rows["target"] - rows["outdoor"]), sign * (rows["target"] - rows["indoor"])
    return np.column_stack(
        [
            np.log(rows["active_ecu"]) / 0.5,
            np.log(rows["passive_ecu"]) / 0.4,
            np.log(rows["active_time"]) / 0.4,
            drive / 8,
            gap / 1.5,
            rows["start"] // 12 * 2 + rows["start"] % 12 / 2,
            _usual_effort(rows, drive, gap) / _EFFORT_UNIT,
        ]
    )


def scaled_usual(conditions: np.ndarray) -> np.ndarray:
    """The part of an effort that follows from the ECUs alone. Strategies learn the rest."""
    return _FOLLOWED * _EFFORT_UNIT * conditions[:, -1]
