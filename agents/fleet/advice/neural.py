"""The neural strategy: a small network that regresses the best lift on the ECUs and conditions."""

import numpy as np
from scipy.optimize import minimize

from agents.fleet.model.efforts import conditions_of, reported_lift
from agents.fleet.model.lifts import effort_for
from cosim.base.network import layer_shapes, tanh_network

MIN_REPORTS = 32
_MAX_REPORTS = 2000  # of a node's, evenly spread
_HIDDEN = (12, 12)
_ITERATIONS = 80
_DECAY = 1.5
_QUADRATIC_WITHIN = 0.3  # K; larger errors count linearly, so that a few wrong reports pull little
_REACH = 0.75  # how far beyond the conditions it was trained on the network still answers


class Network:
    """Two tanh layers that learn the departure from the modelled lift, which carries on into unmet weather."""

    def __init__(self, entries: np.ndarray) -> None:
        entries = entries[np.linspace(0, len(entries) - 1, min(len(entries), _MAX_REPORTS)).astype(int)]
        conditions, lifts = conditions_of(entries), reported_lift(entries)
        self._centre = conditions.mean(axis=0)
        self._low, self._high = conditions.min(axis=0) - _REACH, conditions.max(axis=0) + _REACH
        self._shapes = layer_shapes((conditions.shape[1], *_HIDDEN, 1))
        random = np.random.default_rng(0)
        start = np.concatenate([random.normal(0, 0.5 / np.sqrt(shape[0]), shape).ravel() for shape in self._shapes])
        # A home that reports more often than most gets no more weight for it.
        _, homes, counts = np.unique(entries["home"], return_inverse=True, return_counts=True)
        importance = np.minimum(np.median(counts) / counts, 1)[homes]
        # Single precision is ample, and its tanh is several times faster.
        data = ((conditions - self._centre).T, conditions[:, -1], lifts, importance)
        arguments = tuple(np.ascontiguousarray(part, np.float32) for part in data)
        self._weights = minimize(self.loss, start, arguments, "L-BFGS-B", True, options={"maxiter": _ITERATIONS}).x
        self._network = tanh_network(self._weights, np.empty_like(start), self._shapes)

    def advise(self, requests: np.ndarray) -> np.ndarray:
        """Efforts; NaN where the request is unlike anything that it was trained on."""
        conditions = conditions_of(requests)
        lifts = self._network(conditions - self._centre)[0][:, 0] + conditions[:, -1]
        known = ((self._low <= conditions) & (conditions <= self._high)).all(axis=1)
        return np.where(known, effort_for(lifts, requests), np.nan)

    def loss(
        self, weights: np.ndarray, inputs: np.ndarray, modelled: np.ndarray, lifts: np.ndarray, importance: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The pseudo-Huber loss with weight decay, and its gradient. `inputs` has a column for each report."""
        gradient = np.empty(len(weights), inputs.dtype)
        network = tanh_network(weights.astype(inputs.dtype), gradient, self._shapes)
        errors = network(inputs.T)[0][:, 0] + modelled - lifts
        # No lift is as little as there can be, so any answer below zero is right for it.
        errors[(lifts <= 0) & (errors < 0)] = 0
        softened = np.sqrt(1 + (errors / _QUADRATIC_WITHIN) ** 2)
        loss = _QUADRATIC_WITHIN**2 * importance @ (softened - 1) + _DECAY / 2 * weights @ weights
        network.backward((importance * errors / softened)[:, None])
        return loss, _DECAY * weights + gradient
