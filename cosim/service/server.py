"""The routes."""

import json
from http import HTTPStatus
from importlib.metadata import version
from typing import Any
from urllib.parse import parse_qs

from cosim.base.errors import InputError, SimulationError, suggest
from cosim.base.serving import Gate
from cosim.service.running import FullError, RunningTests

try:
    import uvicorn  # noqa: F401
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import JSONResponse, PlainTextResponse, Response
    from starlette.routing import Route
except ImportError:
    raise InputError("`cosim serve` needs Starlette and uvicorn. Run: pip install 'building-cosim[serve]'") from None

MAX_BYTES, _MAX_FIELDS = 2**20, 10_000
INTERFACE_VERSION = "1.0.0-dev"  # of BOPTEST
_OF_A_TEST = {
    "advance": ["POST"],
    **{name: ["GET", "PUT"] for name in ("step", "scenario")},
    **{name: ["PUT"] for name in ("initialize", "results", "forecast", "stop")},
    **{name: ["GET"] for name in ("kpi", "name", "inputs", "measurements", "forecast_points", "status")},
    "submit": ["POST"],
}


def _reply(status: int, message: str, payload: Any = None) -> JSONResponse:
    return JSONResponse({"status": status, "message": message, "payload": payload}, status)


async def _body(request: Request) -> dict[str, Any]:
    """JSON or a form. In a form, a repeated key is a list."""
    if not (content := await request.body()):
        return {}
    try:
        if request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            fields = parse_qs(content.decode(), strict_parsing=True, max_num_fields=_MAX_FIELDS)
            return {key: values if len(values) > 1 else values[0] for key, values in fields.items()}
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    values = body.values() if isinstance(body, dict) else [{}]
    if any(isinstance(item, dict | list) for own in values for item in (own if isinstance(own, list) else [own])):
        raise InputError("Send a form, or a JSON object of numbers, texts and lists of those.")
    return body


def application(tests: RunningTests, token: str | None) -> Gate:
    async def get_version(_: Request) -> Response:
        own = f"building-cosim {version('building-cosim')}"
        return _reply(HTTPStatus.OK, f"This is {own}, with BOPTEST's interface.", {"version": INTERFACE_VERSION})

    async def list_cases(_: Request) -> Response:
        return JSONResponse([{"testcaseid": name} for name in tests.cases])

    async def select(request: Request) -> Response:
        if (name := request.path_params["name"]) not in tests.cases:
            return _reply(HTTPStatus.NOT_FOUND, f"There is no test case {name!r:.80}. {suggest(name, tests.cases)}")
        return JSONResponse({"testid": await tests.select(name)})

    async def ask(request: Request) -> Response:
        verb, testid = request.scope["path"].split("/")[1], request.path_params["testid"]
        body = await _body(request)
        if not (test := tests.by_id.get(testid)):
            fault = {"value": testid, "msg": f"Invalid testid: {testid}", "param": "testid", "location": "params"}
            return JSONResponse({"errors": [fault]}, HTTPStatus.BAD_REQUEST)
        if verb == "status":
            return JSONResponse("Running")
        if verb == "stop":
            tests.stop(testid)
            return PlainTextResponse("OK")
        if verb == "submit":
            return _reply(HTTPStatus.NOT_IMPLEMENTED, "This server sends nothing to BOPTEST's dashboard.")
        try:
            status, content = await test.answer(f"{request.method.lower().replace('head', 'get')}_{verb}", body)
        except SimulationError as error:  # the worker answers for itself while it lives
            tests.stop(testid)
            error.lane = None
            return _reply(HTTPStatus.INTERNAL_SERVER_ERROR, f"{error} The test has ended. Select the case again.")
        return Response(content, status, media_type="application/json")

    routes = [Route(f"/{verb}/{{testid}}", ask, methods=methods) for verb, methods in _OF_A_TEST.items()]
    routes += [Route("/version", get_version), Route("/testcases", list_cases)]
    for start in ("/testcases", "/testcases/ibpsa"):
        routes += [Route(f"{start}/{{name}}/{end}", select, methods=["POST"]) for end in ("select", "select-async")]
    refusals = {
        InputError: HTTPStatus.BAD_REQUEST,
        FullError: HTTPStatus.SERVICE_UNAVAILABLE,
        SimulationError: HTTPStatus.INTERNAL_SERVER_ERROR,
    }
    handlers = {kind: lambda _, error, status=status: _reply(status, str(error)) for kind, status in refusals.items()}
    return Gate(Starlette(routes=routes, exception_handlers=handlers), token, MAX_BYTES, _reply)
