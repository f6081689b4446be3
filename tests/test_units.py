import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosim.base.errors import InputError
from cosim.base.units import conversion, difference, is_unit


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
        (9, "Δ°F", "K", 5),
        (5, "ΔK", "degC", 5),
        (2, "degC", "delta_K", 2),
        (60, "rpm", "Hz", 1),
        (1450, "1/min", "RPM", 1450),
        (2, "1/s", "rev/min", 120),
        (60, "r/min", "rad/s", math.tau),
        (50, "Hz", "rad/s", 50 * math.tau),
        (math.tau, "rad/s", "1/min", 60),
        (1, "L/rev", "m3", 0.001),
        (180, "deg", "rad", math.pi),
        (1, "N.m.rad/s", "W", 1),
        (1, "lm/m2", "lx", 1),
        (90, "€/MWh", "EUR/kWh", 0.09),
        (90, "A$/MWh", "AUD/kWh", 0.09),
        (90, "AUD/MWh", "$/kWh", 0.09),
        (30, "p/kWh", "£/kWh", 0.3),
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


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("EUR/kWh", "USD/kWh", "no rate of exchange"),
        ("€/MWh", "$/kWh", "no rate of exchange"),
        ("p/kWh", "euros/kWh", "no rate of exchange"),
        ("US$", "CAD", "no rate of exchange"),
        ("rad/s", "1/s", "turns or radians"),
        ("s-1", "deg/s", "turns or radians"),
    ],
)
def test_what_has_no_one_factor_is_refused(source, target, message):
    with pytest.raises(InputError, match=message):
        conversion(source, target)


@pytest.mark.parametrize("unit", ["widgets", "9**9**9", "m**m", "(W", "W" * 100])
def test_unknown_units_are_refused(unit):
    assert not is_unit(unit)
    with pytest.raises(InputError, match="not a known unit"):
        conversion(unit, "W")


# Each unit's size and zero, from its definition.
FAMILIES = [
    {"K": (1, 0), "degC": (1, 273.15), "°F": (5 / 9, 459.67 * 5 / 9)},
    {"W": (1, 0), "kW": (1000, 0), "Btu/h": (1055.056 / 3600, 0), "ton": (12_000 * 1055.056 / 3600, 0)},
    {"$/kWh": (1, 0), "per MWh": (0.001, 0), "c/kWh": (0.01, 0), "USD/GJ": (0.0036, 0)},
    {"cfm": (0.3048**3 / 60, 0), "L/s": (0.001, 0), "m3/h": (1 / 3600, 0)},
    {"Hz": (1, 0), "rpm": (1 / 60, 0), "1/min": (1 / 60, 0), "rev/s": (1, 0), "rad/s": (1 / math.tau, 0)},
]


@settings(max_examples=200)
@given(st.sampled_from(FAMILIES), st.data(), st.floats(-1e3, 1e3), st.booleans(), st.booleans())
def test_any_two_units_of_a_family_convert_by_their_definitions(family, data, value, from_difference, to_difference):
    source, target = (data.draw(st.sampled_from(list(family))) for _ in range(2))
    (size, zero), (target_size, target_zero) = family[source], family[target]
    expected = (value * size + (0 if from_difference or to_difference else zero - target_zero)) / target_size
    scale, offset = conversion(
        difference(source) if from_difference else source, difference(target) if to_difference else target
    )
    assert scale * value + offset == pytest.approx(expected, rel=1e-6, abs=1e-8)


@given(st.text("kWhmsKC°%$/.*^()-129 ", max_size=12))
def test_any_text_converts_or_is_refused(unit):
    try:
        assert conversion(unit, "W")[0] > 0
    except InputError as error:
        assert unit.strip() in str(error)
