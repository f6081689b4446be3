"""Column names, which match whatever their letter case, spaces and underscores."""

import re
from collections.abc import Mapping


def fold(name: str) -> str:
    """Lower-case words with one space between them."""
    return re.sub(r"[\s_]+", " ", name.strip().casefold())


def squeeze(name: str) -> str:
    return fold(name).replace(" ", "")


def unit_for(name: str, units: Mapping[str, str]) -> str:
    if name in units:
        return units[name]
    return next((unit for other, unit in units.items() if squeeze(other) == squeeze(name)), "")
