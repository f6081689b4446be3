from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.base.durations import DAY, HOUR, YEAR
from cosim.base.errors import InputError

FORMATS = [
    ("time", "%Y-%m-%d %H:%M:%S"),
    ("Timestamp", "%Y-%m-%dT%H:%M"),
    ("time", "%Y-%m-%dT%H:%M:%S+10:00"),
    ("time", "%Y/%m/%d %H:%M"),
    ("date", "%d/%m/%Y %H:%M"),
    ("date", "%m/%d/%y %I:%M %p"),
    ("Datum", "%d.%m.%Y %H:%M"),
    ("date", "%d-%b-%Y %H:%M:%S EST"),
    ("timestamp", "%Y%m%d%H%M"),
    ("Date,Time", "%m/%d/%Y,%H:%M"),
    ("Year,Month,Day,Hour,Minute", "%Y,%m,%d,%H,%M"),
]


def log(stamps, heading="time"):
    return f"{heading},u\n" + "".join(f"{stamp},{number}\n" for number, stamp in enumerate(stamps))


@pytest.mark.parametrize(("heading", "form"), FORMATS)
def test_ways_to_write_a_stamp(read, heading, form):
    stamps = pd.date_range("2024-01-12 11:30", periods=60, freq="30min")
    table = read(log(stamps.strftime(form), heading))
    assert (table.names, table.origin) == (("u",), stamps[0])
    assert table.times.tolist() == [1800 * row for row in range(60)]


@given(
    start=st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1)),
    minutes=st.lists(st.integers(0, 10**5).map(lambda count: 97 * count), min_size=1, max_size=20, unique=True),
    layout=st.sampled_from(FORMATS),
)
def test_uneven_unsorted_stamps_count_from_the_earliest(read, start, minutes, layout):
    stamps = [start.replace(second=0, microsecond=0) + timedelta(minutes=count) for count in minutes]
    text = log((stamp.strftime(layout[1]) for stamp in stamps), layout[0])
    table = read(text, day_first=layout[1].startswith("%d"), max_gap="off")
    assert table.origin == min(stamps)
    assert table.times.tolist() == sorted(60 * (count - min(minutes)) for count in minutes)
    assert table.column("u").tolist() == np.argsort(minutes).tolist()


@pytest.mark.parametrize("scale", [1, 1000, 10**9])
def test_unix_time(read, scale):
    text = log(scale * (1_704_067_200 + 60 * row) for row in range(3))
    assert read(text).times.tolist() == [0, 60, 120]
    assert read(text).origin == datetime(2024, 1, 1)
    assert read(text, timezone="America/Denver").origin == datetime(2023, 12, 31, 17)


@pytest.mark.parametrize(("heading", "suffix"), [("time", "Z"), ("Time (UTC)", "")])
def test_utc_needs_a_zone_to_meet_local_weather(read, heading, suffix):
    text = log([f"2024-07-01T10:00{suffix}", f"2024-07-01T11:00{suffix}"], heading)
    with pytest.raises(InputError, match=r"in UTC.*Set timezone"):
        read(text).on_calendar()
    assert read(text, timezone="Europe/Berlin").on_calendar().times.tolist() == [0, 11 * HOUR, 12 * HOUR]


