"""What users may name as a model, and what they are told when it is not one."""

import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.base.errors import InputError
from cosim.build import digests
from cosim.build.outline import parse
from cosim.build.recipe import make_recipe
from cosim.build.syntax import quoted
from cosim.models import resolve_model
from cosim.plants import load_manifest

ROOMS = """
package Rooms "model Decoy"
  partial model Base
    parameter Integer zones = 1;
  end Base;
  // model Retired
  model Office
    extends Base;
    model Desk end Desk;
  equation
    if zones > 1 then end if;
  end Office;
end Rooms;
"""
MANIFEST = """
format = 1
default_fidelity = "low"
settings.zones = 2
fidelities.low = { fmu = "built/Low.FMU", parameters = { a = 1, b = 2 } }
parameter_sets.winter.parameters = { b = 3, file = "cold.txt" }
"""


@pytest.fixture
def files(write, tmp_path, monkeypatch):
    write("rooms.mo", ROOMS)
    write("two.mo", "model A end A; model B = A;")
    write("empty.mo", "")
    write("stray.mo", "within Rooms; model Hall end Hall;")
    write("notes.txt", "")
    write("built/Low.FMU", "content")
    write("plant.toml", MANIFEST)
    write("odd$name/House.mo", 'model House String s = Files.loadResource("modelica://House/a"); end House;')
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_fmu_is_used_where_it_lies_and_can_be_saved(files):
    resolved = resolve_model("built/Low.FMU")
    assert (resolved.path, resolved.sha256) == (files / "built/Low.FMU", hashlib.sha256(b"content").hexdigest())
    assert resolved.save("out/copy.fmu").read_text() == "content"
    with pytest.raises(InputError, match=r"ends in \.fmu"):
        resolved.save("rooms.mo")


def test_a_parameter_set_overrides_the_fidelity_of_a_manifest(files, monkeypatch):
    monkeypatch.chdir(files / "built")
    resolved = resolve_model("../plant.toml", parameter_set="winter")
    assert resolved.path.samefile("Low.FMU")
    assert (resolved.fidelity, resolved.parameters) == ("low", {"a": 1, "b": 3, "file": "cold.txt"})


@pytest.mark.parametrize("name", [None, "Office", "Rooms.Office"])
def test_the_only_complete_model_needs_no_full_name(files, name):
    assert make_recipe(name, {}, source=files / "rooms.mo").model_name == "Rooms.Office"


