"""Builds on the standard library's pattern, with the user's flags, and where the machine is not as we would like it."""

import ctypes
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import cosim
from cosim.base.errors import InputError
from cosim.build import session
from cosim.build.session import run_commands
from cosim.build.syntax import quoted
from cosim.build.toolchain import require_compiler
from cosim.models import resolve_model
from cosim.native.fmu import operate_fmu
from cosim.native.threads import run_job, serve_or_stop

# Like the standard library, it leaves loadResource to a package that it brings, and that cannot resolve a URI.
MODELICA = """
package Modelica
  function loadResource
    input String uri;
    output String path = ModelicaServices.ExternalReferences.loadResource(uri);
  end loadResource;
  impure function size_of
    input String path;
    output Integer bytes;
    external "C" annotation(Include = "#include <sys/stat.h>
      int size_of(const char *path) { struct stat status; return stat(path, &status) ? -1 : status.st_size; }");
  end size_of;
  impure function checksum
    input String text;
    output Integer total;
    external "C" annotation(Include = "
      int checksum(const unsigned char *text) { return *text ? *text + checksum(text + 1) : 0; }");
  end checksum;
  model Part
    parameter Real librarys_own(start = 1);
    Real x(start = 1);
  equation
    der(x) = -librarys_own * x;
  end Part;
  annotation(version = "4.0.0", uses(ModelicaServices(version = "4.0.0")));
end Modelica;
"""
SERVICES = """
package ModelicaServices
  package ExternalReferences
    function loadResource input String uri; output String path = uri; end loadResource;
  end ExternalReferences;
  annotation(version = "4.0.0");
end ModelicaServices;
"""
MODEL = r"""
model Shed
  parameter String label = "";
  parameter String in_source = "a\\b & \"c\"";
  parameter String table = Modelica.loadResource("modelica://Shed/table.txt");
  parameter Real authors_own(start = 1);
  Modelica.Part part;
  output Integer bytes = Modelica.size_of(table);
  output Integer sums[2] = {Modelica.checksum(label), Modelica.checksum(in_source)};
protected
  Real hidden = 2 * part.x;
  annotation(uses(Modelica(version = "4.0.0")));
end Shed;
"""
LABEL = 'C:\\data\\new\\ "<é>" &amp; */ ??/ %s\n\t\\'
FLAG = "--fmiFilter=internal"
OPTIONS = {"settings": {"label": LABEL}, "omc_flags": [FLAG]}
_DROP_CAPABILITY, _OVERRIDE_PERMISSIONS = 24, 1  # of prctl


def files_being_compiled(build):
    with suppress(psutil.Error):
        commands = [process.cmdline() for process in psutil.Process(build.pid).children(recursive=True)]
        return len({command[-1] for command in commands if command[-2:-1] == ["-c"]})
    return 0


@pytest.fixture(scope="module")
def shed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shed")
    for name, text in {"Modelica": MODELICA, "ModelicaServices": SERVICES, "Shed": MODEL}.items():
        (folder / f"{name}.mo").write_text(text)
    (folder / "table.txt").write_text("12345")
    source, most_jobs = folder / "Shed.mo", 0
    with subprocess.Popen(
        [sys.executable, "-m", "cosim", "build", source, "--setting", f"label={LABEL}", "--omc-flag", FLAG],
        env=os.environ | {"COSIM_THREADS": "2"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as build:
        while build.poll() is None:
            most_jobs = max(most_jobs, files_being_compiled(build))
            time.sleep(0.05)
        fmu, log = build.communicate()
    assert build.returncode == 0, log
    return SimpleNamespace(source=source, fmu=Path(fmu.strip()), log=log, most_jobs=most_jobs)


def start_values(model, outputs, **options):
    with cosim.load(model, step=1, outputs=outputs, **options) as plant:
        plant.reset()  # The second reads its start values anew.
        return plant.reset()[0].tolist()


def test_a_resource_travels_in_the_fmu_with_the_stock_standard_library(shed):
    table = shed.source.with_name("table.txt")
    away = table.rename(table.with_suffix(".away"))
    try:
        assert start_values(shed.fmu, ["bytes"]) == [5]
    finally:
        away.rename(table)


def test_the_model_gets_each_text_as_it_was_written(shed):
    assert start_values(shed.fmu, ["sums"]) == [sum(LABEL.encode()), sum(b'a\\b & "c"')]


def test_no_more_files_are_compiled_at_once_than_there_are_cores(shed):
    assert 1 <= shed.most_jobs <= 4  # Jobs end and begin while they are counted.


def test_only_the_authors_own_warnings_are_shown(shed):
    (warning,) = [line for line in shed.log.splitlines() if "Warning" in line]
    assert "authors_own" in warning


def test_flags_reach_the_compiler_from_python_and_from_a_manifest(shed):
    assert start_values(shed.source, ["hidden"], **OPTIONS) == [2]  # By default, an FMU leaves out what is protected.
    manifest = shed.source.with_name("shed.toml")
    manifest.write_text(f"""
        format = 1
        default_fidelity = "only"
        source = "Shed.mo"
        omc_flags = ["{FLAG}"]
        fidelities.only.model = "Shed"
    """)
    assert resolve_model(manifest, settings={"label": LABEL}).path == shed.fmu


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--fmiFliter=none", "refuses the flags .*: Unknown option --fmiFliter"),
        ('--x");writeFile("{folder}/escaped","");("', "refuses the flags"),
        ("newInst", "not a flag of omc"),
    ],
)
def test_a_bad_flag_is_refused_though_the_model_is_cached(shed, flag, expected):
    with pytest.raises(InputError, match=expected):
        resolve_model(shed.source, **OPTIONS | {"omc_flags": [FLAG, flag.format(folder=shed.source.parent)]})
    assert not shed.source.with_name("escaped").exists()


