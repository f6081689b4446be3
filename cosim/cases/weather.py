"""The weather under BOPTEST's names, from a model's table, as the weather reader of the IBPSA libraries gives it."""

import numpy as np

from cosim.base.durations import DAY, HOUR, YEAR
from cosim.data import ibpsa_weather as column
from cosim.data.ibpsa_weather import WeatherTable
from cosim.data.weather_air import saturation_pressure, wet_bulb

WEATHER = {
    name: unit
    for unit, names in {
        "K": "TDryBul TDewPoi TWetBul TBlaSky",
        "W/m2": "HGloHor HDirNor HDifHor HHorIR",
        "1": "relHum nTot nOpa",
        "Pa": "pAtm",
        "m": "ceiHei",
        "m/s": "winSpe",
        "rad": "winDir solAlt solZen solDec solHouAng lat lon",
        "s": "cloTim solTim",
    }.items()
    for name in names.split()
}
_STEP, _ZERO_CELSIUS = 900.0, 273.15
_PRESSURE = 101_325.0  # which the reader takes in place of the table's, unless it is told otherwise


def weather_of(table: WeatherTable) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The times and values of each of WEATHER."""
    times = np.arange(0, YEAR, _STEP)

    def read(number: int, ahead: float = 0.0) -> np.ndarray:
        return _smooth(table.rows[:, column.TIME], table.rows[:, number], times + ahead)

    air, dew, humidity = read(column.DRY_BULB), read(column.DEW_POINT), (read(column.HUMIDITY) / 100).clip(0, 1)
    opaque = (read(column.OPAQUE_COVER) / 10).clip(0, 1)
    clear_sky = 0.787 + 0.764 * np.log((np.minimum(dew, air) + _ZERO_CELSIUS) / _ZERO_CELSIUS)
    emissivity = clear_sky * np.polyval([0.00028, -0.0035, 0.0224, 1], 10 * opaque)
    suns = {"HGloHor": column.GLOBAL, "HDirNor": column.DIRECT, "HDifHor": column.DIFFUSE}
    signals = {name: read(number, HOUR / 2).clip(0) for name, number in suns.items()} | {
        "TDryBul": air + _ZERO_CELSIUS,
        "TDewPoi": dew + _ZERO_CELSIUS,
        "TWetBul": wet_bulb(air, humidity * saturation_pressure(air), np.array(_PRESSURE)) + _ZERO_CELSIUS,
        "TBlaSky": (air + _ZERO_CELSIUS) * emissivity**0.25,
        "HHorIR": read(column.INFRARED).clip(0),
        "relHum": humidity,
        "nTot": (read(column.SKY_COVER) / 10).clip(0, 1),
        "nOpa": opaque,
        "pAtm": np.full(len(times), _PRESSURE),
        "ceiHei": read(column.CEILING).clip(0),
        "winSpe": read(column.WIND_SPEED).clip(0),
        "winDir": np.radians(read(column.WIND_DIRECTION)),
    }
    return {name: (times, values) for name, values in (signals | _sun(times, *table.site[:3])).items()}


def _smooth(knots: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Akima's spline, which is what a table of the standard library makes of a continuous derivative."""
    from scipy.interpolate import Akima1DInterpolator

    return Akima1DInterpolator(knots, values)(times.clip(knots[0], knots[-1]))


def _sun(times: np.ndarray, latitude: float, longitude: float, zone: float) -> dict[str, np.ndarray]:
    latitude, longitude, days = np.radians(latitude), np.radians(longitude), times / DAY
    turn = 2 * np.pi * (days - 80) / 364
    equation_of_time = 60 * (9.87 * np.sin(2 * turn) - 7.53 * np.cos(turn) - 1.5 * np.sin(turn))
    solar_time = times - zone * HOUR + longitude / (2 * np.pi) * DAY + equation_of_time
    hour = 2 * np.pi * (solar_time / DAY - 0.5)
    declination = np.arcsin(-np.sin(np.radians(23.45)) * np.cos(2 * np.pi * (days + 10) / 365.25))
    height = np.cos(latitude) * np.cos(declination) * np.cos(hour) + np.sin(latitude) * np.sin(declination)
    angles = {"solAlt": np.arcsin(height), "solZen": np.arccos(height), "solDec": declination, "solHouAng": hour}
    site = {"lat": np.full(len(times), latitude), "lon": np.full(len(times), longitude)}
    return angles | site | {"cloTim": times, "solTim": solar_time}
