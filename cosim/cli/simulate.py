"""`cosim simulate`: matching files and settings to a model's variables, and writing the result."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cosim.cli import options
from cosim.durations import parse_duration
from cosim.errors import InputError, suggest

if TYPE_CHECKING:
    import numpy as np

    from cosim.data import Table
    from cosim.fmi.description import Variable


def simulate(
    model: options.Model,
    stop: Annotated[str, typer.Option(metavar="SECONDS", help="The end time, such as 86400 or 7d.")],
    step: Annotated[str, typer.Option(metavar="SECONDS", help="The time between rows, such as 900 or 15min.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write time and the outputs.")],
    table: Annotated[
        Path | None, typer.Option("--input", metavar="FILE.csv", help="Time, and a column per input.")
    ] = None,
    values: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A parameter, or a constant input.")
    ] = None,
    outputs: Annotated[
        list[str] | None, typer.Option("--output", metavar="NAME", help="A variable to write. Default: all outputs.")
    ] = None,
    weather: Annotated[
        str | None, typer.Option(help="A weather year or EPW file, for inputs named as its signals.")
    ] = None,
    reading: Annotated[
        list[str] | None,
        typer.Option("--read", metavar="OPTION=VALUE", help="How to read --input, such as day_first=true."),
    ] = None,
    start: Annotated[str, typer.Option(metavar="SECONDS", help="The start time.")] = "0",
    tolerance: Annotated[float | None, typer.Option(help="The solver's relative tolerance.")] = None,
    interface: Annotated[str | None, typer.Option(help="me or cs. Default: me where the FMU has it.")] = None,
    backend: Annotated[str, typer.Option(help="native or pyfmi.")] = "native",
    model_name: options.ModelName = None,
    fidelity: options.Fidelity = None,
    parameter_set: options.ParameterSet = None,
    settings: options.BuildSettings = None,
    libraries: options.Libraries = None,
) -> None:
    """Run one model with inputs from a file, and write its outputs."""
    from cosim.isolation.worker import Worker

    span = (parse_duration(start), parse_duration(stop), parse_duration(step))
    if out.is_dir() or any(
        out.exists() and Path(own).exists() and out.samefile(own) for own in (table or model, model)
    ):
        raise InputError(f"--out {out} is a folder, the model or the input. Name a file of its own.")
    with Worker(["cosim.plant"]) as worker:
        from cosim import simulation
        from cosim.fmi.description import describe
        from cosim.models import resolve_model
        from cosim.plants import list_plants, load_manifest
        from cosim.ports import by_name, expand, per_lane

        source = options.source(model_name, fidelity, settings, libraries)
        source["parameter_set"] = parameter_set
        parameters = options.assignments(values)
        for name in load_manifest(model).settings.keys() & parameters.keys() if model in list_plants() else ():
            source["settings"][name] = parameters.pop(name)
        resolved = resolve_model(model, **source)
        description = describe(resolved.path)
        inputs = by_name(description.having("input"))
        constants: dict[str, float] = {}
        for name in [name for name in parameters if name in inputs]:
            row = per_lane(name, parameters.pop(name), 1, len(inputs[name]))[0]
            constants |= dict(zip([port.name for port in inputs[name]], row, strict=True))
        free = [port for port in description.having("input") if port.name not in constants]
        tables = _tables(free, table, options.assignments(reading), weather, resolved.fidelity is not None, span[1])

        written = expand(outputs or (), by_name(description.numeric), f"{resolved.label} has no numeric variable")
        written = written or description.having("output") or [state for state in description.states if state]
        if not (names := [port.name for port in written]):
            raise InputError(f"{resolved.label} has no outputs or states. Choose variables with --output.")
        plant = {"model": model, "outputs": names, "parameters": parameters, "tolerance": tolerance}
        plant |= source | {"interface": interface, "backend": backend}
        result = simulation.simulate(worker, plant, span, tables, constants, description.needs_even_steps(interface))
    if result.failure:
        if len(result.rows):
            _write(kept := out.with_suffix(f".partial{out.suffix}"), names, result.rows)
            result.failure.add_note(f"The {len(result.rows)} rows before it are in {kept}.")
        raise result.failure
    _write(out, names, result.rows)


def _tables(
    inputs: "list[Variable]",
    file: Path | None,
    reading: dict[str, Any],
    weather: str | None,
    has_defaults: bool,
    stop: float,
) -> "list[Table]":
    """`has_defaults`: the inputs' start values were chosen on purpose, as a plant's are, and may stand."""
    tables = []
    if file:
        tables.append(_input_table(inputs, file, reading, stop))
    left = [port for port in inputs if not any(port.name in table.names for table in tables)]
    if weather:
        tables.append(_weather_table(left, weather))
        left = [port for port in left if port.name not in tables[-1].names]
    if left and file and not has_defaults:
        raise InputError(
            f"{file} has no column for the input '{left[0].name}'. Add one, or --set '{left[0].name}=VALUE'."
        )
    if left:
        held = ", ".join(f"{port.name} = {port.default or 0:g}" for port in left[:6]) + ", ..." * (len(left) > 6)
        print(f"Inputs held at their start values: {held}", file=sys.stderr)
    return tables


def _input_table(inputs: "list[Variable]", file: Path, reading: dict[str, Any], stop: float) -> "Table":
    from dataclasses import replace

    from cosim.data import read_table

    units = {port.name: port.unit for port in inputs if port.unit}
    usual = (read_table.__kwdefaults__ or {}) | {"to_units": units, "max_gap": "off"}
    for option in reading.keys() - usual:
        raise InputError(f"--read has no option '{option}'. {suggest(option, usual)}")
    read = partial(read_table, file, **usual | reading)
    found = read()
    folded = {name.casefold(): name for name in found.names}
    columns = {
        port.name: port.name if port.name in found.names else folded.get(port.name.casefold()) for port in inputs
    }
    missing = [name for name, column in columns.items() if column is None]
    for stray in set(found.names) - set(columns.values()) if missing else ():
        if (guess := suggest(stray, missing)).startswith("Did") or len(missing) == len(inputs):
            raise InputError(f"{file}: the model has no input '{stray}'. {guess}")
    for name in missing:  # a column with a faulty cell is not among the numeric ones
        try:
            read(columns=[name])
        except InputError as error:
            if "no column" not in str(error):
                raise
    if found.times[0] > stop:
        raise InputError(f"{file} starts at {found.times[0]:g} s, after --stop. Shift its times, or use --start.")
    chosen = [found.names.index(column) for column in columns.values() if column]
    names = tuple(name for name, column in columns.items() if column)
    return replace(found, names=names, values=found.values[:, chosen], units=(), held=())


def _weather_table(inputs: "list[Variable]", weather: str) -> "Table":
    import numpy as np

    from cosim.data import Table, read_weather
    from cosim.units import conversion

    year, columns = read_weather(weather), {}
    for port in inputs:
        if port.name in year.names:
            index, values = year.names.index(port.name), year.column(port.name)
            scale, offset = conversion(year.units[index], port.unit)
            columns[port.name] = scale * (values if year.held[index] else (values + np.roll(values, -1)) / 2) + offset
    if not columns:
        raise InputError(f"No input is named as a weather signal: {', '.join(year.names[:6])}, ...")
    return Table(year.times, tuple(columns), np.column_stack(list(columns.values())), period=year.period)


def _write(path: Path, names: list[str], rows: "np.ndarray") -> None:
    import csv

    import pyarrow as pa
    import pyarrow.csv

    from cosim.files import as_cell, replacing

    rows[:, 0] = rows[:, 0].round(9)  # 3 × 0.1 should read 0.3
    # From buffers, since pyarrow would import pandas to convert an array.
    columns = [pa.Array.from_buffers(pa.float64(), len(rows), [None, pa.py_buffer(column.copy())]) for column in rows.T]
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerow(["time", *map(as_cell, names)])
        file.flush()
        table = pa.Table.from_arrays(columns, ["time", *names])
        pyarrow.csv.write_csv(table, file.buffer, pyarrow.csv.WriteOptions(include_header=False))
