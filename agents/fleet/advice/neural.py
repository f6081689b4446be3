"""The neural strategy: a small network that regresses the best lift on the ECUs and conditions."""

import itertools

import numpy as np
from scipy.optimize import minimize

from agents.fleet.model.efforts import conditions_of, reported_lift
from agents.fleet.model.lifts import effort_for

FEWEST_REPORTS = 32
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
        widths = (conditions.shape[1], *_HIDDEN, 1)
        self._shapes = [(rows + 1, columns) for rows, columns in itertools.pairwise(widths)]
        random = np.random.default_rng(0)
        start = np.concatenate([random.normal(0, 0.5 / np.sqrt(shape[0]), shape).ravel() for shape in self._shapes])
        # A home that reports more often than most gets no more say for it.
        _, homes, counts = np.unique(entries["home"], return_inverse=True, return_counts=True)
        say = np.minimum(np.median(counts) / counts, 1)[homes]
        # Single precision is ample, and its tanh is several times faster.
        data = ((conditions - self._centre).T, conditions[:, -1], lifts, say)
        arguments = tuple(np.ascontiguousarray(part, np.float32) for part in data)
        self._weights = minimize(self.loss, start, arguments, "L-BFGS-B", True, options={"maxiter": _ITERATIONS}).x

    def advise(self, requests: np.ndarray) -> np.ndarray:
        """Efforts; NaN where the request is unlike anything that it was trained on."""
        conditions = conditions_of(requests)
        lifts = _forward(self._layers(self._weights), (conditions - self._centre).T)[-1][0] + conditions[:, -1]
        known = ((self._low <= conditions) & (conditions <= self._high)).all(axis=1)
        return np.where(known, effort_for(lifts, requests), np.nan)

    def _layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Views of a flat vector. The last row of each is its bias."""
        ends = itertools.accumulate(rows * columns for rows, columns in self._shapes)
        return [
            weights[end - shape[0] * shape[1] : end].reshape(shape)
            for end, shape in zip(ends, self._shapes, strict=True)
        ]

    def loss(
        self, weights: np.ndarray, inputs: np.ndarray, modelled: np.ndarray, lifts: np.ndarray, say: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The pseudo-Huber loss with weight decay, and its gradient. `inputs` has a column for each report."""
        layers, gradient = self._layers(weights.astype(inputs.dtype)), _DECAY * weights
        *activations, output = _forward(layers, inputs)
        errors = output[0] + modelled - lifts
        # No lift is as little as there can be, so any answer below zero is right for it.
        errors[(lifts <= 0) & (errors < 0)] = 0
        softened = np.sqrt(1 + (errors / _QUADRATIC_WITHIN) ** 2)
        loss = _QUADRATIC_WITHIN**2 * say @ (softened - 1) + _DECAY / 2 * weights @ weights
        slopes = self._layers(gradient)
        blame = (say * errors / softened)[None]
        for depth in reversed(range(len(slopes))):
            slopes[depth][:-1] += activations[depth] @ blame.T
            slopes[depth][-1] += blame.sum(axis=1)
            if depth:
                blame = np.dot(layers[depth][:-1], blame) * (1 - activations[depth] ** 2)
        return loss, gradient


def _forward(layers: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    *hidden, last = layers
    activations = [inputs]
    for layer in hidden:
        activations.append(np.tanh(layer[:-1].T @ activations[-1] + layer[-1:].T))
    return [*activations, last[:-1].T @ activations[-1] + last[-1]]
