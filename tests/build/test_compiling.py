"""Real builds of a user's model that has a setting, a library and a resource."""

import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import fmpy
import psutil
import pytest
from fmpy.validation import validate_fmu

import cosim
from cosim.base.errors import InputError
from cosim.models import resolve_model

TABLES = r"""
package Tables
  impure function number
    input String path;
    output Real value;
    external "C" value = read_number(path) annotation(Include = "#include <stdio.h>
      double read_number(const char *path) {
        double value = -1; FILE *file = fopen(path, \"r\");
        if (file) { if (fscanf(file, \"%lf\", &value) != 1) value = -1; fclose(file); }
        return value;
      }");
  end number;
  annotation(version = "1.0.0");
end Tables;
"""
HOUSE = """
model House
  parameter Integer rooms = 1;
  parameter Real tau = 100;
  parameter String note = "";
  parameter String table = OpenModelica.Scripting.uriToFilename("modelica://House/start.txt");
  output Real T[rooms];
initial equation
  T = fill(Tables.number(table), rooms);
equation
  der(T) = -T / tau;
  annotation(uses(Tables(version = "1.0.0")));
end House;
"""
NOTE = '"); end x; quit(); // \\ $HOME'
SETTINGS = {"rooms": 3, "tau": 200, "note": NOTE}
RESOLVE = f"""
import sys
from cosim.models import resolve_model
print(resolve_model(sys.argv[1], settings={SETTINGS!r}, libraries=sys.argv[2:]).path)
"""


def write_house(folder):
    (folder / "libraries").mkdir(parents=True)
    (folder / "libraries" / "Tables.mo").write_text(TABLES)
    (folder / "House.mo").write_text(HOUSE)
    (folder / "start.txt").write_text("20")
    return folder


def resolve_house(folder):
    return resolve_model(folder / "House.mo", settings=SETTINGS, libraries=[folder / "libraries"])


