import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plants.rig import (
    FIDELITIES,
    assert_within_limits_at_every_corner,
    describe,
    direct_inputs,
    integral,
    ramp,
    simulate,
)

CP_WATER, CP_AIR = 4184, 1006
NO_PLAY = {"backlash": 0, "stiction": 0}

both_fidelities = pytest.mark.parametrize("fidelity", FIDELITIES)


def settle(fidelity, inputs, lanes=1, **options):
    return simulate("valve", fidelity, inputs, step=600, steps=3, lanes=lanes, **options)


def counterflow_effectiveness(ntu, capacity_ratio):
    decay = np.exp(-ntu * (1 - capacity_ratio))
    return (1 - decay) / (1 - capacity_ratio * decay)


def textbook_heat_flow(water, air):
    """Of the default coil at 50 and 15 degC, whose air film has 60 % of the resistance at the design point."""
    design_ratio, design_effectiveness = CP_AIR / (0.35 * CP_WATER), 14.56 / 35
    design_ntu = np.log((1 - design_ratio * design_effectiveness) / (1 - design_effectiveness)) / (1 - design_ratio)
    conductance = design_ntu * CP_AIR / (0.6 / air**0.8 + 0.4 / (water / 0.35) ** 0.85)
    weak, strong = np.sort([water * CP_WATER, air * CP_AIR], axis=0)
    return counterflow_effectiveness(conductance / weak, weak / strong) * weak * 35


@both_fidelities
def test_the_open_valve_and_the_coil_meet_the_design_point(fidelity):
    run = settle(fidelity, {"valve_command": 1})
    flow, water, air = run.water_flow[-1, 0], run.water_outlet_temperature[-1, 0], run.air_outlet_temperature[-1, 0]
    kvs = 3.6 * flow / np.sqrt(run.valve_pressure_drop[-1, 0] / 1e5)
    print(f"{fidelity}: {flow:.4f} kg/s, kvs {kvs:.3f}, water out {water:.2f} degC, air out {air:.2f} degC")
    assert (flow, kvs) == pytest.approx((0.35, 2.9), rel=1e-3)
    assert (water, air) == pytest.approx((40, 29.6), abs=0.05)


@both_fidelities
@pytest.mark.parametrize("authority", [0.2, 0.5, 1])
def test_installed_flow_follows_the_equal_percentage_law(fidelity, authority):
    positions = np.linspace(0.1, 1, 10)
    run = settle(fidelity, {"valve_command": positions}, 10, parameters={"authority": authority, **NO_PLAY})
    opening = 50 ** (positions - 1)
    assert run.relative_flow[-1] == pytest.approx(1 / np.sqrt(1 - authority + authority / opening**2), rel=1e-4)


@both_fidelities
def test_near_closed_the_characteristic_is_a_straight_line_from_the_leakage(fidelity):
    commands = np.array([0, 0.01, 0.02, 0.04])
    run = settle(fidelity, {"valve_command": commands}, 4, parameters={"authority": 1, **NO_PLAY})
    assert run.relative_flow[-1] == pytest.approx(1e-4 + commands / 0.05 * (50**-0.95 - 1e-4), rel=1e-2)


@both_fidelities
def test_pressure_moves_the_flow_and_noise_only_the_reading(fidelity):
    inputs = {"valve_command": 1, "pressure_disturbance": [-1, -0.75, 0.44], "flow_noise": 0.003}
    run = settle(fidelity, inputs, 3)
    assert run.relative_flow[-1] == pytest.approx([0, 0.5, 1.2], abs=1e-4)
    assert run.measured_relative_flow[-1] == pytest.approx([0.003, 0.503, 1.203], abs=1e-4)


def test_the_flow_meter_lags_by_two_seconds():
    inputs = {"valve_command": 1, "pressure_disturbance": [[0], [-1], [-1]]}
    run = simulate("valve", "high", inputs, step=1, steps=3, parameters={"start_position": 1})
    assert run.measured_relative_flow[-1, 0] == pytest.approx(np.exp(-1), rel=1e-3)


def test_a_stroke_takes_ninety_seconds_and_reaches_both_stops():
    commands = np.repeat([1, 0], 1200)[:, None]
    position = simulate("valve", "high", {"valve_command": commands}, step=0.1, steps=2400).position[:, 0]
    strokes = [45 / (position[700] - position[250]), 45 / (position[1450] - position[1900])]
    print(f"stroke: {np.round(strokes, 2)} s")
    assert strokes == pytest.approx([90, 90], rel=2e-3)
    assert position[[1200, 2400]] == pytest.approx([1, 0], abs=1e-5)


def test_backlash_opens_a_loop_of_one_percent():
    parameters = {"start_position": 0.4, "stiction": 0}
    commands = ramp([0.4, 0.6, 0.4], 4001)
    position = simulate(
        "valve", "high", {"valve_command": commands}, step=2, steps=4001, parameters=parameters
    ).position
    width = position[3001, 0] - position[1001, 0]
    print(f"backlash: {100 * width:.3f} %")
    assert width == pytest.approx(0.01, rel=0.03)


def test_the_stem_ignores_a_dither_within_backlash_and_stiction():
    commands = 0.5 + 0.0095 * np.sign(np.sin(np.arange(600) / 30))[:, None]
    run = simulate(
        "valve", "high", {"valve_command": commands}, step=0.1, steps=600, parameters={"start_position": 0.5}
    )
    assert np.ptp(run.position) == 0


