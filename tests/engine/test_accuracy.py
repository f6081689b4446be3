"""The solvers against closed forms, and against SciPy on the FMU's own derivatives."""

import ctypes
import math

import numpy as np
import pytest
from fmpy import extract, read_model_description
from fmpy.fmi2 import FMU2Model
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import cosim
from cosim.models import resolve_model


def scipy_reference(fmu, folder, inputs, outputs, rows, step):
    description = read_model_description(fmu)
    references = {variable.name: variable.valueReference for variable in description.modelVariables}
    identifier = description.modelExchange.modelIdentifier
    model = FMU2Model(guid=description.guid, unzipDirectory=extract(fmu, folder), modelIdentifier=identifier)
    model.instantiate()
    model.setupExperiment(startTime=0)
    model.enterInitializationMode()
    model.exitInitializationMode()
    model.newDiscreteStates()
    model.enterContinuousTimeMode()
    states = np.zeros(description.numberOfContinuousStates)

    def pointer(array):
        return array.ctypes.data_as(ctypes.POINTER(ctypes.c_double))

    def slopes(_, states):
        result = np.zeros(len(states))
        model.setContinuousStates(pointer(np.ascontiguousarray(states)), len(states))
        model.getDerivatives(pointer(result), len(states))
        return result

    model.getContinuousStates(pointer(states), len(states))
    results = []
    for row in rows:
        model.setReal([references[name] for name in inputs], row)
        states = solve_ivp(slopes, (0, step), states, "LSODA", rtol=1e-10, atol=1e-10).y[:, -1]
        slopes(0, states)
        model.completedIntegratorStep()
        results.append(model.getReal([references[name] for name in outputs]))
    return np.array(results)


def assert_matches_scipy(fmu, folder, step, low, high, outputs=None):
    with cosim.load(fmu, step=step, outputs=outputs) as plant:
        rows = np.random.default_rng(1).uniform(low, high, (40, len(plant.inputs)))
        plant.reset()
        ours = plant.run(rows)[:, 0]
        reference = scipy_reference(fmu, folder, plant.inputs, plant.outputs, rows, step)
    np.testing.assert_allclose(ours, reference, rtol=5e-5, atol=1e-3)


@pytest.mark.parametrize("step", [10, 1800])
@pytest.mark.parametrize(
    ("name", "low", "high", "outputs"),
    [("Zones", 0, 1, None), ("Stiff", 0.05, 1, None), ("Allocating", 0, 2, ["level", "root"])],
)
def test_agrees_with_a_tight_reference(case, tmp_path, step, name, low, high, outputs):
    assert_matches_scipy(case(name), tmp_path, step, low, high, outputs)


@pytest.fixture(scope="module")
def probe(shared_data):
    return lambda name: resolve_model(shared_data.parent / "probes" / "Probes.mo", model_name=f"Probes.{name}").path


@pytest.mark.parametrize("step", [10, 1800])
@pytest.mark.parametrize("name", ["FiveZones", "Pooled"])
def test_the_public_probes_agree_too(probe, tmp_path, name, step):
    assert_matches_scipy(probe(name), tmp_path, step, 0, 1)


@pytest.mark.parametrize("step", [10, 1800])
def test_the_public_thermostat_keeps_its_band(probe, step):
    with cosim.load(probe("Thermostat"), step=step, outputs=["T", "E"]) as plant:
        plant.reset()
        temperature, energy = plant.run(np.zeros((86400 // step, 1)))[:, 0].T
    assert 19.5 - 1e-4 < temperature.min() < temperature.max() < 20.5 + 1e-4
    assert energy[-1] == pytest.approx(95.865, abs=0.01)


@given(step=st.floats(5, 4000), outdoor=st.floats(-5, 5))
def test_hysteresis_follows_its_closed_form_at_any_step(case, step, outdoor):
    steps = math.ceil(4000 / step)
    with cosim.load(case("Switching"), step=step, outputs=["room", "hours_on"]) as plant:
        plant.reset()
        room, hours = plant.run(np.full((steps, 1), outdoor))[:, 0].T
    off = 4000 * math.log((20.6 - outdoor) / (20 - outdoor))
    on = 4000 * math.log((outdoor + 45 - 20) / (outdoor + 45 - 20.6))
    cycles, rest = divmod(step * steps, on + off)
    assert 20 - 1e-4 < room.min() <= room.max() < 20.6 + 1e-4
    assert hours[-1] * 3600 == pytest.approx(cycles * on + max(rest - off, 0), abs=0.5)


@pytest.mark.parametrize("step", [0.5, 7, 10, 30])
def test_time_and_state_events_happen_at_their_own_times(events, step):
    with cosim.load(events, step=step) as plant:
        plant.reset()
        last = dict(zip(plant.outputs, plant.run(np.full((round(210 / step), 1), 0.25))[-1, 0], strict=True))
    assert (last["ticks"], last["tick_time"]) == (30, 210)
    assert last["crossing_time"] == pytest.approx(3 / 0.25, abs=1e-4)
    assert last["saw"] == pytest.approx(210 % 4.25, abs=1e-3)


def test_a_changed_input_fires_its_event_at_once(events):
    with cosim.load(events, step=2, outputs=["rises", "rise_time"]) as plant:
        plant.reset()
        assert plant.run([[0], [1], [1], [0], [1]])[:, 0].tolist() == [[0, -1], [1, 2], [1, 2], [1, 2], [2, 8]]


def test_a_late_start_gives_the_right_first_output(events):
    with cosim.load(events, 2, step=1, start=[0, 86400], outputs=["clock"]) as plant:
        assert plant.reset()[:, 0].tolist() == [0, 86400]
        assert plant.step([0])[:, 0].tolist() == plant.time.tolist() == [1, 86401]
