"""One step of a model from many points near a course. Every point is a lane."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from agents.mpc.model import Model
from agents.mpc.predictor import Memory, Predictor

_LANES, _FEW_LANES = 256, 32


@dataclass(frozen=True)
class Points:
    """The first axis is the point."""

    times: np.ndarray
    states: np.ndarray
    drives: np.ndarray  # the actions, then the sources
    memories: Sequence[Memory]
    parameters: Mapping[str, Any]


class Probed(NamedTuple):
    """The first axis is the probe. A failed one is NaN."""

    before: np.ndarray  # the readings
    after: np.ndarray
    states: np.ndarray


class Probes:
    def __init__(self, model: Model, are_cheap: bool) -> None:
        """Lanes are cheap unless each is an instance of an FMU."""
        self.lanes = Predictor(model, _LANES if are_cheap else _FEW_LANES)

    def run(
        self, points: Points, places: np.ndarray, states: Any = 0.0, drives: Any = 0.0, step: bool = True
    ) -> Probed:
        """Each probe starts from the point at its one of `places`, with these changes."""
        lanes, states, drives = self.lanes, points.states[places] + states, points.drives[places] + drives
        before, after = np.empty((2, len(places), lanes.system.record.shape[1]))
        for first in range(0, len(places), lanes.system.lanes):
            rows = slice(first, first + lanes.system.lanes)
            count, memories = len(own := places[rows]), points.memories[0] and [points.memories[n] for n in own]
            lanes.system.drive[:count] = drives[rows]
            lanes.start(points.times[own], states[rows], memories or (), points.parameters)
            before[rows] = lanes.readings[:count]
            if step:
                lanes.system.step()
                after[rows], states[rows] = lanes.readings[:count], lanes.read_states()[:count]
                states[rows][lanes.system.failed[:count]] = np.nan
        return Probed(before, after, states)

    def around(self, points: Points, states: np.ndarray, drives: np.ndarray, step: bool = True) -> Probed:
        """Each point with each change. The changes, and what comes back, are (points, changes, ...)."""
        shape = len(points.times), drives.shape[-2]
        flat = [np.broadcast_to(own, (*shape, own.shape[-1])).reshape(np.prod(shape), -1) for own in (states, drives)]
        probed = self.run(points, np.arange(shape[0]).repeat(shape[1]), flat[0], flat[1], step)
        return Probed(*(own.reshape(*shape, own.shape[1]) for own in probed))

    def close(self) -> None:
        self.lanes.close()
