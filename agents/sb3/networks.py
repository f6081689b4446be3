"""Our network and optimiser on the memory of torch parameters."""

from collections.abc import Iterable

import numpy as np
import torch

from cosim.base.errors import InputError
from cosim.base.network import Adam, Network

ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}


class Parameters(Adam):
    """Moves torch parameters into one vector. `views` holds each one's values and gradient.

    The modules go on working, and `load_state_dict` writes through. Those that need no gradient stay as they are.
    """

    def __init__(self, parameters: Iterable[torch.Tensor], epsilon: float = 1e-8) -> None:
        parameters = list(parameters)
        super().__init__(np.concatenate([parameter.detach().numpy().ravel() for parameter in parameters]), epsilon)
        self.views: dict[torch.Tensor, list[np.ndarray]] = {}
        start = 0
        for parameter in parameters:
            part, start = slice(start, start + parameter.numel()), start + parameter.numel()
            self.views[parameter] = [vector[part].reshape(parameter.shape) for vector in (self.values, self.gradients)]
            parameter.data = torch.from_numpy(self.views[parameter][0])

    def step(self, rate: float, max_norm: float | None = None) -> None:
        for parameter, (_, gradient) in self.views.items():
            if not parameter.requires_grad:
                gradient[:] = 0
        super().step(rate, max_norm)

    def polyak_update(self, source: Adam, tau: float) -> None:
        self.values += tau * (source.values - self.values)

    def network(self, *modules: torch.nn.Module, heads: int = 1) -> Network:
        """Of `modules` in a row. A last `Tanh`, which squashes an actor's output, is left to the caller."""
        parts = [part for module in modules for part in module.modules() if not isinstance(part, torch.nn.Sequential)]
        linear = [part for part in parts if isinstance(part, torch.nn.Linear)]
        between = {type(part) for part in parts[: parts.index(linear[-1])]} - {torch.nn.Linear}
        fitting = [name for name, kind in ACTIVATIONS.items() if between <= {kind}]
        if not fitting:
            names = ", ".join(sorted(kind.__name__ for kind in between))
            raise InputError(f"the gradient step is not written for {names}. Use one of: {', '.join(ACTIVATIONS)}.")
        pairs = [zip(self.views[part.weight], self.views[part.bias], strict=True) for part in linear]
        layers, gradients = zip(*pairs, strict=True)
        return Network(layers, fitting[0], gradients, heads)
