"""The `cosim tune` command."""

from pathlib import Path
from typing import Annotated

import typer

from cosim.cli import options
from cosim.cli.tables import print_table

_NOT_SETTINGS = ("scenario", "controller", "fidelity", "changes", "out")  # all other arguments are the tuner's


def tune(
    context: typer.Context,
    scenario: Annotated[str, typer.Argument(help="A bundled scenario's name, or a .toml file, that holds a PID.")],
    controller: Annotated[str | None, typer.Option(help="Whose PID to tune. Default: the first that has one.")] = None,
    loop: Annotated[str | None, typer.Option(help="The PID's name, if there are several.")] = None,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A trend log of the set point. Default: a synthetic year.")
    ] = None,
    column: Annotated[str | None, typer.Option(help="The log's set-point column.")] = None,
    time_column: options.TimeColumn = None,
    day_first: options.DayFirst = None,
    timezone: options.Timezone = None,
    decimal: options.Decimal = None,
    setpoints: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Their range. Default: from a step test.")
    ] = None,
    stages: Annotated[
        str, typer.Option(help="Any of heuristic, clustered and direct, in order, with commas.")
    ] = "heuristic,clustered",
    derivative: Annotated[bool | None, typer.Option("--derivative", help="Tune kd too.")] = None,
    trials: Annotated[int | None, typer.Option(help="Candidates in the heuristic stage. Default: 100.")] = None,
    fidelity: options.Fidelity = None,
    changes: options.Changes = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Where to write the gains.")] = None,
) -> None:
    """Tune a PID loop in simulation, on generic steps and then on a trend log's typical days."""
    from cosim.isolation.remote import deferred
    from cosim.isolation.worker import Worker

    given = context.params | {"log": log and log.expanduser().absolute(), "stages": stages.replace(",", " ").split()}
    settings = {name: value for name, value in given.items() if value is not None and name not in _NOT_SETTINGS}
    tune_scenario = deferred("agents.tuning.tuner:tune_scenario")
    with Worker() as worker:
        result = worker.call(tune_scenario, scenario, options.assignments(changes), fidelity, controller, settings)
    for stage in result["stages"]:
        print(f"{stage['stage']}: {stage['note']}")
        for data, (before, found) in stage["costs"].items():
            print(f"  cost on the {data}: {before:.4g} before, {found:.4g} found")
    print()
    columns = [name for name in result["stages"][0] if name not in ("note", "costs")]
    print_table(columns, [[stage[name] for name in columns] for stage in result["stages"]])
    print(f"Use the last row for '{result['loop']}'. Times are in seconds.")
    if out:
        import tomli_w

        from cosim.base.files import write_whole

        write_whole(out.expanduser(), tomli_w.dumps(result))
