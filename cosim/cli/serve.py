"""`cosim serve`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from cosim.cli import options

TOKEN_VARIABLE = "COSIM_SERVE_TOKEN"


@options.with_source
def serve(
    source: dict[str, Any],
    cases: Annotated[list[str], typer.Argument(metavar="CASE...", help="Test cases, bundled plants or scenarios.")],
    host: Annotated[
        str, typer.Option(help="Where to listen. Anything but loopback needs a token and TLS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    max_tests: Annotated[int, typer.Option(min=1, max=256, help="Tests at a time. Each is a process.")] = 16,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"Holds the token. Default: ${TOKEN_VARIABLE}.")
    ] = None,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="This server's TLS certificate.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")] = None,
) -> None:
    """Answer BOPTEST's REST interface until interrupted."""
    from cosim.base.access import check_tls, is_loopback, read_token
    from cosim.base.serving import address_of, listen, run_server
    from cosim.service.running import RunningTests
    from cosim.service.server import application

    check_tls(host, certificate, key)
    has_token = token_file or os.environ.get(TOKEN_VARIABLE) or not is_loopback(host)
    token = read_token(token_file, TOKEN_VARIABLE) if has_token else None
    with listen(host, port) as listener, closing(RunningTests(cases, source, max_tests)) as tests:
        print(f"Serving {', '.join(tests.cases)} at {address_of(host, listener, certificate)}", flush=True)
        run_server(application(tests, token), listener, certificate, key)
