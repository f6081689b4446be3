from contextlib import ExitStack, closing

import pytest

import cosim


@pytest.fixture
def hall():
    """Opens the scenario's hall, with changes to its keys, and closes it after the test."""
    with ExitStack() as stack:

        def opened(changes=None, lanes=1, **options):
            changes = {"time.episode": "1d"} | (changes or {})
            return stack.enter_context(closing(cosim.make_lanes("hybrid-ddpg", lanes, changes=changes, **options)))

        yield opened


@pytest.fixture
def episode():
    """Runs an agent through an episode. Returns the reward and the total of each measure, over all lanes."""

    def run(env, agent, seed=1, **options):
        observations, _ = env.reset(seed=seed, options=options)
        agent.start(env)
        reward = totals = 0
        for _ in range(env.scenario.time.steps):
            observations, rewards, _, _, info = env.step(agent.act(observations))
            reward, totals = reward + rewards.sum(), totals + info["terms"].sum(axis=0)
        return reward, dict(zip(env.term_names, totals, strict=True))

    return run
