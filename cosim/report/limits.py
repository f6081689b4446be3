"""When, and how far, a controller let a signal leave the limits that a `discomfort` measure sets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosim.base.durations import HOUR
from cosim.base.units import absolute, conversion, temperature_unit
from cosim.report.comparison import Group, distinct
from cosim.results.reading import columns_of

_NEUTRAL = {"lower": -math.inf, "upper": math.inf, "weight": 1.0}


@dataclass
class Limits:
    """A measure's signal and limits in the stored trajectory of a group's first seed."""

    group: Group
    measure: str
    inputs: dict[str, list[str] | float]  # the columns of each, or its number

    @property
    def watched(self) -> list[str]:
        signal = self.inputs["signal"]
        return signal if isinstance(signal, list) else []

    @property
    def columns(self) -> list[str]:
        return distinct(column for source in self.inputs.values() if isinstance(source, list) for column in source)

    @property
    def unit(self) -> str:
        """Of a distance from the limits."""
        unit = absolute(self._unit_of(self.watched[0]))
        return (temperature_unit(unit) or unit).replace("degC", "K")

    @property
    def is_comfort(self) -> bool:
        """A band for a temperature, as against a set point to track."""
        return bool(temperature_unit(self._unit_of(self.watched[0]))) and self.inputs["lower"] != self.inputs["upper"]

    def _unit_of(self, column: str) -> str:
        return self.group.signals["units"].get(column, "")

    def excess(self, rows: np.ndarray, columns: list[str]) -> np.ndarray:
        """(rows, zones): the distance from the band, wherever the measure counts it."""

        def values(port: str) -> np.ndarray | float:
            if not isinstance(source := self.inputs[port], list):
                return source
            units = self._unit_of(source[0]), self._unit_of(self.watched[0])
            scale, offset = (1.0, 0.0) if port == "weight" else conversion(*units)
            return rows[:, [columns.index(column) for column in source]] * scale + offset

        signal = values("signal")
        return np.maximum(0, np.maximum(signal - values("upper"), values("lower") - signal)) * (values("weight") != 0)

    def course(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """The excess over all test episodes in pieces, each with its episode and its first step."""
        for episode, first, rows in self.group.steps(self.columns):
            yield episode, first, self.excess(rows, self.columns)

    @cached_property
    def worst_hour(self) -> tuple[int, float, float]:
        """Its episode, its start in seconds of that episode, and the excess summed over it."""
        timing = self.group.scenario.time
        hours = np.zeros((len(timing.test_starts()), math.ceil(timing.episode / HOUR)))
        for episode, first, excess in self.course():
            hour = ((first + np.arange(len(excess))) * timing.step // HOUR).astype(int)
            np.add.at(hours[episode], hour, np.nan_to_num(excess.mean(1)) * min(timing.step, HOUR))
        worst, start = divmod(int(hours.argmax()), hours.shape[1])
        return worst, start * HOUR, float(hours.max())


def limits_of(group: Group) -> Limits | None:
    """Those of its first measure of comfort, or else of any band, as far as the trajectory holds their signals."""
    found = []
    for name, measure in sorted(group.scenario.measures.items(), key=lambda item: item[0] != "tdis_tot"):
        given = {port: measure.settings.get(port, _NEUTRAL.get(port)) for port in ("signal", *_NEUTRAL)}
        inputs = {port: _source(value, group.signals["columns"]) for port, value in given.items()}
        if measure.kind == "discomfort" and [] not in inputs.values() and (one := Limits(group, name, inputs)).watched:
            sizes = {len(source) for source in inputs.values() if isinstance(source, list)}
            found += [one] * (sizes <= {1, len(one.watched)})
    return min(found, key=lambda limits: not limits.is_comfort, default=None)


def _source(value: object, columns: list[str]) -> list[str] | float:
    if isinstance(value, int | float):
        return float(value)
    found = [columns_of(str(name), columns) for name in (value if isinstance(value, list) else [value])]
    return [column for own in found for column in own] if all(found) else []
