"""Real files, with values read off their text."""

from datetime import datetime

import pytest

from cosim.base.durations import DAY, HOUR
from cosim.base.errors import InputError
from cosim.data import read_table, read_weather


@pytest.mark.parametrize(
    ("city", "hour", "temperature", "humidity", "wind", "radiation"),
    [("Denver", 181 * 24 + 5, 13.9, 0.62, 2.6, 3), ("Chicago", 10, -6.7, 0.6, 5.7, 244)],
)
def test_weather_years(shared_data, city, hour, temperature, humidity, wind, radiation):
    [path] = shared_data.glob(f"*{city}*.epw")
    weather, row = read_weather(path), 4 * hour
    instants = [weather.column(name)[row] for name in ("outdoor_temperature", "relative_humidity", "wind_speed")]
    assert instants == pytest.approx([temperature, humidity, wind])
    assert weather.column("global_horizontal")[row - 4 : row].mean() == pytest.approx(radiation)
    with pytest.raises(InputError, match="is a weather file"):
        read_table(path)


@pytest.mark.parametrize(("month", "days", "first", "last"), [(1, 31, 91.86, 64.09), (9, 30, 100.89, 61.72)])
def test_aemo_prices_end_their_interval(shared_data, month, days, first, last):
    path = shared_data / f"aemo_nsw1_price_2018-{month:02}.csv"
    table = read_table(path, ["rrp"], units={"rrp": "AUD/MWh"}, to_units={"rrp": "1/(kW.h)"})
    assert (table.origin, len(table.times), table.times[-1]) == (datetime(2018, month, 1), 48 * days, days * DAY - 1800)
    assert table.column("rrp")[[0, -1]] == pytest.approx([first / 1000, last / 1000])


def test_boptest_tariff(shared_data):
    table = read_table(shared_data / "boptest_prices.csv")
    assert (table.names, table.units) == (("PriceElectricPowerHighlyDynamic",), ("$/kWh",))
    assert (table.times[5], table.values[5, 0], table.values[-1, 0]) == (5 * HOUR, 0.0459669, 0.0056521)
    assert len(table.on_calendar().times) == 8760


def test_lbnl_valve_trend(shared_data):
    path = shared_data / "lbnl_b33_Clg_Coil_Valve.mos"
    table = read_table(path)
    assert (table.names, len(table.times)) == (("Value",), 75564)
    assert (table.times[-2:].tolist(), table.values[-2:, 0].tolist()) == ([484800, 485400], [75.7, 78.7])
    dated = read_table(path, ["value"], time_column="Unix_Time", timezone="America/Los_Angeles")
    assert dated.origin == datetime(2018, 6, 6, 23)  # midnight, summer time
    with pytest.raises(InputError, match="gap of"):
        read_table(path, max_gap="5min")


def test_vav_box_trend(shared_data):
    path, room = shared_data / "trendreview_DD03.csv", "RoomTemperature"
    table = read_table(path, units={room: "°F"}, to_units={room: "degC"})
    assert (table.origin, table.times[-1]) == (datetime(2021, 11, 19), 14 * DAY + 9.5 * HOUR)
    assert "HeatCoolMode" not in table.names
    assert table.column(room)[0] == pytest.approx((67.25 - 32) / 1.8)
    assert table.column("AirflowSetpoint")[-1] == 452
    with pytest.raises(InputError, match=r"line 2.*degF"):
        read_table(path, [room], to_units={room: "degC"})
