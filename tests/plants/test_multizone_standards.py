"""The components of the high-fidelity office against published test rooms."""

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.data import read_weather

ROOMS = "BuildingCosim.Multizone.Validation.Rooms"
WEATHER = [
    "outdoor_temperature",
    "sky_temperature",
    "direct_normal",
    *(f"{kind}_irradiance[{surface}]" for kind in ("direct", "diffuse") for surface in range(1, 6)),
]
VDI_COLUMNS = {
    "outer_resistance": "RExt",
    "remaining_resistance": "RExtRem",
    "outer_capacity": "CExt",
    "inner_resistance": "RInt",
    "inner_capacity": "CInt",
}
CASE_900 = {
    "wall_insulation": 0.0615,
    "wall_insulation_capacity": 10 * 1400,
    "wall_thickness": 0.1,
    "wall_conductivity": 0.51,
    "wall_capacity": 1400 * 1000,
    "floor_insulation": 1.007,
    "floor_thickness": 0.08,
    "floor_conductivity": 1.13,
    "floor_capacity": 1400 * 1000,
}


@pytest.mark.parametrize(("case", "radiant_fraction"), [(1, 0), (2, 1), (3, 0), (4, 1)])
def test_vdi_6007_hourly_means(shared_data, case, radiant_fraction):
    room = pd.read_csv(shared_data / "vdi6007_parameters.csv", index_col="case").loc[case]
    reference = pd.read_csv(shared_data / "vdi6007_reference.csv").query("case == @case")
    parameters = {f"vdi.{name}": room[column] for name, column in VDI_COLUMNS.items()}
    parameters["vdi.radiant_fraction"] = radiant_fraction
    hour = np.arange(60 * 24).repeat(24) % 24
    gain = np.where((hour >= 6) & (hour < 18), 1000.0, 0.0)
    outputs = ["vdi.air_temperature"]
    with cosim.load(
        "multizone", model_name=ROOMS, step=150, inputs=["vdi_gain"], outputs=outputs, parameters=parameters
    ) as plant:
        plant.reset()
        temperatures = plant.run(gain[:, None]).ravel()

    # Every other step ends in the middle of five minutes, away from the jumps of the massless air.
    hourly_means = temperatures[::2].reshape(-1, 12).mean(axis=1)
    errors = hourly_means[(reference.day - 1) * 24 + reference.hour_ending - 1] - reference.hourly_mean
    print(f"VDI 6007 case {case}: largest error {errors.abs().max():.3f} K")
    assert len(errors) == 3 * 24
    assert errors.abs().max() < 0.15


@pytest.mark.parametrize(
    ("case", "parameters", "heating_limits", "cooling_limits"),
    [(600, {}, (3.75, 4.98), (5.00, 6.83)), (900, CASE_900, (1.04, 2.28), (2.35, 2.60))],
    ids=["600", "900"],
)
def test_ashrae_140_annual_loads(shared_data, case, parameters, heating_limits, cooling_limits):
    weather = read_weather(shared_data / "USA_CO_Denver.Intl.AP.725650_TMY3.epw")
    year = np.column_stack([weather.column(name) for name in WEATHER])
    outputs = ["heating_energy", "cooling_energy", "air_temperature"]
    with cosim.load(
        "multizone", model_name=ROOMS, step=900, inputs=WEATHER, outputs=outputs, parameters=parameters
    ) as plant:
        plant.reset()
        warmed_up = plant.run(year[-14 * 96 :])[-1, 0]
        results = plant.run(year)[:, 0]

    heating, cooling = (results[-1, :2] - warmed_up[:2]) / 1000
    print(f"ASHRAE 140 case {case}: heating {heating:.3f} MWh, cooling {cooling:.3f} MWh")
    assert 19.95 < results[:, 2].min() < results[:, 2].max() < 27.05
    assert heating_limits[0] < heating < heating_limits[1]
    assert cooling_limits[0] < cooling < cooling_limits[1]
