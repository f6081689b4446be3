"""The `cosim fleet` commands."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from agents.fleet.cluster.access import TOKEN_VARIABLE
from agents.fleet.model.defaults import CAPACITY, CLUSTERS
from cosim.base.access import read_token, write_token
from cosim.base.errors import InputError
from cosim.base.serving import address_of, listen, run_server

app = typer.Typer(
    help="Servers through which thermostats learn from each other.", no_args_is_help=True, rich_markup_mode=None
)

TokenFile = Annotated[Path | None, typer.Option(metavar="FILE", help=f"Holds the token. Default: ${TOKEN_VARIABLE}.")]
Authority = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Certificates to trust, in place of the system's.")
]


@app.command()
def token(file: Annotated[Path, typer.Argument(help="A new file, which only you can read.")]) -> None:
    """Make the secret that a cluster's servers and clients share."""
    write_token(file)
    print(f"Token: {file}")


@app.command()
def serve(
    store: Annotated[Path, typer.Option(metavar="FILE", help="The SQLite file for the reports.")] = Path("fleet.db"),
    host: Annotated[str, typer.Option(help="Where to listen. Anything but loopback needs TLS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8750,
    token_file: TokenFile = None,
    certificate: Annotated[Path | None, typer.Option(metavar="FILE", help="This server's TLS certificate.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")] = None,
    authority: Authority = None,
    join: Annotated[str | None, typer.Option(metavar="URL", help="The first server of a cluster to join.")] = None,
    address: Annotated[str | None, typer.Option(metavar="URL", help="Where others reach this server.")] = None,
    capacity: Annotated[int, typer.Option(min=100, help="Reports beyond which a node splits.")] = CAPACITY,
    clusters: Annotated[int, typer.Option(min=1, max=100, help="Nodes that k-means starts with.")] = CLUSTERS,
) -> None:
    """Serve nodes until interrupted. A cluster's first server also keeps the routing map."""
    from agents.fleet.cluster import server
    from agents.fleet.cluster.hosts import Host
    from agents.fleet.cluster.messages import UnreachableError
    from agents.fleet.cluster.store import Store
    from agents.fleet.remote import connector

    server.check_exposure(host, certificate, key, join, address)
    secret = read_token(token_file, TOKEN_VARIABLE)
    reach = connector(secret, authority)
    with listen(host, port) as listener, closing(Store(store)) as reports:
        address = address or address_of(host, listener, certificate)
        coordinator, own = (reach(join), address) if join else (None, "")
        try:
            nodes = Host(reports, capacity, clusters, coordinator, own, lambda other: reach(other or join or ""))
        except UnreachableError as error:
            raise InputError(f"{error}. --join takes the cluster's first server, which must be running.") from None
        nodes.hand_over()
        print(f"Serving at {address}", flush=True)
        run_server(server.application(nodes, secret), listener, certificate, key)


@app.command()
def status(
    url: Annotated[str, typer.Argument(help="The cluster's first server.")] = "http://127.0.0.1:8750",
    token_file: TokenFile = None,
    authority: Authority = None,
) -> None:
    """Show each server of a cluster, with its nodes and reports."""
    from agents.fleet.cluster.messages import UnreachableError
    from agents.fleet.remote import connector
    from cosim.cli.tables import print_table

    reach = connector(read_token(token_file, TOKEN_VARIABLE), authority)
    try:
        addresses = [address or url for address in reach(url).routes().addresses.values()]
    except UnreachableError as error:
        raise InputError(f"{error}. Give the address of the cluster's first server.") from None
    rows = []
    for address in addresses:
        try:
            rows.append([address, "up", *map(str, reach(address).status().values())])
        except UnreachableError:
            rows.append([address, "down", "", "", ""])
    print_table(["server", "state", "nodes", "reports", "to hand over"], rows)
