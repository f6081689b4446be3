"""Round numbers, as a person would choose them."""

import math

from cosim.base.durations import SECONDS_PER_UNIT

_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


def round_down(number: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that does not exceed `number`."""
    exponent = math.floor(math.log10(number) + 1e-9)
    return max(value for digit in (1, 2, 5) if (value := float(f"{digit}e{exponent}")) <= number * (1 + 1e-8))


def round_step(seconds: float) -> float:
    return round_down(seconds) if seconds < 1 else float(max(step for step in _CLOCK_STEPS if step <= seconds))


def digits(number: float, count: int = 2) -> float:
    return float(f"{number:.{count}g}")


def as_duration(seconds: float) -> str:
    unit = next((unit for unit in ("d", "h", "min") if seconds % SECONDS_PER_UNIT[unit] == 0), "s")
    return f"{seconds / SECONDS_PER_UNIT[unit]:.15g}{unit}"
