"""FMUs that misbehave, and commands that are interrupted. After each test, conftest looks for anything left behind."""

import os
import signal
import warnings

import numpy as np
import pandas as pd
import psutil
import pytest
from own_models.fmus import KINDS

import cosim
from cosim.base.errors import ModelWarning

CAUSES = {
    "segfault": "Segmentation fault",
    "abort": "Aborted",
    "exit": "ended the process with status 0",
    "hang": "it hung",
    "terminate": "terminate",
    "fatal": "(?s)returned Fatal.*the boiler burst",
    "error": "(?s)returned Error.*the boiler burst",
}
SCENARIO = """
format = 1
time = { step = 900, episode = "2h", train = [["1d", "2d"]], test = [["0h", "2h"]] }
plants.room = { model = "Room.fmu", inputs = { outdoor_temperature = 5, boost = 0, enabled = 1, mode = 1 } }
task = { actions = ["heat"], observations = ["T"] }
measures.cold = { kind = "discomfort", signal = "T", lower = 20 }
controllers.off.components.heat = { kind = "linear", signal = 0 }
sweep = { "plants.room.parameters.fault_time" = [5000, 1e9] }
"""
SENSOR = """
import warnings
from cosim.base.errors import ModelWarning

class Sensor:
    inputs, outputs = (), ("",)

    def step(self, time, inputs):
        warnings.warn(ModelWarning("Sensor", "drift", "it drifts"))
        return 0.0
"""


@pytest.mark.parametrize(("version", "interface"), KINDS)
@pytest.mark.parametrize("fault", ["terminate", "error", "fatal"])
def test_a_failure_names_its_lane_and_time_and_reset_mends_it(room, fault, version, interface):
    fmu, times = room(fault, version, interface), {"fault_time": [1e9, 5000, 1e9]}
    with cosim.load(fmu, 3, step=900, inputs=[], outputs=["ticks"], threads=3) as plant:
        plant.reset(parameters=times)
        with pytest.raises(cosim.SimulationError, match=CAUSES[fault]) as caught:
            plant.run(np.zeros((10, 0)))
        assert (caught.value.model, caught.value.lane) == ("Room.fmu", 1)
        assert 4500 <= caught.value.time <= 5400
        plant.reset()
        assert plant.run(np.zeros((4, 0)))[-1, :, 0].tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("fault", "version", "interface"), [("segfault", 2, "me"), ("abort", 3, "me"), ("exit", 3, "cs"), ("hang", 2, "cs")]
)
def test_an_isolated_crash_names_its_lane_among_busy_threads(room, monkeypatch, fault, version, interface):
    monkeypatch.setenv("COSIM_PATIENCE", "2s" if fault == "hang" else "60s")
    fmu, times = room(f"slow {fault}", version, interface), {"fault_time": [1e9, 1e9, 1e9, 5000]}
    with cosim.load(fmu, 4, step=900, inputs=[], parameters=times, threads=2, isolate=True) as plant:
        plant.reset()
        with pytest.raises(cosim.SimulationError, match=CAUSES[fault]) as caught:
            plant.run(np.zeros((8, 0)))
        assert (caught.value.model, caught.value.lane) == ("Room.fmu", 3)
        assert 4500 <= caught.value.time <= 5000
        with pytest.raises(cosim.InputError, match=r"Call reset\(\)"):
            plant.step()


def test_a_worker_killed_between_steps_is_reported_and_reset_mends_it(room):
    def kill_worker():
        (worker,) = [child for child in psutil.Process().children() if "cosim.isolation.child" in child.cmdline()]
        worker.kill()
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)

    with cosim.load(room(), 2, step=900, inputs=[], isolate=True) as plant:
        for go_on in (plant.step, lambda: plant.reset(lanes=[1])):
            plant.reset()
            kill_worker()
            with pytest.raises(cosim.SimulationError, match="killed between two steps"):
                go_on()


