"""The report: one offline page for one or more runs, with its tables beside it."""

import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from cosim.base.errors import InputError
from cosim.base.files import write_whole, writing_to
from cosim.base.model_warnings import WarningLog, stored_in
from cosim.report.comparison import Comparison, distinct
from cosim.report.conclusion import conclusion
from cosim.report.constraints import constraint_blocks
from cosim.report.episodes import TimeCharts
from cosim.report.faults import faults
from cosim.report.fidelities import fidelity_blocks, reversals
from cosim.report.kpis import further_blocks, kpi_blocks
from cosim.report.latex import latex
from cosim.report.learning import learning_blocks
from cosim.report.section import Block, SectionKind
from cosim.report.style import finished
from cosim.report.sweeps import sweep_blocks
from cosim.report.tables import VERDICTS, frame_table
from cosim.report.tradeoff import tradeoff_blocks
from cosim.report.units import UnitSystem
from cosim.report.wording import duration, listed, span
from cosim.results.folder import RunFolder
from cosim.results.reading import UNREADABLE, Results
from cosim.scenario.schema import Part

_ALWAYS = Part(kind="cosim.report.fidelities:ModelErrors")
MAX_ROWS = 500  # of one table on the page; its files hold them all
_PRINTED_LETTERS = 130  # across A4


def write_report(
    folders: Sequence[RunFolder], path: Path, baseline: str | None = None, units: UnitSystem | None = None
) -> None:
    """Writes the page, and its tables into the folder `NAME-tables` beside `NAME.html`."""
    comparison = Comparison(folders, baseline, units)
    try:
        found, paragraphs = faults(comparison), conclusion(comparison)
        charts = TimeCharts(comparison)
        episodes = charts.data()
        parts = kpi_blocks, constraint_blocks, tradeoff_blocks, sweep_blocks
        first = _styled([block for part in parts for block in part(comparison)], comparison)
        last = _styled([*learning_blocks(comparison), *fidelity_blocks(comparison)], comparison)
    except UNREADABLE as error:
        runs = " or ".join(str(folder.path) for folder in folders)
        raise InputError(f"A table in {runs} cannot be read: {error}. Restore it, or run the scenario again.") from None
    for name, run in comparison.runs.items():
        for part in (*run.scenario.report.sections, _ALWAYS):
            last += _own_blocks(comparison, name, run, part)
    last += further_blocks(comparison)

    tables = path.with_name(f"{path.stem}-tables")
    files = _table_files([*first, *last])
    _write_tables(files, tables)
    environment = Environment(
        loader=PackageLoader("cosim.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        comparison=comparison,
        **_heading(comparison),
        warnings=[*map(str, found), *_warnings(comparison), *reversals(comparison)],
        conclusion=paragraphs,
        files=files,
        verdicts=VERDICTS,
        printed_letters=_PRINTED_LETTERS,
        first=first,
        last=last,
        episodes=episodes,
        episodes_text=charts.text,
        records={name: run.folder.record() for name, run in comparison.runs.items()},
        tables=tables.name,
        most_rows=MAX_ROWS,
        plotly=get_plotlyjs(),
    )
    write_whole(path, page)
    for fault in found:
        warnings.warn(fault, stacklevel=2)


def _styled(blocks: list[Block], comparison: Comparison, colours: dict[str, str] | None = None) -> list[Block]:
    colours = colours or comparison.colours
    return [
        replace(block, views={name: [finished(one, colours) for one in plots] for name, plots in block.views.items()})
        for block in blocks
    ]


def _own_blocks(comparison: Comparison, name: str, run: Results, part: Part) -> list[Block]:
    """One of the scenario's own sections. Whatever goes wrong in it, the rest of the page is worth having."""
    colours = {group.controller: comparison.colours[group.label] for group in comparison.groups if group.run is run}
    prefix = f"{name}: " if len(comparison.runs) > 1 else ""
    try:
        kind: SectionKind = part.maker("sections", run.scenario.folders)()
        blocks = []
        for section in kind.render(run):
            title = prefix + section.title
            file = "-".join(re.findall(r"[^\W_]+", title.lower()))[:50] or "table"
            table = None if section.table is None else frame_table(file, section.table, colours)
            blocks.append(Block(title, section.text, table, {"": list(section.figures)} if section.figures else {}))
        return _styled(blocks, comparison, colours)
    except Exception as error:
        text = f"The section '{part.kind}' failed with {type(error).__name__}: {error}"
        print(f"Warning: {text}", file=sys.stderr)
        return [Block(prefix + part.kind, text, failed=True)]


def _heading(comparison: Comparison) -> dict[str, object]:
    groups, runs = comparison.groups, comparison.runs
    timings = [group.scenario.time for group in groups]
    episodes = (
        f"{len(timing.test_starts())} × {duration(timing.episode)}"
        + f", each after {duration(timing.warmup)} of warm-up" * bool(timing.warmup)
        for timing in timings
    )
    facts = {
        "Held-out period": [span(*period) for timing in timings for period in timing.test],
        "Test episodes": list(episodes),
        "Control step": [duration(timing.step) for timing in timings],
        "Fidelity": [group.fidelity for group in groups],
        "Seeds": [str(len(group.jobs)) for group in groups],
    }
    missing = sum(len(run.folder.record()["jobs"]) - len(run.jobs) for run in runs.values())
    descriptions = distinct(run.scenario.description for run in runs.values() if run.scenario.description)
    names = list(runs) if len(runs) > 1 else [groups[0].run.folder.record()["name"]]
    return {
        "name": listed(names),
        "title": descriptions[0] if len(descriptions) == 1 else listed(names),
        "descriptions": descriptions if len(descriptions) > 1 else [],
        "facts": {name: listed(distinct(texts)) for name, texts in facts.items()},
        "controllers": {group.label: group.scenario.controller(group.controller).description for group in groups},
        "missing": missing,
    }


def _warnings(comparison: Comparison) -> list[str]:
    earliest = WarningLog()
    controllers: dict[tuple[str, str], list[str]] = {}
    for group in comparison.groups:
        for warning in (warning for job in group.jobs for warning in stored_in(job)):
            earliest.add(warning)
            controllers.setdefault((warning.model, warning.subject), []).append(group.label)
    return [
        f"{str(warning).rstrip('.')}. Met by {', '.join(distinct(controllers[warning.model, warning.subject]))}."
        for warning in earliest
    ]


def _table_files(blocks: list[Block]) -> list[dict[str, str]]:
    """For each table in the page's order, the texts of its files by their names."""
    names: list[str] = []
    files = []
    for table in (block.table for block in blocks if block.table):
        names.append(table.name)
        name = table.name + f"_{names.count(table.name)}" * (names.count(table.name) > 1)
        files.append({f"{name}.csv": table.csv(), f"{name}.tex": latex(table)})
    return files


def _write_tables(files: list[dict[str, str]], folder: Path) -> None:
    texts = {name: text for pair in files for name, text in pair.items()}
    for name, text in texts.items():
        write_whole(folder / name, text)
    # An earlier drawing left pairs. A file on its own is the user's.
    for stale in [
        file for file in folder.glob("*.tex") if file.name not in texts and file.with_suffix(".csv").exists()
    ]:
        with writing_to(stale):
            stale.with_suffix(".csv").unlink()
            stale.unlink()
