"""Before a run, each parameter of another tool's FMU is tried for its effect."""

import json
from pathlib import Path

import pytest
from own_models.fmus import only

from cosim.runs import idle_parameters
from cosim.scenario.loading import load_scenario

# The model never reads `idle`, nor `fault_time` while it has no fault.
CHANGES = only("heat", "T", "label_length") | {"idle": {"causality": "parameter", "variability": "fixed", "start": 1}}
SCENARIO = """
format = 1
time = { step = 900, episode = "2h", test = [["0h", "2h"]] }
plants.room = { model = "Room.fmu", parameters = { tau = 1800, idle = 2, fault_time = 5000, label = "attic" } }
task = { actions = ["heat"], observations = ["T"] }
measures.cold = { kind = "discomfort", signal = "T", lower = 20 }
controllers.off.components.heat = { kind = "linear", signal = 0 }
"""


@pytest.fixture(autouse=True)
def scenario(room):
    room(changes=CHANGES)
    Path("room.toml").write_text(SCENARIO)


def idle(**changes):
    scenario = load_scenario("room.toml", changes)
    found = idle_parameters.idle_among(scenario, [("room", name) for name in scenario.plants["room"].parameters])
    return [warning.subject for warning in found.values()]


def test_a_run_reports_the_parameter_that_moves_nothing_unless_it_is_the_default(command):
    sweep = '--set=sweep={"plants.room.parameters.idle" = [1, 2]}'
    errors = command("run", "room.toml", sweep, "--out", "run", "--workers", 1).stderr
    (line,) = [line for line in errors.splitlines() if "Warning" in line]
    assert line.startswith("Warning: Room.fmu: the parameter 'idle' moved no output in a trial of 7200 s")
    jobs = [json.loads(file.read_text()) for file in sorted(Path("run/jobs").iterdir())]
    assert [[warning["subject"] for warning in job["warnings"]] for job in jobs] == [[], ["parameter idle"]]


def test_a_system_that_only_a_controller_completes_is_tried_with_it():
    assert idle(task={}) == ["parameter idle"]


def test_a_parameter_without_which_the_model_fails_has_an_effect(room):
    room("error", changes=CHANGES)
    assert idle(**{"plants.room.parameters": {"fault_time": 1e9, "idle": 2}}) == ["parameter idle"]


def test_the_trials_are_bounded_and_say_what_they_left_out(monkeypatch):
    monkeypatch.setattr(idle_parameters, "MAX_TRIAL_STEPS", 402)
    year = {"step": 900, "episode": "1y", "test": [["0d", "1y"]]}
    long_list = {"tau": 1800, "idle": 2, "fault_time": 1, "label": "attic"}
    found = idle(time=year, **{"plants.room.parameters": long_list})
    assert sorted(found) == ["parameter fault_time", "parameter idle", "untried parameters"]
