"""Checking what users write in TOML, with misspelt keys named."""

import re
import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from cosim.base.durations import DAY, YEAR, parse_duration
from cosim.base.errors import InputError, suggest

MAX_BYTES = 16 * 2**20

Duration = Annotated[float, BeforeValidator(parse_duration)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]


def _period(ends: object) -> tuple[float, float]:
    """Two times, or two dates as MM-DD of which the last counts in full. Dates may run over New Year."""
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise ValueError('give a list of periods, each with two ends, as in [["06-01", "06-30"]] or [["0d", "30d"]]')
    seconds = []
    for end, extra in zip(ends, (0, DAY), strict=True):
        if match := re.fullmatch(r"(\d\d?)-(\d\d?)", str(end)):
            seconds.append((date(2001, int(match[1]), int(match[2])) - date(2001, 1, 1)).days * DAY + extra)
        else:
            seconds.append(parse_duration(end))
    if seconds[1] <= seconds[0] and not match:
        raise ValueError("a period must end after it starts")
    return seconds[0], seconds[1] + YEAR * (seconds[1] <= seconds[0])


Period = Annotated[tuple[float, float], BeforeValidator(_period)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) and cls.model_config["extra"] == "forbid" else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {suggest(key, known)}")
        return table


def first_fault(error: ValidationError) -> str:
    """The place and the cause. Of a union's alternatives, the one that got furthest says most."""
    first = error.errors()[0]
    fault = max(
        (f for f in error.errors() if f["loc"][:-1][: len(first["loc"]) - 1] == first["loc"][:-1]),
        key=lambda f: len(f["loc"]),
    )
    keys = [str(key + 1) if isinstance(key, int) else key for key in fault["loc"]]
    place = ".".join(key for key in keys if "[" not in key and key not in ("str", "float", "int", "bool"))
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "missing":
        cause = "this key is missing. Add it"
    elif fault["type"] != "value_error":
        cause = f"{cause[0].lower()}{cause[1:]}, not {fault['input']!r:.80}"
    return f"{place}: " * bool(place) + cause + "." * (not cause.endswith("?"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 2**20} MB. Keep data in CSV files that it names.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
