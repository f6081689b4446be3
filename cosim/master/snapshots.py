"""A moment of some lanes, to go back to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from cosim.base.errors import InputError


@dataclass(frozen=True)
class Snapshot:
    """Each of `parts` is an array or a list with an entry for each of `lanes`, or the snapshot of something within."""

    owner: int
    lanes: np.ndarray
    parts: dict[str, Any]

    def of(self, rows: Sequence[int]) -> "Snapshot":
        return Snapshot(self.owner, self.lanes[rows], {name: _rows(part, rows) for name, part in self.parts.items()})


def _rows(part: Any, rows: Sequence[int]) -> Any:
    if isinstance(part, Snapshot):
        return part.of(rows)
    return part[rows] if isinstance(part, np.ndarray) else [part[row] for row in rows]


@runtime_checkable
class Restorable(Protocol):
    def snapshot(self, lanes: Any = None) -> Snapshot: ...
    def restore(self, saved: Snapshot, lanes: Any = None) -> Any: ...


def fitted(saved: Any, owner: int, lanes: np.ndarray | None) -> tuple[Snapshot, np.ndarray]:
    """The snapshot with an entry for each lane that it goes to: by default its own. One lane's goes to any number."""
    if not isinstance(saved, Snapshot) or saved.owner != owner:
        raise InputError("restore() takes what snapshot() of this same object gave.")
    lanes = saved.lanes if lanes is None else lanes
    if len(saved.lanes) not in (1, len(lanes)):
        raise InputError(
            f"A snapshot of {len(saved.lanes)} lanes cannot go into {len(lanes)}. Give as many, or save one."
        )
    return saved if len(saved.lanes) == len(lanes) else saved.of([0] * len(lanes)), lanes
