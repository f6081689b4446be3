"""Four FMUs at four rates against the same office as one Modelica model, under the same sampled controllers."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.base.durations import DAY, HOUR
from cosim.scenario.loading import load_scenario

SCENARIO = load_scenario("coupled-building")
MANIFEST = """
format = 1
default_fidelity = "high"
packages = ["Thermal", "Fluid", "Multizone", "Valve", "Chiller", "Luminaire", "Coupled"]
fidelities.high.model = "BuildingCosim.Coupled.Office"
"""
SIGNALS = [
    "building.zone_temperature",
    "building.supply_flow",
    "valve.air_outlet_temperature",
    "chiller.return_water_temperature",
    "chiller.electric_power",
    "luminaire.heat",
]
TUESDAY_IN_JULY = 197 * DAY
MORNING = {"time.step": "5min", "time.warmup": 0, "time.episode": "9h"}


def morning(changes, signals=SIGNALS):
    """The signals from 05:00 to 14:00, and the totals of the measures."""
    env = cosim.make_lanes(SCENARIO, 1, controller="fixed", changes=MORNING | changes | {"task.observations": signals})
    env.reset(options={"start": TUESDAY_IN_JULY + 5 * HOUR})
    rows = env.system.run(env.scenario.time.steps)[:, 0]
    env.close()
    frame = pd.DataFrame(rows, columns=[*env.observation_names, "reward", *env.term_names])
    return frame[env.observation_names].to_numpy(), frame[env.term_names].sum()


def with_steps_divided(divisor):
    changes = {"time.base_step": SCENARIO.time.tick / divisor}
    for name, plant in SCENARIO.plants.items():
        changes[f"plants.{name}.period"] = (plant.period or SCENARIO.time.tick) / divisor
        changes[f"plants.{name}.tolerance"] = 1e-7
    return changes


@pytest.fixture(scope="module")
def single_model(tmp_path_factory):
    manifest = tmp_path_factory.mktemp("single") / "office.toml"
    manifest.write_text(MANIFEST)
    office = {"model": str(manifest), "tolerance": 1e-8}
    return morning({"plants": {"office": office}})


@pytest.mark.parametrize("coupling", ["gauss-seidel", "jacobi"])
def test_the_coupled_result_converges_to_the_single_model(single_model, coupling):
    reference, reference_totals = single_model
    errors, energy_errors = [], []
    for divisor in (1, 4, 16, 64, 256):
        signals, totals = morning(with_steps_divided(divisor) | {"time.coupling": coupling})
        errors.append((np.sqrt(((signals - reference) ** 2).mean(axis=0)) / np.ptp(reference, axis=0)).max())
        energy_errors.append(abs(totals.ener_tot / reference_totals.ener_tot - 1))
        print(f"{coupling}, steps / {divisor}: worst signal {errors[-1]:.3%} RMS, energy {energy_errors[-1]:.4%}")
    # The valve's stick-slip magnifies small differences, so the signals converge less evenly than the energy.
    assert all(fine < coarse for coarse, fine in pairwise(errors))
    assert errors[-1] < 1e-3
    assert all(fine < coarse / 3 for coarse, fine in pairwise(energy_errors))
    assert energy_errors[0] < 0.01


def test_the_plants_run_at_four_rates():
    assert len({plant.period or SCENARIO.time.tick for plant in SCENARIO.plants.values()}) == 4


def test_the_loops_hold_their_set_points_and_the_chiller_gets_the_coils_heat():
    names = ["valve.air_outlet_temperature", "luminaire.illuminance", "building.coil_power", "chiller.cooling_load"]
    signals, totals = morning({}, names)
    supply_air, illuminance, coil_power, load = signals[-48:].T
    assert supply_air == pytest.approx(14, abs=0.5)
    assert illuminance.mean() == pytest.approx(500, rel=0.02)
    assert load.sum() == pytest.approx(-coil_power.sum(), rel=0.02)
    assert totals.tdis_tot < 0.1


def test_one_plant_or_all_swap_fidelity(tmp_path):
    small = {"time.warmup": "6h", "time.episode": "12h", "time.test": [["197d", "197.75d"]], "controllers.reset": False}
    cosim.run("coupled-building", fidelity="low,high,chiller=low", changes=small, out=tmp_path, quiet=True)
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("fidelity")
    low, high = summary.loc["low"], summary.loc["high"]
    (mixed,) = (row for name, row in summary.iterrows() if "chiller=low" in name)
    assert mixed.shortfall == high.shortfall != low.shortfall
    assert 0 < abs(mixed.ener_tot - high.ener_tot) < 0.1 * high.ener_tot < abs(low.ener_tot - high.ener_tot)
