import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from master.rig import run, timetable

from cosim import InputError
from cosim.base.durations import DAY, HOUR, YEAR
from cosim.data import read_weather

WEATHER = {"weather": {"kind": "weather"}}


def source(component, steps, step=HOUR, **options):
    return run(["source"], steps, step=step, base_step=step, components={"source": component}, **options)


def written(folder, text):
    (folder / "data.csv").write_text(text)
    return str(folder / "data.csv")


@given(st.integers(0, 1439), st.integers(0, 1439), st.sampled_from([60, 420, 900, 25_200]), st.integers(0, 10**6))
def test_a_week_of_a_schedule_loses_nothing_at_any_step(first, last, step, start):
    ends = [f"{minute // 60}:{minute % 60:02}" for minute in (first, last)]
    means = source(timetable(weekdays=(*ends, 1)), 7 * 86_400 // step - 1, step, start=start)
    assert means.sum() * step == pytest.approx(5 * 60 * ((last - first) % 1440 or 1440))


def test_a_span_runs_past_midnight_and_a_later_one_wins():
    hours = source(timetable(value=1, sun=("22:00", "02:30", 3), mon=("01:00", "02:00", 7)), 167)
    assert hours[[-3, -2, -1, 0, 1, 2, 3]].tolist() == [1, 3, 3, 3, 7, 2, 1]


def test_weeks_run_on_over_new_year_in_step_with_the_clock():
    components = {"working": timetable(weekdays=("00:00", "24:00", 1)), "clock": {"kind": "clock"}}
    working, day = run(["working", "clock_day"], 13, step=DAY, start=YEAR - 8 * DAY, components=components).T
    assert day.tolist() == 2 * list(range(7))
    assert (working == (day < 5)).all()


@pytest.mark.parametrize(
    ("spans", "message"),
    [({"weekday": ("8:00", "9:00", 1)}, "Did you mean 'weekdays'"), ({"all": ("8:00", "25:00", 1)}, "time of day")],
)
def test_a_bad_span_is_refused(spans, message):
    with pytest.raises(InputError, match=rf"components\.source.*{message}"):
        source(timetable(**spans), 0)


@pytest.mark.parametrize("step", [600, 7200])
def test_a_years_weather_keeps_its_means_when_it_wraps_around(step):
    names = ["global_horizontal", "outdoor_temperature"]
    rows = run(names, int(YEAR / step) - 1, step=step, base_step=step, start=300 * DAY + 100, components=WEATHER)
    assert rows.mean(axis=0) == pytest.approx([read_weather().column(name).mean() for name in names], rel=1e-9)


@pytest.mark.parametrize(("interpolate", "means"), [(False, [0, 0, 4, 4, 0]), (True, [1, 3, 3, 1, 1])])
def test_a_file_gives_its_means_and_repeats(tmp_path, interpolate, means):
    file = written(tmp_path, "time,level\n0,0\n43200,4\n")
    series = {"kind": "series", "file": file, "column": "level", "interpolate": interpolate}
    assert source(series, 4, 6 * HOUR) == pytest.approx(means)


def test_the_columns_of_a_file_keep_their_names_and_dates(tmp_path):
    file = written(tmp_path, "time,a,_b,c\n2023-12-31 23:00,1,2,3\n2024-01-01 00:00,4,5,6\n2024-01-01 01:00,7,8,9\n")
    rows = run(["c", "log_b"], 1, step=HOUR, start=YEAR - HOUR, components={"log": {"kind": "series", "file": file}})
    assert rows.tolist() == [[3, 2], [6, 5]]


@pytest.mark.parametrize("kind", [{"kind": "series"}, {"kind": "tariff", "unit": "1/kWh"}])
def test_the_readers_options_are_passed_on(tmp_path, kind):
    file = written(tmp_path, "time,price\n2023-01-01T00:00Z,1\n2023-01-01T01:00Z,2\n2023-01-01T02:00Z,3\n")
    component = kind | {"file": file, "column": "price"}
    with pytest.raises(InputError, match=r"data\.csv.*UTC.*timezone"):
        source(component, 1)
    assert source(component | {"timezone": "Europe/Berlin"}, 1, start=HOUR).tolist() == [1, 2]
    with pytest.raises(InputError, match="Did you mean 'timezone'"):
        source(component | {"time_zone": "UTC"}, 1)
    tables = tmp_path / "tables.mos"
    tables.write_text("#1\ndouble one(2,2)\n0 1\n3600 2\ndouble two(2,2)\n0 3\n3600 4\n")
    component = kind | {"file": str(tables), "table": "two"}
    name = "source" if kind["kind"] == "tariff" else "column2"
    assert run([name], 1, step=HOUR, components={"source": component}).tolist() == [3, 4]


def test_the_tariff_by_time_of_use():
    hours = source({"kind": "tariff"}, 167).reshape(7, 24)
    assert hours[:5] == pytest.approx(np.tile([0.08] * 8 + [0.14] * 6 + [0.36] * 5 + [0.14] * 3 + [0.08] * 2, (5, 1)))
    assert hours[5:] == pytest.approx(0.08)
    in_cents = {"kind": "tariff", "off_peak": 9, "shoulder": 15, "peak": 40, "unit": "ct/kWh"}
    assert source(in_cents, 14)[[0, 8, 14]] == pytest.approx([0.09, 0.15, 0.4])


def test_aemos_prices_fall_on_their_dates_in_dollars_per_kwh(shared_data):
    tariff = {"kind": "tariff", "file": str(shared_data / "aemo_nsw1_price_2018-09.csv"), "column": "RRP"}
    prices = source(tariff | {"unit": "AUD/MWh"}, 30 * 48 - 1, 1800, start=243 * DAY)
    assert prices[[0, -1]] == pytest.approx([0.10089, 0.06172])


def test_boptests_prices_state_their_unit(shared_data):
    tariff = {"kind": "tariff", "file": str(shared_data / "boptest_prices.csv")}
    assert source(tariff, 0, start=YEAR + 5 * HOUR) == pytest.approx([0.0459669])


@pytest.mark.parametrize(
    ("text", "message"), [("time,a,b\n0,1,2\n60,1,2\n", "several columns"), ("time,a\n0,1\n60,1\n", "Give unit")]
)
def test_an_unclear_tariff_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        source({"kind": "tariff", "file": written(tmp_path, text)}, 0)


def test_a_column_needs_its_file():
    with pytest.raises(InputError, match="Give `file` too"):
        source({"kind": "tariff", "column": "RRP"}, 0)


def forecast(observe, steps, signal="outdoor_temperature", error=0, **options):
    ahead = {"kind": "forecast", "signal": signal, "ahead": ["6h", "1d"], "error": error}
    return run(observe, steps, step=HOUR, base_step=HOUR, components=WEATHER | {"ahead": ahead}, **options)


def test_a_perfect_forecast_comes_true_even_over_new_year():
    now, soon, tomorrow = forecast(["outdoor_temperature", "ahead"], 72, start=YEAR - 2 * DAY).T
    assert soon[:-6] == pytest.approx(now[6:])
    assert tomorrow[:-24] == pytest.approx(now[24:])


def test_forecast_errors_are_seeded_and_grow_with_the_root_of_the_lead():
    april = {"start": 90 * DAY, "lanes": 3, "seeds": [1, 1, 2]}
    errors = forecast(["ahead"], 1500, error=2, **april) - forecast(["ahead"], 1500, **april)
    assert errors[:, 1:].std(axis=(0, 1)) == pytest.approx([1, 2], rel=0.05)
    assert errors[:, 1:].mean(axis=(0, 1)) == pytest.approx(0, abs=0.1)
    assert (errors[:, 0] == errors[:, 1]).all()
    assert abs(np.corrcoef(errors[:, 1, 0], errors[:, 2, 0])[0, 1]) < 0.1


def test_a_forecast_stays_within_the_signals_range():
    assert forecast(["ahead"], 48, "global_horizontal", error=200).min() == 0


def test_only_a_series_can_be_forecast():
    with pytest.raises(InputError, match="'ahead': 'x' cannot be forecast"):
        forecast(["ahead"], 0, "x")
