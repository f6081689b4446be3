"""A model's bindings as they were written, read from omc's getModelInstance. Components go by their stems."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cosim.build.outline import without_prose
from cosim.build.syntax import NAME, STRING, enclosing, names_in, stem_of

_UNREAD = ("annotation", "connections", "comment")  # most of the text
_STRING_OR_NAME = re.compile(rf"{STRING}|({NAME})(?!\s*=[^=])")
# Where omc needs a value in order to lay out the equations: conditions, ranges, sizes and subscripts.
_STRUCTURE = re.compile(r"\b(?:if|elseif)\b[^;]*?(?:\bthen\b|;)|\bfor\b[^;]*?\bloop\b|\[(?:[^][]|\[[^][]*\])*\]")
_ARGUMENT = re.compile(rf"(?<!size\()({NAME})\s*[,)]")

Node = dict[str, Any]


@dataclass(frozen=True)
class Binding:
    """What gives a component its value. The `owner` is that component, or a record around it."""

    owner: str
    text: str = ""
    expression: Any = None
    fields: tuple[tuple[str, int | None], ...] = ()
    """The way down from the owner: each field's name, and its place in its record."""
    interlocked: bool = False
    """Whether a record on that way has a field whose default names another."""
    final: bool = False

    def sources(self, branches: bool = True) -> set[str]:
        """What it names, with or without the `branches` of if-expressions."""
        return set(_references(self.expression, self.fields, branches))

    @property
    def is_spread(self) -> bool:
        """Whether it is an argument of a record's constructor, which copies it into the fields that it calculates."""
        records = [node for node in _nodes(self.expression) if node.get("$kind") == "record"] if self.fields else []
        return any(self.interlocked or any(map(_is_calculation, _nodes(record["elements"]))) for record in records)

    @property
    def portable_text(self) -> str:
        """The text with every name in full, so that it means the same in a model that extends the top one."""
        known = sorted(
            {_stem(node) if "parts" in node else node.get("name", "") for node in _nodes(self.expression)}, key=len
        )

        def in_full(match: re.Match[str]) -> str:
            stem = stem_of(match[1] or "")
            prefixes = (name.removesuffix(stem) for name in known if stem and f".{name}".endswith(f".{stem}"))
            return next(prefixes, "") + match[0]

        return _STRING_OR_NAME.sub(in_full, self.text)


class Instance:
    """Raises ValueError if omc did not describe the model."""

    def __init__(self, text: str) -> None:
        self._bindings: dict[str, Binding] = {}
        self.shaping_records: set[str] = set()
        """Those handed whole to a function that decides the equations' structure."""
        self._arguments: dict[tuple[str, int, int], set[str]] = {}
        top = json.loads(
            text, strict=False, object_pairs_hook=lambda pairs: {key: part for key, part in pairs if key not in _UNREAD}
        )
        self._add_members(top, "", [], Binding(""))

    def binding_of(self, stem: str) -> Binding:
        """omc leaves out what a `redeclare record extends` inherits, and there the record's binding holds."""
        nearest = next((name for name in reversed(enclosing(stem)) if name in self._bindings), "")
        if nearest == stem:
            return self._bindings[stem]
        if not nearest or (around := self._bindings[nearest]).expression is None:
            return Binding(stem)
        return replace(around, fields=(*around.fields, (stem.removeprefix(f"{nearest}."), None)))

    def _add_members(self, kind: Node, prefix: str, modifiers: Sequence[Any], around: Binding) -> None:
        members = list(_members(kind, modifiers))
        if around.expression is not None:
            names = {member["name"] for member, _ in members}
            interlocked = any(names_in(_text(own)) & names for _, own in members)
            around = replace(around, interlocked=around.interlocked or interlocked)
        for place, (member, own) in enumerate(members):
            stem, inner, prefixes = prefix + member["name"], member.get("type"), member.get("prefixes", {})
            if member.get("condition") is False or (prefixes.get("outer") and not prefixes.get("inner")):
                continue
            final = around.final or any(isinstance(part, dict) and "final" in part for part in (prefixes, *own))
            if around.expression is None:
                binding = Binding(stem, _text(own), member.get("value", {}).get("binding"), final=final)
                if binding.text and binding.expression is None:
                    binding = replace(_guessed(stem, binding.text), final=final)
            else:
                binding = replace(around, fields=(*around.fields, (member["name"], place)), final=final)
            self._bindings[stem] = binding
            if isinstance(inner, dict) and inner.get("restriction") != "type":
                self._add_members(inner, f"{stem}.", own, binding)
        for name in (name for each in _lineage(kind) for name in self._structural_arguments(each.get("source"))):
            if any(member["name"] == name.partition(".")[0] and _may_be_record(member) for member, _ in members):
                self.shaping_records.add(prefix + name)

    def _structural_arguments(self, source: Node | None) -> set[str]:
        """omc's description leaves out the equations, so these are read from the class's file."""
        if not source:
            return set()
        file, first, last = place = source["filename"], source["lineStart"], source["lineEnd"]
        if place not in self._arguments:
            lines = Path(file).read_text("utf-8", "replace").split("\n") if Path(file).is_file() else []
            structure = " ".join(_STRUCTURE.findall(without_prose("\n".join(lines[first - 1 : last]))))
            self._arguments[place] = set(map(stem_of, _ARGUMENT.findall(structure)))
        return self._arguments[place]


