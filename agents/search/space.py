"""The keys of a controller that a search varies, each as a share of its range."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosim.base.durations import HOUR, parse_duration
from cosim.base.errors import InputError, suggest, within
from cosim.base.kinds import find_kind, setting_types
from cosim.base.ranges import Range
from cosim.base.units import temperature_unit
from cosim.results.jobs import Job
from cosim.runs.work import check_settings
from cosim.scenario.assembly import Assembly
from cosim.scenario.loading import load_scenario

_TIME_OF_DAY = re.compile(r"\.spans\.\d+\.(from|to)$")
_OWN_TABLES = ("components", "agent", "wrappers", "actions", "reward", "stages")
_GAINS = {"pid": ("kp", "ki", "kd"), "ramp": ("band",), "thermostat": ("hysteresis",)}
_TENFOLD = Range(low=0.1, high=10, log=True, relative=True)
_SET_POINT_REACH = 3.0  # K
_LEARNING = {"learning_rate": Range(low=1e-4, high=1e-2, log=True), "gamma": Range(choices=[0.9, 0.95, 0.98, 0.99])}


@dataclass(frozen=True, eq=False)
class Key:
    name: str  # within the controller's table
    span: Range  # of values, never of factors
    own: float | None  # the scenario's value, unless it leaves that to a default

    @property
    def is_time_of_day(self) -> bool:
        return bool(_TIME_OF_DAY.search(self.name))

    @property
    def start(self) -> float:
        return 0.5 if self.own is None else self.span.share_of(self.own)

    def number(self, share: float) -> float:
        """With no more digits than a person would write, so that what is stored is what was scored."""
        span, value = self.span, float(self.span.at(np.array(share)))
        if span.low is None or span.high is None or span.step or span.low == span.high:
            return float(f"{value:.12g}")
        size = abs(value) if span.log else span.high - span.low
        return min(max(round(value, 2 + (not span.log) - math.floor(math.log10(size))), span.low), span.high)

    def written(self, number: float) -> Any:
        """As the scenario takes it."""
        if self.is_time_of_day:
            return "{:02}:{:02}".format(*divmod(round(number * 60), 60))
        return int(number) if number.is_integer() and abs(number) < 1e15 else number


def changes_of(job: Job, values: Mapping[Key, float]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for key, value in values.items():
        changes |= _own_copy(job, key) | {key.name: key.written(value)}
    return {f'controllers."{job.name}".{name}': value for name, value in changes.items()}


def _own_copy(job: Job, key: Key) -> dict[str, Any]:
    """Of a variable within which the key lies, since others may share it."""
    table, path = job.scenario.document["controllers"][job.name], path_of(key.name)
    for depth, part in enumerate(path[:-1], 1):
        table = table[int(part) - 1] if isinstance(table, list) else table.get(part, {})
        if isinstance(table, str):  # or a kind that stands alone
            name = ".".join(map(_quoted, path[:depth]))
            return {name: job.scenario.variables[table[1:]] if table.startswith("$") else {"kind": table}}
    return {}


def changed(job: Job, values: Mapping[Key, float]) -> Job:
    return replace(job, scenario=load_scenario(job.scenario, changes_of(job, values)))


def keys_of(job: Job, ranges: Mapping[str, Range]) -> list[Key]:
    """Refuses a key or a range that the controller does not take."""
    table, keys = job.controller.model_dump(), []
    for name, span in (ranges or _usual_ranges(job)).items():
        with within(f"keys: '{name}'"):
            key = Key(name, span, _own_value(table, name))
            keys.append(_checked(job, _absolute(key, job.scenario.time.step)))
    if not keys:
        raise InputError('it has no usual keys to search. Name some, as in keys = { "components.NAME.kp" = [0, 1] }.')
    return keys


def path_of(name: str) -> list[str]:
    """As in TOML, a part that holds dots or brackets goes in quotes."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^.]+)', name)] or [name]


def _quoted(part: str) -> str:
    return part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else f'"{part}"'


