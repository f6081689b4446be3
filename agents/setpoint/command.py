"""The `cosim similarity` command."""

from pathlib import Path
from typing import Annotated

import typer

from cosim.cli import options
from cosim.cli.tables import print_table


def similarity(
    target: Annotated[Path, typer.Argument(metavar="TARGET.csv", help="A trend log of the new building.")],
    donors: Annotated[list[Path], typer.Argument(metavar="DONOR.csv...", help="Trend logs of other buildings.")],
    time_column: options.TimeColumn = None,
    day_first: options.DayFirst = None,
    timezone: options.Timezone = None,
    decimal: options.Decimal = None,
) -> None:
    """Rank buildings as donors for a new one, by how alike their trend logs are."""
    from agents.setpoint.similarity import compare, features_of, unknown_units
    from cosim.base.errors import within
    from cosim.data import read_table

    features = {}
    for path in (target, *donors):
        log = read_table(
            path, max_gap="off", day_first=day_first, timezone=timezone, time_column=time_column, decimal=decimal
        )
        with within(str(path)):
            features[path] = features_of(log)
        for unit in unknown_units(log):
            typer.echo(f"{path}: {unit!r} is not a known unit, so its numbers are compared as they stand.", err=True)
    likeness = {path: compare(features[target], features[path]) for path in donors}
    ranked = sorted(likeness.items(), key=lambda item: -item[1].score)
    print_table(
        ["Donor", "Similarity", "Features matched"],
        [(path, f"{alike.score:.3f}", f"{len(alike.matches)} of {len(features[path])}") for path, alike in ranked],
    )
    print_table(
        ["Donor", "Its feature", "Matches the target's"],
        [(path, own.name, alike.matches.get(own.name, "-")) for path, alike in ranked for own in features[path]],
    )
