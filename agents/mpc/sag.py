"""A plan checks its bands where steps end. A quick signal may leave them in between, which only its meter shows."""

import numpy as np

from agents.mpc.observer import FORGETTING, Observer
from cosim.base.durations import HOUR
from cosim.components.meters import Discomfort

_UNKNOWN = 1e30  # outside every band, so that the first step teaches nothing


class Sag:
    """`margins`, (lanes, bands), grow with the discomfort of steps that start and end in the band, and else fade."""

    def __init__(self, observer: Observer, gain: float) -> None:
        self._observer, self._gain, meters = observer, gain, observer.model.meters
        self._names = [name for name in observer.model.bands if isinstance(meters[name], Discomfort)]
        self._members = np.equal.outer(np.array(self._names, str), np.array(observer.shadow.band_names, str))
        self.margins = np.zeros_like(observer.errors[0])

    def update(self, is_first: bool) -> None:
        """After the plant's step, and before the observer's update."""
        observer, shadow, model = self._observer, self._observer.shadow, self._observer.model
        if not self._names:
            return
        totals = np.hstack([model.env.system.read(name) for name in self._names])
        readings = shadow.readings
        signals = readings[:, shadow.signals] + observer.errors[0]
        if is_first:
            self.margins[:], signals = 0, np.full_like(signals, _UNKNOWN)
        else:
            ends = np.array([self._signals, signals])
            outside = np.maximum(readings[:, shadow.lower] - ends, ends - readings[:, shadow.upper]).max(axis=0)
            expected = np.where(self._members, outside.clip(0)[:, None], 0).max(axis=2)
            sag = ((totals - self._totals) * HOUR / model.step - 2 * expected).clip(0)
            self.margins = FORGETTING * self.margins + self._gain * sag @ self._members
        self._totals: np.ndarray = totals
        self._signals: np.ndarray = signals
