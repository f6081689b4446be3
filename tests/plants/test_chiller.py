import csv

import numpy as np
import pytest
from plants.rig import (
    FIDELITIES,
    assert_within_limits_at_every_corner,
    describe,
    direct_inputs,
    integral,
    ramp,
    simulate,
)

from cosim.data import read_weather
from cosim.plants import load_manifest

CAPACITY = 1406.6e3
MACHINES = {
    "headquarters": "Carrier_19XR_1407kW_6_04COP_VSD",
    "university": "York_YT_1881kW_6_77COP_VSD",
    "hospital": "Trane_CVHF_2317kW_6_33COP_VSD",
}

both_fidelities = pytest.mark.parametrize("fidelity", FIDELITIES)


def on_the_bench(fidelity, load, chilled, condenser, **options):
    """Imposes the load, and in cold weather the tower's bypass imposes the condenser water."""
    parameters = {"own_load": 0, "pump_specific_power": 0, "minimum_condenser_temperature": condenser}
    inputs = {"extra_load": load, "supply_water_setpoint": chilled, "wet_bulb_temperature": -30}
    lanes = np.broadcast(load, chilled, condenser).size
    return simulate("chiller", fidelity, inputs, step=3600, steps=8, lanes=lanes, parameters=parameters, **options)


def summer(fidelity, building, setpoints):
    """June to August in Greensboro by the hour, occupied from 07:00 to 19:00."""
    weather = read_weather()
    hours = np.arange(151 * 24, 243 * 24)
    inputs = {
        name: np.interp(3600 * (hours + 0.5), weather.times, weather.column(name))[:, None]
        for name in ("outdoor_temperature", "wet_bulb_temperature", "global_horizontal")
    }
    inputs |= {"occupancy": ((hours - 7) % 24 < 12)[:, None], "supply_water_setpoint": setpoints}
    return simulate(
        "chiller", fidelity, inputs, step=3600, steps=len(hours), lanes=len(setpoints), parameter_set=building
    )


@both_fidelities
def test_the_carrier_gives_the_cop_of_its_curves(fidelity):
    cop = on_the_bench(fidelity, 0.6 * CAPACITY, [5, 7, 10], 24).cop[-1]
    print(f"{fidelity}: COP {cop.round(3)} at 5, 7, 10 degC")
    assert cop == pytest.approx([6.45, 6.89, 7.85], abs=0.006)


def test_beyond_their_range_the_curves_keep_their_edge_values():
    cop = on_the_bench("low", 0.6 * CAPACITY, [10, 15, 4.44, 4, 7, 7], [24, 24, 24, 24, 32.22, 45]).cop[-1]
    assert cop[1::2] == pytest.approx(cop[::2], rel=1e-4)


@pytest.mark.parametrize("building", MACHINES)
def test_each_machine_draws_the_power_of_its_published_curves(building, shared_data):
    with (shared_data / "chillers_vsd_centrifugal_eir.csv").open() as file:
        (row,) = (row for row in csv.DictReader(file) if row.pop("name") == MACHINES[building])
    data = {key: float(value) for key, value in row.items()}
    load, x, y = data["Q_W"] * np.array([0.35, 0.6, 0.8]), np.array([8.5, 6, 7]), np.array([17, 20, 23])
    terms = [1, x, x * x, y, y * y, x * y]
    capft, eirft = (sum(data[f"{curve}{i}"] * term for i, term in enumerate(terms)) for curve in ("cap", "eirT"))
    eirfplr = sum(data[f"eirPLR{i}"] * (load / (data["Q_W"] * capft)) ** i for i in range(3))
    power = on_the_bench("low", load, x, y, parameter_set=building).chiller_power[-1]
    assert power == pytest.approx(data["Q_W"] * capft * eirft * eirfplr / data["COP"], rel=1e-3)


def test_the_tower_settles_at_the_yorkcalc_approach():
    """Above the reference capacity the fan is at full speed, so L/G is 1; the loads bracket the design range."""
    inputs = {"extra_load": CAPACITY * np.array([1, 1.03]), "supply_water_setpoint": 10, "wet_bulb_temperature": 25.55}
    parameters = {"own_load": 0, "pump_specific_power": 0, "condenser_pump_specific_power": 0}
    run = simulate("chiller", "high", inputs, step=3600, steps=8, lanes=2, parameters=parameters)
    ranges = run.condenser_return_temperature[-1] - run.condenser_supply_temperature[-1]
    approach = np.interp(5.56, ranges, run.condenser_supply_temperature[-1] - 25.55, left=np.nan, right=np.nan)
    print(f"approach: {approach:.4f} K")
    assert approach == pytest.approx(3.8445, abs=1e-3)


def test_the_tower_follows_yorkcalc_at_part_load_with_a_cubic_fan(shared_data):
    wet_bulb = np.array([18, 22, 26])
    inputs = {"extra_load": CAPACITY * np.array([0.8, 0.3, 0.55]), "wet_bulb_temperature": wet_bulb}
    run = simulate("chiller", "high", inputs, step=3600, steps=8, lanes=3, parameters={"own_load": 0})
    leaving, speed = run.condenser_supply_temperature[-1], run.tower_fan_speed[-1]
    tower_range = run.condenser_return_temperature[-1] - leaving
    table = np.loadtxt(shared_data / "cooling_tower_yorkcalc.csv", delimiter=",", skiprows=1)
    approach = sum(c * wet_bulb**i * tower_range**j / speed**k for i, j, k, c in table)
    assert leaving - wet_bulb == pytest.approx(approach, abs=5e-3)
    assert run.tower_power[-1] == pytest.approx(0.0105 * CAPACITY * (1 + 1 / 6.04) * speed**3)


