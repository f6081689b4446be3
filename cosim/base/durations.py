"""Durations as users type them: `900`, `15min`, `7d`."""

import math
import re

from cosim.base.errors import InputError

HOUR = 3600.0
DAY = 24 * HOUR
YEAR = 365 * DAY
MONTH_STARTS = tuple(DAY * day for day in (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365))  # and the end
SECONDS_PER_UNIT = {"": 1.0, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": YEAR}
_DURATION = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]*)\s*")


def parse_duration(duration: str | float) -> float:
    """Seconds, from a number or from text with an optional unit. Never negative."""
    match = _DURATION.fullmatch(str(duration).lower())
    if not match or match[2] not in SECONDS_PER_UNIT or not math.isfinite(float(match[1])):
        units = ", ".join(unit for unit in SECONDS_PER_UNIT if unit)
        raise InputError(f"'{duration}' is not a duration. Give seconds, or a number with one of {units}, as in 15min.")
    return float(match[1]) * SECONDS_PER_UNIT[match[2]]


def whole_multiple(duration: float, step: float, what: str) -> int:
    """How many `step`s make `duration`; refuses a remainder, which would shift every later sample."""
    count = round(duration / step)
    if not math.isclose(count * step, duration, rel_tol=1e-9):
        raise InputError(f"{what} ({duration:g} s) must be a whole multiple of {step:g} s.")
    return count
