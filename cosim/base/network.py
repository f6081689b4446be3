"""A small network in NumPy, with its gradient and its optimiser. At this size autograd costs more than the sums."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

Layer = tuple[np.ndarray, np.ndarray]  # a weight of shape (outputs, inputs), and a bias
_ABOVE_DENORMAL = 1e-30  # the moments of a dead unit would decay into numbers that processors are slow at


class Network:
    """Linear layers with `relu` or `tanh` between them. The last `heads` layers all take the same input.

    It keeps the arrays that it is given: `layers` to read, and `gradients`, of the same shapes, to write.
    """

    def __init__(
        self, layers: Sequence[Layer], activation: str, gradients: Sequence[Layer] = (), heads: int = 1
    ) -> None:
        self._hidden, self._heads, self._gradients = layers[:-heads], layers[-heads:], gradients
        self._is_relu = {"relu": True, "tanh": False}[activation]

    def __call__(self, values: np.ndarray) -> list[np.ndarray]:
        """Each head's output. Remembers what `backward` needs."""
        self._inputs = inputs = [values]
        for weight, bias in self._hidden:
            values = values @ weight.T
            values += bias
            # Against an array, since NumPy's maximum with a scalar is several times slower.
            inputs.append(
                np.maximum(values, _full(values.shape, 0), out=values) if self._is_relu else np.tanh(values, out=values)
            )
        return [values @ weight.T + bias for weight, bias in self._heads]

    def backward(self, *deltas: np.ndarray, to_input: bool = False) -> np.ndarray:
        """From the loss's gradient at each head, writes that of the parameters, or else returns that of the input."""
        ones, layers = _full(len(deltas[0]), 1), self._heads
        for depth in range(len(self._hidden), -1, -1):
            values = self._inputs[depth]
            for index, delta in enumerate(() if to_input else deltas, depth):
                np.matmul(delta.T, values, out=self._gradients[index][0])
                np.matmul(ones, delta, out=self._gradients[index][1])
            if depth == 0 and not to_input:
                return ones
            earlier = np.dot(deltas[0], layers[0][0])
            for head in range(1, len(layers)):
                earlier += np.dot(deltas[head], layers[head][0])
            if depth:
                earlier *= values > 0 if self._is_relu else 1 - np.square(values)
            layers, deltas = self._hidden[depth - 1 : depth], (earlier,)
        return earlier


@lru_cache(maxsize=32)
def _full(shape: int | tuple[int, ...], value: float) -> np.ndarray:
    return np.full(shape, value, np.float32)


def layer_shapes(widths: Sequence[int]) -> list[tuple[int, int]]:
    """Of matrices with a row for each input, and the bias as the last row."""
    return [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]


def matrices_in(vector: np.ndarray, shapes: Sequence[tuple[int, int]]) -> list[np.ndarray]:
    """Views of a vector that holds such matrices one after another."""
    edges = pairwise(accumulate((rows * columns for rows, columns in shapes), initial=0))
    return [vector[start:end].reshape(shape) for (start, end), shape in zip(edges, shapes, strict=True)]


def tanh_network(weights: np.ndarray, gradient: np.ndarray, shapes: Sequence[tuple[int, int]]) -> Network:
    """On two such vectors."""
    layers, gradients = ([(m[:-1].T, m[-1]) for m in matrices_in(vector, shapes)] for vector in (weights, gradient))
    return Network(layers, "tanh", gradients)


class Adam:
    """Moves `values` in place, against the `gradients` that it holds beside them."""

    def __init__(self, values: np.ndarray, epsilon: float = 1e-8) -> None:
        self.values, self._epsilon, self.steps = values, epsilon, 0
        self.gradients, self.mean, self.square = np.zeros((3, len(values)), np.float32)

    def step(self, rate: float, max_norm: float | None = None) -> None:
        gradients = self.gradients
        if max_norm is not None:
            gradients *= min(1.0, max_norm / (float(gradients @ gradients) ** 0.5 + 1e-6))
        self.steps += 1
        self.mean += 0.1 * (gradients - self.mean) + _ABOVE_DENORMAL
        self.square += 0.001 * (gradients * gradients - self.square) + _ABOVE_DENORMAL
        std = np.sqrt(self.square / (1 - 0.999**self.steps))
        self.values -= rate / (1 - 0.9**self.steps) * self.mean / (std + self._epsilon)
