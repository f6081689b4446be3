"""Commands for a model that is new: a first scenario, and whether it is fit to train on."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cosim.base.durations import parse_duration
from cosim.base.errors import InputError, within
from cosim.cli import options

Step = Annotated[
    str | None, typer.Option(metavar="SECONDS", help="The control step, such as 15min. Default: found from the model.")
]


def _seconds(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    with within(option):
        if not (seconds := parse_duration(text)):
            raise InputError("it must be longer than zero.")
    return seconds


def _solving(max_step: str | None, **others: Any) -> dict[str, Any]:
    given = {"max_step": _seconds("--max-step", max_step), **others}
    return {key: value for key, value in given.items() if value is not None}


def _show_progress(text: str) -> None:
    """On a terminal each text replaces the last."""
    if sys.stderr.isatty():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def init(
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="FILE.toml", help="Where to write the scenario.")],
    step: Step = None,
    max_step: options.MaxStep = None,
    tolerance: options.Tolerance = None,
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
    solving = _solving(max_step, tolerance=tolerance)
    for warning in write_scenario(model, source, solving, out, _seconds("--step", step), force, _show_progress):
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Wrote {out}. Read it, then: cosim run {shlex.quote(str(out))}")


def check(
    model: options.Model,
    step: Step = None,
    max_step: options.MaxStep = None,
    tolerance: options.Tolerance = None,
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
    solving = _solving(max_step, tolerance=tolerance, interface=interface)
    for name, passed, seen in findings(model, source, solving, _seconds("--step", step), _show_progress):
        print(f"{'ok' if passed else 'FAILED':6}  {name}: {seen}", flush=True)
        fit &= passed
    print(f"\n{model} is {'fit' if fit else 'not fit'} to train on.")
    raise typer.Exit(0 if fit else 1)