def test_a_slow_ramp_makes_the_stem_stick_and_slip():
    commands = ramp([0.5, 0.55], 5000)
    run = simulate(
        "valve", "high", {"valve_command": commands}, step=0.2, steps=5000, parameters={"start_position": 0.5}
    )
    position = run.position[:, 0]
    stuck = np.diff(position) < 1e-5
    jumps = np.diff(position[1:-1][stuck[1:] & ~stuck[:-1]])
    print(f"stiction: {len(jumps)} jumps of {100 * jumps.mean():.3f} %, stuck {stuck.mean():.0%} of the time")
    assert stuck.mean() > 0.8
    assert len(jumps) >= 6
    assert jumps == pytest.approx(0.005, rel=0.2)


@pytest.mark.parametrize(("fidelity", "tolerance"), [("low", 2e-3), ("high", 0.03)])
def test_away_from_the_design_point_the_coil_follows_effectiveness_and_ntu(fidelity, tolerance):
    commands, air = (grid.ravel() for grid in np.meshgrid([0.4, 0.6, 0.8, 1], [0.3, 1, 2]))
    run = settle(fidelity, {"valve_command": commands, "air_flow": air}, 12)
    gap = np.abs(run.heat_flow[-1] / textbook_heat_flow(run.water_flow[-1], air) - 1).max()
    print(f"{fidelity}: largest gap to the counterflow formula {gap:.2%}")
    assert gap < tolerance


def test_the_duct_and_the_sensor_delay_the_air_by_their_time_constants():
    inputs = {"valve_command": 1, "air_flow": [1, 0.5]}
    run = simulate("valve", "high", inputs, step=0.5, steps=1600, lanes=2, inner=["coil.air_outlet.T"])
    rise = run.air_outlet_temperature[-1] - 15
    duct = integral(run.inner[0] - 273.15 - run.air_outlet_temperature, 0.5) / rise
    sensor = integral(run.air_outlet_temperature - run.measured_air_outlet_temperature, 0.5) / rise
    assert duct == pytest.approx([8, 16], rel=1e-3)
    assert sensor == pytest.approx([20, 20], rel=1e-3)


@both_fidelities
def test_the_heat_that_the_water_loses_reaches_the_air_or_is_stored(fidelity):
    capacities = {"duct.T": "duct.C"}
    if fidelity == "high":
        masses = [f"coil.segment[{i}].{part}" for i in range(1, 5) for part in ("water", "metal", "air")]
        capacities = {f"{mass}.T": f"{mass}.C" for mass in masses + [f"duct.volume[{i}]" for i in range(1, 5)]}
    air = ramp([1, 0.2, 0, 1.5, 0.7], 6000)
    inputs = {"valve_command": ramp([1, 0.3, 0.9, 0, 1], 6000), "air_flow": air}
    run = simulate("valve", fidelity, inputs, step=0.1, steps=6000, inner=[*capacities, *capacities.values()])
    temperature, capacity = np.split(run.inner, 2)
    stored = (capacity[:, 0] * (temperature[:, -1] - temperature[:, 0])).sum()
    from_water = integral(CP_WATER * run.water_flow * (50 - run.water_outlet_temperature), 0.1)
    to_air = integral(CP_AIR * np.vstack([air[:1], air]) * (run.air_outlet_temperature - 15), 0.1)
    error = (to_air + stored) / from_water - 1
    print(f"{fidelity}: energy balance {error[0]:.1e}")
    assert abs(error) < 1e-3
    assert 3.6e6 * run.heat_energy[-1] == pytest.approx(integral(run.heat_flow, 0.1), rel=1e-3)


@both_fidelities
def test_no_heat_passes_once_a_stream_has_stopped(fidelity):
    inputs = {"valve_command": 1, "air_flow": [0, 1, 0], "pressure_disturbance": [0, -1, -1]}
    assert settle(fidelity, inputs, 3).heat_flow[-1] == pytest.approx([0, 0, 0], abs=0.1)


@both_fidelities
@given(
    command=st.floats(0, 1),
    air_flow=st.floats(0, 5),
    pressure=st.floats(-1, 1),
    water=st.floats(0, 95),
    air=st.floats(-40, 60),
)
def test_outlets_stay_between_the_inlets(fidelity, command, air_flow, pressure, water, air):
    inputs = {
        "valve_command": command,
        "air_flow": air_flow,
        "pressure_disturbance": pressure,
        "water_inlet_temperature": water,
        "air_inlet_temperature": air,
    }
    run = simulate("valve", fidelity, inputs, step=10, steps=20, parameters={"start_temperature": air})
    outlets = np.array([run.air_outlet_temperature, run.water_outlet_temperature])
    assert min(water, air) - 0.01 <= outlets.min() <= outlets.max() <= max(water, air) + 0.01


@both_fidelities
def test_the_office_coil_cools_the_whole_supply_air(fidelity):
    inputs = {"valve_command": 1, "air_flow": 4.55, "air_inlet_temperature": 27, "water_inlet_temperature": 7}
    run = settle(fidelity, inputs, parameter_set="office")
    assert run.air_outlet_temperature[-1, 0] == pytest.approx(13, abs=0.01)
    assert run.cooling_heat_flow[-1, 0] == pytest.approx(4.55 * CP_AIR * 14, rel=1e-3)


@both_fidelities
def test_no_input_reaches_the_air_outlet_directly(fidelity):
    assert direct_inputs("valve", fidelity, "air_outlet_temperature") == []
    assert direct_inputs("valve", fidelity, "measured_relative_flow") == ["flow_noise"]


@both_fidelities
@pytest.mark.parametrize("parameter_set", [None, "office"])
def test_it_has_no_events_and_keeps_its_limits(fidelity, parameter_set):
    assert describe("valve", fidelity).numberOfEventIndicators == 0
    assert_within_limits_at_every_corner("valve", fidelity, step=10, steps=15, parameter_set=parameter_set)