@both_fidelities
def test_load_and_electricity_are_rejected_or_stored(fidelity):
    masses = ["water"] if fidelity == "low" else ["supply_water", "return_water", "condenser_water", "tower.basin"]
    seconds = 6 * 3600
    inputs = {
        "supply_water_setpoint": ramp([7, 4, 14, 6, 12], seconds),
        "occupancy": ramp([0, 1, 1, 0], seconds),
        "wet_bulb_temperature": ramp([5, 27, 20], seconds),
        "extra_load": ramp([0, 9e5, -2e5, 0], seconds),
    }
    inner = [f"{mass}.{quantity}" for quantity in "TC" for mass in masses]
    run = simulate("chiller", fidelity, inputs, step=1, steps=seconds, inner=inner)
    temperature, capacity = np.split(run.inner, 2)
    stored = (capacity[:, 0] * (temperature[:, -1] - temperature[:, 0])).sum()
    # The tower's fan heats the outdoor air, not the water.
    taken = 3.6e6 * (run.cooling_energy[-1] + run.electric_energy[-1]) - integral(run.tower_power, 1)
    error = (integral(run.rejected_heat_flow, 1) + stored) / taken - 1
    print(f"{fidelity}: energy balance {error[0]:.1e}")
    assert abs(error) < 1e-3
    asked = integral(run.cooling_load, 1)
    assert 3.6e6 * (run.cooling_energy[-1] + run.unmet_energy[-1]) == pytest.approx(asked, rel=1e-3)


@both_fidelities
@pytest.mark.parametrize("building", MACHINES)
def test_summer_energy_is_least_at_an_interior_set_point(fidelity, building):
    """The least lies where the curves hold and the load is served, so neither a clamp nor a shortfall makes it."""
    setpoints = np.arange(4.5, 10.1, 0.5)
    run = summer(fidelity, building, setpoints)
    energy, unmet = run.electric_energy[-1], run.unmet_energy[-1] / (run.cooling_energy[-1] + run.unmet_energy[-1])
    best = energy.argmin()
    excess = energy / energy[best] - 1
    print(
        f"{building} {fidelity}: least {energy[best] / 1000:.1f} MWh at {setpoints[best]} degC, "
        f"{excess[0]:+.1%} at 4.5, {excess[-1]:+.1%} at 10; unmet {unmet[best]:.2%}, and {unmet[-1]:.2%} at 10"
    )
    assert 6 <= setpoints[best] <= 8
    assert min(excess[0], excess[-1]) > 0.01
    assert unmet[best] < 1e-3 < unmet[-1]


@both_fidelities
def test_warmer_water_trades_compressor_power_for_pump_and_fan_power(fidelity):
    run = simulate("chiller", fidelity, {"supply_water_setpoint": np.arange(5, 10)}, step=3600, steps=3, lanes=5)
    assert (np.diff(run.cop[-1]) > 0).all()
    assert (np.diff(run.pump_power[-1]) > 0).all()
    assert (np.diff(run.fan_coil_power[-1]) > 0).all()
    assert 0 < run.electric_power[-1].argmin() < 4
    assert (run.unmet_load[-1] == 0).all()


@both_fidelities
def test_with_no_load_and_no_bypass_the_plant_stands_still(fidelity):
    parameters = {"own_load": 0, "minimum_flow": 0}
    run = simulate("chiller", fidelity, {"extra_load": 0}, step=3600, steps=3, parameters=parameters)
    assert run.chilled_water_flow[-1, 0] == 0
    assert run.electric_power[-1, 0] == pytest.approx(0, abs=1e-3)
    assert run.return_water_temperature[-1, 0] == pytest.approx(7)


@both_fidelities
def test_the_office_chiller_holds_its_set_point_under_the_office_coil(fidelity):
    loads = [0, 5e3, 64.1e3]
    run = simulate("chiller", fidelity, {"extra_load": loads}, step=3600, steps=3, lanes=3, parameter_set="office")
    assert run.supply_water_temperature[-1] == pytest.approx([7, 7, 7], abs=0.01)
    assert run.evaporator_heat_flow[-1] - run.pump_power[-1] == pytest.approx(loads, abs=20)


def test_the_buildings_differ_in_their_sensors():
    manifest = load_manifest("chiller")
    lists = [manifest.parameter_set(building).sensors for building in MACHINES]
    assert len({len(sensors) for sensors in lists}) == 3
    assert set().union(*lists) <= {*manifest.inputs, *manifest.outputs}


@both_fidelities
def test_no_input_reaches_the_supply_water_directly(fidelity):
    assert direct_inputs("chiller", fidelity, "supply_water_temperature") == []


@both_fidelities
@pytest.mark.parametrize("building", [*MACHINES, "office"])
def test_it_has_no_events_and_keeps_its_limits(fidelity, building):
    assert describe("chiller", fidelity).numberOfEventIndicators == 0
    assert_within_limits_at_every_corner("chiller", fidelity, step=3600, steps=12, parameter_set=building)
