"""A server seen from outside, with the methods of the host and the coordinator that it runs."""

import ssl
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from agents.fleet.advice.routing import RoutingMap
from agents.fleet.cluster.access import MISSING_EXTRA, TOKEN_VARIABLE, checked_address
from agents.fleet.cluster.client import Client
from agents.fleet.cluster.messages import MapMessage, StaleMapError, UnreachableError, pack, unpack
from agents.fleet.model.records import ADVICE, RECEIPT, Strategy, plausible
from cosim.base.access import read_token
from cosim.base.errors import InputError

try:
    import httpx
except ImportError:
    raise InputError(MISSING_EXTRA) from None

_TIMEOUT = httpx.Timeout(30, connect=3)

T = TypeVar("T")


class Server:
    def __init__(self, address: str, session: httpx.Client) -> None:
        self.address, self._session = checked_address(address), session

    def routes(self) -> RoutingMap:
        return self._call("routes", {}, _routes)

    def cover(self, requests: np.ndarray) -> RoutingMap:
        return self._call("cover", {"rows": pack(requests)}, _routes)

    def split(self, node: int, axis: int, at: float) -> RoutingMap:
        return self._call("split", {"node": node, "axis": axis, "at": at}, _routes)

    def enrol(self, name: str, address: str) -> RoutingMap:
        return self._call("enrol", {"name": name, "address": address}, _routes)

    def advise(self, node: int, requests: np.ndarray, strategy: Strategy) -> np.ndarray:
        message = {"node": node, "strategy": strategy.name.lower(), "rows": pack(requests)}
        return self._call("advise", message, lambda answer: _rows(answer, ADVICE, len(requests)))

    def report(self, node: int, reports: np.ndarray) -> np.ndarray:
        return self._call(
            "report", {"node": node, "rows": pack(reports)}, lambda answer: _rows(answer, RECEIPT, len(reports))
        )

    def take(self, entries: np.ndarray) -> None:
        self._call("take", {"rows": pack(entries)}, dict)

    def status(self) -> dict[str, int]:
        return self._call("status", {}, dict)

    def _call(self, name: str, message: dict[str, Any], read: Callable[[Any], T]) -> T:
        try:
            response = self._session.post(f"{self.address}/v1/{name}", json=message)
            if response.status_code not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.CONFLICT):
                return read(response.raise_for_status().json())
        except httpx.HTTPStatusError as error:
            raise UnreachableError(f"{self.address} answered with status {error.response.status_code}") from None
        except httpx.HTTPError as error:
            raise UnreachableError(f"{self.address} cannot be reached: {error}") from None
        except (ValueError, TypeError):
            raise UnreachableError(f"{self.address} did not answer as a fleet server does") from None
        if response.status_code == HTTPStatus.CONFLICT:
            raise StaleMapError
        raise InputError(f"{self.address} refused the token. Use the one that the server was started with.")


def _routes(answer: Any) -> RoutingMap:
    return MapMessage.model_validate(answer).routes()


def _rows(answer: Any, dtype: np.dtype, count: int) -> np.ndarray:
    rows = unpack(answer, dtype)
    if len(rows) != count or not plausible(rows).all():
        raise ValueError("the answer does not fit the question")
    return rows


def connector(token: str, authority: Path | None) -> Callable[[str], Server]:
    """Reaches servers directly, with no proxy. `authority` holds the certificates to trust in place of the system's."""
    try:
        trust = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"Cannot read certificates from {authority}: {error.strerror}. Give a PEM file.") from None
    session = httpx.Client(
        headers={"Authorization": f"Bearer {token}"}, verify=trust, timeout=_TIMEOUT, trust_env=False
    )
    return cache(lambda address: Server(address, session))


def connect(address: str, token_file: Path | None = None, authority: Path | None = None) -> Client:
    """A client of the cluster whose first server is at `address`. That one must be up now; later any may fail."""
    reach = connector(read_token(token_file, TOKEN_VARIABLE), authority)
    try:
        return Client(reach(address), lambda other: reach(other or address))
    except UnreachableError as error:
        raise InputError(f"{error}. Start it with `cosim fleet serve`, or correct the address.") from None
