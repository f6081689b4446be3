"""Writes users' names and values as Modelica, so that they can never be read as commands."""

import math
import re
from collections.abc import Mapping
from numbers import Integral, Real

from cosim.errors import InputError

_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def checked_name(name: str, role: str) -> str:
    if not _DOTTED_NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot be the name of a {role}. Use letters, digits, underscores and dots.")
    return name


def quoted(text: object) -> str:
    return f'"{str(text).translate(_ESCAPES)}"'


def _literal(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real) and math.isfinite(value):
        return repr(float(value))
    if isinstance(value, str) and "\0" not in value:
        return quoted(value)
    if isinstance(value, list | tuple) and value:
        return "{" + ", ".join(_literal(name, element) for element in value) + "}"
    raise InputError(f"The setting '{name}' is {value!r}. Give a finite number, true or false, a text or a list.")


def modifiers(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{checked_name(name, 'setting')} = {_literal(name, settings[name])}" for name in sorted(settings))
