"""The office at each fidelity, against conservation of energy, closed forms and its design duty."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
from cosim.base.durations import DAY
from cosim.data import read_weather

FIDELITIES = ["low", "medium", "high"]
SPECIFIC_HEAT = 1005
OUTDOOR_AIR_FRACTION = 0.2
WEATHER = [
    "outdoor_temperature",
    "sky_temperature",
    "wind_speed",
    "direct_normal",
    *(f"{kind}_irradiance[{surface}]" for kind in ("direct", "diffuse") for surface in range(1, 6)),
]
JULY = 187  # the day on which the tests' summer begins


def weather(first_day, days):
    table = read_weather()
    return {name: table.column(name)[first_day * 96 : (first_day + days) * 96] for name in WEATHER}


def each_zone(name, values):
    return {f"{name}[{zone}]": value for zone, value in enumerate(values, 1)}


def simulate(inputs, outputs, steps, **options):
    """Each input is one number or one per step. Gives a row for the start and for the end of each step."""
    table = np.column_stack([np.broadcast_to(values, steps) for values in inputs.values()]).astype(float)
    with cosim.load("multizone", inputs=list(inputs), outputs=outputs, **options) as plant:
        return np.vstack([plant.reset(), plant.run(table)[:, 0]])


def settle(inputs, outputs=("zone_temperature",), **options):
    """Forty days of constant inputs, under a sky as warm as the air."""
    inputs = {"sky_temperature": inputs["outdoor_temperature"], **inputs}
    return simulate(inputs, list(outputs), 40, step=DAY, **options)[-1]


@pytest.mark.parametrize(
    ("fidelity", "zones", "parameter_set"),
    [*((fidelity, 5, name) for fidelity in FIDELITIES for name in (None, "zhao")), ("medium", 11, None)],
)
def test_energy_balance_closes(fidelity, zones, parameter_set):
    random = np.random.default_rng(0)
    extra_heat = random.uniform(-500, 2000, (zones, 96))
    quarters = {
        **weather(JULY, 1),
        **each_zone("airflow", random.choice([0, 0.3, 1], (zones, 96))),
        **each_zone("extra_heat", extra_heat),
        "supply_temperature": random.uniform(10, 30, 96),
        "occupancy": random.uniform(0, 1, 96),
    }
    inputs = {name: values.repeat(60) for name, values in quarters.items()}
    outputs = ["stored_heat", "coil_power", "fan_heat", "heat_gain", "envelope_loss", "supply_flow"]
    outputs += ["mixed_air_temperature", "electric_power", "electric_energy"]
    options = {"fidelity": fidelity, "parameter_set": parameter_set, "settings": {"zones": zones}}
    results = simulate(inputs, outputs, 96 * 60, step=15, **options)

    # Every other step ends in the middle of 30 s.
    _, coil, fan, gain, loss, flow, mixed, electric, _ = results[1::2].T
    outdoor_above_return = (inputs["outdoor_temperature"][::2] - mixed) / (1 - OUTDOOR_AIR_FRACTION)
    ventilation = OUTDOOR_AIR_FRACTION * flow * SPECIFIC_HEAT * outdoor_above_return
    heats = 30 * np.array([coil, fan, gain, -loss, ventilation, extra_heat.sum(axis=0).repeat(30)]).sum(axis=1)
    heats = np.append(heats, results[0, 0] - results[-1, 0])
    imbalance = abs(heats.sum()) / heats[heats > 0].sum()
    print(f"{fidelity}, {zones} zones, {parameter_set}: the balance is open by {100 * imbalance:.4f} %")
    assert imbalance < 1e-3
    assert results[-1, -1] == pytest.approx(30 * electric.sum() / 3.6e6, rel=1e-3)


@given(airflow=st.floats(0, 1), supply=st.floats(5, 45), outdoor=st.floats(-30, 45), start=st.floats(10, 35))
def test_low_follows_zhaos_closed_form(airflow, supply, outdoor, start):
    inputs = {**each_zone("airflow", [airflow] * 5), "supply_temperature": supply, "outdoor_temperature": outdoor}
    parameters = each_zone("start_temperature", [start] * 5)
    outputs = ["zone_temperature", "electric_power"]
    results = simulate(inputs, outputs, 12, step=1800, fidelity="low", parameter_set="zhao", parameters=parameters)

    flow, capacity = 2.5 * airflow, 25 * 25 * 10 * 1.2 * SPECIFIC_HEAT
    conductance = 800 + flow * SPECIFIC_HEAT
    final = (800 * outdoor + flow * SPECIFIC_HEAT * supply) / conductance
    expected = final + (start - final) * np.exp(-conductance / capacity * 1800 * np.arange(13))
    assert np.abs(results[:, :5] - expected[:, None]).max() < 0.01
    assert results[1:, 5] == pytest.approx(1675 * flow**2)


@pytest.mark.parametrize("parameter_set", [None, "zhao"])
def test_fidelities_agree_in_steady_state(parameter_set):
    inputs = {**each_zone("airflow", [0.5] * 5), "supply_temperature": 35, "outdoor_temperature": 0}
    options = {"parameter_set": parameter_set, "parameters": {"standby_gain": 0}}
    outputs = ["zone_temperature", "coil_power", "fan_heat"]
    low, medium, high = (settle(inputs, outputs, fidelity=fidelity, **options) for fidelity in FIDELITIES)

    gaps = [np.abs(other[:5] - high[:5]).max() for other in (low, medium)]
    print(f"{parameter_set}: low is within {gaps[0]:.2f} K of high, medium within {gaps[1]:.2f} K")
    assert gaps[0] < 3
    assert gaps[1] < 1
    assert [low[5:].sum(), medium[5:].sum()] == pytest.approx([high[5:].sum()] * 2, rel=0.1)


def test_medium_tracks_high_through_a_summer_week():
    occupied = np.tile(abs(np.arange(96) / 4 - 13) < 5, 7)
    inputs = {**weather(JULY, 7), **each_zone("airflow", [0.1 + 0.5 * occupied] * 5), "occupancy": occupied}
    medium, high = (simulate(inputs, ["zone_temperature"], 7 * 96, step=900, fidelity=f) for f in FIDELITIES[1:])

    gap = np.sqrt(np.mean((medium - high) ** 2))
    print(f"medium against high over a summer week: {gap:.2f} K root mean square")
    assert gap < 0.5


@pytest.mark.parametrize("fidelity", ["medium", "high"])
@pytest.mark.parametrize("facade", [1, 2, 3, 4])
def test_sun_warms_the_zone_behind_its_facade_most(fidelity, facade):
    inputs = {"outdoor_temperature": 0, "direct_normal": 300, f"direct_irradiance[{facade}]": 200}
    assert settle(inputs, fidelity=fidelity).argmax() + 1 == facade


def test_more_zones_divide_the_same_building():
    inputs = {"outdoor_temperature": 0, "occupancy": 1, "diffuse_irradiance[3]": 100}
    outputs = ["floor_area", "heat_gain", "stored_heat"]
    five, eleven = (settle(inputs, outputs, fidelity="medium", settings={"zones": zones}) for zones in (5, 11))
    assert eleven[:2] == pytest.approx(five[:2])
    assert eleven[2] == pytest.approx(five[2], rel=0.02)


@pytest.mark.parametrize("fidelity", FIDELITIES)
def test_each_zone_starts_as_told_and_idles_without_airflow(fidelity):
    start = [18, 20, 22, 24, 26]
    outputs = ["zone_temperature", "mixed_air_temperature", "supply_flow", "electric_power"]
    options = {"fidelity": fidelity, "parameters": each_zone("start_temperature", start)}
    results = simulate({"outdoor_temperature": 20}, outputs, 4, step=900, **options)

    assert results[0, :5] == pytest.approx(start)
    assert results[:, 5] == pytest.approx(0.2 * 20 + 0.8 * results[:, :5].mean(axis=1))
    assert not results[:, 6:].any()


def cool(first_day, days, set_point):
    """Proportional control of `high` to a set point for each quarter hour, occupied every day from 08:00 to 18:00."""
    hour = np.arange(days * 96) / 4 % 24
    occupied = (hour >= 8) & (hour < 18)
    disturbances = np.column_stack([occupied, *weather(first_day, days).values()])
    inputs, outputs = ["airflow", "occupancy", *WEATHER], ["zone_temperature", "electric_energy"]
    with cosim.load("multizone", step=300, inputs=inputs, outputs=outputs) as plant:
        rows = [plant.reset()[0]]
        for target, disturbance in zip(set_point(hour).repeat(3), disturbances.repeat(3, axis=0), strict=True):
            airflow = np.clip(0.5 + (rows[-1][:5] - target) / 2, 0, 1)
            rows.append(plant.step(np.append(airflow, disturbance))[0])
    results = np.array(rows[::3])
    return results[1:, :5][occupied], np.diff(results[:, 5]), hour


def test_high_holds_comfort_through_the_summer():
    temperatures, _, _ = cool(151, 92, lambda hour: np.where((hour >= 7) & (hour < 18), 22.8, 30))
    print(f"June to August, occupied: {temperatures.min():.1f} to {temperatures.max():.1f} degC")
    assert 21 < temperatures.min() < temperatures.max() < 24


def test_precooling_moves_energy_out_of_the_afternoon():
    def energies(morning):
        _, energy, hour = cool(
            JULY, 7, lambda hour: np.select([hour < 7, hour < 13, hour < 18], [30, morning, 23.3], 30)
        )
        afternoon = (hour >= 13) & (hour < 18)
        return np.array([energy[afternoon].sum(), energy[~afternoon].sum()])

    plain, precooled = energies(23.3), energies(21.5)
    print(f"kWh in the afternoon and at other times: {plain.round()} plainly, {precooled.round()} pre-cooled")
    assert precooled[0] < 0.95 * plain[0]
    assert precooled.sum() > plain.sum()
