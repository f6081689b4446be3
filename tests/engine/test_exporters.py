"""The habits of other tools' FMUs need no option."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from engine.exporters import probe, tiny
from scipy.linalg import expm

import cosim
from cosim.base.errors import ModelWarning
from cosim.fmi.messages import Log
from cosim.isolation.heartbeats import board


def true_room(seconds, heating):
    rates = np.array([[-0.1, 0.1, 4 * heating], [5e-5, -1e-4, 278.15 / 2e4], [0, 0, 0]])
    return (expm(rates * seconds) @ [293.15, 293.15, 1])[1]


def last(fmu, output, steps, inputs=(), **options):
    with cosim.load(fmu, step=900, outputs=[output], **options) as plant:
        plant.reset()
        return plant.run(np.tile(inputs or np.zeros(len(plant.inputs)), (steps, 1)))[-1, :, 0]


def test_an_error_at_a_trial_point_is_followed_by_a_nearer_point(tmp_path):
    assert last(tiny(tmp_path, "RANGE"), "room", 96, [0.5]) == pytest.approx(true_room(86400, 0.5), abs=1e-3)


def test_an_error_on_the_true_path_is_still_a_failure(tmp_path):
    with pytest.raises(cosim.SimulationError, match="Error while computing derivatives"), pytest.warns(ModelWarning):
        last(tiny(tmp_path, "RANGE"), "room", 4, [5])


@pytest.mark.parametrize("habit", ["STRTOK", "RANDOM", "STATIC", "CARRIED"])
def test_lanes_and_episodes_share_no_state(tmp_path, habit):
    alone = last(fmu := tiny(tmp_path, habit), "room", 1)[0]
    with cosim.load(fmu, 4, step=900, threads=2) as plant:
        for _ in range(2):
            plant.reset()
            assert plant.step([0])[:, 0].tolist() == [alone] * 4


@pytest.mark.parametrize(("habit", "copies"), [("PLAIN", 1), ("STATIC", 300)])
def test_many_lanes_get_copies_only_if_a_trial_shows_statics(tmp_path, habit, copies):
    with cosim.load(tiny(tmp_path, habit), 300, step=900, threads=1) as plant:
        assert (plant.reset() == 293.15).all()
        assert len(plant.component.hosts.libraries) == copies


def test_an_fmu_that_starts_only_at_zero_gets_a_clock_of_its_own(tmp_path):
    with cosim.load(tiny(tmp_path, "ZERO"), 2, step=900, start=[0, 86400]) as plant:
        with pytest.warns(ModelWarning, match="time 0 only"):
            plant.reset()
        assert plant.step([1])[:, 0] == pytest.approx(true_room(900, 1), abs=1e-3)
        assert plant.time.tolist() == [900, 87300]


def test_files_that_instances_leave_open_are_closed(tmp_path):
    with cosim.load(tiny(tmp_path, "LEAK"), step=900) as plant:
        plant.reset()
        before = len(list(Path("/proc/self/fd").iterdir()))
        for _ in range(50):
            plant.reset()
        assert len(list(Path("/proc/self/fd").iterdir())) <= before


def test_a_forked_child_leaves_its_parents_fmu(tmp_path):
    script = """import os, sys, cosim
