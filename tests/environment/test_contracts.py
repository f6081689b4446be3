"""What Gymnasium and Stable-Baselines3 expect of an environment, and what a scenario promises."""

import subprocess
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import cosim
from cosim.scenario.loading import load_scenario

SHORT = {"fidelity": "low", "changes": {"time.warmup": 0, "time.episode": "1h"}}
# The checkers would like actions from -1 to 1, where ours are in the plant's units.
pytestmark = pytest.mark.filterwarnings("ignore:.*(symmetric|infinity|render)")


@pytest.mark.parametrize("make", [lambda: cosim.make("demo"), lambda: gymnasium.make("cosim/Multizone-v0").unwrapped])
def test_the_checkers_pass(make):
    with make() as env:
        check_env(env)
        check_sb3_env(env)


def test_ids_are_registered_in_either_order_of_import():
    for imports in ("cosim, gymnasium", "gymnasium, cosim"):
        subprocess.run([sys.executable, "-c", f"import {imports}; gymnasium.spec('cosim/Valve-v0')"], check=True)


def test_the_core_imports_neither_agents_nor_torch():
    code = """
import importlib, pkgutil, sys, cosim
for module in pkgutil.walk_packages(cosim.__path__, "cosim."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert not {"agents", "torch", "stable_baselines3"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_time_limit_truncates_and_the_vector_resets_on_the_next_step():
    with closing(gymnasium.make_vec("cosim/Multizone-v0", 3, **SHORT)) as envs:
        first, _ = envs.reset(seed=0)
        steps = [envs.step(np.ones((3, 5))) for _ in range(9)]
    assert [step[3].all() for step in steps] == [False, False, False, True, False, False, False, False, True]
    assert not any(step[2].any() for step in steps)
    assert (steps[4][1] == 0).all()
    np.testing.assert_array_equal(steps[4][0][:, :5], first[:, :5])
    assert all(step[0] in envs.observation_space for step in steps)


def test_a_lane_reset_by_hand_ends_at_its_own_time():
    with closing(cosim.make_vec("demo", 2, **SHORT)) as envs:
        envs.reset(seed=0)
        envs.step(np.ones((2, 5)))
        envs.reset(options={"reset_mask": np.array([False, True])})
        ends = [envs.step(np.ones((2, 5)))[3].tolist() for _ in range(5)]
    assert ends == [[False, False], [False, False], [True, False], [False, True], [False, False]]


def test_an_ended_lanes_action_is_ignored():
    def after_the_end(action):
        with closing(cosim.make_vec("demo", 2, **SHORT)) as envs:
            envs.reset(seed=0)
            envs.step(np.ones((2, 5)))
            envs.reset(options={"reset_mask": np.array([False, True])})
            assert [envs.step(np.ones((2, 5)))[3].tolist() for _ in range(3)][-1] == [True, False]
            return envs.step([[action] * 5, [0.5] * 5])

    np.testing.assert_equal(after_the_end(np.nan), after_the_end(0.0))


def test_a_list_of_seeds_does_what_it_does_in_gymnasiums_own_vector():
    theirs = gymnasium.vector.SyncVectorEnv([lambda: cosim.make("demo", **SHORT)] * 3)
    with closing(cosim.make_vec("demo", 3, **SHORT)) as ours, closing(theirs):
        for seeds, options in [([7, 3, 7], {}), ([1, None, 2], {"reset_mask": np.array([True, True, False])})]:
            np.testing.assert_array_equal(*(envs.reset(seed=seeds, options={**options})[0] for envs in (ours, theirs)))
        for _ in range(7):
            np.testing.assert_equal(*(envs.step(np.full((3, 5), 0.3))[:4] for envs in (ours, theirs)))
        for seeds in ([1, 2], [1, 2, -3], [1, 2, 0.5]):
            with pytest.raises(cosim.InputError, match="one seed, or 3"):
                ours.reset(seed=seeds)


def test_a_seed_fixes_each_lane_and_no_two_seeds_share_one():
    def observations(lanes, seed):
        with closing(cosim.make_vec("demo", lanes, **SHORT)) as envs:
            envs.reset(seed=seed)
            return envs.step(np.full((lanes, 5), 0.3))[0]

    with cosim.make("demo", **SHORT) as env:
        env.reset(seed=0)
        single = env.step(np.full(5, 0.3))[0]
    four = observations(4, 0)
    np.testing.assert_array_equal(four[:2], observations(2, 0))
    np.testing.assert_array_equal(four[0], single)
    assert len(np.unique(np.vstack([four, observations(4, 1)]), axis=0)) == 8


def test_the_reward_is_the_weighted_sum_of_the_terms():
    with closing(cosim.make_lanes("demo", 4, fidelity="low")) as env:
        env.reset(seed=1)
        for weights in ({}, {"travel": -2, "cost_tot": 0}):
            env.set_weights(weights)
            for share in np.linspace(0, 1, 20):
                _, rewards, _, _, info = env.step(np.full((4, 5), share))
                np.testing.assert_allclose(rewards, info["terms"] @ [env.weights[name] for name in env.term_names])
        assert rewards == pytest.approx(-2 * 5 / 19 - info["terms"][:, env.term_names.index("tdis_tot")])


def test_actions_are_clipped_and_nan_is_refused():
    with closing(cosim.make_lanes("demo", 1, **SHORT)) as env:
        env.reset(seed=0)
        env.step(np.array([[9, -9, 0.5, 0, 1]]))
        assert env.signal("airflow").tolist() == [[1, 0, 0.5, 0, 1]]
        with pytest.raises(cosim.InputError, match=r"'airflow\[2\]' is nan"):
            env.step(np.array([[0, np.nan, 0, 0, 0]]))


def test_training_episodes_never_touch_a_test_day():
    time = load_scenario("demo").time
    starts = time.random_starts("train", np.linspace(0, 1, 20_000, endpoint=False))[:, None]
    assert (np.abs(starts - time.test_starts()) >= time.length).all()
    assert starts.max() + time.length == time.train[-1][1]


def test_fidelities_share_their_spaces():
    envs = [cosim.make("demo", fidelity=level) for level in ("low", "medium", "high")]
    assert all(
        (env.observation_space, env.action_space) == (envs[0].observation_space, envs[0].action_space) for env in envs
    )
