"""The command that draws a report from finished runs."""

from pathlib import Path
from typing import Annotated

import typer

from cosim.base.errors import InputError


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Default: the run's report.html, or comparison.html for several runs."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="The controller to compare with, or RUN/CONTROLLER.")
    ] = None,
) -> None:
    """Draw a run's report again, or compare several runs in one."""
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out names the page to write, not {out}. Give a file that ends in .html.")
    from cosim.report.page import write_report
    from cosim.results.folder import RunFolder

    folders = [RunFolder(run.expanduser()) for run in runs]
    path = (out or (folders[0].report if len(folders) == 1 else Path("comparison.html"))).expanduser().absolute()
    write_report(folders, path, baseline)
    print(f"Report: {path}")
