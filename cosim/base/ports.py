"""The named ends of a component, and names that stand for whole arrays."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cosim.base.errors import InputError, suggest
from cosim.base.units import difference


@dataclass(frozen=True)
class Port:
    name: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    default: float | None = None  # a block's input when nothing is connected; an output before it is computed
    like: str = ""  # the input whose unit this port takes
    discrete: bool = False
    hidden: bool = False  # an inner variable: found by name, never connected by itself
    description: str = ""
    relative: bool = False  # it is a difference in the unit of the input that it is `like`

    @property
    def resting(self) -> float:
        """Its default, within its limits."""
        return min(max(self.default or 0.0, self.low), self.high)

    def unit_among(self, sources: Mapping[str, "Port"]) -> str:
        """Its own unit, or else the one that it takes from what feeds the component's inputs."""
        if self.unit or self.like not in sources:
            return self.unit
        return difference(sources[self.like].unit) if self.relative else sources[self.like].unit


class Course(NamedTuple):
    """The values that a signal is known to take, before anything runs."""

    values: np.ndarray
    times: np.ndarray | None = None

    @property
    def is_constant(self) -> bool:
        return bool((self.values == self.values[0]).all())

    def refuse_misfit(self, port: Port, subject: str) -> None:
        """`subject` names the signal, whose values are in the unit of the input `port`."""
        # A converted value may be off by a rounding error.
        values = self.values.round(9) if port.discrete else self.values
        slack = 0 if port.discrete else 1e-12 * np.abs(values).clip(1, 1e300)
        wrong = (
            (values + slack < port.low) | (values - slack > port.high) | (port.discrete & (values != values.round()))
        )
        for row in np.flatnonzero(wrong)[:1]:
            unit = f" {port.unit}" if port.unit not in ("", "1") else ""
            time = "" if self.times is None else f" at t = {self.times[row]:.10g} s"
            raise InputError(
                f"{subject} is {values[row]:.10g}{unit}{time}, and the input takes "
                f"{'whole numbers' if port.discrete else 'values'} from {port.low:.10g} to {port.high:.10g}{unit}. "
                f"Correct {'the value' if port.discrete else 'the value or its unit'}."
            )


P = TypeVar("P", bound=Port)


def array_name(name: str) -> str:
    """`T` for `T[2]`; any other name as it is."""
    return name[: name.rindex("[")] if name.endswith("]") and "[" in name else name


def by_name(ports: Iterable[P]) -> dict[str, list[P]]:
    """Each port under its own name, and the elements of an array under the array's name too."""
    groups: dict[str, list[P]] = {}
    for port in ports:
        for name in dict.fromkeys((array_name(port.name), port.name)):
            groups.setdefault(name, []).append(port)
    return groups


def expand(names: str | Sequence[str], groups: Mapping[str, list[P]], missing: str) -> list[P]:
    """The ports that `names` stand for. `missing` starts the refusal, as in "House.fmu has no input"."""
    ports = []
    for name in [names] if isinstance(names, str) else names:
        if name not in groups:
            raise InputError(f"{missing} '{name}'. {suggest(name, dict.fromkeys(map(array_name, groups)))}")
        ports += groups[name]
    return ports


def positions(names: Sequence[str], wanted: str, missing: str) -> list[int]:
    """Where a signal, or each element of an array, stands among `names`."""
    return [names.index(port.name) for port in expand(wanted, by_name(map(Port, names)), missing)]


def per_lane(name: str, value: Any, lanes: int, elements: int) -> np.ndarray:
    """(lanes, elements) from a number, a list over an array's elements or over the lanes, or the full table."""
    try:
        values = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"'{name}' takes numbers, not {value!r}.") from None
    if values.ndim == 1 and elements > 1 and len(values) == lanes == elements:
        raise InputError(
            f"The {lanes} values of '{name}' could be one per lane or one per element. "
            "Nest them: [[a, b]] gives the elements, [[a], [b]] the lanes."
        )
    if values.ndim == 1 and len(values) == lanes:
        values = values[:, None]
    try:
        values = np.broadcast_to(values, (lanes, elements))
    except ValueError:
        raise InputError(
            f"'{name}' has {elements} element(s) in each of {lanes} lane(s), which values of shape {values.shape} do "
            "not fill. Give one number, one per element or one per lane."
        ) from None
    if not np.isfinite(values).all():
        raise InputError(f"'{name}' must be finite, not {values[~np.isfinite(values)][0]}.")
    return values
