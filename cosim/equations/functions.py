"""The model's functions, each traced anew wherever it is called."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from cosim.equations.derivatives import differentiate
from cosim.equations.externals import TABLES, Call
from cosim.equations.graph import Node, UnsupportedError, results, shared
from cosim.equations.interpreter import Interpreter, Syntax, Trace
from cosim.equations.syntax import parse, steps_of
from cosim.equations.values import each, filled, scalars
from cosim.native.kernels import ERROR

_SCALARS = {"Real": 0.0, "Integer": 0.0, "Boolean": 0.0, "String": ""}
_DERIVATIVE = re.compile(r"\$DER\$(.+)")  # omc's name for one that it has made


class Functions(Mapping[str, Callable[..., list[Any]]]):
    """Each takes its inputs, and gives the list of its outputs."""

    def __init__(self, texts: Mapping[str, str], enumerations: list[list[str]]) -> None:
        self._texts, self.trace = texts, Trace(self, enumerations)

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, name: str) -> Callable[..., list[Any]]:
        if derived := _DERIVATIVE.fullmatch(name):
            return partial(self._derivative, derived[1].replace("$P", "."))
        return partial(self._run, name, self._texts[name])

    def _declarations(self, name: str) -> list[Syntax]:
        return parse(self._texts[name], "function").children[2].children

    def _run(self, name: str, text: str, /, *given: Any, **named: Any) -> list[Any]:
        body = parse(text, "function").children[3]
        inner, outputs = Interpreter(self.trace, f"{name}: "), []
        declared = {str(one.children[2]): one.children for one in self._declarations(name)}
        inputs = [own for own, (roles, *_) in declared.items() if "input" in roles.children]
        inner.scope = dict(zip(inputs[: len(given)], given, strict=True)) | named
        for own, (roles, kind, _, _, binding) in declared.items():
            if own not in inner.scope:
                inner.scope[own] = inner.value(binding) if binding else self._blank(inner, kind)
            outputs += [own] * ("output" in roles.children)
        if "Automatically generated record constructor" in text:
            return [{field: inner.scope[field] for field in declared if field not in outputs}]
        if body and body.data == "external":
            self._call_c(inner, declared, outputs, *body.children)
        elif body:
            inner.value(body)
        return [inner.scope[own] for own in outputs]

    def _blank(self, inner: Interpreter, kind: Syntax) -> Any:
        """A variable that has no value yet. None if its size is not known either."""
        if kind.data == "enumeration":
            return 0.0
        name, subscripts = kind.children
        *_, last = steps_of(name)
        sizes = inner.value(subscripts) if subscripts else () if isinstance(last, str) else last
        name = name.partition("[")[0]
        if any(size is None for size in sizes):
            return None
        return filled(self[name]()[0] if name in self and name not in _SCALARS else _SCALARS.get(name), *sizes)

    def _call_c(self, inner: Interpreter, declared: dict[str, Any], outputs: list[str], *external: Any) -> None:
        language, returned, symbol, arguments = external
        if symbol == "ModelicaError":
            return self.trace.require(0.0, ERROR, inner.value(arguments.children[0]))
        if symbol == "ModelicaInternal_print" and inner.value(arguments.children[1]) == "":
            return None  # to a terminal that shows no FMU's messages
        if language != '"C"' or (
            symbol.startswith("Modelica") and not symbol.startswith((TABLES, "ModelicaRandom_xor"))
        ):
            raise UnsupportedError(f"the external function {symbol}")

        def kind_of(name: str) -> str:
            kind = declared[name][1]
            own = "Integer" if kind.data == "enumeration" else kind.children[0].partition("[")[0]
            if own == "String" or isinstance(inner.scope[name], dict):
                raise UnsupportedError(f"text or a record, passed to the external function {symbol}")
            return {"Real": "Real", "Integer": "Integer", "Boolean": "Integer"}.get(own, "Object")

        forms, operands, written = [], [self.trace.guard], [str(returned)] if returned else []
        for argument in arguments.children:
            value, name = inner.value(argument), str(argument.children[0])
            is_variable = argument.data == "name" and name in declared
            is_output = is_variable and "input" not in declared[name][0].children and not declared[name][4]
            is_output = is_output or (is_variable and name in outputs)
            kind = (
                kind_of(name) if is_variable else "Size" if name == "size" else "Integer" if name.isdigit() else "Real"
            )
            forms.append((kind, value.size if isinstance(value, np.ndarray) else None, is_output))
            (written.append(name) if is_output else operands.extend(scalars(value)))
        call = Call(str(symbol), tuple(forms), kind_of(returned) if returned else None)
        if not call.result_count:
            raise UnsupportedError(f"the external function {symbol}, which acts outside the model")
        found = iter(results(shared("call", operands, call), call.result_count))
        inner.scope |= {name: each(lambda _: next(found), inner.scope[name]) for name in written}
        return None

    def _derivative(self, name: str, /, *given: Any) -> list[Any]:
        """It takes the function's inputs, and then the derivatives of those that are Real."""
        kinds = [one.children[1] for one in self._declarations(name) if "input" in one.children[0].children]
        inputs, rates, seeds = list(given[: len(kinds)]), iter(given[len(kinds) :]), {}

        def moving(value: Any, rate: Any) -> Node:
            seeds[node := Node("same", [value], level=1)] = {name: rate}
            return node

        for place, kind in enumerate(kinds):
            if kind.data != "enumeration" and not kind.children[0].startswith(("Integer", "Boolean", "String")):
                inputs[place] = each(moving, inputs[place], next(rates))
        return [
            each(lambda value: differentiate([value], seeds)[0].get(name, 0.0), output)
            for output in self[name](*inputs)
        ]
