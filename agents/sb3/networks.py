"""Small networks in NumPy, on the memory of torch parameters. At this size autograd costs more than the sums."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import torch

_ABOVE_DENORMAL = 1e-30  # the moments of a dead unit would decay into numbers that processors are slow at


class Parameters:
    """Moves torch parameters into one vector, with their gradients and Adam's moments beside it.

    The modules go on working, and `load_state_dict` writes through. Those that need no gradient stay as they are.
    """

    def __init__(self, parameters: Iterable[torch.nn.Parameter], epsilon: float = 1e-8) -> None:
        self._parameters, self._epsilon, self._steps = list(parameters), epsilon, 0
        self.values = np.concatenate([parameter.detach().numpy().ravel() for parameter in self._parameters])
        self.gradients, self._mean, self._square = np.zeros((3, len(self.values)), np.float32)
        self.views: dict[torch.Tensor, tuple[np.ndarray, np.ndarray]] = {}
        start = 0
        for parameter in self._parameters:
            part, start = slice(start, start + parameter.numel()), start + parameter.numel()
            self.views[parameter] = (
                self.values[part].reshape(parameter.shape),
                self.gradients[part].reshape(parameter.shape),
            )
            parameter.data = torch.from_numpy(self.views[parameter][0])

    def descend(self, rate: float, largest_norm: float | None = None) -> None:
        """One step of Adam."""
        gradients, mean, square = self.gradients, self._mean, self._square
        for parameter in self._parameters:
            if not parameter.requires_grad:
                self.views[parameter][1][:] = 0
        if largest_norm is not None:
            gradients *= min(1.0, largest_norm / (float(gradients @ gradients) ** 0.5 + 1e-6))
        self._steps += 1
        mean += 0.1 * (gradients - mean) + _ABOVE_DENORMAL
        square += 0.001 * (gradients * gradients - square) + _ABOVE_DENORMAL
        spread = np.sqrt(square / (1 - 0.999**self._steps))
        self.values -= rate / (1 - 0.9**self._steps) * mean / (spread + self._epsilon)

    def follow(self, other: "Parameters", share: float) -> None:
        self.values += share * (other.values - self.values)


class Network:
    """The linear layers of `modules` in a row, with ReLU or tanh between them. Several `heads` share the last input."""

    def __init__(self, parameters: Parameters, modules: Sequence[torch.nn.Module], heads: int = 1) -> None:
        parts = [part for module in modules for part in module.modules()]
        layers = [
            (*parameters.views[part.weight], *parameters.views[part.bias])
            for part in parts
            if isinstance(part, torch.nn.Linear)
        ]
        self._hidden, self._heads = layers[:-heads], layers[-heads:]
        self._relu = any(isinstance(part, torch.nn.ReLU) for part in parts)
        self._inputs: list[np.ndarray] = []

    def __call__(self, values: np.ndarray) -> list[np.ndarray]:
        """Each head's output. Remembers what `back` needs."""
        self._inputs = [values]
        for weight, _, bias, _ in self._hidden:
            values = values @ weight.T
            values += bias
            # Against an array, since NumPy's maximum with a scalar is several times slower.
            self._inputs.append(
                np.maximum(values, _zeros(values.shape), out=values) if self._relu else np.tanh(values, out=values)
            )
        return [values @ weight.T + bias for weight, _, bias, _ in self._heads]

    def back(self, *slopes: np.ndarray, to_input: bool = False) -> np.ndarray:
        """From the loss's slope at each head, writes the parameters' gradients, or else returns the input's."""
        ones = np.ones(len(slopes[0]), np.float32)
        layers: Sequence[tuple[np.ndarray, ...]] = self._heads
        for depth in range(len(self._hidden), -1, -1):
            values = self._inputs[depth]
            for (_, weight_gradient, _, bias_gradient), slope in zip(layers, slopes, strict=True):
                if not to_input:
                    np.matmul(slope.T, values, out=weight_gradient)
                    np.matmul(ones, slope, out=bias_gradient)
            if depth == 0 and not to_input:
                return ones
            earlier = np.dot(slopes[0], layers[0][0])
            for layer, slope in zip(layers[1:], slopes[1:], strict=True):
                earlier += np.dot(slope, layer[0])
            if depth:
                earlier *= values > 0 if self._relu else 1 - values * values
            layers, slopes = self._hidden[depth - 1 : depth], (earlier,)
        return earlier


@lru_cache(maxsize=16)
def _zeros(shape: tuple[int, ...]) -> np.ndarray:
    return np.zeros(shape, np.float32)
