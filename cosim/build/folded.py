"""The list of folded parameters that an FMU of ours carries, and the modifiers that give them other values."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cosim.base.errors import InputError
from cosim.build.syntax import literal, split_outside, stem_of, subscripts_of

FOLDED_LIST = "extra/building-cosim/folded.json"
_CALL = re.compile(r"([\w.]+)\((.*)\)", re.DOTALL)


class BuiltValue(NamedTuple):
    value: float | str
    choices: list[tuple[int, str]]
    """The literal for each value of a Boolean or an enumeration."""
    owner: str
    """The stem of what holds its binding: itself, or a record around it."""


class Folded(NamedTuple):
    parameters: dict[str, BuiltValue]
    others: dict[str, BuiltValue]
    """Those that can be set at run time, and are built in only for an FMU that leaves."""
    bindings: dict[str, str]
    """Of each owner, as Modelica."""

    def with_others(self) -> "Folded":
        return Folded(self.parameters | self.others, {}, self.bindings)

    def names_any(self, names: Iterable[str]) -> bool:
        return not set(map(stem_of, names)).isdisjoint(map(stem_of, self.parameters))

    def modifiers(self, changes: Mapping[str, float | str | int]) -> dict[str, str]:
        """{owner: binding}, in which all else stays as it was written."""
        modifiers: dict[str, str] = {}
        for name, value in changes.items():
            _, choices, owner = self.parameters[name]
            text = dict(choices)[int(value)] if choices else literal(name, value)
            steps: list[str] = []
            for depth, part in enumerate(split_outside(name, ".")):
                steps += [part.partition("[")[0]] * (depth > owner.count(".")) + subscripts_of(part)
            try:
                modifiers[owner] = _replaced(modifiers.get(owner, self.bindings[owner]), steps, text)
            except LookupError:
                raise InputError(
                    f"'{name}' was fixed by the compiler as a part of `{owner} = {self.bindings[owner][:200]}`, and "
                    "cannot change alone. Set what that is made from, or change it in a model that extends yours."
                ) from None
        return modifiers


def _replaced(expression: str, steps: Sequence[str], text: str) -> str:
    """`expression` with `text` at the place that `steps` lead to: subscripts of arrays, and fields of records."""
    if not steps:
        return text
    step, expression = steps[0], expression.strip()
    if step.isdigit():
        if not (expression.startswith("{") and _is_one_group(expression)) or re.search(r"\bfor\b", expression):
            raise LookupError(step)
        elements = split_outside(expression[1:-1], ",")
        elements[int(step) - 1] = _replaced(elements[int(step) - 1], steps[1:], text)
        return "{" + ",".join(elements) + "}"
    if not ((call := _CALL.fullmatch(expression)) and _is_one_group(expression)):
        raise LookupError(step)
    pairs = [split_outside(argument, "=") for argument in split_outside(call[2], ",") if argument.strip()]
    if any(len(pair) < 2 for pair in pairs):
        raise LookupError(step)
    arguments = {field.strip(): "=".join(value).strip() for field, *value in pairs}
    arguments[step] = _replaced(arguments.get(step, ""), steps[1:], text)
    return f"{call[1]}({', '.join(f'{field} = {value}' for field, value in arguments.items())})"


def _is_one_group(expression: str) -> bool:
    """True of `{a, b}` and `f(a)`; not of `{a} + {b}`."""
    return not any(split_outside(expression, operator)[1:] for operator in "+-*/^")


def read_folded(fmu: Path) -> Folded:
    """Empty for an FMU that we did not build."""
    status = fmu.stat()
    return _read(fmu, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=32)
def _read(fmu: Path, *_: int) -> Folded:
    from cosim.build.archive import open_archive

    with open_archive(fmu) as archive, suppress(KeyError, ValueError, TypeError, AttributeError):
        *tables, bindings = json.loads(archive.read(FOLDED_LIST))
        parameters, others = ({name: BuiltValue(*facts) for name, facts in table.items()} for table in tables)
        return Folded(parameters, others, bindings)
    return Folded({}, {}, {})