def start_build(folder, scratch, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", RESOLVE, folder / "House.mo", folder / "libraries"],
        env={**os.environ, "TMPDIR": str(scratch), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def processes_in(folder):
    return [
        process
        for process in psutil.process_iter(["cwd", "name"])
        if (process.info["cwd"] or "").startswith(str(folder))
    ]


def wait_until(condition):
    limit = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.02)


def cooled(path, **parameters):
    with cosim.load(path, step=200, inputs=[], outputs=["T"], parameters=parameters) as plant:
        plant.reset()
        return plant.step([[]])[0].tolist()


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """Built by two processes at once."""
    folder, scratch = write_house(tmp_path_factory.mktemp("my café")), tmp_path_factory.mktemp("scratch")
    builds = [start_build(folder, scratch) for _ in range(2)]
    printed, logs = zip(*(build.communicate() for build in builds), strict=True)
    assert [build.returncode for build in builds] == [0, 0], logs
    return SimpleNamespace(folder=folder, scratch=scratch, printed=printed, logs=logs, fmu=Path(printed[0].strip()))


def test_racing_builds_compile_once_and_leave_nothing_behind(house):
    assert house.printed[0] == house.printed[1]
    assert "".join(house.logs).count("Compiling House") == 1
    assert not processes_in(house.scratch)
    assert not list(house.scratch.iterdir())


def test_a_cached_fmu_needs_no_compiler_and_no_heavy_import(house):
    check = (
        RESOLVE + "assert not {'pandas', 'pydantic', 'OMPython', 'filelock', 'cosim.build.compiler'} & {*sys.modules}"
    )
    arguments = [house.folder / "House.mo", house.folder / "libraries"]
    assert subprocess.check_output([sys.executable, "-c", check, *arguments], text=True) == house.printed[0]


def test_the_fmu_is_valid_and_has_both_interfaces(house):
    description = fmpy.read_model_description(house.fmu)
    assert validate_fmu(str(house.fmu)) == []
    assert description.modelExchange
    assert description.coSimulation


def test_text_in_a_setting_stays_text(house):
    variables = {variable.name: variable for variable in fmpy.read_model_description(house.fmu).modelVariables}
    assert variables["note"].start == NOTE


def test_another_tool_gets_cvode_and_needs_no_openmodelica(house, tmp_path):
    # One Euler step of this length would end at 0.
    result = fmpy.simulate_fmu(str(house.fmu), fmi_type="CoSimulation", stop_time=200, output_interval=200)
    assert result["T[3]"][-1] == pytest.approx(20 / math.e, rel=1e-3)
    for library in Path(fmpy.extract(house.fmu, tmp_path)).glob("binaries/*/*"):
        assert sys.prefix not in subprocess.check_output(["ldd", library], text=True)


def test_settings_apply_and_parameters_can_still_be_set(house):
    assert cooled(house.fmu) == pytest.approx([20 / math.e] * 3, rel=1e-3)
    assert cooled(house.fmu, tau=400) == pytest.approx([20 / math.sqrt(math.e)] * 3, rel=1e-3)


def test_a_manifest_names_its_sources_relative_to_itself(house):
    manifest = house.folder / "plants" / "home.toml"
    manifest.parent.mkdir()
    manifest.write_text("""
        format = 1
        default_fidelity = "high"
        source = "../House.mo"
        libraries = ["../libraries"]
        settings = { rooms = 3, tau = 1 }
        fidelities.high.model = "House"
    """)
    resolved = resolve_model(manifest, settings={"tau": 200, "note": NOTE})
    assert (resolved.path, resolved.label) == (house.fmu, "home (high)")


def test_a_changed_resource_is_built_in_and_travels_with_the_fmu(house, web):
    table = house.folder / "start.txt"
    table.write_text("30")
    try:
        changed = resolve_house(house.folder).path
        table.unlink()
        assert cooled(changed) == pytest.approx([30 / math.e] * 3, rel=1e-3)
        with pytest.raises(InputError, match=r"resource .*start\.txt"):
            resolve_house(house.folder)
    finally:
        table.write_text("20")
    assert resolve_house(house.folder).path == house.fmu
    assert web.requests == []


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("House.mo", "-T / tau", "-T / tua", r"House\.mo:11:.*tua"),
        ("House.mo", "-T / tau", "-T / * tau", r"House\.mo:11:"),
        ("libraries/Tables.mo", "return value", "return valeu", r"House:\n.*error: .*valeu"),
        ("libraries/Tables.mo", "output Real", "output Rael", r"Tables\.mo:5:.*Rael"),
    ],
)
def test_a_broken_edit_shows_its_line_and_never_the_older_fmu(house, file, old, new, expected):
    path = house.folder / file
    sound = path.read_text()
    path.write_text(sound.replace(old, new))
    try:
        with pytest.raises(InputError, match=expected):
            resolve_house(house.folder)
    finally:
        path.write_text(sound)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_an_interrupted_build_leaves_nothing_behind(tmp_path, stop):
    folder, scratch = write_house(tmp_path / "house"), tmp_path / "scratch"
    scratch.mkdir()
    with start_build(folder, scratch, COSIM_CACHE=str(tmp_path / "cache")) as build:
        wait_until(lambda: list(scratch.glob("*/*.fmutmp/sources/build_cmake_static")))
        build.send_signal(stop)
        build.communicate()
    wait_until(lambda: not processes_in(scratch))
    assert not list(scratch.iterdir())
    assert not list(tmp_path.glob("cache/fmus/*.fmu"))


def test_a_build_stops_at_its_deadline(tmp_path):
    folder, scratch = write_house(tmp_path / "house"), tmp_path / "scratch"
    scratch.mkdir()
    _, log = start_build(folder, scratch, COSIM_BUILD_DEADLINE="0.3").communicate()
    assert "stopped after 0.3 s" in log
    assert not processes_in(scratch)
    assert not list(scratch.iterdir())


def test_an_ordinary_user_compiles_through_ompython():
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = write_house(Path(name))
        (folder / "House.mo").write_text(HOUSE.replace("-T / tau", "-T / tua"))
        if user:
            shutil.chown(folder, **user)
            if subprocess.run(["test", "-r", __file__, "-a", "-x", sys.executable], check=False, **user).returncode:
                pytest.skip("only root can read this checkout")
        variables = {"COSIM_CACHE": name, "TMPDIR": name}
        command = [sys.executable, "-c", RESOLVE, folder / "House.mo", folder / "libraries"]
        served = False
        with subprocess.Popen(command, env=os.environ | variables, cwd=name, stderr=subprocess.PIPE, **user) as build:
            while build.poll() is None:
                served = served or any(folder.glob("*/openmodelica.*.port.*"))
                time.sleep(0.005)
            log = build.stderr.read().decode()
        assert served
        assert "House.mo:11:" in log
        assert not processes_in(folder)
