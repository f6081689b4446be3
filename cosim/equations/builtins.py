"""Modelica's own functions, but for those that can cause events."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from cosim.equations.graph import FUNCTIONS, apply, maximum, minimum, select
from cosim.equations.linear import solve
from cosim.equations.values import Text, array_of, each, filled, scalars, whole


def binary(symbol: str, left: Any, right: Any) -> Any:
    if isinstance(left, str | Text):
        return left + right if isinstance(left, str) and isinstance(right, str) else Text.of(left, right)
    if symbol == "*" and isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        return each(partial(apply, "add", 0.0), left @ right)  # an empty product is an integer
    if symbol == "^" and isinstance(left, np.ndarray):
        return np.linalg.matrix_power(left, whole(right))
    return each(partial(apply, {"+": "add", "-": "sub", "*": "mul", "/": "div", "^": "pow"}[symbol[-1]]), left, right)


def _extreme(choose: Callable[..., Any], of_none: float) -> Callable[..., Any]:
    return lambda *values: reduce(choose, [each for value in values for each in scalars(value)] or [of_none])


def promoted(array: Any, dimensions: Any) -> np.ndarray:
    array = array if isinstance(array, np.ndarray) else array_of([array]).reshape(())
    return array.reshape(array.shape + (1,) * (whole(dimensions) - array.ndim))


def _size(array: np.ndarray, dimension: Any = None) -> Any:
    return array_of([*map(float, array.shape)]) if dimension is None else float(array.shape[whole(dimension) - 1])


def _linspace(first: Any, last: Any, count: Any) -> np.ndarray:
    return array_of([first + (last - first) * place / (count - 1) for place in range(len(filled(0.0, count)))])


def _diagonal(vector: np.ndarray) -> np.ndarray:
    matrix = filled(0.0, len(vector), len(vector))
    np.fill_diagonal(matrix, vector)
    return matrix


BUILT_IN: dict[str, Callable[..., Any]] = {
    **{name: partial(each, partial(apply, name)) for name in FUNCTIONS if name != "floor"},
    "log10": lambda value: each(partial(apply, "log"), value) * (1 / math.log(10)),
    "sign": lambda value: apply("lt", 0, value) - apply("lt", value, 0),
    "semiLinear": lambda value, above, below: value * select(apply("le", 0, value), above, below),
    "max": _extreme(maximum, -np.finfo(float).max.item()),
    "min": _extreme(minimum, np.finfo(float).max.item()),
    "sum": lambda array: sum(array.flat, 0.0),
    "product": lambda array: math.prod(array.flat, start=1.0),
    "size": _size,
    "ndims": lambda array: float(np.ndim(array)),
    "fill": filled,
    "zeros": partial(filled, 0.0),
    "ones": partial(filled, 1.0),
    "identity": lambda size: _diagonal(filled(1.0, size)),
    "diagonal": _diagonal,
    "linspace": _linspace,
    "transpose": lambda array: array.swapaxes(0, 1),
    "outerProduct": np.outer,
    "cat": lambda dimension, *arrays: np.concatenate(arrays, whole(dimension) - 1),
    "promote": promoted,
    "scalar": lambda array: array.item(),
    "vector": lambda array: promoted(array, 1).ravel(),
    "matrix": lambda array: promoted(array, 2),
    "array": lambda *elements: array_of(elements),
    "String": lambda value, *_: value if isinstance(value, str | Text) else Text.of(value),
    "homotopy": lambda actual, _: actual,
    **dict.fromkeys(("Integer", "unbox", "OpenModelica_fmuLoadResource"), lambda value: value),
    **dict.fromkeys(("initial", "terminal"), lambda: 0.0),  # the FMU initialises
    # It would call LAPACK.
    "Modelica.Math.Matrices.solve": lambda matrix, side: array_of(solve(matrix.tolist(), [side.tolist()])[0]),
}
