"""The Modelica that omc prints: flat functions, and sorted equations as statements."""

import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Tree

from cosim.build.syntax import STRING

_WORD = r"(?:[A-Za-z_$][\w$]*|'[^'\n]*')"
_PART = rf"{_WORD}(?:\[\d+(?:,\d+)*\])?"
_GRAMMAR = rf"""
function: "impure"? "function" NAME [STRING] declarations (["algorithm" block] | external) "end" NAME ";"
declarations: declaration*
declaration: roles postfix_type NAME [modifiers] ["=" expression] ";"
!roles: ("input" | "output" | "protected" | "constant" | "parameter" | "final" | "discrete")*
postfix_type: NAME [subscripts] | "enumeration" modifiers -> enumeration
modifiers: "(" arguments ")"
external: "external" STRING [NAME "="] NAME "(" arguments ")" ";"

block: statement*
?statement: target ":=" expression ";" -> assign
    | postfix ";" -> perform
    | "if" expression "then" block ("elseif" expression "then" block)* ("else" block)? "end" "if" ";" -> if_
    | "when" expression "then" block ("elsewhen" expression "then" block)* "end" "when" ";" -> when
    | "for" NAME "in" expression "loop" block "end" "for" ";" -> for_
    | "while" expression "loop" block "end" "while" ";" -> while_
    | "break" ";" -> break_
    | "return" ";" -> return_
?target: postfix

?expression: range | "if" expression "then" expression otherwise -> choice
?otherwise: "else" expression | "elseif" expression "then" expression otherwise -> choice
?range: either | either ":" either (":" either)?
?either: both | either "or" both
?both: negation | both "and" negation
?negation: relation | "not" negation -> not_
?relation: sum | sum RELATION sum
?sum: term | sum ADD term -> binary
?term: signed | term MULTIPLY signed -> binary
?signed: power | ADD signed -> sign
?power: postfix | postfix POWER signed -> binary
?postfix: atom | postfix subscripts -> element | postfix FIELD -> field
?atom: NUMBER -> number
    | STRING -> string
    | NAME -> name
    | NAME "(" arguments ")" -> call
    | NAME "(" expression iterators ")" -> reduction
    | "function" NAME "(" arguments ")" -> partial
    | "(" expression ")"
    | "(" expression ("," expression)+ ")" -> tuple
    | "{{" arguments "}}" -> array
    | "{{" expression iterators "}}" -> comprehension
    | "[" arguments (";" arguments)* "]" -> matrix
iterators: "for" NAME "in" expression ("," NAME "in" expression)*
arguments: (argument ("," argument)*)?
?argument: expression | NAME "=" expression -> named
subscripts: "[" subscript ("," subscript)* "]"
?subscript: expression | ":" -> whole

RELATION: "<=" | ">=" | "==" | "<>" | "<" | ">"
ADD: /\.?[-+]/
MULTIPLY: /\.?[*\/]/
POWER: /\.?\^/
NAME: /{_PART}(?:\.{_PART})*/
FIELD: /(?:\.{_PART})+/
NUMBER: /\d+(?:\.\d+)?(?:[eE][-+]?\d+)?/
STRING: /"(?:[^"\\]|\\.)*"/s
NOISE.2: /\s+|\/\*.*?\*\/|<reduction>|#/
%ignore NOISE
"""
_STEP = re.compile(rf"({_WORD})|\[([\d,]+)\]")
# A text that follows a word, a number or a bracket, and ends its statement, only describes that.
_COMMENT = re.compile(rf'(?<=[\w)\]}}"])(?<!\belse) {STRING}(?=;)|({STRING})')
_FUNCTION_TYPE = re.compile(rf"({STRING})|\S+<function>\([^()]*\) => #?\S+")


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start=["function", "block", "expression"], parser="lalr")


@lru_cache(maxsize=1024)
def parse(text: str, start: str) -> Tree[Any]:
    if start == "function":
        text = _FUNCTION_TYPE.sub(lambda found: found[1] or "Function", text)
    return _parser().parse(_COMMENT.sub(lambda found: found[1] or "", text), start=start)


@lru_cache(maxsize=4096)
def steps_of(name: str) -> tuple[str | tuple[float, ...], ...]:
    """`a`, (1, 2) and `b` for `a[1,2].b`."""
    return tuple(word or tuple(map(float, numbers.split(","))) for word, numbers in _STEP.findall(name))
