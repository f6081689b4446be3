from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from master.rig import open_lanes

from cosim import InputError
from cosim.base.durations import DAY, HOUR
from cosim.data import Table
from cosim.environment.lanes import LaneEnv


def day_numbers(folder, days, **settings):
    file = folder / "days.csv"
    file.write_text("time,day\n" + "".join(f"{3600 * hour},{hour // 24}\n" for hour in range(24 * days)))
    return {"kind": "series", "file": str(file), "column": "day", **settings}


def seen_in_training(day, ahead="24h", train=("0d", "10d"), observe=("day", "ahead")):
    """The values in whole episodes, last observation and all, and the starts in hours."""
    components = {"day": day, "ahead": {"kind": "forecast", "signal": "day", "ahead": [ahead]}}
    time = {"episode": "1d", "train": [train], "test": [["10d", "11d"]]}
    with closing(open_lanes(observe, step=HOUR, time=time, components=components)) as tested:
        scenario = tested.scenario
    with closing(LaneEnv(scenario, 128, threads=1)) as env:
        first, starts = env.reset(seed=0)[0], env.system.times / HOUR
        return set(np.unique([first, *(env.step(np.zeros((128, 0)))[0] for _ in range(24))])), starts


@pytest.mark.parametrize(("days", "expected"), [(30, set(range(10))), (7, {0, 1, 2, 4, 5, 6})])
def test_training_sees_all_but_the_test_day(tmp_path, days, expected):
    seen, starts = seen_in_training(day_numbers(tmp_path, days))
    assert seen == expected
    assert (starts == starts.round()).all()


def test_a_forecast_that_nothing_reads_costs_no_training_time(tmp_path):
    seen, starts = seen_in_training(day_numbers(tmp_path, 30), train=("8d", "10d"), observe=["day"])
    assert seen == {8, 9}
    assert (starts.min(), starts.max()) == (8 * 24, 9 * 24 - 1)


def test_a_period_of_one_episode_may_end_where_the_test_begins(tmp_path):
    assert set(seen_in_training(day_numbers(tmp_path, 30), train=("9d", "10d"), observe=["day"])[1]) == {9 * 24}


@pytest.mark.parametrize(("days", "settings"), [(1, {}), (2, {"timetable": True})])
def test_a_timetable_is_meant_to_repeat(tmp_path, days, settings):
    seen, starts = seen_in_training(day_numbers(tmp_path, days, **settings), train=("8d", "10d"))
    assert seen == set(range(days))
    assert starts.max() == 9 * 24


@pytest.mark.parametrize(
    ("days", "train", "message"),
    [(30, ("9d", "10d"), "the forecast 'ahead' shows a test period"), (7, ("3d", "4d"), "'day' repeats after 7 days")],
)
def test_training_with_no_room_is_refused(tmp_path, days, train, message):
    with pytest.raises(InputError, match=message):
        seen_in_training(day_numbers(tmp_path, days), train=train)


@given(st.integers(2, 40), st.integers(330, 364) | st.integers(0, 364), st.integers(0, 800), st.integers(1, 50))
def test_recurrences_are_the_days_with_the_same_rows(length, first, start, days):
    origin = datetime(2001, 1, 1) + timedelta(days=first)
    table = Table(DAY * np.arange(length), ("row",), np.arange(length)[:, None], origin=origin).on_calendar()
    times = DAY * (np.arange(900) + 0.5)
    rows = table.values[np.searchsorted(table.times, times % table.period) - 1, 0]
    found = np.zeros(len(times), dtype=bool)
    for begin, end in table.recurrences(start * DAY, (start + days) * DAY, 0, times[-1]):
        found |= (begin < times) & (times < end)
    assert (found == np.isin(rows, rows[start : start + days])).all()
