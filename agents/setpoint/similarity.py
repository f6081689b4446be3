"""How alike two buildings' logs are: Algorithm 2 of ReLBOT."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from cosim.data import Table
from cosim.data.names import squeeze
from cosim.errors import InputError
from cosim.units import conversion

FEWEST_ROWS, MOST_FEATURES = 4, 2000


@dataclass(frozen=True)
class Feature:
    name: str
    unit: str
    mean: float
    deviation: float
    shape: tuple[float, float]  # the signs of its skew and of its excess kurtosis


@dataclass(frozen=True)
class Likeness:
    score: float
    matches: dict[str, str]  # the target's feature for each of the donor's that has one


def features_of(log: Table) -> list[Feature]:
    """Every column but the set points."""
    if len(log.times) < FEWEST_ROWS:
        raise InputError(f"{len(log.times)} rows say nothing of a distribution. Log some days.")
    features = []
    for name, unit, values in zip(log.names, log.units, log.values.T, strict=True):
        if "setpoint" not in squeeze(name):
            scaled = (values - values.mean()) / (values.std() if np.ptp(values) else np.inf)
            skew, kurtosis = np.sign(np.round([np.mean(scaled**3), np.mean(scaled**4) - 3], 9))
            features.append(Feature(name, unit, values.mean(), values.std(), (skew, kurtosis)))
    if not 0 < len(features) <= MOST_FEATURES:
        raise InputError(f"it has {len(features)} columns beside set points. Keep from 1 to {MOST_FEATURES:,} sensors.")
    return features


def compare(target: Sequence[Feature], donor: Sequence[Feature]) -> Likeness:
    """The share of the donor's features that match one to one, less the share for which the target has no room."""
    distances = np.array([[_distance(own, other) for other in target] for own in donor])
    renamed = np.array([[squeeze(own.name) != squeeze(other.name) for other in target] for own in donor])
    # As many matches as can be had; among those, the same names, and then the nearest means.
    costs = np.where(distances <= 1, distances + 2 * renamed - 4 * len(donor), 0)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    matches = {donor[row].name: target[column].name for row, column in pairs if distances[row, column] <= 1}
    return Likeness(max(0, len(matches) - max(0, len(donor) - len(target))) / len(donor), matches)


def _distance(own: Feature, other: Feature) -> float:
    """Between the means, in sums of the deviations. Infinite if the shapes or the kinds of quantity differ."""
    if own.shape != other.shape:
        return np.inf
    try:
        scale, offset = conversion(own.unit, other.unit)
    except InputError:
        return np.inf
    gap, reach = abs(own.mean * scale + offset - other.mean), own.deviation * scale + other.deviation
    return gap / max(reach, 1e-9 * abs(other.mean), 1e-100)