@pytest.mark.parametrize("part", ["", "package.mo", "Upstairs", "Upstairs/Attic.mo"])
def test_any_part_of_a_package_folder_loads_the_whole(write, tmp_path, part):
    write("Home/package.mo", "\ufeffwithin; package Home end Home;")
    write("Home/Upstairs/package.mo", "within Home; package Upstairs end Upstairs;")
    write("Home/Upstairs/Attic.mo", "\ufeff// A note\r\nwithin Home.Upstairs;\r\nmodel Attic end Attic;")
    recipe = make_recipe(None, {}, source=tmp_path / "Home" / part)
    assert (recipe.model_name, recipe.sources) == ("Home.Upstairs.Attic", (tmp_path / "Home",))


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("multizones", {}, "Did you mean 'multizone'?"),
        ("multizone", {"fidelity": "hihg"}, "Did you mean 'high'?"),
        ("multizone", {"settings": {"zone": 3}}, "no setting 'zone'. Did you mean 'zones'?"),
        ("multizone", {"model_name": "BuildingCosim.Multizone.Lwo"}, "Did you mean 'BuildingCosim.Multizone.Low'?"),
        ("multizone", {"model_name": "A", "fidelity": "low"}, "not both"),
        ("room.mo", {}, "Did you mean 'rooms.mo'?"),
        ("absent/House.fmu", {}, "There is no file"),
        ("notes.txt", {}, "is not a model"),
        ("built", {}, "has no package.mo"),
        ("built/Low.FMU", {"fidelity": "high"}, "has no fidelity 'high'"),
        ("built/Low.FMU", {"settings": {"zones": 2}}, "already compiled"),
        ("built/Low.FMU", {"model_name": "Low"}, "one compiled model"),
        ("plant.toml", {"settings": {"zones": 3}}, "already compiled"),
        ("plant.toml", {"parameter_set": "wintre"}, "Did you mean 'winter'?"),
        ("empty.mo", {}, "holds no Modelica model"),
        ("stray.mo", {}, "does not lie in that package"),
        ("two.mo", {}, "Name one with --model: A, B."),
        ("rooms.mo", {"parameter_set": "winter"}, "has no parameter set"),
        ("rooms.mo", {"model_name": "Rooms.Ofice"}, "Did you mean 'Rooms.Office'?"),
        ("rooms.mo", {"model_name": "Rooms.Base", "settings": {"zones": 2}}, "is a partial model"),
        ("rooms.mo", {"model_name": "Rooms"}, "is a package"),
        ("rooms.mo", {"model_name": "Office); quit("}, "cannot be the name of a model"),
        ("rooms.mo", {"settings": {"zones = 1); quit(": 1}}, "cannot be the name of a setting"),
        ("rooms.mo", {"settings": {"zones": float("nan")}}, "Give a finite number"),
        ("rooms.mo", {"settings": {"zones": "\x07"}}, "which an FMU cannot carry"),
        ("built/Low.FMU", {"omc_flags": ["-d=newInst"]}, "flags for omc can do nothing"),
        ("rooms.mo", {"settings": {"zones": "many"}}, "Type mismatch"),
        ("odd$name/House.mo", {}, "Rename it"),
    ],
)
def test_bad_input_is_refused_with_the_cure(files, model, options, expected):
    with pytest.raises(InputError, match=re.escape(expected)):
        resolve_model(model, **options)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("default_fidelity", "default_fidelty", "default_fidelty: unknown key. Did you mean 'default_fidelity'?"),
        ("fmu =", "fmus =", "fidelities.low.fmus: unknown key. Did you mean 'fmu'?"),
        ('"low"', '"lo"', "Did you mean 'low'?"),
        ("format = 1", "format = 2", "format: Input should be 1"),
        ("format = 1", "format =", "line 2"),
        ("a = 1", "a = nan", "finite"),
        ("fmu =", "model =", "give `source`"),
        ("fmu =", 'model = "A", fmu =', "give either"),
        ("Low.FMU", "Lo.FMU", "Did you mean 'Low.FMU'?"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_place(files, write, old, new, expected):
    with pytest.raises(InputError, match=rf"plant\.toml.*{re.escape(expected)}"):
        resolve_model(write("plant.toml", MANIFEST.replace(old, new)))


@pytest.mark.parametrize("plant", ["multizone", "chiller", "valve", "luminaire"])
def test_each_main_plant_has_a_low_and_a_high_fidelity(plant):
    assert {"low", "high"} <= set(load_manifest(plant).fidelities)


def test_a_hash_follows_the_sources_and_ignores_results_kept_beside_them(write, monkeypatch):
    monkeypatch.setattr(digests, "SETTLING_NS", 0)
    root = write("Home/package.mo", "package Home end Home;").parent
    hashes = [digests.package_digest(root)]
    write("Home/runs/summary.csv", "1")
    assert digests.package_digest(root) == hashes[0]
    for name, text in [("Room.mo", "model Room end Room;"), ("Resources/a.txt", "1"), ("Resources/a.txt", "22")]:
        write(f"Home/{name}", text)
        hashes.append(digests.package_digest(root))
    assert len(set(hashes)) == 4


def test_tables_and_c_code_near_a_lone_file_count_as_its_sources(write):
    source = write(
        "House.mo",
        """model House
          constant Real size = count(loadResource("modelica://House/my%20data/sizes.txt"));
          function f external "C" annotation(IncludeDirectory = "modelica://House"); end f;
        end House;""",
    )
    expected = {write("my data/sizes.txt", ""), write("f.c", ""), write("Resources/Include/g.h", "").parents[1]}
    write("results.csv", "")
    assert set(make_recipe(None, {}, source=source).attachments) == expected


@given(st.text(st.sampled_from("\"\\\n'/*;() ") | st.characters(exclude_characters="\0")))
def test_no_text_can_leave_its_quotes(text):
    decoy = f"{text} end House; model Other end Other;"
    contents = parse(f"model House {quoted(decoy)} extends Base(note = {quoted(decoy)}); end House;")
    assert contents.classes == {"House": "model"}
    assert "Other" not in contents.foreign_names
