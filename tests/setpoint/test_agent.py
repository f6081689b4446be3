"""The agent on the chiller's FMU."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
from agents.setpoint.agent import SetpointAgent
from agents.setpoint.buildings import write_log
from agents.setpoint.critic import SEGMENTS, Critic
from agents.setpoint.metrics import warm_up
from cosim.durations import DAY, HOUR
from cosim.environment.lanes import LaneEnv
from cosim.errors import InputError
from cosim.scenario.loading import load_scenario

SETPOINT = "supply_water_setpoint"


def lanes(count=1, **changes):
    scenario = load_scenario("chiller-transfer", {"variables.target": "university"} | changes)
    return closing(LaneEnv(scenario, count, split="test", trace=True))


def drive(env, steps, **settings):
    observations, _ = env.reset(seed=0, options={"start": 189 * DAY + 9 * HOUR})
    agent = SetpointAgent(env, 0, **settings)
    for _ in range(steps):
        observations = env.step(agent.act(observations))[0]
    return agent.tables()["choices"]


@pytest.fixture(scope="module")
def hospital_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "hospital.csv"
    write_log("chiller-transfer", "hospital", path)
    return path


def test_the_critic_s_gradient_is_that_of_its_loss():
    random = np.random.default_rng(0)
    critic, features = Critic(4, 6, random), random.normal(size=(8, 4))
    changes, weights = critic.predict(features) + random.normal(0, 0.02, 8), critic.weights.copy()
    slopes = []
    for index, weight in enumerate(weights):
        losses = []
        for shift in (1e-3, -1e-3):
            critic.weights[index] = weight + shift
            losses.append(np.mean((critic.predict(features) - changes) ** 2))
        critic.weights[index] = weight
        slopes.append(losses[0] - losses[1])
    critic.update(features, changes, 1e-3)
    clear = np.abs(slopes) > 1e-7
    assert clear.mean() > 0.9
    # Adam's first step is the rate, against the sign of the slope.
    assert (critic.weights - weights)[clear] == pytest.approx(-1e-3 * np.sign(slopes)[clear], rel=0.05)


def test_the_set_point_moves_by_steps_within_its_limits():
    with lanes(2) as env:
        choices = drive(env, 100, exploration=1, step=0.25, low=6.8, high=7.8)
    for _, own in choices.groupby("episode"):
        moves = np.diff(own["setpoint"], prepend=7.3)
        assert moves == pytest.approx(own["action"].map({"hold": 0, "raise": 0.25, "lower": -0.25}))
    assert (choices["setpoint"].min(), choices["setpoint"].max()) == (6.8, 7.8)


def test_only_the_guarded_agent_backs_off_from_unmet_load():
    wide = {"task.actions": [SETPOINT], "variables.target": "hospital"}
    with lanes(**wide) as env:
        guarded = drive(env, 6, step=0.25, start=15, high=15, exploration=1)
        unguarded = drive(env, 6, step=0.25, start=15, guarded=False, exploration=1)
    assert set(guarded["action"][2:]) == {"lower"}
    assert set(unguarded["action"][2:]) != {"lower"}


def test_only_the_core_moves_between_buildings_with_other_sensors(hospital_log):
    with lanes() as env:
        agent, fresh = SetpointAgent(env, 0, str(hospital_log), "core"), SetpointAgent(env, 0)
    assert (len(agent.donor.mean), len(env.observation_names)) == (15, 6)
    for index, layer in enumerate(agent.lanes[0].critic.layers):
        source = agent.donor.critic if index in SEGMENTS["core"] else fresh.lanes[0].critic
        assert np.array_equal(layer, source.layers[index])


def test_a_donor_s_file_teaches_what_its_simulated_log_does(hospital_log):
    with lanes() as env:
        read, simulated = (SetpointAgent(env, 0, donor, size_ratio=0.812) for donor in (str(hospital_log), "hospital"))
        unsized = SetpointAgent(env, 0, "hospital")
    assert np.array_equal(read.donor.critic.weights, simulated.donor.critic.weights)
    assert read.donor.known.all()
    left_out = np.array(env.observation_names)[~unsized.donor.known]
    assert set(left_out) == {"chilled_water_flow", "chiller_power"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.assign(**{f"{SETPOINT} [degC]": 7.3}), "never moves"),
        (lambda log: log.assign(**{f"{SETPOINT} [degC]": 7.3 + (log.index > 900)}), "too seldom"),
        (lambda log: log.drop(columns="unmet_load [W]"), "no column 'unmet_load'"),
        (lambda log: log.filter(regex="time|setpoint|_load \\[|electric"), "shares no sensor"),
    ],
)
def test_a_donor_that_cannot_teach_is_refused(hospital_log, tmp_path, change, message):
    change(pd.read_csv(hospital_log)).to_csv(tmp_path / "log.csv", index=False)
    with lanes() as env, pytest.raises(InputError, match=f"log.csv: .*{message}"):
        SetpointAgent(env, 0, str(tmp_path / "log.csv"))


def test_warm_up_ends_when_the_predictions_calm_down():
    rewards = np.append(np.tile([3.0, -3.0], 50), np.zeros(900))
    figures = warm_up(rewards, 10)
    assert 100 <= figures["warmup_steps"] <= 110
    assert figures["warmup_variance"] == pytest.approx(900 / figures["warmup_steps"])


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=60), st.integers(1, 30))
def test_warm_up_lies_between_one_window_and_the_whole_run(rewards, window):
    assert min(window, len(rewards)) <= warm_up(np.array(rewards), window)["warmup_steps"] <= len(rewards)


def test_the_scenario_shows_what_transfer_saves(tmp_path):
    changes = {"sweep.variables": [{"target": "university", "donor": "hospital", "size_ratio": 0.812}]}
    changes |= {"time.episode": "21d", "time.test": [["07-02", "07-22"]], "controllers.core": False}
    changes |= {"plants.chiller.learned.updates": 1000}
    folder = cosim.run("chiller-transfer", seeds=2, changes=changes, out=tmp_path, workers=1, quiet=True)
    summary = pd.read_csv(folder.summary)
    assert set(summary["fidelity"]) == {"high", "learned"}
    assert summary[summary["controller"] != "fixed"][["warmup_steps", "warmup_variance"]].notna().all(axis=None)
    means = summary[summary["fidelity"] == "high"].groupby("controller")[["excess_energy", "early_unmet"]].mean()
    assert means.sum(axis=1).drop("fixed").idxmin() == "transfer"
    assert summary["model_error"].notna().tolist() == (summary["fidelity"] == "learned").tolist()
    assert len(list(tmp_path.glob("models/chiller-*/model.json"))) == 1
    page = folder.report.read_text(encoding="utf-8")
    assert all(
        text in page for text in ("Table 2", "Gain against similarity", "Set points and actions", "Learned models")
    )
