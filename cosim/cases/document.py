"""The scenario that a test case stands for, as plain data."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from cosim.base.durations import DAY, YEAR
from cosim.base.errors import InputError
from cosim.cases.case import HALF_PERIOD, PEAKS, PRICES, SAMPLING, WARMUP, Case
from cosim.cases.data import tables_of
from cosim.cases.series import PRICE

_EPISODE, _AHEAD = 2 * HALF_PERIOD, ["1h", "2h", "4h", "8h"]


def case_document(case: Case, plant: Mapping[str, Any], step: str = "15min") -> dict[str, Any]:
    """`plant` holds the keys that find the model."""
    columns = tables_of(case).units
    if not case.periods:
        raise InputError('days.json names no day. Add one, as in {"peak_heat_day": 23}.')
    prices = [price for price, heading in PRICES.items() if heading in columns]
    components: dict[str, Any] = {"data": {"kind": "case_data"} | ({"price": "$price"} if prices else {})}
    components["clock"] = {"kind": "clock"}
    bands, _ = case.bands("tdis_tot")
    weather: list[str] = [name for name in ("TDryBul", "HGloHor") if name in columns]
    timetables = {"price": PRICE} if prices else {}
    for number, limits in enumerate(dict.fromkeys((str(band.lower), band.upper) for band in bands), 1):
        timetables |= {
            side + f"_{number}" * (number > 1): own for side, own in zip(("lower", "upper"), limits, strict=True)
        }
    if weather:
        components["weather"] = {"kind": "case_weather"}
    for name in weather:
        components[f"{name}_ahead"] = {"kind": "case_forecast", "column": name, "ahead": _AHEAD, "uncertainty": "none"}
    for name, signal in timetables.items():
        components[f"{name}_ahead"] = {"kind": "forecast", "signal": signal, "ahead": _AHEAD}
    observations = [*(band.signal for band in bands), *weather, *timetables.values()]
    observations += [*(name for name in components if name.endswith("_ahead")), "clock_sine", "clock_cosine"]
    measures = dict(_measures(case, {*columns, *([PRICE] if prices else [])}))
    time = {"step": step, "episode": _days(_EPISODE), "test": "$period", "train": _training_days(case)}
    return {
        "format": 1,
        "description": f"The test case {case.config.name}",
        "period": next(iter(case.periods)),
        **({"price": prices[0]} if prices else {}),
        "sweep": {"period": list(case.periods)} | ({"price": prices} if prices else {}),
        "periods": {name: [*map(_days, ends)] for name, ends in case.periods.items()},
        "time": time | {"starts_every": "1d"},
        "plants": {"building": dict(plant)},
        "components": components,
        "task": {
            "actions": [point.name for point in case.points.values() if np.isfinite(point.high - point.low)],
            "observations": observations,
        },
        "measures": measures,
        "reward": {name: weight for name, weight in (("cost_tot", -100), ("tdis_tot", -1)) if name in measures},
        "controllers": {"baseline": {"description": "The test case's own controller", "actions": []}},
    }


def _days(seconds: float) -> str:
    return f"{seconds / DAY:g}d"


def _training_days(case: Case) -> list[list[str]]:
    """What lies between the named periods, with a day to spare for forecasts. It starts after a whole warm-up."""
    taken = sorted((start - DAY, end) for start, end in case.periods.values())
    first = max(WARMUP, *(end - YEAR for _, end in taken))
    gaps = [(max(before, first), after) for (_, before), (after, _) in pairwise([(0, 0), *taken, (YEAR, 0)])]
    return [[*map(_days, gap)] for gap in gaps if gap[1] - gap[0] >= _EPISODE]


def _measures(case: Case, columns: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    def known(kpi: str, names: list[Any]) -> list[str]:
        for name in sorted(set(names) - columns):
            raise InputError(f"{kpi} needs the column '{name}' of the test case's data. Add it to a CSV file.")
        return names

    for kpi, unit in (("tdis_tot", "K·h"), ("idis_tot", "ppm·h")):
        bands, zones = case.bands(kpi)
        if bands:
            signals, lower, upper = map(list, zip(*bands, strict=True))
            limits = ({"lower": known(kpi, lower)} if lower[0] else {}) | {"upper": known(kpi, upper)}
            shares = {"weight": len(bands) / zones} if len(bands) > zones else {}
            yield kpi, {"kind": "discomfort", "signal": signals, **limits, **shares, "sampling": SAMPLING, "unit": unit}
    area = case.config.area
    if case.powers:
        energy = {"kind": "energy", "power": [signal for signal, _ in case.powers], "area": area}
        prices, factors = ([start + source for _, source in case.powers] for start in ("Price", "Emissions"))
        yield "ener_tot", energy | {"unit": "kWh/m²"}
        yield "cost_tot", energy | {"rate": known("cost_tot", prices)}
        yield "emis_tot", energy | {"rate": known("emis_tot", factors), "unit": "kgCO2/m²"}
    for kpi, source in PEAKS.items():
        if case.kpis.get(source):
            yield kpi, {"kind": "peak", "power": case.kpis[source], "area": area, "sampling": SAMPLING, "unit": "kW/m²"}
