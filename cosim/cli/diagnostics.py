"""Commands for a model that is new: a first scenario, and whether it is fit to train on."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from cosim.base.durations import parse_duration
from cosim.base.errors import InputError, within
from cosim.cli import options

Step = Annotated[
    str | None, typer.Option(metavar="SECONDS", help="The control step, such as 15min. Default: found from the model.")
]


def _seconds(step: str | None) -> float | None:
    with within("--step"):
        if step is not None and not parse_duration(step):
            raise InputError("it must be longer than zero.")
        return None if step is None else parse_duration(step)


def init(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE.toml", help="Where to write the scenario.")],
    step: Step = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    model_name: options.ModelName = None,
    fidelity: options.Fidelity = None,
    settings: options.BuildSettings = None,
    libraries: options.Libraries = None,
    omc_flags: options.OmcFlags = None,
) -> None:
    """Write a commented scenario for a model, with a baseline and a learner."""
    from cosim.diagnostics.commands import write_scenario

    source = options.source(model_name, fidelity, settings, libraries, omc_flags)
    for warning in write_scenario(model, source, out, _seconds(step), force):
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Wrote {out}. Read it, then: cosim run {shlex.quote(str(out))}")


def check(
    model: options.Model,
    step: Step = None,
    interface: options.Interface = None,
    model_name: options.ModelName = None,
    fidelity: options.Fidelity = None,
    settings: options.BuildSettings = None,
    libraries: options.Libraries = None,
    omc_flags: options.OmcFlags = None,
) -> None:
    """Say whether a model is fit to train on. The exit status is 1 if it is not."""
    from cosim.diagnostics.commands import findings

    source, fit = options.source(model_name, fidelity, settings, libraries, omc_flags), True
    for name, passed, seen in findings(model, source, {"interface": interface}, _seconds(step)):
        print(f"{'ok' if passed else 'FAILED':6}  {name}: {seen}", flush=True)
        fit &= passed
    print(f"\n{model} is {'fit' if fit else 'not fit'} to train on.")
    raise typer.Exit(0 if fit else 1)
