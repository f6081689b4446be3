"""What an FMU of ours keeps so that its equations can be compiled: omc's sorted equations, as Modelica statements.

They come from `-d=dumpSimCode`, which alone has every `elsewhen`. The flat model has the functions, and the generated
C has what neither prints: nominal values, texts, negated aliases, and each assertion's level and place.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cosim.build.syntax import NAME, STRING, quoted, split_outside

EQUATIONS = "extra/building-cosim/equations.json"
FORMAT = 1
DUMP_FLAG, DUMP_START = "-d=dumpSimCode", "* SimCode Equations *"

# The lists of variables, in the order of their value references.
_LISTS = {
    "Real": ("stateVars", "derivativeVars", "algVars", "discreteAlgVars", "paramVars"),
    "Integer": ("intAlgVars", "intParamVars"),
    "Boolean": ("boolAlgVars", "boolParamVars"),
}
_VARIABLE = re.compile(r"^index:(-?\d+): (.+?) \((?:no alias|(negated )?alias: (.+?))\) .*?initial: ([^\t]*)\t", re.M)
_ASSERTION = re.compile(
    r'FILE_INFO info = \{"([^"]*)",(\d+),(\d+),[^}]*\};\s*'
    r'omc_(?:assert(_warning)?_withEquationIndexes\([^"]*"The following assertion|terminate\()'
)
_MASKED = r'"\d+"'


class _UnsupportedError(Exception):
    pass


def sorted_equations(dump: str, flat: str, c_code: str) -> dict[str, Any]:
    try:
        return {"format": FORMAT} | _read(dump, flat, c_code)
    except _UnsupportedError as error:
        return {"format": FORMAT, "unsupported": str(error)}
    except (LookupError, ValueError, TypeError):
        return {"format": FORMAT, "unsupported": "equations that this version of omc prints in another form"}


def _section(dump: str, title: str) -> str:
    return dump.split(f"\n{title}:\n", 1)[1].split("\n", 1)[1].split("\n" + "=" * 40, 1)[0]


def _read(dump: str, flat: str, c_code: str) -> dict[str, Any]:
    if "\nclockPartitions (0 " not in dump:
        raise _UnsupportedError("a synchronous clock")
    if "$STATESET" in dump:
        raise _UnsupportedError("states that are chosen while it runs")
    texts: list[str] = []

    def mask(string: re.Match[str]) -> str:
        texts.append(string[0])
        return f'"{len(texts) - 1}"'

    masked = re.sub(STRING, mask, _section(dump, "allEquations"))
    bodies = dict(re.findall(r"^(?:static )?void \w+_eqFunction_(\d+)\([^;{]*\{(.*?)^\}", c_code, re.M | re.S))
    equations = [_equation(entry, bodies) for entry in re.split(r"^(?=\d+: )", masked, flags=re.M)[1:]]
    for equation in equations:
        equation["text"] = re.sub(_MASKED, lambda number: texts[int(number[0][1:-1])], equation["text"])
    whole = "\n".join(equation["text"] for equation in equations)
    starts = re.findall(r"^\d+: \$START\.(.+?)=(.*) \[\w+\]$", _section(dump, "startValueEquations"), re.M)
    constructors = re.findall(r"^\d+: +(\S+?) ?:?= ?([\w.]+)\.constructor\((.*)", dump, re.M)
    return _variables(dump, c_code, dict(starts), whole) | {
        "equations": equations,
        "functions": _functions(flat, whole),
        "enumerations": sorted({*re.findall(r"\benumeration\(([^()]+)\)(?:[^;]*?= ([\w.]+)\.\w+\b(?![\w.(]))?", flat)}),
        "constructors": {name: (kind, re.findall(NAME, re.sub(STRING, "", rest))) for name, kind, rest in constructors},
    }


def _variables(dump: str, c_code: str, starts: dict[str, str], whole: str) -> dict[str, Any]:
    parts = re.split(r"^(\w+Vars).*\n-{22}\n", dump.rsplit("\nmodelInfo:\n", 1)[1], flags=re.M)
    lists = {title: _VARIABLE.findall(rows) for title, rows in zip(parts[1::2], parts[2::2], strict=True)}
    rows = {kind: [row for title in titles for row in lists.get(title, ())] for kind, titles in _LISTS.items()}
    aliases = [row for title in ("aliasVars", "intAliasVars") for row in lists.get(title, ())]
    negated = [("Boolean", *map(int, pair)) for pair in re.findall(r"(\d+) : return \(! getBoolean\D+(\d+)", c_code)]
    for kind, array in (("Real", "real"), ("Integer", "int")):
        for listed in re.findall(rf"{array}AliasIndexes\[\d+\] = \{{([^}}]*)", c_code):
            targets = enumerate(map(int, listed.split(",")), len(rows[kind]))
            negated += [(kind, reference, -target - 1) for reference, target in targets if target < 0]
    names = dict(re.findall(r'stringParameterData\[(\d+)\]\.info\.name = "(.*)";', c_code))
    strings = re.findall(rf"stringParameterData\[(\d+)\]\.attribute\.start = mmc_mk_scon\w*\(({STRING})", c_code)
    started = set(re.findall(r":= \$START\.(.+);", whole))
    initial = {row[1]: row[4] or "0" for kind in rows for row in rows[kind]}
    return {
        "states": len(lists.get("stateVars", ())),
        "variables": {kind: [row[1] for row in rows[kind]] for kind in rows},
        "objects": [row[1] for row in sorted(lists.get("extObjVars", ()), key=lambda row: int(row[0]))],
        "negated": negated,
        "nominals": dict(re.findall(r"realVarsData\[(\d+)\]\.attribute\.nominal = (?!1\.0;)([\d.e+-]+);", c_code)),
        # Names that stand for an expression.
        "bindings": {name: f"-{target}" if minus else target for _, name, minus, target, _ in aliases}
        | {row[1]: row[4] for title in ("constVars", "intConstVars") for row in lists.get(title, ())}
        | {f"$START.{name}": starts.get(name, initial.get(name, "0")) for name in started},
        "texts": {names[number]: text for number, text in strings},
    }


def _functions(flat: str, callers: str) -> dict[str, str]:
    """Those that the equations can reach."""
    every = {found[1]: found[0] for found in re.finditer(r"^(?:\w+ )*function (\S+).*?^end \1;", flat, re.M | re.S)}
    reached: dict[str, str] = {}
    texts = [callers]
    for text in texts:
        for name in set(re.findall(r"([\w.$]+)\(", text)) - reached.keys():
            name = re.sub(r"^(\$DER)+\$", "", name).replace("$P", ".")
            if name in every and name not in reached:
                reached[name] = every[name]
                texts.append(every[name])
    return dict(sorted(reached.items()))


def _without_type(text: str) -> str:
    """The dump ends an assignment with its type in brackets."""
    depth, text = 0, text.rstrip()
    for place in range(len(text) - 1, -1, -1):
        depth += (text[place] == "]") - (text[place] == "[")
        if not depth:
            return text[:place]
    raise ValueError(text)


def _assignment(text: str) -> str:
    target, *value = split_outside(_without_type(text), "=")
    return f"{target} := {'='.join(value)};"


def _when_branches(text: str) -> Iterator[str]:
    for branch in re.split(r" ELSEWHEN: \d+: ", text):
        conditions, _, deed = branch.strip().removeprefix("WHEN:(").partition(") then: ")
        if deed.startswith("assert("):  # with no commas between its arguments
            deed = re.sub(rf"({_MASKED}.*)AssertionLevel\.\w+\)$", r", \1);", deed, flags=re.S)
        elif deed.startswith("reinit("):  # with the type of each part of the state's name
            deed = re.sub(r" \[(?:[^][]|\[[^][]*\])*\] ?(?=[.,])|\bICONST ", "", _without_type(deed)) + ";"
        elif not deed.startswith("terminate(") and split_outside(deed, "=")[1:]:
            deed = _assignment(deed)
        else:
            deed = f"{_without_type(deed) if deed.endswith(']') else deed};"
        yield f"when {{{conditions}}} then {deed}"


def _statements(entry: str, bodies: dict[str, str]) -> str:
    number, _, text = entry.strip().partition(": ")
    if text.endswith("(RESIDUAL)"):
        return f"$residual({text.removesuffix('(RESIDUAL)')});"
    if text.startswith(" WHEN:("):
        text = " else".join(_when_branches(text)) + " end when;"
    elif kind := re.match(r" \(([A-Z_]+)\)", text):
        raise _UnsupportedError(f"an equation of the kind {kind[1]}")
    elif not text.endswith(";"):
        text = _assignment(text)
    checks = list(dict.fromkeys(_ASSERTION.findall(bodies.get(number, ""))))
    if len(checks) != len(re.findall(r"(?<![\w.])(?:assert|terminate)\(", text)):
        raise _UnsupportedError("an assertion whose level omc does not show")

    def with_place(call: re.Match[str]) -> str:
        file, line, _, warning = checks.pop(0)
        place = quoted(f"{Path(file).name}:{line}: " if file else "")
        return f"${'warn' if warning else call[1]}({place}, "

    return re.sub(r"(?<![\w.])(assert|terminate)\(", with_place, text)


def _equation(entry: str, bodies: dict[str, str]) -> dict[str, Any]:
    if not (system := re.match(r"\d+:  \((NON)?LINEAR\)", entry)):
        return {"text": _statements(entry, bodies)}
    entry, _, matrix = entry.partition("\tsimJac:\n")
    head, *inner = re.split(r"^\t(?=\d+: )", entry.partition("\tJacobian idx:")[0], flags=re.M)
    text = "\n".join(_statements(equation, bodies) for equation in inner)
    if system[1]:
        return {"text": text, "unknowns": head.partition("crefs: ")[2].strip().split(" , "), "linear": False}
    unknowns = [row[1] for row in _VARIABLE.findall(head)]
    rows = [[f"-({side})"] for side in head.partition("b-vector:\n")[2].strip().splitlines()]
    for row, column, factor in re.findall(r"\[(\d+), (\d+)\] ->\d+: (.*?) \(RESIDUAL\)", matrix):
        rows[int(row)].append(f"({factor}) * {unknowns[int(column)]}")
    text += "".join(f"$residual({' + '.join(terms)});" for terms in rows)
    return {"text": text, "unknowns": unknowns, "linear": True}
