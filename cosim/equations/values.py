"""Modelica's values while tracing: scalars of the graph, arrays of values, records, and text for messages."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cosim.equations.graph import Node, UnsupportedError, Value, apply, select

Step = str | tuple[Any, ...]  # a record's field, or subscripts, where None is the whole dimension
MAX_ELEMENTS = 100_000


class Text(tuple[str | Value, ...]):
    """Words and numbers that are known only while the model runs, so good for a message and nothing else."""

    __slots__ = ()

    @classmethod
    def of(cls, *parts: Any) -> "Text":
        return cls(piece for part in parts for piece in (part if isinstance(part, Text) else [part]))


def array_of(elements: Sequence[Any]) -> np.ndarray:
    shapes = {getattr(element, "shape", ()) for element in elements}
    (shape,) = shapes or [()]
    array = np.empty((len(elements), *shape), object)
    for place, element in enumerate(elements):
        array[place] = element
    return array


def filled(value: Any, *sizes: Any) -> Any:
    shape = [max(whole(size), 0) for size in sizes]
    if np.prod(shape, dtype=float) > MAX_ELEMENTS:
        raise UnsupportedError(f"an array of more than {MAX_ELEMENTS:,} elements")
    return np.broadcast_to(array_of([value]), (*shape, *getattr(value, "shape", ()))).copy() if sizes else value


def whole(value: Any) -> int:
    if isinstance(value, Node):
        raise UnsupportedError("a size that is not known until the model runs")
    return int(value)


def each(function: Callable[..., Any], *values: Any) -> Any:
    """Element by element, through arrays and records."""
    if any(isinstance(value, np.ndarray) for value in values):
        arrays = [value if isinstance(value, np.ndarray) else array_of([value]).reshape(()) for value in values]
        return np.frompyfunc(lambda *own: each(function, *own), len(values), 1)(*arrays)
    if isinstance(values[0], dict):
        return {field: each(function, *(value[field] for value in values)) for field in values[0]}
    return function(*values)


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray | dict):
        for element in value.values() if isinstance(value, dict) else value.flat:
            yield from scalars(element)
    else:
        yield value


def merged(condition: Value, then: Any, otherwise: Any) -> Any:
    """None stands for a variable that has no value yet."""
    if then is otherwise or otherwise is None:
        return then
    if then is None:
        return otherwise
    if isinstance(then, dict):
        return {field: merged(condition, then.get(field), otherwise.get(field)) for field in then | otherwise}
    if isinstance(then, np.ndarray):
        if then.shape != otherwise.shape:
            raise UnsupportedError("a size that is not known until the model runs")
        return np.frompyfunc(lambda *pair: merged(condition, *pair), 2, 1)(then, otherwise)
    if isinstance(then, str | Text):
        return then if then == otherwise else Text.of(then, " or ", otherwise)
    return select(condition, then, otherwise)


def _place(subscript: Any, size: int) -> int:
    if not 1 <= subscript <= size:
        raise IndexError(f"the subscript {subscript:g} is outside 1 to {size}")
    return int(subscript) - 1


def _after(step: tuple[Any, ...], rest: Sequence[Step]) -> list[Step]:
    return [step[1:], *rest] if step[1:] else list(rest)


def part(value: Any, steps: Sequence[Step]) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        return part(value[step], rest) if isinstance(value, dict) else array_of([part(row, steps) for row in value])
    subscript, rest = step[0], _after(step, rest)
    if subscript is None or isinstance(subscript, np.ndarray):
        subscripts = range(1, len(value) + 1) if subscript is None else subscript
        return array_of([part(value, [(own,), *rest]) for own in subscripts])
    if not isinstance(subscript, Node):
        return part(value[_place(subscript, len(value))], rest)

    def between(first: int, last: int) -> Any:
        if first == last:
            return part(value[first], rest)
        middle = (first + last) // 2
        return merged(apply("le", subscript, middle + 1), between(first, middle), between(middle + 1, last))

    is_within = apply("and", apply("le", 1, subscript), apply("le", subscript, len(value)))
    found = between(0, len(value) - 1)
    return each(lambda own: select(is_within, own, np.nan) if isinstance(own, Node | float) else own, found)


def with_part(value: Any, steps: Sequence[Step], new: Any) -> Any:
    """A copy, since both sides of a branch may hold the value."""
    if not steps:
        return new
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        return (value or {}) | {step: with_part((value or {}).get(step), rest, new)}
    subscript, rest, copy = step[0], _after(step, rest), value.copy()
    if subscript is None or isinstance(subscript, np.ndarray):
        for own, element in zip(range(1, len(value) + 1) if subscript is None else subscript, new, strict=True):
            copy = with_part(copy, [(own,), *rest], element)
    elif isinstance(subscript, Node):
        for place, old in enumerate(value):
            copy[place] = merged(apply("eq", subscript, place + 1), with_part(old, rest, new), old)
    else:
        place = _place(subscript, len(value))
        copy[place] = with_part(value[place], rest, new)
    return copy
