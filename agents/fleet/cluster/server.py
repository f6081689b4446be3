"""A host behind HTTP."""

import secrets
import socket
import ssl
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat

from agents.fleet.advice.routing import WEIGHTS
from agents.fleet.cluster.access import MISSING_EXTRA, checked_address, is_loopback
from agents.fleet.cluster.coordinator import Coordinator
from agents.fleet.cluster.hosts import Host
from agents.fleet.cluster.messages import (
    MAX_BYTES,
    MapMessage,
    Message,
    StaleMapError,
    UnreachableError,
    Whole,
    columns_of,
    pack,
    unpack,
)
from agents.fleet.model.records import ENTRY, REPORT, REQUEST, Strategy
from cosim.base.errors import InputError
from cosim.base.settings import first_fault

try:
    import uvicorn
    from fastapi import FastAPI
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import JSONResponse
except ImportError:
    raise InputError(MISSING_EXTRA) from None

_Requests: Any = columns_of(REQUEST)
_Reports: Any = columns_of(REPORT)
_Entries: Any = columns_of(ENTRY)


class Cover(Message):
    rows: _Requests


class Split(Message):
    node: Whole
    axis: Annotated[int, Field(ge=0, lt=len(WEIGHTS))]
    at: FiniteFloat


class Enrol(Message):
    name: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    address: Annotated[str, Field(max_length=300)]


class Advise(Cover):
    node: Whole
    strategy: Literal["gradlearn", "neural", "hybrid"] = "hybrid"


class Report(Message):
    node: Whole
    rows: _Reports


class Take(Message):
    rows: _Entries


def _refusal(status: int, reason: str) -> JSONResponse:
    return JSONResponse({"error": reason}, status)


class Gate:
    """Turns a request away by its headers, before any of its body is read."""

    def __init__(self, app: Any, token: str) -> None:
        self._app, self._expected = app, f"Bearer {token}".encode()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers, answer = dict(scope["headers"]), self._app
        if not secrets.compare_digest(headers.get(b"authorization", b""), self._expected):
            answer = _refusal(HTTPStatus.UNAUTHORIZED, "Send the token, as 'Authorization: Bearer TOKEN'.")
        elif b"transfer-encoding" in headers:
            answer = _refusal(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length.")
        elif int(headers.get(b"content-length", 0)) > MAX_BYTES:
            answer = _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"Send at most {MAX_BYTES} bytes at a time.")
        await answer(scope, receive, send)


def application(host: Host, token: str) -> Gate:
    app = FastAPI(openapi_url=None)
    refusals: dict[type[Exception], tuple[int, Callable[[Any], str]]] = {
        StaleMapError: (HTTPStatus.CONFLICT, lambda _: "The routing map has changed. Fetch it again."),
        UnreachableError: (HTTPStatus.SERVICE_UNAVAILABLE, str),
        InputError: (HTTPStatus.BAD_REQUEST, str),
        RequestValidationError: (HTTPStatus.BAD_REQUEST, first_fault),
    }
    for kind, (status, reason) in refusals.items():
        app.add_exception_handler(kind, lambda _, error, status=status, reason=reason: _refusal(status, reason(error)))  # type: ignore[misc]

    @app.post("/v1/advise")
    def advise(message: Advise) -> JSONResponse:
        requests, strategy = unpack(message.rows, REQUEST), Strategy[message.strategy.upper()]
        return JSONResponse(pack(host.advise(message.node, requests, strategy)))

    @app.post("/v1/report")
    def report(message: Report) -> JSONResponse:
        return JSONResponse(pack(host.report(message.node, unpack(message.rows, REPORT))))

    @app.post("/v1/take")
    def take(message: Take) -> JSONResponse:
        host.take(unpack(message.rows, ENTRY))
        return JSONResponse({})

    app.post("/v1/status")(host.status)
    if isinstance(host.coordinator, Coordinator):
        _add_coordinator(app, host.coordinator)
    return Gate(app, token)


def _add_coordinator(app: FastAPI, coordinator: Coordinator) -> None:
    @app.post("/v1/routes")
    def routes() -> MapMessage:
        return MapMessage.of(coordinator.routes())

    @app.post("/v1/cover")
    def cover(message: Cover) -> MapMessage:
        return MapMessage.of(coordinator.cover(unpack(message.rows, REQUEST)))

    @app.post("/v1/split")
    def split(message: Split) -> MapMessage:
        return MapMessage.of(coordinator.split(message.node, message.axis, message.at))

    @app.post("/v1/enrol")
    def enrol(message: Enrol) -> MapMessage:
        if coordinator.routes().addresses.get(message.name) == "":
            raise InputError("That name is the first server's own. Give each server a store of its own.")
        return MapMessage.of(coordinator.enrol(message.name, checked_address(message.address)))


def check_exposure(
    interface: str, certificate: Path | None, key: Path | None, join: str | None, address: str | None
) -> None:
    if key and not certificate:
        raise InputError("--key belongs with a --certificate. Give both.")
    if not is_loopback(interface) and not certificate:
        raise InputError(f"Other machines can reach {interface}, so it needs TLS. Give --certificate and --key.")
    if not is_loopback(interface) and join and not address:
        raise InputError("The other servers need to know where this one is. Give --address https://NAME:PORT.")
    for url in filter(None, (join, address)):
        checked_address(url)
    try:
        if certificate:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"Cannot use {certificate} and its key: {error.strerror}. Give matching PEM files with no passphrase."
        ) from None


def run(host: Host, token: str, listener: socket.socket, certificate: Path | None, key: Path | None) -> None:
    config = uvicorn.Config(
        application(host, token),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
    )
    uvicorn.Server(config).run([listener])


def listen(interface: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in interface else socket.AF_INET
    try:
        listener = socket.create_server((interface, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {interface}, port {port}: {error.strerror}. Choose another --host or --port."
        ) from None
    # Connections inherit this. Without it each answer waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