def _own_value(table: Any, name: str) -> float | None:
    path = path_of(name)
    if path[0] not in _OWN_TABLES:
        raise InputError(f"a key starts within the controller's table. {suggest(path[0], _OWN_TABLES)}")
    for depth, part in enumerate(path, 1):
        table = {str(n): item for n, item in enumerate(table, 1)} if isinstance(table, list) else table
        if not isinstance(table, dict):
            raise InputError(f"'{'.'.join(path[: depth - 1])}' is not a table of this controller.")
        if part not in table and (depth < len(path) or part.isdigit()):
            raise InputError(f"the controller has no '{'.'.join(path[:depth])}'. {suggest(part, table)}")
        table = table.get(part)
    if table is None or (isinstance(table, int | float) and not isinstance(table, bool)):
        return table
    if isinstance(table, str):
        if _TIME_OF_DAY.search(name):
            hours, minutes = table.split(":")[:2]
            return int(hours) + int(minutes) / 60
        with suppress(InputError):
            return parse_duration(table)
    cure = f"Name one element, as in '{name}.1'." if isinstance(table, list) else "Name a key that holds one."
    raise InputError(f"its value, {table!r:.60}, is not a number. {cure}")


def _absolute(key: Key, control_step: float) -> Key:
    span = key.span
    if span.relative:
        if not key.own:
            raise InputError("a share needs a value other than zero in the scenario. Give one, or [low, high].")
        span = span.scaled(key.own)
    if key.is_time_of_day and not (span.step or span.choices):
        span = span.model_copy(update={"step": math.ceil(min(control_step, HOUR) / 60) / 60})
    return replace(key, span=span)


def _checked(job: Job, key: Key) -> Key:
    """A key that takes only whole numbers gets a `step`."""

    def check(key: Key) -> Key:
        for share in (0.0, 1.0, 0.3819):  # the last is no round share of any range
            try:
                check_settings(changed(job, {key: key.number(share)}))
            except InputError as error:
                raise InputError(str(error).removeprefix(f"{job.scenario.place}: ")) from None
        return key

    try:
        return check(key)
    except InputError:
        span = key.span
        if span.low is not None and span.high is not None and not span.step and span.high - span.low >= 1:
            whole = span.model_copy(update={"low": math.ceil(span.low), "high": math.floor(span.high), "step": 1})
            with suppress(InputError):
                return check(replace(key, span=whole))
        raise


def _usual_ranges(job: Job) -> dict[str, Range]:
    controller = job.controller
    if controller.agent and controller.stages:
        known = setting_types(find_kind("agents", controller.agent.kind, job.scenario.folders))
        return {f"agent.{name}": span for name, span in _LEARNING.items() if name in known}
    ranges: dict[str, Range] = {}
    for name, part in controller.components.items():
        if part.kind in _GAINS:
            gains = [gain for gain in _GAINS[part.kind] if _is_number(own := part.settings.get(gain)) and own]
            ranges |= {f"components.{_quoted(name)}.{gain}": _TENFOLD for gain in gains} | dict(_set_points(job, name))
    return ranges


def _set_points(job: Job, loop: str) -> Iterator[tuple[str, Range]]:
    """Those of a temperature, whose scale is known: a number, or the levels of the controller's own schedule."""
    parts = job.controller.components
    given = parts[loop].settings.get("setpoint")
    levels = {f"{_quoted(loop)}.setpoint": given}
    if isinstance(given, str) and given in parts and parts[given].kind == "schedule":
        schedule, given = parts[given].settings, _quoted(given)
        levels = {f"{given}.spans.{n}.value": span["value"] for n, span in enumerate(schedule.get("spans", []), 1)}
        levels[f"{given}.value"] = schedule.get("value")
    if temperature_unit(Assembly(job.scenario, job.controller).network.wires[loop][0].source.port.unit):
        for name, level in levels.items():
            if isinstance(level, int | float):
                yield f"components.{name}", Range(low=level - _SET_POINT_REACH, high=level + _SET_POINT_REACH)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)
