"""A plan as one number, its effort, and a request as a point on scaled axes."""

import numpy as np

from agents.fleet.model.lifts import drive_and_gap, lift_of, modelled_lift
from agents.fleet.model.records import MAX_LEAD, PLAN, TRANSIT, top_stage

CYCLE = 0.5  # hours


def effort_of(plans: np.ndarray, operation: np.ndarray | int) -> np.ndarray:
    """The mean stage over the longest lead, or over a cycle. Unlike stages and times, efforts can be averaged."""
    stage, time, duration = plans["stage"], plans["time"], plans["duration"]
    transit = ((stage + 1) * time - duration) / MAX_LEAD
    return np.where(operation == TRANSIT, transit, stage - 1 + duration / np.maximum(time + duration, 1e-9))


def reported_lift(reports: np.ndarray) -> np.ndarray:
    return lift_of(effort_of(reports, reports["operation"]), reports)


def plans_for(effort: np.ndarray, requests: np.ndarray) -> np.ndarray:
    """The cheapest way to spend an effort: a higher stage only for what the lower one cannot do in the time."""
    effort, transit = np.clip(effort, 0, top_stage(requests)), requests["operation"] == TRANSIT
    plans = np.zeros(len(effort), PLAN)
    plans["stage"] = stage = np.maximum(np.where(transit, np.floor(effort), np.ceil(effort)), 1)
    lead = np.minimum(effort, 1) * MAX_LEAD
    plans["time"] = np.where(transit, lead, (stage - effort) * CYCLE)
    plans["duration"] = np.where(transit, np.minimum(stage + 1 - effort, 1) * lead, (effort - stage + 1) * CYCLE)
    return plans


def conditions_of(rows: np.ndarray) -> np.ndarray:
    """Axes scaled so that one unit is a marked difference: the ECUs, conditions, schedule and modelled lift."""
    drive, gap = drive_and_gap(rows)
    return np.column_stack(
        [
            np.log(rows["active_ecu"]) / 0.5,
            np.log(rows["passive_ecu"]) / 0.4,
            np.log(rows["active_time"]) / 0.4,
            drive / 8,
            gap / 1.5,
            rows["start"] // 12 * 2 + rows["start"] % 12 / 2,
            np.log(rows["holding_ecu"]) / 0.4,
            modelled_lift(rows),
        ]
    )
