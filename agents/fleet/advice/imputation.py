"""Imputation: a home that has not probed yet gets the medians of its node, which may be far from the priors."""

import numpy as np

from agents.fleet.model.priors import stage_shares


def impute_equipment(requests: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Replaces guessed ECUs by medians over each home's latest entry for the same half of the day."""
    guessed, requests = requests["probed"] == 0, requests.copy()
    for half in np.unique(requests["start"][guessed] // 12):
        newest_first = entries[entries["start"] // 12 == half][::-1]
        latest = newest_first[np.unique(newest_first["home"], return_index=True)[1]]
        if len(latest):
            asking = guessed & (requests["start"] // 12 == half)
            for name in ("active_ecu", "holding_ecu"):
                requests[name][asking] = np.median(latest[name])
            # A heat pump's output follows the weather, which has changed since.
            rated_time = np.median(latest["active_time"] * _capacity(latest))
            requests["active_time"][asking] = rated_time / _capacity(requests[asking])
    return requests


def _capacity(rows: np.ndarray) -> np.ndarray:
    return stage_shares(rows["cooling"], rows["outdoor"])[:, 1]
