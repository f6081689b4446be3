"""Equations that are wrong or cannot be followed never run: the FMU does, and says why."""

import json
import random
import re
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import cosim
from cosim.base.errors import ModelWarning
from cosim.build.sorted_equations import EQUATIONS
from cosim.plants import list_plants

TRAPS = Path(__file__).parents[1] / "engine" / "Traps.mo"
TOKEN = re.compile(r'"[^"]*"|[\w.$]+|\S')


def changed(fmu, target, change):
    with zipfile.ZipFile(fmu) as original, zipfile.ZipFile(target, "w") as copy:
        for name in original.namelist():
            if name != EQUATIONS:
                copy.writestr(name, original.read(name))
        if (kept := change(json.loads(original.read(EQUATIONS)))) is not None:
            copy.writestr(EQUATIONS, json.dumps(kept))
    return target


def day(fmu, **options):
    with cosim.load(fmu, step=5, **options) as plant:
        plant.reset()
        return plant.backend, plant.run(np.linspace(20, 40, 8)[:, None])


@pytest.mark.parametrize("plant", list_plants())
def test_the_bundled_plants_run_on_their_equations(plant):
    with cosim.load(plant, step=60, fidelity="low") as loaded:
        assert loaded.backend == "equations"


def test_a_mismatch_falls_back_loudly(built, tmp_path):
    def spoil(kept):
        return json.loads(json.dumps(kept).replace("lost := loss *", "lost := 1.0001 * loss *"))

    fmu = changed(built("Heater"), tmp_path / "Spoiled.fmu", spoil)
    with pytest.warns(ModelWarning, match=r"runs as an FMU.*give lost = \S+ where the FMU gives"):
        backend, outputs = day(fmu)
    assert backend == "native"
    assert outputs == pytest.approx(day(built("Heater"))[1])
    with pytest.raises(cosim.InputError, match="cannot run on the backend 'equations'"):
        day(fmu, backend="equations")


def test_an_fmu_without_equations_runs_as_it_is(built, tmp_path):
    assert day(changed(built("Heater"), tmp_path / "Bare.fmu", lambda _: None))[0] == "native"


@pytest.mark.parametrize(("name", "reason"), [("Clocks", "a synchronous clock"), ("External", "the external object")])
def test_inspect_names_the_construct(name, reason):
    command = [sys.executable, "-m", "cosim", "inspect", TRAPS, "--model", name]
    assert f"native, since it has {reason}" in " ".join(subprocess.check_output(command, text=True).split())


def mutated(text, draw):
    tokens = TOKEN.findall(text)
    place, other = draw.randrange(len(tokens)), draw.choice([*tokens, "1e9", "(", "-", ":", "end", "{}"])
    tokens[place : place + 1] = draw.choice([[], [other], [tokens[place], other]])
    return " ".join(tokens).replace(": =", ":=")


def test_mutated_equations_give_right_kernels_or_a_fallback(built, tmp_path, monkeypatch):
    expected = day(built("Heater"))[1]
    for seed in range(25):

        def mutate(kept, draw=random.Random(seed)):  # noqa: B008
            equation = draw.choice(kept["equations"])
            equation["text"] = mutated(equation["text"], draw)
            return kept

        with warnings.catch_warnings(action="ignore"):
            assert day(changed(built("Heater"), tmp_path / f"{seed}.fmu", mutate))[1] == pytest.approx(expected)


def test_mutated_functions_never_crash_the_compiler(built):
    from cosim.equations.graph import UnsupportedError
    from cosim.equations.stages import Stages
    from cosim.equations.tracing import Model

    with zipfile.ZipFile(built("Constructs")) as archive:
        kept, refusals = json.loads(archive.read(EQUATIONS)), 0
    kept["equations"] = [equation for equation in kept["equations"] if "unknowns" not in equation]
    for seed in range(200):
        name = (draw := random.Random(seed)).choice(sorted(kept["functions"]))
        functions = kept["functions"] | {name: mutated(kept["functions"][name], draw)}
        try:
            Stages(Model(kept | {"functions": functions}, ["u"]), kept["negated"])
        except UnsupportedError:
            refusals += 1
    assert 100 < refusals < 200
