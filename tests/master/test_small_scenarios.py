"""The scenarios behind the Gymnasium ids."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from stable_baselines3.common.env_checker import check_env as sb3_check

import cosim
from cosim.scenario.loading import load_scenario


def held_out_totals(scenario, controller, changes=None):
    timing = load_scenario(scenario, changes).time
    starts = timing.test_starts()
    with closing(cosim.make_lanes(scenario, len(starts), controller=controller, changes=changes)) as env:
        env.reset(seed=0, options={"start": starts})
        rows = env.system.run(timing.steps)[timing.warmup_steps :, :, len(env.observation_names) :]
        return dict(zip(["reward", *env.term_names], rows.sum(axis=(0, 1)), strict=True))


# The checkers advise against spaces in physical units, which are ours on purpose.
@pytest.mark.filterwarnings("ignore:.*(symmetric and normalized|infinity)")
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("fidelity", ["low", "high"])
@pytest.mark.parametrize("plant", ["Chiller", "Valve", "Luminaire"])
def test_the_checkers_pass_and_observations_stay_in_their_space(plant, fidelity):
    with gymnasium.make(f"cosim/{plant}-v0", fidelity=fidelity) as env:
        gymnasium_check(env.unwrapped)
        sb3_check(env)
        env.reset(seed=0)
        env.action_space.seed(0)
        truncated = False
        while not truncated:
            observation, reward, _, truncated, _ = env.step(env.action_space.sample())
            assert observation in env.observation_space
            assert reward <= 1e-6


def test_the_chillers_reset_saves_energy_and_unmet_load_never_pays():
    fixed, reset = (held_out_totals("chiller", name) for name in ("fixed", "reset"))
    warm = held_out_totals("chiller", "fixed", {"controllers.fixed.components.supply_water_setpoint.value": 15})
    assert reset["reward"] > fixed["reward"] > 0.7 * warm["reward"]
    assert reset["unmet"] < 0.01 * reset["ener_tot"]


def test_the_valves_pi_loop_keeps_the_air_within_half_a_kelvin():
    assert held_out_totals("valve", "pi")["tracking_error"] / (8 * 0.5) < 0.5


def test_dimming_halves_the_lightings_energy_and_keeps_the_light():
    full, daylight = (held_out_totals("luminaire", name) for name in ("full", "daylight"))
    assert daylight["ener_tot"] < 0.5 * full["ener_tot"]
    assert daylight["shortfall"] / (8 * 10) < 0.01 * 500


def test_kpis_do_not_depend_on_the_control_step():
    airflow = {"kind": "schedule", "spans": [{"from": "08:00", "to": "16:00", "value": 0.3}]}

    changes = {"controllers": {"open": {"components": {"airflow": airflow}}}, "report": {}}
    totals = [
        list(held_out_totals("multizone", "open", changes | {"time.step": step}).values())
        for step in ("5min", "15min", "2h")
    ]
    assert np.min(np.abs(totals)) > 0
    assert totals[1] == pytest.approx(totals[2], rel=1e-9)
    assert totals[0] == pytest.approx(totals[1], rel=0.01)
