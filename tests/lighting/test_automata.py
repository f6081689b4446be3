from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
from agents.automata.agent import AutomataAgent
from agents.automata.rules import RULES, Automaton
from agents.policy import load_policy

shares = st.floats(0, 1)


@pytest.mark.parametrize("rule", RULES)
@given(count=st.integers(1, 40), rate=shares, penalty=shares, rewards=st.lists(shares, min_size=1, max_size=20))
def test_probabilities_stay_a_distribution(rule, count, rate, penalty, rewards):
    automaton, random = Automaton(rule, count, rate, penalty), np.random.default_rng(0)
    assert automaton.probabilities == pytest.approx(1 / count)
    for reward in rewards * 10:
        action = automaton.draw(random)
        assert automaton.probabilities[action] > 0
        automaton.learn(action, reward)
        assert automaton.probabilities.min() >= 0
        assert abs(automaton.probabilities.sum() - 1) < 1e-12


@pytest.mark.parametrize("rule", RULES)
@given(others=st.lists(st.floats(0, 0.55), min_size=1, max_size=8), place=st.integers(0, 8), seed=st.integers(0, 999))
def test_each_learner_favours_the_best_arm_of_a_stationary_bandit(rule, others, place, seed):
    chances = np.insert(others, place % (len(others) + 1), 0.9)
    automaton, random = Automaton(rule, len(chances), rate=0.005), np.random.default_rng(seed)
    for luck in random.random(3000):
        arm = automaton.draw(random)
        automaton.learn(arm, float(luck < chances[arm]))
    assert automaton.probabilities.argmax() == chances.argmax()


def test_reward_penalty_settles_where_theory_says():
    """With equal rates, an arm's mean probability goes with one over its chance of a penalty."""
    chances, random = np.array([0.8, 0.5, 0.2]), np.random.default_rng(0)
    automaton, history = Automaton("reward-penalty", 3, rate=0.02), []
    for luck in random.random(30_000):
        arm = automaton.draw(random)
        automaton.learn(arm, float(luck < chances[arm]))
        history.append(automaton.probabilities)
    weights = 1 / (1 - chances)
    assert np.mean(history, axis=0) == pytest.approx(weights / weights.sum(), abs=0.015)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("reward-inaction", [0.2125 * 0.9, 0.2125 * 0.9, 0.2125 * 0.9 + 0.1, 0.3625 * 0.9]),
        ("pursuit", [0.0625, 0.0625, 0.0625, 0.8125]),
        # The root goes right twice, to 7/8. The right node goes right twice too, and the left one is never visited.
        ("hierarchical-pursuit", [1 / 16, 1 / 16, 7 / 64, 49 / 64]),
    ],
)
def test_two_updates_by_hand(rule, expected):
    automaton = Automaton(rule, 4, rate=0.5)
    automaton.learn(3, 0.3)
    automaton.learn(2, 0.2)
    assert automaton.probabilities == pytest.approx(expected)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Automaton("persuit", 3, 0.1), "Did you mean 'pursuit'"),
        (lambda: Automaton("pursuit", 0, 0.1), "1 to 1,024 actions"),
        (lambda: Automaton("pursuit", 3, 1.5), "between 0 and 1"),
        (lambda: Automaton("pursuit", 3, 0.1).learn(3, 0.5), "no action 3"),
        (lambda: Automaton("pursuit", 3, 0.1).learn(0, float("nan")), "Scale it"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(cosim.InputError, match=message):
        attempt()


@pytest.fixture
def env():
    """The occupant intervenes at every step below 250 lx and never above, so the best level is the next above half."""
    occupant = {f"components.occupant.{key}": value for key, value in {"threshold": 45, "irritation": 0}.items()}
    changes = occupant | {"components.occupant.spread": 1e-9, "reward.ener_tot": -5000}
    with closing(cosim.make_lanes("lighting-agent", 8, changes=changes)) as env:
        yield env


@pytest.mark.parametrize("settings", [{"choices": 6}, {"choices": [0.3, 0.6, 0.9], "reward_range": (-2, 0)}])
def test_the_agent_finds_the_best_level_and_saves_it(env, tmp_path, settings):
    env.reset(seed=0)
    agent = AutomataAgent(env, seed=0, rate=0.02, hold=600, **settings)
    agent.learn(env, 4000)
    observations, _ = env.reset()
    assert agent.act(observations) == pytest.approx(np.full((8, 1), 0.6))
    assert agent.tables()["choices"]["probability"].max() > 0.99
    agent.save(tmp_path)
    assert load_policy(tmp_path).act(observations) == pytest.approx(agent.act(observations))


@pytest.mark.parametrize("settings", [{"choices": [0, 2]}, {"hold": 90}, {"hold": 0}, {"reward_range": (1, 1)}])
def test_the_agent_refuses_bad_settings(env, settings):
    with pytest.raises(cosim.InputError, match=next(iter(settings))):
        AutomataAgent(env, seed=0, **settings)