def test_dates_that_read_two_ways_are_refused(read):
    text = log(["01/01/2024", "01/02/2024", "01/03/2024"], "date")
    with pytest.raises(InputError, match=r"line 3.*'01/02/2024' could be read two ways. Set day_first"):
        read(text)
    assert read(text, day_first=False).times.tolist() == [0, DAY, 2 * DAY]
    assert read(text, day_first=True).times.tolist() == [0, 31 * DAY, 60 * DAY]


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (["13/01/2024", "01/14/2024"], "month first, though other rows"),
        (["2023-02-28 00:00", "2023-02-29 00:00"], "not a date and time"),
        (["2024-01-01 00:00", "end of log"], "not a date and time"),
        (["2024-01-01 00:00", "0024-01-01 01:00"], "not between the years"),
        (["23:30", "00:00"], "next day or out of order"),
        (["0", "Source: meter 7", "60"], "not a number"),
        (["2024-01-01 00:00Z", "2024-01-01 01:00"], "no UTC offset"),
    ],
)
def test_bad_stamps_are_refused_by_line(read, stamps, message):
    with pytest.raises(InputError, match=f"line 3.*{message}"):
        read(log(stamps))


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M%z"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/Chicago", "2024-03-09"),
        ("America/Chicago", "2024-11-02"),
        ("Europe/Berlin", "2024-03-30"),
        ("Europe/London", "2024-10-26"),
        ("Australia/Sydney", "2024-04-06"),
    ],
)
@pytest.mark.parametrize("step", [900, 3600])
def test_a_change_of_the_clocks_leaves_even_standard_time(read, zone, day, step, form):
    stamps = pd.date_range(f"{day} 12:00", periods=100, freq=f"{step}s", tz=zone)
    table = read(log(stamps.strftime(form)))
    assert table.origin == stamps[0].tz_localize(None) - stamps[0].dst()
    assert table.times.tolist() == [step * row for row in range(100)]
    assert table.column("u").tolist() == list(range(100))


def test_a_named_zone_removes_summer_time(read):
    assert read(log(["2024-07-01 12:00"]), timezone="Europe/Berlin").origin == datetime(2024, 7, 1, 11)
    with pytest.raises(InputError, match="'Berlin' is not a time zone"):
        read(log(["2024-07-01 12:00"]), timezone="Berlin")


def test_stamps_that_end_their_interval(read):
    stamps, midnight = ["2024-01-01 01:00", "2024-01-01 02:00", "2024-01-01 04:00"], datetime(2024, 1, 1)
    assert read(log(stamps)).origin == midnight + timedelta(hours=1)
    assert read(log(stamps[:2], "Interval ending")).origin == midnight
    uneven = read(log([*stamps, "2024-01-01 05:00"]), stamps="end")
    assert (uneven.origin, uneven.times.tolist()) == (midnight, [0, HOUR, 2 * HOUR, 4 * HOUR])
    whole_day = log((f"2024-01-01,{hour}" for hour in range(1, 25)), "date,hour")
    assert read(whole_day).origin == midnight
    assert read(log(range(1, 25), "hour")).times[0] == 0
    assert read(whole_day, stamps="start").origin == midnight + timedelta(hours=1)


def test_long_gaps_are_refused_unless_allowed(read):
    text = log([0, 900, 1800, 2700, 45900])
    with pytest.raises(InputError, match=r"line 6.*gap of 12 h, and the limit is 6 h.*max_gap"):
        read(text)
    assert len(read(text, max_gap="12h").times) == len(read(text, max_gap="off").times) == 5
    with pytest.raises(InputError, match=r"line 3, column 'u'.*gap of 3 h"):
        read("time,u\n0,1\n3600,\n7200,\n10800,2\n", max_gap="2h")


def value_at(table, time):
    return table.values[np.searchsorted(table.times, time % table.period, side="right") - 1, 0]


def test_a_daily_tariff_repeats(read):
    tariff = read("time,price\n07:00,0.3\n22:00,0.1\n").on_calendar()
    assert [value_at(tariff, 40 * DAY + hour * HOUR) for hour in (0, 6.9, 7, 22)] == [0.1, 0.1, 0.3, 0.1]


@given(start=st.dates(datetime(2019, 1, 1).date(), datetime(2025, 1, 1).date()), days=st.integers(2, 360))
def test_dates_keep_their_place_on_the_calendar(read, start, days):
    stamps = pd.date_range(start, periods=days)
    table = read(log(stamps.strftime("%Y-%m-%d"))).on_calendar()
    assert table.times[0] == 0 and table.times[-1] < table.period <= YEAR
    for number, stamp in enumerate(stamps):
        if (stamp.month, stamp.day) != (2, 29):
            assert value_at(table, (stamp.replace(year=2001).day_of_year - 0.5) * DAY) == number
