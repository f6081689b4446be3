"""Each version and interface of the standard, against the closed form."""

import math
import zipfile

import numpy as np
import pytest
from own_models.fmus import KINDS, SOURCE, compile_c, pack

import cosim

every_kind = pytest.mark.parametrize(("version", "interface"), KINDS)


def warming(settled, time, tau=3600):
    return settled + (20 - settled) * np.exp(-time / tau)


@every_kind
def test_signals_of_every_type_arrays_and_events(room, version, interface):
    with cosim.load(room("", version, interface), 2, step=900) as plant:
        assert plant.inputs == ["heat[1]", "heat[2]", "outdoor_temperature", "boost", "enabled", "mode"]
        plant.reset()
        rows = plant.run(np.tile([[0.5, 0.25, 5, 130, 1, 3], [1, 1, -5, 7, 0, 2]], (4, 1, 1)))
    last = dict(zip(plant.outputs, rows[-1].T, strict=True))
    assert last["T[1]"] == pytest.approx(warming(np.array([154, -5]), 3600), abs=1e-3)
    assert last["T[2]"] == pytest.approx(warming(np.array([146.5, -5]), 3600), abs=1e-3)
    assert last["warm_since"] == pytest.approx([3600 * math.log(134 / 129), 0], abs=0.01)
    assert [last[name].tolist() for name in ("warm", "ticks", "mode_seen")] == [[1, 0], [3, 3], [3, 2]]


@every_kind
def test_text_parameters_resources_and_a_late_start(room, version, interface):
    options = {"inputs": ["heat[2]"], "outputs": ["label_length", "stored", "ticks", "T"], "start": 86_400}
    parameters = {"label": ["attic", "café"], "tau": [1800, 7200]}
    with cosim.load(room("", version, interface), 2, step=900, parameters=parameters, **options) as plant:
        plant.reset()
        rows = plant.step([[1], [1]])
        assert plant.reset(parameters={"label": "x"})[:, 0].tolist() == [1, 1]
    assert rows[:, :3].tolist() == [[5, 42.5, 1], [5, 42.5, 1]]
    assert rows[:, 3:] == pytest.approx(warming(np.array([10, 40]), 900, np.array([[1800], [7200]])), abs=1e-4)


@every_kind
@pytest.mark.parametrize("habit", ["once", "noreset"])
def test_many_lanes_and_episodes_whatever_the_fmu_allows(room, habit, version, interface):
    heat = np.linspace(0, 1, 5)
    with cosim.load(room(habit, version, interface), 5, step=900, inputs=["heat[1]"], outputs=["T[1]"]) as plant:
        for _ in range(3):
            assert (plant.reset() == 20).all()
            assert plant.step(heat)[:, 0] == pytest.approx(warming(10 + 30 * heat, 900), abs=1e-4)


def test_an_isolated_plant_gives_the_same_numbers(room):
    results = []
    for isolate in (False, True):
        with cosim.load(room("", 3, "me"), 3, step=900, inputs=["heat"], isolate=isolate) as plant:
            results.append([plant.reset(), plant.step([1, 0.5]), plant.run(np.ones((3, 3, 2))), plant.time])
    np.testing.assert_equal(*results)


def test_a_shared_library_is_found_in_the_fmu_or_named(tmp_path):
    (tmp_path / "helper.c").write_text("int helper(void) { return 1; }")
    helper = compile_c(tmp_path / "helper.c", tmp_path / "libroomhelper.so", "-Wl,-soname,libroomhelper.so")
    binary = compile_c(SOURCE, tmp_path / "room.so", "-DFMI=2", "-DNEEDS_HELPER", helper)
    fmu = pack(tmp_path / "Room.fmu", binary, 2, "cs")
    with pytest.raises(cosim.InputError, match=r"Room.fmu needs the shared library libroomhelper.so"):
        cosim.load(fmu, step=900)
    with zipfile.ZipFile(fmu, "a") as archive:
        archive.write(helper, "binaries/linux64/libroomhelper.so")
    with cosim.load(fmu, step=900, outputs=["stored"]) as plant:
        assert plant.reset().item() == 42.5


def test_another_platform_is_named(room):
    with pytest.raises(cosim.InputError, match=r"Room.fmu has no binary for linux64 .* only for win64"):
        cosim.load(room(platform="win64"), step=900)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"modelDescription.xml": '<fmiModelDescription fmiVersion="1.0" modelName="Old" guid="x"/>'}, "an FMI 1 FMU"),
        ({"modelDescription.xml": "<fmiModelDescription"}, "cannot read modelDescription.xml"),
        ({"Room/modelDescription.xml": ""}, "no modelDescription.xml at its top"),
        ({"modelDescription.xml": "", "../escaped": ""}, "outside its folder"),
        ({"modelDescription.xml": "", "binaries\\..\\..\\escaped": ""}, "outside its folder"),
    ],
)
def test_bad_archives_are_refused(tmp_path, members, message):
    with zipfile.ZipFile(tmp_path / "Bad.fmu", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    with pytest.raises(cosim.InputError, match=f"Bad.fmu.*{message}"):
        cosim.load("Bad.fmu", step=900)


def test_an_archive_that_declares_too_much_is_refused_unread(room):
    with zipfile.ZipFile(room(), "a") as archive:
        archive.writestr("resources/huge", "")
        archive.getinfo("resources/huge").file_size = 5 * 2**30
    with pytest.raises(cosim.InputError, match="unpacks to more than 4 GB"):
        cosim.load("Room.fmu", step=900)


def test_a_download_that_was_cut_short_is_refused(room):
    fmu = room()
    fmu.write_bytes(fmu.read_bytes()[:5000])
    with pytest.raises(cosim.InputError, match=r"Room.fmu is not a readable FMU"):
        cosim.load(fmu, step=900)
