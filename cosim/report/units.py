"""The units that the page shows: as they were measured, or with °F and ft²."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from cosim.base.units import absolute, conversion, is_difference, temperature_unit
from cosim.report.wording import unit_text

UnitSystem = Literal["si", "us"]

_METRIC = re.compile(r"(?<![^\W\d])(?:(?P<area>m(?:²|\^?2))|(?<!°)K|°C|degC)(?!\w)")


@dataclass(frozen=True)
class ShownUnit:
    text: str
    scale: float = 1.0
    offset: float = 0.0

    def of(self, measured: Any) -> Any:
        return measured * self.scale + self.offset


def shown_unit(unit: str, system: UnitSystem, level: bool = False) -> ShownUnit:
    """A `level` is a signal's value, whose temperature has a zero to move. Totals and gaps have none."""
    if system == "si":
        return ShownUnit(unit_text(unit))
    if level and not is_difference(unit) and (temperature := temperature_unit(unit)):
        return ShownUnit("°F", *conversion(temperature, "degF"))
    unit, scale = absolute(unit), 1.0
    for match in _METRIC.finditer(unit):
        factor = conversion(*(("m2", "ft2") if match["area"] else ("K", "degF")))[0]
        scale *= 1 / factor if re.search(r"/|\bper\b", unit[: match.start()]) else factor
    return ShownUnit(unit_text(_METRIC.sub(lambda match: "ft²" if match["area"] else "°F", unit)), scale)
