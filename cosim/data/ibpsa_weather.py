"""The weather tables that models of the IBPSA libraries read for themselves, cell for cell."""

import re
from dataclasses import dataclass
from io import StringIO
from zipfile import ZipFile

import numpy as np

# Columns, from 0. Temperatures are in °C, and radiation is the mean of the hour that ends at the row's time.
TIME, DRY_BULB, DEW_POINT, HUMIDITY, PRESSURE = range(5)
INFRARED, GLOBAL, DIRECT, DIFFUSE = range(7, 11)
WIND_DIRECTION, WIND_SPEED, SKY_COVER, OPAQUE_COVER, _, CEILING = range(15, 21)
_HEADER = re.compile(r"#1\s+double tab1\(\d+, *\d+\).*\n#LOCATION,.*\n(#.*\n)*")
_MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class WeatherTable:
    header: str
    rows: np.ndarray

    @property
    def site(self) -> tuple[float, ...]:
        """Latitude and longitude in degrees, the time zone in hours, and the altitude."""
        return tuple(map(float, re.findall(r"#LOCATION,.*", self.header)[0].rstrip(", \r").split(",")[-4:]))

    def dumps(self) -> bytes:
        np.savetxt(text := StringIO(), self.rows, "%.10g", "\t")
        return (self.header + text.getvalue()).encode("latin-1")


def parse_weather_table(content: bytes) -> WeatherTable | None:
    """None if it is some other file."""
    if not (header := _HEADER.match(text := content.decode("latin-1"))):
        return None
    try:
        rows = np.loadtxt(StringIO(text[header.end() :]), ndmin=2)
    except ValueError:
        return None
    return WeatherTable(header[0], rows) if len(rows) > 1 and rows.shape[1] > CEILING else None


def weather_tables(fmu: ZipFile) -> dict[str, WeatherTable]:
    """Those among an FMU's resources, by their names in it."""
    tables = {
        member.filename: parse_weather_table(fmu.read(member))
        for member in fmu.infolist()
        if re.fullmatch(r"(?i)resources/.*\.mos", member.filename) and member.file_size < _MAX_BYTES
    }
    return {name: table for name, table in tables.items() if table}
