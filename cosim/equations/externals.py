"""Calls of the model's external C functions, which run in the FMU's own library."""

from dataclasses import dataclass
from functools import cached_property

TABLES = "ModelicaStandardTables_"


@dataclass(frozen=True)
class Call:
    """Its node's operands are whether to call at all, and then the elements of the arguments that are no outputs."""

    symbol: str
    # Each is Real, Integer, Size or Object; a length, or None for a scalar; and whether it is an output.
    arguments: tuple[tuple[str, int | None, bool], ...]
    returns: str | None

    @property
    def is_table(self) -> bool:
        return self.symbol.startswith(TABLES)

    def _elements(self, of_outputs: bool) -> list[str]:
        listed = [(kind, length) for kind, length, is_output in self.arguments if is_output == of_outputs]
        return [kind for kind, length in listed for _ in range(1 if length is None else length)]

    @cached_property
    def real_operands(self) -> list[int]:
        return [place for place, kind in enumerate(self._elements(False), 1) if kind == "Real"]

    @property
    def result_count(self) -> int:
        return len(self._elements(True)) + bool(self.returns)
