"""Putting an ASGI application on a port, behind a gate."""

import secrets
import socket
from base64 import b64encode
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

from cosim.base.access import is_loopback
from cosim.base.errors import InputError


class Gate:
    """Turns a request away by its headers, before any of its body is read. `refusal` makes that answer.

    With no token it admits only what is addressed to this machine, and nothing that a web page sends.
    """

    def __init__(self, app: Any, token: str | None, max_bytes: int, refusal: Callable[[int, str], Any]) -> None:
        self._app, self._max_bytes, self._refusal = app, max_bytes, refusal
        # A client that can be given only an address sends the second, from https://token:TOKEN@name.
        self._expected = [f"Bearer {token}".encode(), b"Basic " + b64encode(f"token:{token}".encode())] if token else []

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers, answer = dict(scope["headers"]), self._app
        given = headers.get(b"authorization", b"")
        if self._expected and not any(secrets.compare_digest(given, expected) for expected in self._expected):
            answer = self._refusal(HTTPStatus.UNAUTHORIZED, "Send the token, as 'Authorization: Bearer TOKEN'.")
        elif not self._expected and (b"origin" in headers or not is_loopback(_host_in(headers.get(b"host", b"")))):
            answer = self._refusal(HTTPStatus.FORBIDDEN, "Call 127.0.0.1 from a program, or give the server a token.")
        elif b"transfer-encoding" in headers:
            answer = self._refusal(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length.")
        elif int(headers.get(b"content-length", 0)) > self._max_bytes:
            reason = f"Send at most {self._max_bytes} bytes at a time."
            answer = self._refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
        await answer(scope, receive, send)


def _host_in(header: bytes) -> str:
    text = header.decode("latin-1").lower()
    return text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]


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


def address_of(interface: str, listener: socket.socket, certificate: Path | None) -> str:
    name = f"[{interface}]" if ":" in interface else interface
    return f"{'https' if certificate else 'http'}://{name}:{listener.getsockname()[1]}"


def run_server(gate: Gate, listener: socket.socket, certificate: Path | None, key: Path | None) -> None:
    """Until interrupted."""
    import uvicorn

    config = uvicorn.Config(
        gate,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