for isolate in (False, True):
    plant = cosim.load(sys.argv[1], 2, step=900, isolate=isolate)
    plant.reset()
    if os.fork() == 0:
        sys.exit(0)
    os.wait()
    print(plant.reset()[0, 0])"""
    line = [sys.executable, "-u", "-c", script, tiny(tmp_path, "STATIC")]
    assert subprocess.run(line, capture_output=True, text=True, check=True, timeout=60).stdout == "293.15\n" * 2


def test_threads_that_share_a_plant_take_turns(tmp_path):
    with cosim.load(tiny(tmp_path, "PLAIN"), 4, step=60) as plant, ThreadPoolExecutor(2) as pool:
        plant.reset()
        rooms = sorted(pool.map(lambda _: plant.step([1])[0, 0], range(400)))
    np.testing.assert_allclose(rooms[::40], [true_room(60 * step, 1) for step in range(1, 400, 40)], atol=1e-2)


@pytest.mark.parametrize(("slope", "used"), [(1, True), (3, False)])
def test_directional_derivatives_are_used_only_if_they_are_right(tmp_path, slope, used):
    heatings = np.tile([[0.5], [0.5000001]], (48, 1))
    with cosim.load(tiny(tmp_path, f"SLOPE={slope}"), step=900, outputs=["room", "asked"]) as plant:
        plant.reset()
        room, asked = plant.run(heatings)[-1, 0]
        assert asked == 2 * (plant.statistics["jacobians"][0] if used else 1)
        assert plant.statistics["jacobians"][0] > 1
    assert room == pytest.approx(true_room(86400, 0.5), abs=1e-3)


def test_dependencies_that_are_declared_wrongly_cost_no_accuracy(tmp_path):
    fmu = tiny(tmp_path, "PLAIN", follows='dependencies="1"')
    assert last(fmu, "room", 96, [0.5]) == pytest.approx(true_room(86400, 0.5), abs=1e-3)


@pytest.mark.parametrize(("token", "version"), [("now", 2), ("clock", 3)])
def test_a_tick_at_the_start_is_followed_by_the_others(tmp_path, token, version):
    assert last(probe(tmp_path, token, version), "ticks", 4) == 7


def test_a_clock_with_no_period_is_refused(tmp_path):
    with pytest.raises(cosim.InputError, match="input clock 'sampler'"):
        cosim.load(probe(tmp_path, "clock", 3, 'intervalVariability="triggered"'), step=900)


def test_a_whole_number_that_would_wrap_is_refused(tmp_path):
    with pytest.raises(cosim.InputError, match=r"'count' .* is 3000000000 at t = 0 s"), pytest.warns(ModelWarning):
        last(probe(tmp_path, "plain", 2), "x", 1, [3e9])


def test_instances_have_their_own_names_and_are_terminated_before_they_are_freed(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBE_LOG", os.fspath(tmp_path / "calls"))
    last(probe(tmp_path, "plain", 2), "x", 1, lanes=2)
    calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
    for name in ("Probe_0", "Probe_1"):
        assert [call for call, own in calls if own == name] == ["Instantiate", "Terminate", "FreeInstance"]


def test_an_fmi_3_model_is_asked_to_say_why_it_failed(tmp_path):
    with pytest.raises(cosim.SimulationError, match="the coil is frozen"):
        last(probe(tmp_path, "boom", 3), "x", 4)


@pytest.mark.parametrize("version", [2, 3])
def test_a_models_warning_is_given_once_for_all_lanes_and_steps(tmp_path, version):
    with pytest.warns(ModelWarning, match="the coil is frozen") as caught:
        last(probe(tmp_path, "warn", version), "x", 40, lanes=3)
    assert len(caught) == 1
    assert 1000 <= caught[0].message.time <= 1800


def test_an_input_past_its_limits_is_reported_once_with_its_first_time(tmp_path):
    heatings = np.ones((40, 2, 1))
    heatings[7:, 0], heatings[3:, 1] = 1.2, 1.1
    with cosim.load(tiny(tmp_path, "PLAIN"), 2, step=900) as plant, pytest.warns(ModelWarning) as caught:
        plant.reset()
        plant.run(heatings)
    assert [str(warning.message) for warning in caught] == [
        "Model.fmu, first at t = 2700 s: its input 'heating' is 1.1, outside its limits of 0 to 1."
    ]


def test_a_log_in_xml_gives_one_plain_warning_for_each_message():
    heard = []
    log = Log(heard.append)
    for line in (
        '<ModelicaMessage category="warning"><value name="msg">"... loading ""a"" from ""b"""</value>',
        '<AssertionError category="warning"><value name="msg">"p &lt; 0 in ""Water""&##10;"</value></AssertionError>',
        '<Chattering category="warning">',
        '<value name="t">12</value>',
        "</Chattering>",
        "x < 0 and y > 1",
    ):
        log.add(line.encode(), is_warning=True)
    assert heard == ["p < 0 in 'Water'", "Chattering", "x < 0 and y > 1"]


def test_a_heartbeat_that_is_taken_again_names_a_lane_that_every_plant_has():
    first = board().take()
    first["lane"], first["taken"] = 2, False
    again = board().take()
    again["taken"] = False
    assert again["lane"] == 0


def test_a_model_that_cannot_start_at_rest_says_how_to_start_it(tmp_path):
    source = tmp_path / "Coil.mo"
    source.write_text("""model Coil
      function rise input Real m; output Real y; algorithm y := 2 / m; annotation(Inline = false); end rise;
      input Real pump; output Real heating = rise(pump);
    end Coil;""")
    with cosim.load(source, step=60) as plant:
        with pytest.raises(cosim.SimulationError, match="cannot start at rest"):
            plant.reset(inputs=[0])
        assert plant.reset(inputs=[0.5]) == 4
