"""Values and comments as a scenario file holds them."""

import json
import re
from collections.abc import Mapping
from typing import Any


def toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key_of(key)} = {toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return f"{value:.12g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def key_of(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml(name)


def noted(line: str, *notes: str) -> str:
    """A model's own words stay within the comment."""
    note = "".join(letter if letter.isprintable() else " " for letter in ". ".join(filter(None, notes)))
    return f"{line}  # {note}".lstrip(" " * (not line)) if note else line
