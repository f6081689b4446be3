import json
import zipfile

import pytest

from cosim.base.errors import InputError
from cosim.build.libraries import install_library, library_cache
from cosim.build.recipe import BUNDLED, make_recipe
from cosim.models import resolve_model


def library(name, version, uses=""):
    return f'package {name} model Part end Part; annotation({uses}version = "{version}"); end {name};'


def user_of(name, version=None):
    uses = f'annotation(uses({name}(version = "{version}")));' if version else ""
    return f"model House {name}.Part part; {uses} end House;"


def loaded(source, *libraries):
    return [path.name for path in make_recipe(None, {}, source=source, libraries=libraries).sources[:-1]]


@pytest.mark.parametrize(
    ("wanted", "chosen", "is_missing"),
    [("3.2.3", "3.2.3", False), ("4.0", "4.0.0", False), ("3.2.1", "3.2.3", False), ("5.0.0", "4.1.0", True)],
)
def test_the_version_asked_for_or_a_later_one_of_its_series_is_chosen(write, tmp_path, wanted, chosen, is_missing):
    for version in ("3.2.3", "4.0.0", "4.1.0"):
        write(f"shelf/Pipes {version}+maint.om/package.mo", library("Pipes", version))
    recipe = make_recipe(None, {}, source=write("House.mo", user_of("Pipes", wanted)), libraries=[tmp_path / "shelf"])
    assert recipe.sources[0].name == f"Pipes {chosen}+maint.om"
    assert ("Pipes" in recipe.missing) == is_missing


@pytest.mark.parametrize(
    ("variable", "below"), [("MODELICAPATH", ""), ("OPENMODELICALIBRARY", ""), ("HOME", ".openmodelica/libraries/")]
)
def test_libraries_and_their_own_needs_are_found_on_the_path(write, tmp_path, monkeypatch, variable, below):
    write(f"shelf/{below}Pipes/package.mo", library("Pipes", "1.0.0", 'uses(Water(version = "2.0.0")), '))
    write(f"shelf/{below}Water 2.0.0.mo", library("Water", "2.0.0"))
    write(f"shelf/{below}Unused.mo", library("Unused", "1.0.0"))
    monkeypatch.setenv(variable, str(tmp_path / "shelf"))
    assert loaded(write("House.mo", user_of("Pipes") + "// Unused.Part")) == ["Water 2.0.0.mo", "Pipes"]


def test_files_beside_the_model_and_the_bundled_library_are_found(write):
    write("Wall.mo", "model Wall BuildingCosim.Thermal.Conductor layer; end Wall;")
    assert loaded(write("House.mo", "model House Wall wall; end House;")) == [BUNDLED.name, "Wall.mo"]


def test_a_library_that_is_given_comes_before_one_on_the_path(write, tmp_path, monkeypatch):
    write("shelf/Pipes 2.0.0.mo", library("Pipes", "2.0.0"))
    monkeypatch.setenv("MODELICAPATH", str(tmp_path / "shelf"))
    mine = write("mine/draft.mo", library("Pipes", "1.0.0"))
    assert loaded(write("House.mo", user_of("Pipes")), mine) == ["draft.mo"]


@pytest.mark.parametrize(("version", "cure"), [("12.0.0", "install Buildings 12.0.0`"), (None, "install Buildings`")])
def test_a_missing_library_is_named_with_the_cure_and_not_downloaded(write, web, version, cure):
    with pytest.raises(InputError, match=r"(?s)House\.mo:1:.*The library Buildings.*--library") as refusal:
        resolve_model(write("House.mo", user_of("Buildings", version)))
    assert cure in str(refusal.value)
    assert web.requests == []


def test_a_wrong_library_path_is_refused(write, tmp_path):
    with pytest.raises(InputError, match=r"no library at .*nowhere"):
        resolve_model(write("House.mo", user_of("Pipes")), libraries=[tmp_path / "nowhere"])


@pytest.fixture
def index(web, write, monkeypatch, tmp_path):
    """A package index in OpenModelica's format, in which Pipes uses Water, and its 1.1.0 can stand in for 1.0.0."""
    entries = {}
    for name, uses in {"Pipes": {"Water": "1.0.0"}, "Water": {}}.items():
        with zipfile.ZipFile(web.folder / f"{name}.zip", "w") as archive:
            annotation = 'uses(Water(version = "1.0.0")), ' if uses else ""
            archive.writestr(f"{name}-main/README", "")
            archive.writestr(f"{name}-main/{name}/package.mo", library(name, "1.0.0", annotation))
        release = {"path": name, "zipfile": f"{web.url}/{name}.zip", "sha": name, "support": "fullSupport"}
        entries[name] = {"versions": {"1.0.0": {**release, "version": "1.0.0"} | ({"uses": uses} if uses else {})}}
    pipes = entries["Pipes"]["versions"]
    pipes["1.1.0"] = pipes["1.0.0"] | {"version": "1.1.0", "provides": ["1.0.0"]}
    monkeypatch.setenv("COSIM_LIBRARY_INDEX", str(write("index.json", json.dumps({"libs": entries}))))
    monkeypatch.setenv("COSIM_CACHE", str(tmp_path / "cache"))


def test_a_library_is_installed_on_request_with_those_it_uses(index, write):
    assert [path.name for path in install_library("Pipes", "1.0.0")] == ["Pipes 1.0.0", "Water 1.0.0"]
    assert loaded(write("House.mo", user_of("Pipes", "1.0.0"))) == ["Water 1.0.0", "Pipes 1.0.0"]
    assert install_library("Water") == [library_cache() / "Water 1.0.0"]


@pytest.mark.parametrize(
    ("name", "version", "cause"),
    [("Pipes", "1.0.0", "Pipes.zip"), ("Ducts", "", "not contain"), ("Water", "7.0.0", "available:.*1.0.0")],
)
def test_a_failed_installation_leaves_nothing(index, web, name, version, cause):
    (web.folder / "Pipes.zip").unlink()
    with pytest.raises(InputError, match=f"(?s)could not install {name}.*({cause})"):
        install_library(name, version)
    assert not list(library_cache().iterdir())
