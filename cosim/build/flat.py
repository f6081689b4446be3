"""The parameters of a flat model, as omc's instantiateModel prints them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cosim.build.syntax import NAME, STRING, names_in, split_outside, stem_of, subscripts_of, unquoted

_DECLARATION = re.compile(
    r"^  (?:protected )?(?:final )?parameter (?:input |output )?(enumeration\(.*?\)|\S+) "
    rf'({NAME})((?:{STRING}|[^;"]++)*+);',
    re.MULTILINE,
)
_DESCRIPTION = re.compile(rf"(?<=\S) {STRING}\Z")
_NUMBER = re.compile(r"-?\d[\d.]*(?:e[-+]?\d+)?")


class FlatParameter(NamedTuple):
    name: str
    binding: str
    value: float | str | None
    """As FMI gives it, if the binding is a literal."""
    choices: dict[int, str]
    """The literal for each value of a Boolean or an enumeration."""

    @property
    def reads(self) -> set[str]:
        return names_in(self.binding) if self.value is None else set()


def flat_parameters(text: str) -> dict[str, list[FlatParameter]]:
    """By their stems."""
    parameters: dict[str, list[FlatParameter]] = {}
    for kind, name, rest in _DECLARATION.findall(f"\n{text}".partition("\nclass ")[2]):
        binding = _DESCRIPTION.sub("", "=".join(split_outside(rest, "=")[1:]).strip())
        choices = {0: "false", 1: "true"} if kind == "Boolean" else {}
        if kind.startswith("enumeration("):
            items = split_outside(kind.removeprefix("enumeration(")[:-1], ",")
            choices = {number: f"{binding.rpartition('.')[0]}.{item.strip()}" for number, item in enumerate(items, 1)}
        parameters.setdefault(stem_of(name), []).append(FlatParameter(name, binding, _value(binding, choices), choices))
    return parameters


def _value(binding: str, choices: dict[int, str]) -> float | str | None:
    if _NUMBER.fullmatch(binding):
        return float(binding)
    if re.fullmatch(STRING, binding):
        return unquoted(binding)
    return next((float(number) for number, literal in choices.items() if literal == binding), None)


def joint_binding(elements: Sequence[FlatParameter], depth: int = 0) -> str:
    """The bindings of all that share a stem, as one array."""
    if depth == len(subscripts_of(elements[0].name)):
        return elements[0].binding
    rows: dict[str, list[FlatParameter]] = {}
    for element in elements:
        rows.setdefault(subscripts_of(element.name)[depth], []).append(element)
    return "{" + ", ".join(joint_binding(row, depth + 1) for row in rows.values()) + "}"
