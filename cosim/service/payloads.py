"""What a client may send. As in BOPTEST, a number may come as text, and keys that mean nothing are passed over."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, ValidationError

from cosim.base.durations import YEAR
from cosim.base.errors import InputError
from cosim.base.settings import first_fault
from cosim.components.forecast_errors import Level

_Time = Annotated[float, Field(ge=0, le=100 * YEAR)]
_Bound = Annotated[float, Field(ge=-math.inf)]  # which leaves out only NaN
_Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
_Form = TypeVar("_Form", bound=BaseModel)
_TRUTHS = {"true": 1, "false": 0}


class Initialize(BaseModel):
    start_time: _Time
    warmup_period: _Time
    final_time: _Bound | None = None


class Step(BaseModel):
    step: _Time


class Scenario(BaseModel):
    electricity_price: str | None = None
    time_period: str | None = None
    temperature_uncertainty: Literal[Level, "none"] | None = None
    solar_uncertainty: Literal[Level, "none"] | None = None
    seed: NonNegativeInt | None = None


class Results(BaseModel):
    point_names: _Names
    start_time: _Bound
    final_time: _Bound


class Forecast(BaseModel):
    point_names: _Names
    horizon: _Time
    interval: Annotated[_Time, Field(ge=1)]


def read(form: type[_Form], body: Mapping[str, Any]) -> _Form:
    try:
        return form.model_validate(body)
    except ValidationError as error:
        raise InputError(first_fault(error)) from None


def read_input(name: str, value: Any) -> float:
    is_switch = name.endswith("_activate")
    try:
        number = float(_TRUTHS.get(str(value).lower(), value) if is_switch else value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not (number in (0, 1) if is_switch else math.isfinite(number)):
        raise InputError(f"{name}: give {'0 or 1' if is_switch else 'a finite number'}, not {value!r:.80}.")
    return number
