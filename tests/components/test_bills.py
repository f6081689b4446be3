from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from master.rig import open_lanes, probe, run, timetable

from cosim import InputError
from cosim.base.durations import DAY, HOUR, YEAR
from cosim.components.sources import Span, Tariff

FEBRUARY = 31 * DAY
SUMMER_AFTERNOONS = {"months": ["jun", 7, "Aug"], "days": "weekdays", "from": "12:00", "to": "18:00", "value": 0.4}
WINTER_NIGHTS = {"dates": ["11-15", "02-10"], "from": "22:00", "to": "06:00", "value": 0.05}
SEASONAL = Tariff(value=0.2, spans=list(map(Span.model_validate, [SUMMER_AFTERNOONS, WINTER_NIGHTS]))).table


def lanes_of(measures, episode=HOUR, step=HOUR, warmup=0, plant=None, **setup):
    time = {"episode": episode, "warmup": warmup, "test": [[0, episode + warmup]]}
    plants = {"plant": plant or probe(power=None)}
    return closing(open_lanes([], plants=plants, actions=["power"], step=step, time=time, measures=measures, **setup))


def gains(measures, powers, start=0, step=HOUR, warmup=0, **setup):
    """Each measure's gain in each step of one episode."""
    with lanes_of(measures, len(powers) * step - warmup, step, warmup, **setup) as env:
        env.reset(options={"start": start})
        return np.array([env.step(np.array([[power]]))[4]["terms"][0] for power in powers]).T


def units(measures, **setup):
    with lanes_of(measures, **setup) as env:
        return {name: meter.unit for name, meter in env.assembly.meters.items()}


@given(st.integers(0, 9 * 365 * 24))
def test_a_seasonal_tariff_follows_the_calendar_and_the_weeks(hour):
    date = datetime(2001, 1, 1) + timedelta(hours=hour % (365 * 24))
    expected = 0.2
    if date.month in (6, 7, 8) and hour // 24 % 7 < 5 and 12 <= date.hour < 18:
        expected = 0.4
    if not (2, 10) < (date.month, date.day) < (11, 15) and not 6 <= date.hour < 22:
        expected = 0.05
    row = np.searchsorted(SEASONAL.times, hour * HOUR % SEASONAL.period, side="right") - 1
    assert SEASONAL.values[row, 0] == expected


def test_a_bill_worked_out_by_hand():
    """Saturday 30 June and Sunday 1 July: 10 kW, but for 40 kW from 13:00 on the first day and 2 kW of export at 10."""
    powers = np.full(48, 10.0)
    powers[13], powers[34] = 40, -2
    summer = {"months": "jul", "value": 300}
    components = {
        "price": {"kind": "tariff", "unit": "EUR/MWh", "value": 200, "spans": [summer]},
        "gas_price": {"kind": "tariff", "unit": "EUR/GJ", "value": 25},
        "burner": timetable("W", 5000),
    }
    measures = {
        "total": {"kind": "bill", "measures": ["electricity", "gas", "demand", "standing"]},
        "electricity": {"kind": "energy", "energy": "energy", "rate": "price", "export_rate": 0.05},
        "gas": {"kind": "energy", "power": "burner", "rate": "gas_price"},
        "demand": {"kind": "demand_charge", "energy": "energy", "rate": 15},
        "standing": {"kind": "fixed_charge", "per_month": 93, "per_day": 0.5},
    }
    lines = [
        270 * 0.2 + 230 * 0.3 - 2 * 0.05,
        5 * 48 * 0.0036 * 25,
        15 * (40 / 30 + 10 / 31),
        93 / 30 + 93 / 31 + 1,
    ]
    assert gains(measures, powers, 180 * DAY, components=components).sum(axis=1) == pytest.approx([sum(lines), *lines])
    assert units(measures, components=components)["total"] == "EUR"


@pytest.mark.parametrize(("billing_day", "start", "days"), [(1, FEBRUARY, (28, 31)), (15, YEAR - 17 * DAY, (31, 31))])
def test_each_month_bills_its_peak_once_as_it_rises(billing_day, start, days):
    powers = np.ones(sum(days))
    powers[[3, 4, 9, days[0] - 1, days[0] + 5]] = 5, 5, 3, 7, 2
    demand = {"kind": "demand_charge", "energy": "energy", "rate": 10, "billing_day": billing_day}
    fixed = {"kind": "fixed_charge", "per_month": 20, "billing_day": billing_day, "area": 2}
    charged, standing = gains({"demand": demand, "fixed": fixed}, powers, start, DAY, base_step=DAY)
    expected = np.zeros(len(powers))
    expected[[0, 3, days[0] - 1, days[0], days[0] + 5]] = 10, 40, 20, 10, 10
    assert charged == pytest.approx(expected, abs=1e-6)
    assert standing == pytest.approx(np.repeat(10 / np.array(days), days))


def test_a_demand_charge_counts_only_in_its_hours_and_after_the_warm_up():
    powers = np.ones(48)
    powers[[13, 24 + 3, 24 + 13]] = 90, 50, 8
    rate = timetable("$/MW", 0, weekdays=("12:00", "18:00", 31_000))
    measures = {"demand": {"kind": "demand_charge", "energy": "energy", "rate": "rate", "area": 4}}
    assert gains(measures, powers, warmup=DAY, components={"rate": rate}).sum() == pytest.approx(8 / 4)
    assert units(measures, components={"rate": rate}) == {"demand": "$/m²"}


