"""A test case's scenario as a file, with comments."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from cosim.cases.case import Case
from cosim.cases.document import case_document
from cosim.diagnostics.contenders import commented, learner, planner_tables
from cosim.diagnostics.rounding import as_duration
from cosim.diagnostics.toml_text import key_of, noted, toml
from cosim.environment.lanes import LaneEnv
from cosim.scenario.loading import load_scenario

_NOTES = {
    "period": "What cosim.make uses, and a run that has no [sweep]",
    "time.train": "Apart from every named period",
    "time.starts_every": "Each start needs a warm-up of its own, once",
    "components.TDryBul_ahead": "Or low, medium or high",
    "components.HGloHor_ahead": "Or low, medium or high",
}
_NAMED_TABLES = ("plants", "controllers")


def case_text(case: Case, plant: Mapping[str, Any], step: float | None) -> str:
    document = case_document(case, plant, as_duration(step or 900))
    scenario = load_scenario(case.description.path, {"time.step": document["time"]["step"]})
    with closing(LaneEnv(scenario, 1, split="test")):
        pass  # a unit that does not fit, for one, shows here
    lines = []
    for key, value in document.items():
        if not isinstance(value, dict):
            lines.append(noted(f"{key} = {toml(value)}", _NOTES.get(key, "")))
            continue
        tables = {f"{key}.{name}": own for name, own in value.items()} if key in _NAMED_TABLES else {key: value}
        for heading, table in tables.items():
            lines += ["", f"[{heading}]"]
            for name, own in table.items():
                line = noted(f"{key_of(name)} = {toml(own)}", _NOTES.get(f"{heading}.{name}", ""))
                lines += _actions(case, own) if (heading, name) == ("task", "actions") else [line]
    lines += ["", "# These take minutes at each point of the sweep, so shorten that before you remove the # marks."]
    return "\n".join([*lines, *commented([*planner_tables(), *learner(0)])]) + "\n"


def _actions(case: Case, names: list[str]) -> list[str]:
    about = {point.name: point.description for point in case.points.values()}
    listed = [noted(f"    {toml(name)},", about[name]) for name in names]
    return ["actions = [  # Each overwrites the case's own controller. Remove those that it should keep", *listed, "]"]
