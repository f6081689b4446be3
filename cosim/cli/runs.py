"""Commands that run scenarios."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

from cosim.cli import options
from cosim.cli.tables import print_table


def run(
    scenario: Annotated[str, typer.Argument(help="A bundled scenario's name, or a .toml file.")],
    fidelity: Annotated[
        str | None, typer.Option(help="Such as low; low,high to compare; chiller=low for one plant.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="How many seeds to run.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder. Default: under runs/.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Jobs at a time. Default: one per core.")] = None,
) -> None:
    """Train and compare a scenario's controllers, and write a report."""
    from cosim.runs.runner import run as run_scenario

    folder = run_scenario(
        scenario, fidelity=fidelity, seeds=seeds, changes=options.assignments(changes), out=out, workers=workers
    )
    _print_means(folder.finished_jobs())
    print(f"Report: {folder.report}")


def _print_means(jobs: list[dict[str, Any]]) -> None:
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for job in jobs:
        groups.setdefault((job["controller"], job["fidelity"], *map(str, job["point"].values())), []).append(
            job["figures"]
        )
    names = [*jobs[0]["units"], "reward"]

    def mean(group: list[dict[str, Any]], name: str) -> float | None:
        values = [figures[name] for figures in group if figures.get(name) is not None]
        return fmean(values) if values else None

    rows = [(*key, *(mean(group, name) for name in names)) for key, group in groups.items()]
    print_table(["controller", "fidelity", *jobs[0]["point"], *names], rows)