def _guessed(stem: str, text: str) -> Binding:
    """For a binding that omc could not describe: a calculation from whatever its names might mean."""
    scopes = ["", *(f"{scope}." for scope in enclosing(stem)[:-1])]
    names = [{"$kind": "cref", "parts": [{"name": scope + name}]} for scope in scopes for name in names_in(text)]
    return Binding(stem, expression={"$kind": "call", "arguments": [*names, {"$kind": "record", "elements": [{}]}]})


def _may_be_record(member: Node) -> bool:
    return isinstance(member.get("type"), dict) and member["type"].get("restriction") != "type"


def _lineage(kind: Node) -> Iterator[Node]:
    yield kind
    for element in kind.get("elements", ()):
        if isinstance(element.get("baseClass"), dict):
            yield from _lineage(element["baseClass"])


def _members(kind: Node, modifiers: Sequence[Any]) -> Iterator[tuple[Node, list[Any]]]:
    """A class's components, inherited ones too, each with its modifiers from the outermost in."""
    for element in kind.get("elements", ()):
        if element["$kind"] == "component":
            outer = [part.get(element["name"]) for part in modifiers if isinstance(part, dict)]
            yield element, [part for part in (*outer, element.get("modifiers")) if part]
        elif isinstance(element.get("baseClass"), dict):
            yield from _members(element["baseClass"], [*modifiers, element.get("modifiers")])


def _text(modifiers: Sequence[Any]) -> str:
    values = (part.get("$value") if isinstance(part, dict) else part for part in modifiers)
    return next((value for value in values if isinstance(value, str)), "")


def _nodes(expression: Any) -> Iterator[Node]:
    if isinstance(expression, dict):
        yield expression
        expression = [part for key, part in expression.items() if key != "parts"]
    for part in expression if isinstance(expression, list) else ():
        yield from _nodes(part)


def _is_calculation(node: Node) -> bool:
    return node.get("$kind") not in ("record", "cref", "enum")


def _stem(reference: Node) -> str:
    return ".".join(part["name"] for part in reference["parts"])


def _references(expression: Any, fields: Sequence[tuple[str, int | None]], branches: bool) -> Iterator[str]:
    parts = expression if isinstance(expression, list) else []
    if isinstance(expression, dict):
        kind, parts = expression.get("$kind"), list(expression.values())
        if kind == "cref":
            yield ".".join([_stem(expression), *(name for name, _ in fields)])
            return
        if kind == "record" and fields:
            (_, place), *fields = fields
            parts = expression["elements"] if place is None else expression["elements"][place : place + 1]
        elif kind == "if" and not branches:
            parts = [expression["condition"]]
        elif kind == "call":
            fields = ()
    for part in parts:
        yield from _references(part, fields, branches)
