"""The values that a number may take, for drawing it at random or searching for its best."""

import math
import re
from typing import Any, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from cosim.base.settings import Positive, Settings


class Range(Settings):
    """Also written as `[low, high]`, or as `"20%"` to either side of the scenario's own value."""

    low: FiniteFloat | None = Field(None, description="The least value")
    high: FiniteFloat | None = Field(None, description="The greatest value")
    choices: list[FiniteFloat] = Field([], description="The only values, in place of `low` and `high`")
    step: Positive | None = Field(None, description="Only `low`, and what lies whole steps above it")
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
            if (self.low, self.high, self.step, self.log) != (None, None, None, False):
                raise ValueError("`choices` are all its values. Remove `low`, `high`, `step` and `log`")
        elif self.low is None or self.high is None or self.low > self.high:
            raise ValueError("a range needs `low` and `high`, in that order, or `choices`")
        elif self.log and self.low * self.high <= 0:
            raise ValueError("a range with `log` cannot hold zero. Give both ends the same sign")
        return self

    def at(self, shares: np.ndarray) -> np.ndarray:
        """The value or factor at each share of the range, from 0 to 1."""
        if self.low is None or self.high is None:
            return np.take(self.choices, (shares * len(self.choices)).astype(int), mode="clip")
        values = self.low * (self.high / self.low) ** shares if self.log else self.low + self._width * shares
        if not self.step:
            return values
        steps = (values - self.low) / self.step
        return self.low + self.step * np.minimum(np.round(steps) if self.log else np.floor(steps), self._last_step)

    def share_of(self, value: float) -> float:
        """The share at which `at` comes nearest to `value`."""
        if self.low is None or self.high is None:
            return (int(np.abs(np.subtract(self.choices, value)).argmin()) + 0.5) / len(self.choices)
        if self.low == self.high:
            return 0.5
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return min((value - self.low + (self.step or 0) / 2) / self._width, 1.0)

    def scaled(self, own: float) -> "Range":
        """The values that its factors give."""
        if self.low is None or self.high is None:
            return Range(choices=[own * factor for factor in self.choices])
        low, high = sorted((own * self.low, own * self.high))
        return Range(low=low, high=high, log=self.log, step=self.step and self.step * abs(own))

    @property
    def _last_step(self) -> int:
        return int(((self.high or 0) - (self.low or 0)) / (self.step or 1) + 1e-9)

    @property
    def _width(self) -> float:
        """With a `step`, each value has an equal share, the ends too."""
        return self.step * (self._last_step + 1) if self.step else (self.high or 0) - (self.low or 0)