def test_buses_that_the_compiler_fails_on_get_the_cure(write):
    source = write(
        "Buses.mo",
        """model Buses
          expandable connector Sun Real height; end Sun;
          expandable connector Weather Real wind; Sun sun[2]; end Weather;
          connector Signal = input Real;
          model Site
            Weather weather;
            Signal wind = 1, height[2] = {1, 2};
          equation
            connect(wind, weather.wind);
            connect(height, weather.sun.height);
          end Site;
          model Wall
            Weather weather;
          end Wall;
          Site site;
          Wall wall;
        equation
          connect(site.weather, wall.weather);
        end Buses;""",
    )
    with pytest.raises(InputError, match=r"fails on `connect\(.*remove the word `expandable`"):
        resolve_model(source)


def test_a_compiler_that_ships_libraries_leaves_them_and_its_index_alone(tmp_path, monkeypatch, write, web):
    """omc would read the index that it ships before it went for the public one. This one stops it there."""
    real, home = require_compiler().parents[1], tmp_path / "openmodelica"
    index = "share/omlibrary/cache/index.json"
    write(f"openmodelica/{index}", "not JSON")
    for part in ("bin", "lib/omc"):
        (home / part).mkdir(parents=True)
    for library in [*real.glob("lib/*.so*"), *real.glob("lib/omc/*")]:
        (home / library.relative_to(real)).symlink_to(library)
    shutil.copy(real / "bin" / "omc", home / "bin")
    monkeypatch.setattr(session, "require_compiler", lambda: home / "bin" / "omc")
    (folder := tmp_path / "build").mkdir()
    loading = f"loadFile({quoted(write('A.mo', 'model A end A;'))}, uses=false)"
    ships_them = f'regularFileExists(getInstallationDirectoryPath() + "/{index}")'
    assert run_commands("Loading", [ships_them, loading], folder) == (True, "")
    assert web.requests == []


def test_a_read_only_cache_serves_what_it_holds_and_says_what_it_lacks(shed, private_cache, tmp_path):
    start_values(shed.fmu, ["bytes"])
    cache = tmp_path / "cache"
    shutil.copytree(private_cache, cache, ignore=shutil.ignore_patterns("objects", "kernels"))
    for kernel in (operate_fmu, run_job, serve_or_stop):
        if kernel.folder.exists():
            shutil.copytree(kernel.folder, cache / "kernels" / kernel.folder.name)
    script = f"""
import cosim
from cosim.build.libraries import install_library
with cosim.load({str(shed.source)!r}, step=1, outputs=["bytes"], **{OPTIONS!r}) as plant:
    print("bytes:", plant.reset()[0, 0])
for lacking in (lambda: cosim.load({str(shed.source)!r}, step=1), lambda: install_library("Pipes")):
    try:
        lacking()
    except cosim.InputError as error:
        print(error)
"""
    subprocess.run(["chmod", "-R", "a-w", cache], check=True)
    try:
        printed = subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ
            | {"COSIM_CACHE": str(cache), "NUMBA_DEBUG_CACHE": "1", "COSIM_LIBRARY_INDEX": str(tmp_path / "absent")},
            preexec_fn=lambda: ctypes.CDLL(None).prctl(_DROP_CAPABILITY, _OVERRIDE_PERMISSIONS),  # so that root obeys
            text=True,
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", cache], check=True)
    assert "bytes: 5.0" in printed
    assert "data loaded" in printed
    assert "data saved" not in printed
    assert printed.count("COSIM_CACHE.") == 2
