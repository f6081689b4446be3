"""What OpenModelica's FMUs hide from a solver, or die of."""

import ctypes
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest

import cosim
from benchmarks.drawn_models import ALLOWED, errors
from benchmarks.model_parts import PARTS
from cosim.base.errors import ModelWarning
from cosim.build.toolchain import compiler_version, require_compiler
from cosim.fmi.openmodelica import LAYOUTS
from cosim.native.runtime import DATA, MODEL_DATA, THREAD_DATA

TRAPS = Path(__file__).with_name("Traps.mo")


@pytest.fixture(params=["auto", "native"])
def run(request):
    def play(name, outputs, stop, step=900, inputs=None, lanes=1, **options):
        options |= {"model_name": name, "step": step, "outputs": outputs, "backend": request.param}
        with cosim.load(TRAPS, lanes, **options) as plant:
            plant.reset()
            return plant.run(np.zeros((stop // step, len(plant.inputs))) if inputs is None else inputs)

    return play


def test_a_window_of_two_relations_is_found_wherever_it_lies(run):
    on = np.random.default_rng(0).uniform(10000, 70000, 200).round(-1)
    last = run("Inner", ["window.E", "band.E"], 86400, lanes=200, parameters={"on": on})[-1]
    np.testing.assert_allclose(last[:, 0], 900_000, rtol=1e-9)
    np.testing.assert_allclose(last[:, 1], 200_000, rtol=1e-6)


def test_the_limits_of_a_linear_system_of_parameters_are_not_read():
    """Whether that read crashes depends on what lies beyond the array, so this looks at the code."""
    with cosim.load(TRAPS, model_name="Shares", step=1, backend="native") as plant:
        plant.reset()
        assert plant.run(np.zeros((1, 0))).item() == pytest.approx(321)
        binary = plant.component.hosts.libraries[0].binary
        names = binary.symbols(rb"initializeStaticLSData\d+")
        assert {ctypes.string_at(getattr(binary.dll, name), 1) for name in names} == {b"\xc3"}


def test_a_signal_at_exactly_zero_is_not_above_it(run):
    assert run("Inner", ["setback.setpoint"], 43200, 3600)[:, 0, 0].tolist() == [21] * 6 + [15] * 6


@pytest.mark.parametrize("start", [0, 200 * 86400])
def test_a_dead_time_passes_a_pulse_whole(run, start):
    areas = run("Inner", ["pipe.E"], 7200, inputs=np.eye(8)[:, [1]], start=start)[:, 0, 0]
    np.testing.assert_allclose(areas, [0, 0, 800, 900, 900, 900, 900, 900], atol=1e-3)


@pytest.mark.parametrize("step", [100, 900, 3600])
def test_a_dead_time_passes_a_wave_whole(run, step):
    times = step * np.arange(1, 36000 // step + 1)
    expected = np.sin(math.tau * np.maximum(times - 450, 0) / 3600)
    np.testing.assert_allclose(run("Wave", ["y"], 36000, step)[:, 0, 0], expected, atol=3e-5)


@pytest.mark.parametrize(("width", "max_step"), [(800, None), (20, "20s")])
def test_a_pulse_with_no_event_is_seen_if_the_longest_step_allows(run, width, max_step):
    parameters = {"centre": np.linspace(36000, 36900, 19), "width": width}
    last = run("Pulse", ["E"], 43200, lanes=19, parameters=parameters, max_step=max_step)[-1]
    np.testing.assert_allclose(last, 500 * width, rtol=1e-3)


@pytest.mark.parametrize("step", [900, 86400])
def test_events_on_a_variable_that_no_derivative_needs_are_counted(run, step):
    assert run("Unneeded", ["alarms"], 86400, step)[-1] == 72


def test_clocks_tick_between_samples_and_text_survives(run):
    assert run("Clocks", ["clocked.n", "samples", "text.y"], 3600)[-1, 0].tolist() == [7, 8, 1]
    assert run("Clocks", ["clocked.n"], 3600, start=86400)[-1] == 7


@pytest.mark.parametrize(("name", "error"), [("Trace", 1e-13), ("Faint", 5e-12)])
def test_a_tiny_state_is_resolved_by_the_models_tolerance_or_its_start(run, name, error):
    assert run(name, ["c"], 3600)[-1] == pytest.approx(1e-8 * math.exp(-6), abs=error)


def test_an_assertion_within_a_nonlinear_system_is_survived(run):
    assert run("TrialStep", ["T"], 3600)[-1] == pytest.approx(349.227, abs=1e-3)


def test_errors_of_c_code_at_trial_points_are_survived_and_the_models_warning_is_given(run):
    inputs = np.array([[0.2], [1], [0], [1]])
    with pytest.warns(ModelWarning, match="Traps.mo:.*not valid past one half") as caught:
        np.testing.assert_allclose(run("Rough", ["x"], 3600, inputs=inputs)[:, 0], inputs, atol=1e-5)
    assert len(caught) == 1
    assert 900 <= caught[0].message.time <= 1800


def test_an_error_of_c_code_on_the_true_path_is_reported(run):
    with pytest.raises(cosim.SimulationError, match="Beyond the table"), pytest.warns(ModelWarning):
        run("Rough", ["x"], 900, inputs=[[2]])


def test_lanes_do_not_share_the_statics_of_external_code(run):
    assert run("External", ["alive"], 900, lanes=4, threads=1)[-1, :, 0].tolist() == [1] * 4


def test_settling_start_values_constructs_an_external_object_once(tmp_path):
    plants = [
        f'plants.{name} = {{ model = "{TRAPS}", model_name = "External", inputs = {{ u = "{other}.x" }} }}'
        for name, other in ("pq", "qp")
    ]
    time = 'time = { step = "15min", episode = "1h", train = [["0d", "10d"]], test = [["10d", "11d"]] }'
    task = 'task.observations = ["p.alive", "q.alive"]'
    (tmp_path / "pair.toml").write_text("\n".join(["format = 1", time, *plants, task]))
    env = cosim.make_lanes(tmp_path / "pair.toml", 1)
    assert [env.reset()[0].tolist() for _ in range(5)] == [[[1, 1]]] * 5
    env.close()


@pytest.mark.parametrize("seed", range(4))
def test_drawn_models_give_their_closed_forms(seed):
    found = errors(seed, PARTS[seed % 2 :: 2])
    assert {place: error for place, error in found.items() if not error <= ALLOWED} == {}


def test_what_we_know_of_the_runtimes_memory_is_what_its_headers_say(tmp_path):
    runtime, counts = LAYOUTS[tuple(map(int, compiler_version().split(".")[:2]))]
    own = "solveContinuous relations storedRelations intvlTimers delayStructure extObjs"
    functions = "functionAlgebraics function_storeDelayed function_updateRelations"
    counted = "States VariablesString ZeroCrossings Relations DelayExpressions SpatialDistributions ExtObjs StateSets"
    places = [f"offsetof(SIMULATION_INFO, {name})" for name in own.split()]
    places += [f"offsetof(struct OpenModelicaGeneratedFunctionCallbacks, {name})" for name in functions.split()]
    places += ["sizeof(modelica_boolean)", *(f"offsetof(MODEL_DATA, n{name})" for name in counted.split())]
    places += ["offsetof(ModelInstance, fmuData)", "offsetof(ModelInstance, threadData)", "offsetof(DATA, modelData)"]
    values = [*runtime[0].tolist(), *counts.values(), DATA, THREAD_DATA, MODEL_DATA]
    lines = [f'#include "{name}.h"' for name in ("openmodelica_func", "fmi2Functions", "fmu2_model_interface")]
    lines += [f'_Static_assert({place} == {value}, "{place}");' for place, value in zip(places, values, strict=True)]
    (tmp_path / "layout.c").write_text("\n".join(lines))
    tools = require_compiler().parent
    headers = [f"-I{tools.parent}/include/omc/{folder}" for folder in ("c", "c/fmi", "c/fmi-export")]
    line = [next(tools.glob("*-conda-*-gcc"), "cc"), "-fsyntax-only", "-DOMC_MINIMAL_RUNTIME", "-DOMC_FMI_RUNTIME"]
    compiled = subprocess.run([*line, *headers, tmp_path / "layout.c"], capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
