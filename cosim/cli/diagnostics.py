"""Commands for a model that is new: a first scenario, and whether it is fit to train on."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cosim.cli import options

Step = Annotated[
    float | None, options.duration("The control step, such as 15min. Default: found from the model.", positive=True)
]


def _show_progress(text: str) -> None:
    """On a terminal each text replaces the last."""
    if sys.stderr.isatty():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


@options.with_source
def init(
    source: dict[str, Any],
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE.toml", help="Where to write the scenario.")],
    step: Step = None,
    max_step: options.MaxStep = None,
    tolerance: options.Tolerance = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented scenario for a model, with a baseline and a learner."""
    from cosim.diagnostics.commands import write_scenario

    solving = {"max_step": max_step, "tolerance": tolerance}
    for warning in write_scenario(model, source, solving, out, step, force, _show_progress):
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Wrote {out}. Read it, then: cosim run {shlex.quote(str(out))}")


@options.with_source
def check(
    source: dict[str, Any],
    model: options.Model,
    step: Step = None,
    max_step: options.MaxStep = None,
    tolerance: options.Tolerance = None,
    interface: options.Interface = None,
) -> None:
    """Say whether a model is fit to train on. The exit status is 1 if it is not."""
    from cosim.diagnostics.commands import findings

    fit = True
    solving = {"max_step": max_step, "tolerance": tolerance, "interface": interface}
    for name, passed, seen in findings(model, source, solving, step, _show_progress):
        print(f"{'ok' if passed else 'FAILED':6}  {name}: {seen}", flush=True)
        fit &= passed
    print(f"\n{model} is {'fit' if fit else 'not fit'} to train on.")
    raise typer.Exit(0 if fit else 1)
