"""Fitting, stepping and storing, on a plant whose equations are known."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from cosim.base.errors import InputError
from cosim.base.ports import Port
from cosim.learned.component import LearnedPlant
from cosim.learned.fitting import fit
from cosim.learned.model import load_model
from cosim.learned.transitions import Episode, Signals, Transitions, signals_of
from cosim.master.component import Component
from cosim.master.network import Network, Node
from cosim.master.system import System

OUTPUTS = [Port("level"), Port("spill", low=0), Port("used", "kW.h"), Port("size")]
SIGNALS = Signals([Port("drive"), Port("rain")], OUTPUTS, states=["level"], counters=["used"])


def tank(inputs, start=0.0):
    rows = [[0.0, 0.0, 0.0, 7.0]]
    for drive, rain in inputs:
        level = 0.8 * rows[-1][0] + 0.2 * (drive + rain)
        rows.append([level, max(drive - 0.5, 0), rows[-1][2] + drive**2, 7.0])
    return Episode(inputs, np.array(rows), start)


def inputs_of(seed, steps=60):
    return np.random.default_rng(seed).random((steps, 2))


def system_of(model):
    network = Network([Node("tank", LearnedPlant(model))], [Port("drive"), Port("rain")])
    return closing(System(network, network.outputs["tank"], 1, 60.0))


def run(model, inputs, **reset):
    with system_of(model) as system:
        system.reset(**reset)
        return system.run(len(inputs), inputs[:, None])[:, 0]


@pytest.fixture(scope="module")
def model():
    return fit(Transitions(SIGNALS, 60.0, [tank(inputs_of(seed)) for seed in range(20)]), hidden=16, updates=2000)


@pytest.fixture(scope="module")
def replay():
    # The rain was not logged, so only a replay can show what it did.
    episode = tank(inputs_of(0, 600), start=6000.0)
    log = Episode(episode.inputs * [1, np.nan], episode.outputs, episode.start)
    return fit(Transitions(SIGNALS, 60.0, [log]), hidden=8, updates=1000, actions=["drive"])


def test_an_output_of_whole_numbers_is_rounded(model):
    outputs = [replace(OUTPUTS[0], discrete=True), *OUTPUTS[1:]]
    whole = replace(model, signals=replace(SIGNALS, outputs=outputs))
    assert run(whole, inputs_of(0))[:, 0].tolist() == run(model, inputs_of(0))[:, 0].round().tolist()


def test_an_energy_in_any_unit_is_a_counter():
    plant = Component()
    plant.outputs = [Port(unit, unit) for unit in ("GJ", "kBtu", "kW.h", "N.m", "W", "")]
    assert signals_of(plant).counters == ["GJ", "kBtu", "kW.h"]


@given(st.integers(100, 10_000))
def test_a_model_follows_the_equations_on_new_inputs(model, seed):
    inputs = inputs_of(seed)
    outputs, truth = run(model, inputs), tank(inputs).outputs[1:]
    assert outputs[:, :2] == pytest.approx(truth[:, :2], abs=0.04)
    assert outputs[-1, 2] == pytest.approx(truth[-1, 2], rel=0.02)
    assert (np.diff(outputs[:, 2]) >= 0).all()
    assert (outputs[:, 3] == 7).all()
    assert (outputs[inputs[:, 0] < 0.4, 1] == 0).mean() > 0.7


def test_the_compiled_model_is_the_fitted_one(model):
    """One error comes from scikit-learn and the other from the kernel. They agree where no state is fed back."""
    errors = model.errors["used"]
    assert errors["free_run"] == pytest.approx(errors["one_step"], rel=0.02)
    assert 0 < errors["free_run"] < 0.05 * errors["spread"]


def test_noise_is_neither_learnt_nor_reported_as_learnt():
    random = np.random.default_rng(0)
    noise = [Episode(inputs_of(seed, 10), random.random((11, 4))) for seed in range(10)]
    errors = fit(Transitions(SIGNALS, 60.0, noise), updates=800).errors["spill"]
    assert 0.8 * errors["spread"] < errors["one_step"] < 1.2 * errors["spread"]


def test_states_can_be_read_given_and_moved(model):
    inputs = inputs_of(1, 20)[:, None]
    with system_of(model) as system:
        plant = system.network.nodes["tank"].component
        system.reset()
        system.run(10, inputs[:10])
        states, later = system.read_states("tank"), system.run(10, inputs[10:])[..., :2]
        plant.move_states(states)
        assert np.array_equal(system.run(10, inputs[10:])[..., :2], later)
        system.reset(states={f"tank.{name}": value for name, value in zip(plant.state_names, states[0], strict=True)})
        assert np.array_equal(system.run(10, inputs[10:])[..., :2], later)


def test_a_replay_gives_the_log_back_and_predicts_a_change(replay):
    logged = inputs_of(0, 600)
    assert run(replay, logged * [1, 0], start=6000.0) == pytest.approx(tank(logged).outputs[1:], abs=1e-4)
    changed = logged * [0.5, 1]
    assert run(replay, changed, start=6000.0)[:, 0] == pytest.approx(tank(changed).outputs[1:, 0], abs=0.08)


@pytest.mark.parametrize("start", [0.0, 6000.0 + 595 * 60])
def test_a_replay_refuses_times_outside_its_log(replay, start):
    with pytest.raises(InputError, match="outside them"):
        run(replay, inputs_of(0, 10), start=start)


def test_a_saved_model_steps_alike(model, tmp_path):
    model.save(tmp_path)
    assert np.array_equal(run(load_model(tmp_path), inputs_of(1)), run(model, inputs_of(1)))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.json", "weights.safetensors"]


def test_damaged_and_later_models_are_refused(model, tmp_path):
    with pytest.raises(InputError, match="not a learned model"):
        load_model(tmp_path)
    model.save(tmp_path)
    arrays = dict(load_model(tmp_path).arrays)
    save_file(arrays | {"last": arrays["last"][1:]}, tmp_path / "weights.safetensors")
    with pytest.raises(InputError, match="'last' has the wrong shape"):
        load_model(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="later release"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("inputs", "message"), [(inputs_of(0, 10), "too few"), (np.ones((50, 2)), "No input ever moves")]
)
def test_data_that_teaches_nothing_is_refused(inputs, message):
    with pytest.raises(InputError, match=message):
        fit(Transitions(SIGNALS, 60.0, [tank(inputs)]))
