import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import InputError
from cosim.units import conversion, is_unit


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (68, "°F", "degC", 20),
        (68, "deg F", "K", 293.15),
        (-40, "C", "Fahrenheit", -40),
        (300, "K", "℃", 26.85),
        (90, "AUD/MWh", "1/(kW.h)", 0.09),
        (90, "per MWh", "$/kWh", 0.09),
        (30, "ct/kWh", "EUR/kWh", 0.3),
        (400, "gCO2/kWh", "kg/(kW.h)", 0.4),
        (1, "kW.h", "J", 3.6e6),
        (1, "kW/m²", "W/m2", 1000),
        (1, "m3/h", "m3.s-1", 1 / 3600),
        (1, "CFM", "m3/s", 0.3048**3 / 60),
        (1, "ton", "kW", 3.51685),
        (1, "KG/S", "kg/h", 3600),
        (1, "M3/H", "l/min", 1000 / 60),
        (1, "kpa", "PA", 1000),
        (55, "%", "1", 0.55),
        (2, "min", "s", 120),
    ],
)
def test_known_conversions(value, source, target, expected):
    scale, offset = conversion(source, target)
    assert scale * value + offset == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("source", "target"), [("", "W"), ("W", ""), ("widgets", "widgets")])
def test_empty_and_equal_units_change_nothing(source, target):
    assert conversion(source, target) == (1, 0)


def test_different_quantities_are_refused():
    with pytest.raises(InputError, match="'kW' cannot be converted to 'kWh'"):
        conversion("kW", "kWh")


@pytest.mark.parametrize("unit", ["widgets", "9**9**9", "m**m", "(W", "W" * 100])
def test_unknown_units_are_refused(unit):
    assert not is_unit(unit)
    with pytest.raises(InputError, match="not a known unit"):
        conversion(unit, "W")


FAMILIES = [["degC", "°F", "K"], ["W", "kW", "Btu/h", "ton"], ["$/kWh", "per MWh", "c/kWh"], ["cfm", "L/s", "m3/h"]]


@given(st.sampled_from(FAMILIES).flatmap(st.permutations), st.floats(-1e3, 1e3))
def test_a_round_trip_returns_the_value(units, value):
    converted = value
    for source, target in zip(units, [*units[1:], units[0]], strict=True):
        scale, offset = conversion(source, target)
        converted = scale * converted + offset
    assert converted == pytest.approx(value, abs=1e-8)


@given(st.text("kWhmsKC°%$/.*^()-129 ", max_size=12))
def test_any_text_converts_or_is_refused(unit):
    try:
        assert conversion(unit, "W")[0] > 0
    except InputError as error:
        assert unit.strip() in str(error)
