"""A small network in input, adaptation, core and output segments, with its gradient steps written out."""

from itertools import pairwise

import numpy as np

CORE_LAYERS = (2, 3)  # after the input and adaptation layers, and before the output
_WIDEST_INPUT = 128  # the first layer is as wide as the features, which costs their square
_OUTLIER = 0.1  # errors beyond this change in COP count linearly: most are a building that fills or empties


class Critic:
    """Predicts the change in COP from scaled features, the last of which is the move of the set point.

    Each of `layers` is a view of `weights`, with the bias as its last row.
    """

    def __init__(self, features: int, hidden: int, random: np.random.Generator) -> None:
        widths = [features, min(features, _WIDEST_INPUT), hidden, hidden, hidden, 1]
        shapes = [(before + 1, after) for before, after in pairwise(widths)]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        self.weights, self._slopes, self._momentum, self._power = np.zeros((4, ends[-1]), np.float32)
        self.layers, self._layer_slopes = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
            for flat in (self.weights, self._slopes)
        )
        for layer in self.layers:
            limit = np.sqrt(6 / (sum(layer.shape) - 1))  # Glorot's
            layer[:-1] = random.uniform(-limit, limit, layer[:-1].shape)
        self._updates = 0

    def _activations(self, features: np.ndarray) -> list[np.ndarray]:
        values = [features]
        for layer in self.layers[:-1]:
            values.append(np.tanh(values[-1] @ layer[:-1] + layer[-1]))
        return [*values, values[-1] @ self.layers[-1][:-1] + self.layers[-1][-1]]

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._activations(features)[-1][:, 0]

    def update(self, features: np.ndarray, changes: np.ndarray, rate: float) -> None:
        """One step of Adam on Huber's loss."""
        *values, predictions = self._activations(features)
        errors = np.clip(predictions - changes[:, None], -_OUTLIER, _OUTLIER) / len(changes)
        for layer, slopes, before in zip(self.layers[::-1], self._layer_slopes[::-1], values[::-1], strict=True):
            slopes[:-1], slopes[-1] = before.T @ errors, errors.sum(axis=0)
            if before is not features:
                errors = errors @ layer[:-1].T * (1 - before * before)
        self._updates += 1
        self._momentum += 0.1 * (self._slopes - self._momentum)
        self._power += 0.001 * (self._slopes * self._slopes - self._power)
        unbiased = rate * (1 - 0.999**self._updates) ** 0.5 / (1 - 0.9**self._updates)
        self.weights -= unbiased * self._momentum / (np.sqrt(self._power) + 1e-8)
