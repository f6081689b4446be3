"""Unit conversion at the edges: Modelica's spellings (`kW.h`, `W/m2`) and people's (`°F`, `AUD/MWh`)."""

import math
import re
from functools import cache, lru_cache
from typing import Any

from cosim.errors import InputError

MAX_LENGTH = 64

# A currency is a plain number: prices keep theirs, and only the "per" part converts.
_CURRENCY = re.compile(
    r"(?:[A-Z]{1,2})?\$|[€£¥₹]|\b(?:AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
    r"|(?i:currency|euros?|dollars?))\b"
)
_CENTS = re.compile(r"^(?:¢|ct?|cents?|p|pence)(?=\s*/)")
# U+FFFD is what remains of a degree sign that was not saved as UTF-8.
_TEMPERATURE = re.compile(
    r"(?:(?:°|º|\ufffd|deg(?:rees?)?)[ _]?)?(c|f|celsius|fahrenheit)|(?:°|deg ?)?(k|kelvin)", re.I
)
_FACTOR = re.compile(r"([^\W\d]+(?:2O)?|%)(?:\^?([+-]?\d))?")
# Where pint reads a spelling otherwise, or not at all, than building engineers do.
_ALIASES = {
    "%": "percent",
    "cfm": "(foot**3/minute)",
    "gpm": "(gallon/minute)",
    "fpm": "(foot/minute)",
    "ton": "refrigeration_ton",
    "tons": "refrigeration_ton",
    "btu": "Btu",
    "kbtu": "kBtu",
    "mmbtu": "MBtu",
    "inwc": "inH2O",
    "fc": "(lumen/foot**2)",
    "lux": "lx",
    "c": "degC",
    "f": "degF",
} | {unit.lower(): unit for unit in "W kW Wh kWh MWh J kJ Pa kPa bar kg m L s min h".split()}  # noqa: SIM905


@lru_cache(maxsize=1024)
def conversion(source: str, target: str) -> tuple[float, float]:
    """(scale, offset) such that target = scale * source + offset. An empty unit is unknown and changes nothing."""
    source, target = source.strip(), target.strip()
    if not source or not target or source == target:
        return 1.0, 0.0
    source_unit, target_unit = _parse(source), _parse(target)
    try:
        zero, one = (_registry().Quantity(value, source_unit) for value in (0.0, 1.0))
        origin = zero.to(target_unit)
        # As a difference, so that an offset does not swallow the scale's last digits.
        scale, offset = (one - zero).to((origin - origin).units).magnitude, origin.magnitude
    except (TypeError, ArithmeticError):  # pint's errors of dimension are TypeErrors
        scale = offset = math.nan
    if not (math.isfinite(scale) and scale > 0):
        raise InputError(f"'{source}' cannot be converted to '{target}': they measure different things.")
    return float(f"{scale:.15g}"), float(f"{offset:.14g}")


def is_unit(text: str) -> bool:
    try:
        _parse(text.strip())
    except InputError:
        return False
    return True


def temperature_unit(text: str) -> str | None:
    """'degC', 'degF' or 'K' for any spelling of these, else None."""
    match = _TEMPERATURE.fullmatch(text.strip().replace("℃", "C").replace("℉", "F"))
    return {"c": "degC", "f": "degF", "k": "K"}[(match[1] or match[2])[0].lower()] if match else None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _parse(unit: str) -> Any:
    unknown = InputError(f"'{unit[:MAX_LENGTH]}' is not a known unit. Write it like degC, kW.h, W/m2 or 1/MWh.")
    if len(unit) > MAX_LENGTH:
        raise unknown
    text = re.sub(r"\s*\bper\b\s*", "/", temperature_unit(unit) or unit)
    text = re.sub(r"(?<=[gt]) ?CO[2₂](?:-?eq?)?", "", text)
    text = _CURRENCY.sub("1", _CENTS.sub("percent", text)).replace("°", "deg").replace("**", "^")
    text = text.translate(str.maketrans("²³·.", "23**"))
    text = "1" if text == "-" else f"1{text}" if text.startswith("/") else text
    # The expression is rebuilt from names with one-digit exponents, so pint never evaluates a user's arithmetic.
    expression = []
    for token in re.findall(r"[*/()]|[^*/()\s]+", text):
        if token in ("*", "/", "(", ")", "1"):
            expression.append(token)
        elif factor := _FACTOR.fullmatch(token):
            name = factor[1] if factor[1] == "mWh" else _ALIASES.get(factor[1].lower(), factor[1])
            expression.append(f"{name}**{factor[2]}" if factor[2] else name)
        else:
            raise unknown
    try:
        if "* *" in " ".join(expression):
            raise unknown
        return _registry().parse_units(" ".join(expression))
    except Exception:  # pint's parser raises many unrelated types
        raise unknown from None
