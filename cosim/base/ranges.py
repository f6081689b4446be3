"""The values that a number may take, for drawing it at random or searching for its best."""

import re
from typing import Any, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from cosim.base.settings import Settings


class Range(Settings):
    """Also written as `[low, high]`, or as `"20%"` to either side of the scenario's own value."""

    low: FiniteFloat | None = Field(None, description="The least value")
    high: FiniteFloat | None = Field(None, description="The greatest value")
    choices: list[FiniteFloat] = Field([], description="The only values, in place of `low` and `high`")
    log: bool = Field(False, description="Spread evenly over the logarithm")
    relative: bool = Field(False, description="The numbers are factors on the scenario's own value")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and len(given) == 2:
            return {"low": given[0], "high": given[1]}
        if isinstance(given, str) and (match := re.fullmatch(r"±?(\d+\.?\d*) ?%", given)):
            return {"low": 1 - float(match[1]) / 100, "high": 1 + float(match[1]) / 100, "relative": True}
        if not isinstance(given, dict | Range):
            raise ValueError(f'{given!r} is not a range. Write [low, high], "20%" or {{ choices = [1, 2] }}')
        return given

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.choices:
            if (self.low, self.high, self.log) != (None, None, False):
                raise ValueError("`choices` are all its values. Remove `low`, `high` and `log`")
        elif self.low is None or self.high is None or self.low > self.high:
            raise ValueError("a range needs `low` and `high`, in that order, or `choices`")
        elif self.log and self.low * self.high <= 0:
            raise ValueError("a range with `log` cannot hold zero. Give both ends the same sign")
        return self

    def at(self, shares: np.ndarray) -> np.ndarray:
        """The value or factor at each share of the range, from 0 to 1."""
        if self.low is None or self.high is None:
            return np.take(self.choices, (shares * len(self.choices)).astype(int), mode="clip")
        return self.low * (self.high / self.low) ** shares if self.log else self.low + (self.high - self.low) * shares
