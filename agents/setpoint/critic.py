"""A small network in input, adaptation, core and output segments."""

import numpy as np

from cosim.base.network import Adam, layer_shapes, matrices_in, tanh_network

CORE_LAYERS = (2, 3)  # after the input and adaptation layers, and before the output
_WIDEST_INPUT = 128  # the first layer is as wide as the features, which costs their square
_OUTLIER = 0.1  # errors beyond this change in COP count linearly: most are a building that fills or empties


class Critic:
    """Predicts the change in COP from scaled features, the last of which is the move of the set point.

    Each of `layers` is a view of `weights`, with the bias as its last row.
    """

    def __init__(self, features: int, hidden: int, random: np.random.Generator) -> None:
        shapes = layer_shapes([features, min(features, _WIDEST_INPUT), hidden, hidden, hidden, 1])
        self.weights = np.zeros(sum(rows * columns for rows, columns in shapes), np.float32)
        self.layers, self._adam = matrices_in(self.weights, shapes), Adam(self.weights)
        self._network = tanh_network(self.weights, self._adam.gradients, shapes)
        for layer in self.layers:
            limit = np.sqrt(6 / (sum(layer.shape) - 1))  # Glorot's
            layer[:-1] = random.uniform(-limit, limit, layer[:-1].shape)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._network(features)[0][:, 0]

    def update(self, features: np.ndarray, changes: np.ndarray, rate: float) -> None:
        """One step of Adam on Huber's loss."""
        self._network.backward((self.predict(features) - changes).clip(-_OUTLIER, _OUTLIER)[:, None] / len(changes))
        self._adam.step(rate)
