"""A model that reads its own weather table, as a controller that has only forecasts would know it."""

from dataclasses import replace
from zipfile import ZipFile

import numpy as np

from cosim.base.durations import DAY, HOUR
from cosim.base.files import replacing
from cosim.base.paths import user_cache
from cosim.build.archive import open_archive
from cosim.build.digests import digest_of, file_digest
from cosim.components import forecast_errors
from cosim.components.forecast_errors import Level, forecast_sun, sun_errors, temperature_errors
from cosim.data.ibpsa_weather import DEW_POINT, DIFFUSE, DIRECT, DRY_BULB, GLOBAL, TIME, WeatherTable, weather_tables
from cosim.models import ResolvedModel

_SOLAR_CONSTANT = 1361.0  # W/m2


def with_forecast_weather(model: ResolvedModel, level: Level, seed: int) -> ResolvedModel | None:
    """A copy whose temperature and sun are as forecast at each midnight, or None if it has no IBPSA weather table."""
    key = digest_of(
        [file_digest(model.path), level, int(seed), *map(file_digest, (__file__, forecast_errors.__file__))]
    )
    place = user_cache() / "forecasts" / f"{model.path.stem}-{key[:20]}.fmu"
    if not place.exists():
        with open_archive(model.path) as original:
            if not (tables := weather_tables(original)):
                return None
            with replacing(place) as draft, ZipFile(draft, "w") as copy:
                for member in original.infolist():
                    table = tables.get(member.filename)
                    copy.writestr(member, _forecast(table, level, seed).dumps() if table else original.read(member))
    return replace(model, path=place, recipe=None, same_code_as=model.sha256)


def _forecast(table: WeatherTable, level: Level, seed: int) -> WeatherTable:
    rows, random = table.rows.copy(), np.random.default_rng(seed)
    hours = (rows[:, TIME] - rows[0, TIME] // DAY * DAY) / HOUR
    temperature, sun = (
        np.concatenate([errors(level, 24, random) for _ in range(int(hours[-1] // 24) + 1)])[hours.astype(int)]
        for errors in (temperature_errors, sun_errors)
    )
    rows[:, DRY_BULB] -= temperature
    rows[:, DEW_POINT] = np.minimum(rows[:, DEW_POINT], rows[:, DRY_BULB])
    true, beam = rows[:, GLOBAL], rows[:, DIRECT]
    factor = np.divide(forecast_sun(true, sun), true, out=np.ones(len(rows)), where=true > 0)
    rows[:, [GLOBAL, DIRECT, DIFFUSE]] *= np.minimum(factor, _SOLAR_CONSTANT / beam.clip(1, _SOLAR_CONSTANT))[:, None]
    return replace(table, rows=rows)
