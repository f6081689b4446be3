"""A restored snapshot repeats bit for bit, in its own lanes and in others."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from engine.exporters import tiny

import cosim
from agents.wrappers.guidance import Guidance
from agents.wrappers.history import History
from agents.wrappers.protection import Protection
from cosim.environment.lanes import LaneWrapper

TRAPS = Path(__file__).parents[1] / "engine" / "Traps.mo"


def assert_repeats(plant):
    low, high = np.array([(port.low, port.high) for port in plant.component.inputs]).reshape(-1, 2).T.clip(0, 50)
    inputs = np.random.default_rng(0).uniform(low, high, (12, 3, len(low)))
    plant.reset(start=plant.step_size * np.arange(3))
    before = plant.run(inputs[:6])[-1]
    saved, one, first = plant.snapshot(), plant.snapshot(2), plant.run(inputs[6:])
    assert np.array_equal(plant.restore(saved), before)
    assert np.array_equal(plant.run(inputs[6:]), first)
    plant.reset(start=1e4)
    assert np.array_equal(plant.restore(one, [0, 1])[:2], before[[2, 2]])
    assert plant.time.tolist() == [8 * plant.step_size] * 2 + [1e4]
    assert np.array_equal(plant.run(inputs[6:, 2])[:, :2], first[:, [2, 2]])


@pytest.mark.parametrize("backend", ["equations", "native"])
@pytest.mark.parametrize(("name", "step"), [("Cases.Switching", 900), ("Cases.Stiff", 900), ("Tabled", 0.4)])
def test_plants(built, name, step, backend):
    parameters = {"top": [4, 5, 6]} if name == "Tabled" else None
    with cosim.load(built(name), 3, step=step, backend=backend, parameters=parameters) as plant:
        assert_repeats(plant)


def test_a_dead_time_keeps_its_past():
    with cosim.load(TRAPS, 3, model_name="Inner", step=70, outputs=["pipe.E"], backend="equations") as plant:
        assert_repeats(plant)


@pytest.mark.parametrize(("habit", "replays"), [("STATE", False), ("PLAIN", True)])
def test_an_fmus_own_state_functions_are_used_where_they_work(tmp_path, habit, replays, monkeypatch):
    from cosim.fmi import component

    replay, replayed = component.replay, []
    monkeypatch.setattr(component, "replay", lambda *given: replayed.append(1) or replay(*given))
    with cosim.load(tiny(tmp_path, habit, claims_state=True), 3, step=900) as plant:
        assert_repeats(plant)
    assert bool(replayed) == replays


def test_a_start_that_was_seen_is_not_initialised_again(built):
    with cosim.load(built("Heater"), step=1) as plant:
        first = plant.reset(parameters={"loss": 2})
        plant.reset(parameters={"loss": 3})
        plant.component.instances["reset"] = plant.component.instances["exit_initialization"] = 0
        assert np.array_equal(plant.reset(parameters={"loss": 2}), first)


def test_misuse_is_refused(built):
    with cosim.load(built("Heater"), 3, step=1) as plant, cosim.load(built("Heater"), 3, step=1) as other:
        with pytest.raises(cosim.InputError, match="not started"):
            plant.snapshot()
        plant.reset(), other.reset()
        with pytest.raises(cosim.InputError, match="this same object"):
            other.restore(plant.snapshot())
        with pytest.raises(cosim.InputError, match="of 2 lanes cannot go into 3"):
            plant.restore(plant.snapshot([0, 1]), [0, 1, 2])
    with closing(LaneWrapper(cosim.make_lanes("valve", 1))) as env, pytest.raises(cosim.InputError, match="remembers"):
        env.snapshot()


def steps(env, actions):
    return [np.column_stack(env.step(row)[:4]) for row in actions]


@pytest.mark.parametrize(
    ("scenario", "wrap"),
    [
        ("valve", lambda env: History(env, 3)),  # noise and random set points
        ("multizone", Protection),
        ("multizone", lambda env: Guidance(env, baseline=False)),
    ],
)
def test_environments_with_their_meters_wrappers_and_random_streams(scenario, wrap):
    with closing(wrap(cosim.make_lanes(scenario, 3, fidelity="low"))) as env:
        space = env.single_action_space
        actions = np.random.default_rng(0).uniform(space.low, space.high, (10, 1, *space.shape)).repeat(3, axis=1)
        env.reset(seed=0)
        before = steps(env, actions[:5])[-1][:, :-3]
        saved, one, first = env.snapshot(), env.snapshot(1), steps(env, actions[5:])
        following = env.reset()[0]
        assert np.array_equal(env.restore(saved), before)
        assert np.array_equal(steps(env, actions[5:]), first)
        assert np.array_equal(env.reset()[0], following)
        env.restore(one, [0, 1, 2])
        assert np.array_equal(steps(env, actions[5:]), np.array(first)[:, [1, 1, 1]])


@pytest.mark.parametrize("isolate", [False, True])
def test_a_vector_that_resets_by_itself_does_so_again(isolate):
    with closing(
        cosim.make_vec(
            "multizone", 2, fidelity="low", changes={"time.episode": "1h", "time.warmup": 0}, isolate=isolate
        )
    ) as env:
        actions = np.full((12, *env.action_space.shape), 0.5)
        env.reset(seed=0)
        assert steps(env, actions[:4])[-1][:, -1].all()
        saved, first = env.snapshot(), steps(env, actions)
        env.restore(saved)
        assert np.array_equal(steps(env, actions), first)
