"""Weather, prices, inputs and trend logs, read into one kind of table."""

from cosim.data.reader import read_table
from cosim.data.table import Table
from cosim.data.weather import BUNDLED_WEATHER, read_weather

__all__ = ["BUNDLED_WEATHER", "Table", "read_table", "read_weather"]
