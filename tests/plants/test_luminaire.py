import fmpy
import numpy as np
import pytest
from plants.rig import FIDELITIES, assert_within_limits_at_every_corner, describe, integral, simulate

import cosim
from cosim.models import resolve_model

RATED_POWER = 500 * 20 / (0.5 * 120)
STANDBY_POWER = 2

both_fidelities = pytest.mark.parametrize("fidelity", FIDELITIES)


@both_fidelities
def test_output_follows_the_dali_curve_and_power_follows_output(fidelity):
    levels = np.arange(255)
    run = simulate("luminaire", fidelity, {"dimming": levels[:, None] / 254}, step=20, steps=255)
    percent = 100 * run.light_output[1:, 0]
    print(f"{fidelity}: levels 1, 128, 254 give {percent[[1, 128, 254]].round(4)} %")
    assert percent[[1, 128, 254]] == pytest.approx([0.1, 3.206, 100], rel=2e-4)
    assert percent[1:] == pytest.approx(10 ** (3 * (levels[1:] - 1) / 253 - 1), rel=1e-3)
    assert percent[0] == pytest.approx(0, abs=1e-6)
    assert run.electric_power[1:, 0] == pytest.approx(STANDBY_POWER + (RATED_POWER - STANDBY_POWER) * percent / 100)


@both_fidelities
def test_linear_dimming_and_occupancy_scale_the_output(fidelity):
    inputs = {"dimming": [0.25, 0.5, 1], "occupancy": [1, 0.5, 0]}
    run = simulate("luminaire", fidelity, inputs, step=60, steps=1, lanes=3, parameters={"linear_dimming": 1})
    assert run.light_output[-1] == pytest.approx([0.25, 0.25, 0], abs=1e-4)


@both_fidelities
def test_warm_lamps_give_the_design_illuminance_and_daylight_adds_to_it(fidelity):
    inputs = {"dimming": 1, "diffuse_illuminance": [0, 1e4, 1e4], "outdoor_illuminance": [0, 1e4, 6e4]}
    run = simulate("luminaire", fidelity, inputs, step=3600, steps=3, lanes=3)
    sun = 200 if fidelity == "high" else 0
    assert run.illuminance[-1] == pytest.approx([500, 700, 700 + sun], rel=1e-4)


def test_high_fades_in_and_dims_as_it_warms():
    run = simulate("luminaire", "high", {"dimming": 1}, step=1, steps=30, parameters={"linear_dimming": 1})
    assert run.light_output[2, 0] == pytest.approx(0.95, abs=1e-3)
    assert run.illuminance[-1, 0] == pytest.approx(500 * 1.07, rel=5e-3)
    assert run.heat[-1, 0] < run.electric_power[-1, 0] / 2


def test_low_turns_all_its_electricity_into_heat():
    dimming = np.random.default_rng(0).random((200, 1))
    run = simulate("luminaire", "low", {"dimming": dimming}, step=60, steps=200)
    assert 60 * run.heat[1:].sum() == pytest.approx(3.6e6 * run.electric_energy[-1, 0], rel=1e-9)


def test_high_gives_off_or_stores_all_its_electricity():
    dimming = np.repeat([1, 0.3, 0.9, 0, 0.8], 1200)[:, None]
    run = simulate("luminaire", "high", {"dimming": dimming}, step=0.25, steps=6000, inner=["leds.sink.T"])
    sink_capacity = RATED_POWER * (1 - 120 / 320) / 35 * 900
    stored = sink_capacity * (run.inner[0, -1] - run.inner[0, 0])
    error = (integral(run.heat, 0.25) + stored) / (3.6e6 * run.electric_energy[-1]) - 1
    print(f"energy balance: {error[0]:.1e}")
    assert abs(error) < 1e-3


def test_the_office_has_a_usual_lighting_power_density():
    run = simulate("luminaire", "low", {"dimming": 1}, step=60, steps=1, parameter_set="office")
    assert run.floor_area[-1, 0] == 625
    assert run.electric_power[-1, 0] / 625 == pytest.approx(6.41, abs=0.01)


@both_fidelities
def test_it_has_no_events_and_keeps_its_limits(fidelity):
    assert describe("luminaire", fidelity).numberOfEventIndicators == 0
    assert_within_limits_at_every_corner("luminaire", fidelity, step=60, steps=20)


def test_without_its_meter_low_has_no_state_and_gives_the_same_light():
    settings = {"metered": False}
    path = resolve_model("luminaire", fidelity="low", settings=settings).path
    assert fmpy.read_model_description(path).numberOfContinuousStates == 0
    with cosim.load(
        "luminaire", fidelity="low", settings=settings, step=1, inputs=["dimming"], outputs=["illuminance"]
    ) as plant:
        plant.reset()
        assert plant.step(np.array([[128 / 254]]))[0, 0] == pytest.approx(500 * 0.03206, rel=2e-4)