@given(
    st.lists(st.tuples(st.sampled_from([1, 7, 60, 433, 900, 2500]), st.integers(-5, 20)), min_size=1, max_size=25),
    st.sampled_from([0, 900, 1000]),
    st.sampled_from(["energy", "power"]),
)
def test_meters_are_right_for_uneven_steps_across_the_end_of_a_month(steps, before, reading):
    lengths, powers = np.array(steps, dtype=float).T
    start, seconds = FEBRUARY - before, np.repeat(powers, lengths.astype(int))
    read = {reading: ["energy" if reading == "energy" else "watts"] * 2}
    measures = {
        "cost": {"kind": "energy", "rate": 3, "export_rate": 1, **read},
        "peak": {"kind": "peak", **read},
        "demand": {"kind": "demand_charge", "rate": 2, **read},
        "fixed": {"kind": "fixed_charge", "per_month": 1000},
        "travel": {"kind": "travel", "signal": "power"},
    }
    with lanes_of(measures, DAY, 900) as env:
        env.reset(options={"start": start})
        env.system.run(len(steps), powers[:, None, None], start + np.cumsum(lengths))
        totals = [env.signal(f"{name}.{name}").item() for name in measures]

    def windows(series):
        return 2 * series[: len(series) // 900 * 900].reshape(-1, 900).mean(axis=1)

    on_the_clock = windows(np.append(np.zeros(-before % 900), seconds))
    january, february = (month.max(initial=0) for month in np.split(on_the_clock, [-(-before // 900)]))
    early = min(before, len(seconds))
    expected = [
        2 * np.where(seconds > 0, 3 * seconds, seconds).sum() / HOUR,
        windows(seconds).max(initial=0),
        2 * (january * before / (31 * DAY) + february * (DAY - before) / (28 * DAY)),
        1000 * (early / (31 * DAY) + (len(seconds) - early) / (28 * DAY)),
        np.abs(np.diff(powers)).sum(),
    ]
    assert totals == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("step", [600, 1800, 3600])
def test_a_plants_power_moves_in_a_line_through_zero(step):
    """From -1 kW to 3 kW in an hour: 1/8 kWh out, and 9/8 in."""
    plants = {"plant": probe(parameters={"x0": -1}, u=4 / HOUR)}
    measures = {"total": {"kind": "energy", "power": "x", "rate": 8, "export_rate": 4}}
    totals = run(["total"], round(HOUR / step), step=step, base_step=step, plants=plants, measures=measures)
    assert totals[-1] == pytest.approx(9 - 0.5)


@pytest.mark.parametrize(
    ("currency", "price", "label", "expected"),
    [
        ("", "1/kWh", None, ""),
        ("", "ct/kWh", "$/m²", "$/m²"),
        ("", "EUR/MWh", None, "EUR/m²"),
        ("", "EUR/MWh", "$/m²", "EUR/m²"),
        ("£", "p/kWh", None, "£/m²"),
        ("THB", "1/kWh", "$/m²", "THB/m²"),
    ],
)
def test_a_cost_is_labelled_with_its_currency(currency, price, label, expected):
    cost = {"kind": "energy", "energy": "energy", "rate": "price", "area": 5, "unit": label}
    measures = {"cost": cost, "emissions": {"kind": "energy", "energy": "energy", "rate": 0.4}}
    components = {"price": {"kind": "tariff", "unit": price}}
    assert units(measures, components=components, currency=currency) == {"cost": expected, "emissions": ""}


DEMAND = {"kind": "demand_charge", "energy": "energy", "rate": 1}
FIXED = {"kind": "fixed_charge", "per_day": 1}
BILL = {"kind": "bill", "measures": ["a", "b"]}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"a": {"kind": "peak"}}, "Give either `energy`, which is a counter, or `power`"),
        ({"a": DEMAND | {"power": "watts"}}, "Give either"),
        ({"a": {"kind": "peak", "power": "energy"}}, "Give it as `energy`"),
        ({"a": DEMAND | {"window": "7min"}}, "follow the clock"),
        ({"a": DEMAND | {"window": [900, 1800]}}, "`window` must be one number"),
        ({"a": DEMAND | {"billing_day": 31}}, "from 1 to 28"),
        ({"a": DEMAND | {"rate": "price"}}, "'EUR/kWh' cannot be converted to '1/kW'"),
        ({"a": DEMAND | {"episode": 5}}, r"Set it under \[time\]"),
        ({"a": {"kind": "fixed_charge"}}, "Give `per_month` or `per_day`"),
        ({"a": FIXED, "b": DEMAND | {"area": 9}, "c": BILL}, "only one of 'a' and 'b' has an `area`"),
        ({"c": BILL, "a": FIXED | {"unit": "$"}, "b": FIXED | {"unit": "€"}}, "cannot be added up"),
        ({"a": FIXED, "b": {"kind": "energy", "energy": "energy"}, "c": BILL}, "'b' is not known to be a cost"),
        ({"c": BILL | {"measures": "energy"}}, r"only names from \[measures\]"),
        ({"a": {"kind": "energy", "energy": "energy", "rate": "price"}, "currency": "USD"}, "currency is USD"),
        ({"currency": "money"}, "not a currency"),
        ({"price": {"spans": [{"value": 1}]}}, "need a `value`"),
        ({"price": {"value": 1, "peak": 2}}, "the whole tariff"),
        ({"price": {"value": 1, "spans": [{"value": 1, "months": [13]}]}}, "'13' is not a month"),
    ],
)
def test_a_doubtful_bill_is_refused(tables, message):
    measures = dict(tables)
    price = {"kind": "tariff", "unit": "EUR/kWh"} | measures.pop("price", {})
    with pytest.raises(InputError, match=message):
        units(measures, currency=measures.pop("currency", ""), components={"price": price})
