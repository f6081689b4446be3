"""A parameter that is accepted has its effect, though the compiler may have worked its value into the equations."""

import math
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import cosim
from cosim.base.errors import InputError
from cosim.build.folding import find_folded
from cosim.models import resolve_model
from cosim.scenario.assembly import resolved
from cosim.scenario.loading import load_scenario

SOURCE = Path(__file__).with_name("Folded.mo")
USUAL = {"T": 20 / math.e, "resistance": 3.1, "floor_resistance": 5, "marked": 2203, "chosen": 2, "free": 4}
# All at once, so that one build serves.
CHANGES = {
    "insulation.material[1].k": 0.08,
    "insulation.material[1].thickness": 0.4,
    "thickness": 0.5,
    "storey.slab.material[1].k": 0.1,
    "storey.depth": 0.3,
    "switch.a": 7,
    "gains[1]": 3,
    "gains[2]": 4,
    "doubled": True,
    "mode": 3,
    "zone[2].share": 2,
    "ordinary": 2,
}
CHANGED = {"T": 20 / math.e**2, "resistance": 6, "floor_resistance": 3, "marked": 3317, "chosen": 7, "free": 5}
MANIFEST = f'format = 1\ndefault_fidelity = "only"\nsource = "{SOURCE}"\nfidelities.only.model = "Folded"\n'
TOML = "\n".join(f'"{name}" = {str(value).lower()}' for name, value in CHANGES.items())


def outputs(model, lanes=1, **options):
    with cosim.load(model, lanes, step=1000, **options) as plant:
        plant.reset()
        return [dict(zip(plant.outputs, row, strict=True)) for row in plant.step()]


@pytest.fixture(scope="module")
def usual():
    return resolve_model(SOURCE).path


@pytest.fixture(scope="module")
def changed():
    return resolve_model(SOURCE, parameters=CHANGES).path


def test_folded_parameters_have_their_effect(changed):
    assert outputs(SOURCE) == [pytest.approx(USUAL, rel=1e-5)]
    whole_array = {name: value for name, value in CHANGES.items() if "gains" not in name} | {"gains": [3, 4]}
    assert outputs(SOURCE, 3, parameters=whole_array) == [pytest.approx(CHANGED, rel=1e-5)] * 3


def test_simulate_builds_them_in(changed, tmp_path):
    values = [f"--set={name}={str(value).lower()}" for name, value in CHANGES.items()]
    span = ["--stop", "1000", "--step", "1000", "--out", tmp_path / "out.csv"]
    subprocess.run([sys.executable, "-m", "cosim", "simulate", SOURCE, *values, *span], check=True)
    assert pd.read_csv(tmp_path / "out.csv").iloc[-1].to_dict() == pytest.approx({"time": 1000, **CHANGED}, rel=1e-5)


def test_manifests_and_scenarios_build_them_in(changed, write):
    manifest = write("plant.toml", f"{MANIFEST}[parameter_sets.thick.parameters]\n{TOML}")
    assert outputs(manifest, parameter_set="thick") == [pytest.approx(CHANGED, rel=1e-5)]
    scenario = load_scenario(
        write(
            "scenario.toml",
            f"""
            format = 1
            time = {{ step = 1000, episode = 1000, test = [[0, 1000]] }}
            controllers.none = {{}}
            plants.wall.model = "{SOURCE}"
            [plants.wall.parameters]
            {TOML}
            """,
        )
    )
    assert resolved(scenario, scenario.plants["wall"]).path == changed


def test_a_saved_fmu_holds_its_fidelitys_parameters(usual, write, tmp_path):
    manifest = write("plant.toml", MANIFEST + 'fidelities.only.parameters = { ordinary = 2, "plain.a" = 10 }')
    model = resolve_model(manifest)
    assert model.path == usual
    assert outputs(model.save(tmp_path / "copy.fmu")) == [pytest.approx(USUAL | {"free": 12}, rel=1e-5)]


def test_ordinary_parameters_and_unchanged_values_need_no_build(usual):
    parameters = {"ordinary": [1, 2], "plain.a": [10, 20], "thickness": 0.3}
    assert resolve_model(SOURCE, parameters=parameters, lanes=2).path == usual
    assert [lane["free"] for lane in outputs(SOURCE, 2, parameters=parameters)] == [11, 22]


@pytest.mark.parametrize("name", ["insulation.material[1].k", "thickness", "switch.a", "gains[2]"])
def test_a_value_that_cannot_be_built_in_is_refused(usual, tmp_path, name):
    cure = "worked its value.*one value for all lanes"
    with pytest.raises(InputError, match=cure):
        outputs(SOURCE, 2, parameters={name: [5, 6]})
    with pytest.raises(InputError, match=cure):
        outputs(shutil.copy(usual, tmp_path), parameters={name: 5})
    with cosim.load(SOURCE, step=1) as plant, pytest.raises(InputError, match=cure):
        plant.reset(parameters={name: 5})


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"wall.construction.material[1].k": 1}, "`wall.construction = insulation`.*Set what that is made from"),
        ({"settled": 2}, "cannot be set"),
        ({"mode": 4}, "between 1 and 3"),
        ({"gains": [1, 2, 3]}, "2 element"),
    ],
)
def test_a_bad_value_is_refused_before_a_build(usual, capsys, parameters, expected):
    with pytest.raises(InputError, match=expected):
        outputs(SOURCE, parameters=parameters)
    assert "Compiling" not in capsys.readouterr().err


def test_all_count_as_folded_if_the_compiler_cannot_describe_the_model():
    flat = 'class House\n  parameter Real k[1](unit = "1") = 2.0 "a; b";\n  parameter Real k[2] = 3.0;\nend House;'
    folded = find_folded("", flat, {"k[1]": "parameter", "k[2]": "parameter"})
    assert folded.modifiers({"k[2]": 4.5}) == {"k": "{2.0,4.5}"}


@pytest.mark.parametrize("where", ["settings", "parameters"])
@pytest.mark.parametrize("zones", [0, 51])
def test_too_many_zones_are_refused_before_a_build(capsys, where, zones):
    with pytest.raises(InputError, match=f"'zones' .* between 1 and 50, not at {zones}"):
        resolve_model("multizone", **{where: {"zones": zones}})
    assert "Compiling" not in capsys.readouterr().err