def test_an_isolated_model_warns_in_the_caller(room, tmp_path):
    room()
    (tmp_path / "sensor.py").write_text(SENSOR)
    (tmp_path / "room.toml").write_text(SCENARIO)
    changes = {"components.sensor": {"kind": "sensor:Sensor"}, "task.observations": ["sensor"]}
    with cosim.make("room.toml", split="test", changes=changes, isolate=True) as env:
        with pytest.warns(ModelWarning, match="Sensor: it drifts"):
            env.reset(seed=0)
        with warnings.catch_warnings(action="error"), pytest.raises(ModelWarning):
            env.step([1, 0])
        with pytest.warns(ModelWarning):
            env.step([1, 0])


def test_a_crash_while_loading_names_the_fmu(room):
    with pytest.raises(cosim.SimulationError, match=r"Room.fmu failed in lane 0: it crashed"):
        cosim.load(room("stillborn"), step=900, isolate=True)


def test_an_isolated_environment_goes_on_after_a_crash(room, tmp_path):
    room("segfault spawn")
    (tmp_path / "room.toml").write_text(SCENARIO)
    with cosim.make("room.toml", split="test", isolate=True) as env:
        env.reset(seed=0)
        first, *_ = [env.step([1, 0])[0] for _ in range(5)]
        with pytest.raises(cosim.SimulationError, match=r"Room.fmu failed in lane 0 at t = 4980 s: it crashed"):
            env.step([1, 0])
        env.reset(seed=0)
        assert env.step([1, 0])[0].tolist() == first.tolist()


@pytest.mark.parametrize("fault", ["segfault", "hang", "terminate"])
def test_simulate_keeps_the_rows_before_a_fault(room, command, monkeypatch, tmp_path, fault):
    monkeypatch.setenv("COSIM_PATIENCE", "2s" if fault == "hang" else "60s")
    monkeypatch.setattr("cosim.simulation.command.VALUES_AT_ONCE", 30)  # the fault comes in the second stretch
    (tmp_path / "out.csv").write_text("an earlier result")
    with pytest.raises(cosim.SimulationError, match=f"Room.fmu failed at t = 4500 s: .*{CAUSES[fault]}"):
        command("simulate", room(fault), "--stop", "1d", "--step", 900, "--out", "out.csv")
    kept = pd.read_csv("out.partial.csv")
    assert kept["time"].tolist() == list(range(0, 5000, 900))
    assert kept["T[1]"].to_numpy() == pytest.approx(10 + 10 * np.exp(-kept["time"] / 3600))
    assert (tmp_path / "out.csv").read_text() == "an earlier result"


def test_a_run_keeps_the_jobs_that_did_not_crash(room, launch, tmp_path):
    room("segfault")
    (tmp_path / "room.toml").write_text(SCENARIO)
    with launch("run", "room.toml", "--out", "run", "--workers", 1) as process:
        errors = process.communicate()[1]
    assert process.returncode == 1
    assert "Room.fmu failed in lane 0 at t = 4980 s: it crashed" in errors
    assert "Traceback" not in errors
    assert pd.read_csv("run/summary.csv")["plants.room.parameters.fault_time"].tolist() == [1e9]


def test_check_reports_a_crash(room, command):
    result = command("check", room("exit"), "--step", 900)
    assert result.exit_code == 1
    assert "FAILED  It runs: Room.fmu failed at t = 4500 s: it ended the process" in result.output


SIMULATE = ("simulate", "Room.fmu", "--stop", "1d", "--step", 900, "--out", "out.csv")


@pytest.mark.parametrize(
    ("arguments", "request_to_stop"),
    [
        (SIMULATE, signal.SIGINT),
        (("check", "Room.fmu"), signal.SIGTERM),
        ((*SIMULATE, "--backend", "pyfmi"), signal.SIGKILL),  # PyFMI hangs with the GIL held
        (("run", "room.toml", "--workers", 1), signal.SIGINT),
    ],
)
def test_a_command_that_is_stopped_leaves_nothing(room, launch, tmp_path, arguments, request_to_stop):
    room("hang spawn")
    (tmp_path / "room.toml").write_text(SCENARIO)
    with launch(*arguments) as process:
        assert "hanging\n" in iter(process.stdout.readline, "")
        process.send_signal(request_to_stop)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode != 0
    assert "Traceback" not in errors
    assert not list(tmp_path.glob("*out.csv*"))
