"""What an FMU declares of its inputs holds in `cosim simulate` too."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest
from own_models.fmus import description, only

from cosim import InputError
from cosim.build.description import describe

TYPES = {
    2: '<SimpleType name="Rise"><Real unit="K" relativeQuantity="true"/></SimpleType>',
    3: '<Float32Type name="Rise" unit="K" relativeQuantity="true"/>',
}


def described(name, version, **attributes):
    text = description(version, "me", "", {name: attributes}, None).decode()
    with zipfile.ZipFile("Room.fmu", "w") as archive:
        archive.writestr(
            "modelDescription.xml", text.replace("<TypeDefinitions>", "<TypeDefinitions>" + TYPES[version])
        )
    return describe(Path("Room.fmu").absolute()).named[name][0]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("attributes", "unit"),
    [
        ({"relativeQuantity": "true"}, "ΔdegC"),
        ({"declaredType": "Rise", "unit": None}, "ΔK"),
        ({"declaredType": "Rise", "relativeQuantity": "false"}, "degC"),
    ],
)
def test_a_difference_is_declared_on_the_variable_or_its_type(version, attributes, unit):
    assert described("outdoor_temperature", version, **attributes).unit == unit


@pytest.mark.parametrize(
    ("name", "version", "limits"),
    [("boost", 3, (0, 200)), ("ticks", 2, (-(2**31), 2**31 - 1)), ("label_length", 3, (-(2**63), 2**63 - 1024))],
)
def test_an_integer_has_its_declared_limits_or_those_of_its_type(name, version, limits):
    variable = described(name, version)
    assert (variable.low, variable.high) == limits


@pytest.fixture
def simulate(room, command):
    def run(attributes, *options):
        changes = only("outdoor_temperature", "T") | {"outdoor_temperature": {"unit": "K", **attributes}}
        span = ("--stop", 60, "--step", 60, "--out", "out.csv", "--output", "outdoor_temperature")
        command("simulate", room(changes=changes), *span, *options)
        return pd.read_csv("out.csv")["outdoor_temperature"].iloc[-1]

    return run


def test_a_column_for_a_difference_converts_without_an_offset(simulate):
    Path("in.csv").write_text("time,outdoor_temperature [degF]\n0,9\n")
    assert simulate({"relativeQuantity": "true"}, "--input", "in.csv") == pytest.approx(5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--input", "in.csv"), r"in\.csv: 'outdoor_temperature' is 303\.15 K at t = 30 s"),
        (("--set", "outdoor_temperature=20"), "--set: 'outdoor_temperature' is 20 K"),
        (("--weather", "miami"), "miami: 'outdoor_temperature' is 3"),
    ],
)
def test_values_beyond_an_inputs_limits_are_refused(simulate, options, message):
    Path("in.csv").write_text("time,outdoor_temperature [degC]\n0,20\n30,30\n")
    with pytest.raises(InputError, match=f"{message}.*from 250 to 300 K"):
        simulate({"min": 250, "max": 300, "start": 280}, *options)
