"""Lanes are independent of each other, of threads and of the past; and bad input is refused."""

import gc
import tempfile
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosim

PARAMETERS = {"Zones": "envelope", "Stiff": None, "Switching": "rise", "Allocating": "rate"}


@pytest.mark.parametrize("name", PARAMETERS)
@settings(max_examples=5)
@given(seed=st.integers(0, 99), threads=st.integers(1, 3), lane=st.integers(0, 4))
def test_a_lane_equals_a_fresh_single_instance(case, name, seed, threads, lane):
    random = np.random.default_rng(seed)
    values = random.uniform(1, 1.2, 5) * {"envelope": 90, "rise": 45, "rate": 0.01, None: 0}[PARAMETERS[name]]
    parameters = {PARAMETERS[name]: values} if PARAMETERS[name] else {}
    starts = 3600.0 * random.integers(0, 100, 5)
    with cosim.load(case(name), 5, step=300, threads=threads, parameters=parameters, start=starts) as batch:
        earlier, inputs = random.uniform(0.1, 1, (2, 12, 5, len(batch.inputs)))
        batch.reset()
        batch.run(earlier)
        first = batch.reset(lanes=[lane])[lane]
        together = np.array([batch.step(row)[lane] for row in inputs])
    own = {key: value[lane] for key, value in parameters.items()}
    with cosim.load(case(name), step=300, parameters=own, start=starts[lane]) as alone:
        assert alone.reset()[0].tolist() == first.tolist()
        assert alone.run(inputs[:, lane])[:, 0].tolist() == together.tolist()


def test_resetting_one_lane_leaves_the_others(events):
    with cosim.load(events, 3, step=1, outputs=["area"]) as plant:
        plant.reset()
        plant.step([1])
        assert plant.reset(np.array([False, True, False]), parameters={"gain": 5})[:, 0] == pytest.approx([1, 0, 1])
        assert plant.step([1])[:, 0] == pytest.approx([2, 5, 2])
        plant.reset(1)
        assert plant.step([1])[:, 0] == pytest.approx([3, 1, 3])


def test_lanes_start_from_given_states(case):
    with cosim.load(case("Zones"), 2, step=900, outputs=["air"]) as plant:
        inputs = np.full((3, len(plant.inputs)), 0.5)
        plant.reset()
        plant.run(inputs)
        states, expected = plant.read_states(), plant.run(inputs)
        plant.reset(states=dict(zip(plant.states, states.T, strict=True)))
        np.testing.assert_allclose(plant.run(inputs), expected, atol=1e-3)
        assert (plant.reset() == 23).all()


def test_a_failure_names_the_fmu_lane_time_and_assertion(case, capfd):
    with cosim.load(case("Allocating"), 3, step=10) as plant:
        fresh = plant.reset(), plant.step([1])
        with pytest.raises(cosim.SimulationError, match=r"(?s)Allocating.* in lane 2 .*push is too hard") as caught:
            plant.step([1, 1, 50])
        assert 10 <= caught.value.time <= 20
        assert plant.failed.tolist() == [False, False, True]
        with pytest.raises(cosim.SimulationError):
            plant.step([1])
        np.testing.assert_array_equal((plant.reset(), plant.step([1])), fresh)
    assert capfd.readouterr().out == ""


def test_keep_going_turns_a_failed_lane_into_nan(case):
    with cosim.load(case("Allocating"), 2, step=10, keep_going=True) as plant:
        plant.reset()
        assert np.isnan(plant.step([50, 1])).all(axis=1).tolist() == [True, False]


def test_a_nan_input_is_refused_before_any_lane_moves(events):
    with cosim.load(events, 2, step=1) as plant:
        plant.reset()
        with pytest.raises(cosim.InputError, match="'u' is nan in lane 1"):
            plant.step([0, np.nan])
        assert plant.time.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": ["psuh"]}, "no input 'psuh'. Did you mean 'push'"),
        ({"outputs": ["Level"]}, "Did you mean 'level'"),
        ({"parameters": {"rte": 1}}, "Did you mean 'rate'"),
        ({"parameters": {"double_rate": 1}}, "calculated from other parameters"),
        ({"parameters": {"push": 1}}, "it is an input"),
        ({"parameters": {"rate": [1, 2, 3]}}, "one per lane"),
        ({"parameters": {"rate": np.nan}}, "must be finite"),
        ({"inputs": ["push", "push"]}, "listed twice"),
        ({"step": 0}, "longer than zero"),
        ({"lanes": 0}, "number of lanes"),
        ({"tolerance": 0}, "tolerance must lie"),
    ],
)
def test_bad_options_are_refused_by_name(case, options, message):
    with pytest.raises(cosim.InputError, match=message):
        cosim.load(case("Allocating"), **{"lanes": 2, "step": 1} | options)


def test_a_size_cannot_change_after_building(case):
    with pytest.raises(cosim.InputError, match=r"'count' .* cannot be set"):
        cosim.load(case("Zones"), step=1, parameters={"count": 3})


def test_steps_need_a_started_open_plant_and_the_right_shape(case):
    with cosim.load(case("Zones"), 2, step=1) as plant:
        with pytest.raises(cosim.InputError, match=r"Call reset\(\)"):
            plant.step(np.zeros((2, 7)))
        plant.reset()
        with pytest.raises(cosim.InputError, match=r"shape \(2, 7\)"):
            plant.step(np.zeros((7, 2)))
    with pytest.raises(cosim.InputError, match="closed"):
        plant.step(np.zeros((2, 7)))


def test_a_process_can_make_more_instances_than_it_has_thread_keys_and_leaves_nothing(events, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    threads = threading.active_count()
    for _ in range(3):
        plant = cosim.load(events, 600, step=1, threads=3, outputs=["area"])
        plant.reset()
        assert plant.step([2]) == pytest.approx(2)
    del plant
    gc.collect()
    assert (list(tmp_path.iterdir()), threading.active_count()) == ([], threads)


def test_a_worn_library_is_replaced_as_its_lanes_reset(case, monkeypatch):
    monkeypatch.setattr("cosim.fmi.library._SPARE_POOL_BYTES", 5000)
    monkeypatch.setattr("cosim.fmi.library._POOL_BYTES_PER_LANE", 0)
    pushes = np.random.default_rng(0).uniform(0, 2, (200, 1))
    with cosim.load(case("Allocating"), 2, step=10, threads=1, backend="native") as plant:
        plant.reset()
        first, expected = plant.component.hosts.libraries[0], plant.run(pushes)
        assert not first.is_worn
        for _ in range(100):
            plant.reset(0)
        assert len(plant.component.hosts.libraries) == 2
        plant.reset()
        assert first not in plant.component.hosts.libraries
        np.testing.assert_array_equal(plant.run(pushes), expected)
