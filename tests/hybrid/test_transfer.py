from contextlib import closing

import numpy as np
import pytest

import cosim
from agents.sb3.learners import A2c, Ddpg, Dqn, Ppo, Sac
from cosim.base.errors import InputError

SMALL = {"network": (8, 8)}
QUICK = {Ddpg: {"learning_starts": 16, "batch_size": 16}, Ppo: {"n_steps": 8}, A2c: {}}
QUICK |= {Sac: QUICK[Ddpg], Dqn: QUICK[Ddpg] | {"levels": 2}}


def office(zones):
    changes = {"plants.building.settings.zones": zones}
    return closing(cosim.make_lanes("multizone", 4, fidelity="low", changes=changes))


@pytest.fixture(scope="module")
def five():
    with office(5) as env:
        yield env


@pytest.fixture(scope="module")
def three():
    with office(3) as env:
        yield env


def trained(kind, env, seed=0):
    agent = kind(env, seed, **SMALL, **QUICK[kind])
    agent.learn(env, 64)
    return agent


def equal_arrays(one, other):
    return {name for name, array in one.policy.arrays.items() if np.array_equal(array, other.policy.arrays[name])}


@pytest.mark.parametrize("kind", QUICK)
def test_the_heir_acts_as_the_donor_did(kind, five):
    donor, heir = trained(kind, five), kind(five, 1, **SMALL, **QUICK[kind])
    heir.inherit(donor)
    observations, _ = five.reset(seed=3)
    assert np.array_equal(heir.act(observations), donor.act(observations))
    assert equal_arrays(heir, donor) >= donor.policy.arrays.keys() - {"observation_count"}


@pytest.mark.parametrize("kind", [Ddpg, Sac, Ppo])
def test_frozen_layers_stay_while_the_others_learn(kind, five):
    donor, heir = trained(kind, five), kind(five, 1, **SMALL, **QUICK[kind])
    heir.inherit(donor, frozen=["input", 2])
    heir.learn(five, 64)
    first, second, last = (f"{layer}.weight" for layer in heir.policy.layers)
    assert {first, second, last} & equal_arrays(heir, donor) == {first, second}
    assert heir.policy.arrays["observation_mean"] == pytest.approx(donor.policy.arrays["observation_mean"])


def test_the_actor_alone_leaves_the_critic_new(five):
    donor, heir = trained(Ddpg, five), Ddpg(five, 1, **SMALL)
    heir.inherit(donor, networks=["actor"], scaling=False)
    same = equal_arrays(heir, donor)
    assert "actor.mu.0.weight" in same
    assert not any(name.startswith(("critic", "observation")) for name in same)


def test_a_saved_policy_starts_a_learner_with_no_random_actions(five, tmp_path):
    donor = trained(Ddpg, five)
    donor.save(tmp_path)
    heir = Ddpg(five, 1, **SMALL, exploration=0.0, start_from=tmp_path, carry={"frozen": ["input"]})
    heir.learn(five, 40)
    buffer = heir.model.replay_buffer
    wanted = donor.act(buffer.observations[:10].reshape(40, -1))
    assert (buffer.actions[:10].reshape(40, -1) + 1) / 2 == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("kind", [Ddpg, Sac, Ppo])
def test_the_core_moves_from_three_zones_to_five(kind, three, five):
    donor, heir = trained(kind, three), kind(five, 1, **SMALL, **QUICK[kind])
    with pytest.raises(InputError, match=r"observes other signals.*zone_temperature\[4\].*core"):
        heir.inherit(donor)
    heir.inherit(donor, layers=["core"])
    first, core, last = (f"{layer}.weight" for layer in heir.policy.layers)
    assert {first, core, last} & equal_arrays(heir, donor) == {core}
    heir.learn(five, 64)


def test_by_name_the_shared_zones_are_controlled_as_before(three, five):
    donor, heir = trained(Ddpg, three), Ddpg(five, 1, **SMALL, **QUICK[Ddpg])
    heir.inherit(donor, by_name=True)
    observations, _ = five.reset(seed=3)
    shared = [five.observation_names.index(name) for name in three.observation_names]
    assert heir.act(observations)[:, :3] == pytest.approx(donor.act(observations[:, shared]), abs=1e-6)
    heir.learn(five, 64)


@pytest.mark.parametrize(
    ("network", "carry", "message"),
    [
        ((8, 16), {}, r"other networks.*\[8, 8\]"),
        ((8, 8, 8), {}, "other networks"),
        ((8, 8), {"layer": [1]}, "layers"),
        ((8, 8), {"layers": [4]}, "no layer 4"),
        ((8, 8), {"layers": ["core"], "frozen": [1]}, "frozen at random"),
        ((8, 8), {"frozen": [1, 2, 3]}, "cannot learn"),
    ],
)
def test_what_cannot_be_carried_is_refused(five, network, carry, message):
    with pytest.raises(InputError, match=message):
        Ddpg(five, 1, network).inherit(Ddpg(five, 0, **SMALL), **carry)
