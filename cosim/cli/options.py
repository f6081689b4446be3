"""The arguments that several commands share."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Annotated, Any, Literal

import typer

from cosim.base.durations import parse_duration
from cosim.base.errors import InputError, within


def duration(help: str, positive: bool = False) -> Any:
    """An option such as 15min, which the command gets in seconds."""

    def seconds(option: typer.CallbackParam, text: str | None) -> float | None:
        with within(option.opts[0]):
            if (value := None if text is None else parse_duration(text)) == 0 and positive:
                raise InputError("it must be longer than zero.")
        return value

    return typer.Option(metavar="SECONDS", parser=str, callback=seconds, help=help)


Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A plant's name, an .fmu, or a .mo file or package folder.")
]
ModelName = Annotated[str | None, typer.Option("--model", metavar="NAME", help="The Modelica class in the file.")]
Fidelity = Annotated[str | None, typer.Option(help="A plant's fidelity, such as low or high.")]
ParameterSet = Annotated[str | None, typer.Option(help="One of a plant's named sets of parameters.")]
Libraries = Annotated[
    list[str] | None, typer.Option("--library", metavar="PATH", help="A Modelica library, or a folder of them.")
]
OmcFlags = Annotated[
    list[str] | None, typer.Option("--omc-flag", metavar="FLAG", help="A further flag for OpenModelica's compiler.")
]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario.")]
Interface = Annotated[str | None, typer.Option(help="me or cs. Default: me where the FMU has it.")]
Tolerance = Annotated[float | None, typer.Option(help="The solver's relative tolerance.")]
MaxStep = Annotated[float | None, duration("The solver's longest step. Default: 15min.", positive=True)]
BuildSettings = Annotated[
    list[str] | None,
    typer.Option("--setting", metavar="NAME=VALUE", help="A value fixed when building, such as zones=3."),
]
DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read dates such as 03/04.")]
Timezone = Annotated[str | None, typer.Option(help="The building's zone, such as Europe/Berlin.")]
TimeColumn = Annotated[str | None, typer.Option(help="A log's time column, if it is not plain.")]
Decimal = Annotated[Literal[".", ","] | None, typer.Option(help="A log's decimal mark, if it is not plain.")]


def assignments(texts: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs. A value that is not TOML is text."""
    import tomllib

    values = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"'{text}' needs a value: write NAME=VALUE.")
        try:
            values[name] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            values[name] = value
    return values


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that find and build a model. The command gets them as `source`, for `resolve_model`."""

    def run(
        model_name: ModelName = None,
        fidelity: Fidelity = None,
        settings: BuildSettings = None,
        libraries: Libraries = None,
        omc_flags: OmcFlags = None,
        **own: Any,
    ) -> None:
        source = {"model_name": model_name, "fidelity": fidelity, "settings": assignments(settings)}
        command(source | {"libraries": libraries or (), "omc_flags": omc_flags or ()}, **own)

    _, *own = inspect.signature(command).parameters.values()
    *shared, _ = inspect.signature(run).parameters.values()
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return update_wrapper(run, command)
