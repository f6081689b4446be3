"""Modelica's names and literals. Users' own are written so that they can never be read as commands."""

import math
import re
from collections.abc import Mapping
from itertools import accumulate
from numbers import Integral, Real

from cosim.base.errors import InputError

STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_PART = r"(?:[A-Za-z_]\w*+|'[^'\n]*+')(?:\[(?:[^][]|\[[^][]*\])*+\])?+"
NAME = rf"(?<![\w.]){_PART}(?:\.{_PART})*+"

_STRING_OR_NAME = re.compile(rf"{STRING}|({NAME})")
_SUBSCRIPTS = re.compile(r"\[((?:[^][]|\[[^][]*\])*+)\]")
_MARK = re.compile(rf"{STRING}|'[^'\n]*+'|[^\w\s]")
_UNWRITABLE = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # in XML
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def checked_name(name: str, role: str) -> str:
    if not _DOTTED_NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot be the name of a {role}. Use letters, digits, underscores and dots.")
    return name


def quoted(text: object) -> str:
    return f'"{str(text).translate(_ESCAPES)}"'


def unquoted(string: str) -> str:
    return re.sub(r"\\(.)", lambda escape: {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1]), string[1:-1])


def literal(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real) and math.isfinite(value):
        return repr(float(value))
    if isinstance(value, str):
        if character := _UNWRITABLE.search(value):
            raise InputError(f"The text for '{name}' holds {character[0]!r}, which an FMU cannot carry. Remove it.")
        return quoted(value)
    if isinstance(value, list | tuple) and value:
        return "{" + ", ".join(literal(name, element) for element in value) + "}"
    raise InputError(f"The setting '{name}' is {value!r}. Give a finite number, true or false, a text or a list.")


def modifiers(settings: Mapping[str, object]) -> dict[str, str]:
    return {checked_name(name, "setting"): literal(name, value) for name, value in settings.items()}


def stem_of(name: str) -> str:
    """`wall.layer.k` for `wall[2].layer[1].k`."""
    return _SUBSCRIPTS.sub("", name)


def enclosing(stem: str) -> list[str]:
    """`a`, `a.b` and `a.b.c` for `a.b.c`."""
    return list(accumulate(stem.split("."), "{}.{}".format))


def subscripts_of(name: str) -> list[str]:
    return [subscript.strip() for listed in _SUBSCRIPTS.findall(name) for subscript in listed.split(",")]


def names_in(expression: str) -> set[str]:
    """Their stems."""
    return {stem_of(name) for name in _STRING_OR_NAME.findall(expression) if name}


def split_outside(text: str, separator: str) -> list[str]:
    """Splits at a mark, except within brackets and quotes."""
    parts, start, depth = [], 0, 0
    for mark in _MARK.finditer(text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == separator and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [*parts, text[start:]]
