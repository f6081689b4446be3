"""What passes between hosts and clients: records and routing maps as JSON, checked as they are read, or a refusal."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, create_model, model_validator

from agents.fleet.advice.routing import WEIGHTS, RoutingMap

MAX_ROWS = 1000  # in one message
MAX_BYTES = 2**20

Whole = Annotated[int, Field(ge=0, lt=2**62)]
_Corner = Annotated[list[FiniteFloat], Field(min_length=len(WEIGHTS), max_length=len(WEIGHTS))]


class StaleMapError(Exception):
    """The node is not here, or no longer serves these conditions."""


class UnreachableError(Exception):
    """The server is down, or gave no usable answer."""


def in_messages(nodes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each node, with the places in `nodes` that name it, as many at a time as a message holds."""
    order = np.argsort(nodes, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(nodes[order])) + 1):
        for first in range(0, len(places), MAX_ROWS):
            yield int(nodes[places[0]]), places[first : first + MAX_ROWS]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Columns(Message):
    """A list for each field of a record."""

    @model_validator(mode="after")
    def _is_rectangular(self) -> Self:
        if len({len(column) for _, column in self}) > 1:
            raise ValueError("the lists must be equally long")
        return self


@cache
def columns_of(dtype: np.dtype) -> Any:
    kinds = {"i": list[Whole], "f": list[FiniteFloat]}
    fields: dict[str, Any] = {name: (kinds[dtype[name].kind], Field(max_length=MAX_ROWS)) for name in dtype.names or ()}
    return create_model("Columns", __base__=Columns, **fields)


def pack(rows: np.ndarray) -> dict[str, list[float]]:
    return {name: rows[name].tolist() for name in rows.dtype.names or ()}


def unpack(columns: Any, dtype: np.dtype) -> np.ndarray:
    checked = columns_of(dtype).model_validate(columns)
    return np.array(list(zip(*(column for _, column in checked), strict=True)), dtype)


class _Range(Message):
    kind: Literal[0, 1, 2, 3]
    low: _Corner
    high: _Corner
    host: str


class MapMessage(Message):
    format: Literal[1] = 1
    version: Whole
    nodes: list[_Range]
    addresses: dict[str, str]

    @classmethod
    def of(cls, routes: RoutingMap) -> "MapMessage":
        ranges = zip(routes.kinds.tolist(), routes.low.tolist(), routes.high.tolist(), routes.hosts, strict=True)
        nodes = [_Range(kind=kind, low=low, high=high, host=host) for kind, low, high, host in ranges]
        return cls(version=routes.version, nodes=nodes, addresses=routes.addresses)

    def routes(self) -> RoutingMap:
        corners = np.array([(node.low, node.high) for node in self.nodes]).reshape(-1, 2, len(WEIGHTS))
        low, high = corners.swapaxes(0, 1)
        kinds = np.array([node.kind for node in self.nodes], dtype=int)
        return RoutingMap(self.version, kinds, low, high, tuple(node.host for node in self.nodes), self.addresses)
