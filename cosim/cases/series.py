"""A test case's data as components."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt

from cosim.base.durations import HOUR, YEAR
from cosim.base.errors import InputError, suggest
from cosim.base.settings import Duration
from cosim.cases.case import PRICES, Case, Price
from cosim.cases.data import tables_of
from cosim.cases.forecasts import MAX_HORIZON, SUN_DRAWS, Uncertain, erring_sun, hours_of
from cosim.components.forecast_errors import Level, sun_errors, temperature_errors
from cosim.components.series import Series
from cosim.data import Table

PRICE = "PriceElectricPower"
_ISSUES = np.arange(0, YEAR, HOUR)


class CaseSeries(Series):
    """Its constructor is given `plant_case`, the test case among the plants."""


class CaseData(CaseSeries):
    """Prices, emission factors, comfort limits and occupancy. `PriceElectricPower` is the chosen `price`."""

    is_timetable = True

    def __init__(self, plant_case: Case, price: Price | None = None) -> None:
        table = tables_of(plant_case).timetables
        if price:
            if PRICES[price] not in table.names:
                known = [name for name, heading in PRICES.items() if heading in table.names]
                raise InputError(f"The test case has no price '{price}'. {suggest(price, known)}")
            values = np.column_stack([table.values, table.column(PRICES[price])])
            table = replace(table, names=(*table.names, PRICE), values=values, units=(*table.units, "1/kWh"), held=())
        super().__init__(table)


class CaseWeather(CaseSeries):
    """For controllers to see. The model reads its own."""

    def __init__(self, plant_case: Case) -> None:
        super().__init__(tables_of(plant_case).weather)


class CaseForecast(CaseSeries):
    """What `column` is forecast to be at each time `ahead`, at a level of `uncertainty`. `draw` seeds the errors."""

    def __init__(
        self,
        plant_case: Case,
        column: Uncertain,
        ahead: Sequence[Duration],
        uncertainty: Level | Literal["none"],
        draw: NonNegativeInt = 0,
    ) -> None:
        if not ahead or max(ahead) > MAX_HORIZON:
            raise InputError("`ahead` needs durations of at most 48 h, such as ['1h', '2h', '4h'].")
        hourly = _issued(plant_case, column, uncertainty, max(ahead) + HOUR, draw)
        times, issues = np.arange(0, YEAR, HOUR / 4)[:, None], np.arange(4 * len(hourly))[:, None] // 4
        hours, shares = np.divmod((times % HOUR + ahead) / HOUR, 1)
        values = hourly[issues, hours.astype(int)] * (1 - shares) + hourly[issues, hours.astype(int) + 1] * shares
        names = tuple(f"[{number}]" for number in range(1, len(ahead) + 1))
        super().__init__(
            Table(times[:, 0], names, values, (tables_of(plant_case).units[column],) * len(names), period=YEAR)
        )
        self.reach = max(ahead)


@lru_cache(maxsize=8)
def _issued(case: Case, column: Uncertain, level: Level | Literal["none"], horizon: float, seed: int) -> np.ndarray:
    """(hours of the year, hours ahead)."""
    true, random = tables_of(case).at(column, _ISSUES[:, None] + hours_of(0, horizon)), np.random.default_rng(seed)
    if level == "none":
        return true
    law = temperature_errors if column == "TDryBul" else sun_errors
    errors = np.array([law(level, true.shape[1], random) for _ in _ISSUES])
    if column == "TDryBul":
        return true - errors
    return np.array([erring_sun(own, [errors[random.integers(len(errors), size=SUN_DRAWS)]]) for own in true])
