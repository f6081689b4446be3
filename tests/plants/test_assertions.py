"""Parameters that pass their own limits, and still make no sense."""

import re

import pytest

import cosim


@pytest.mark.parametrize(
    ("plant", "parameters", "message"),
    [
        ("chiller", {"served_area": 0}, "served_area must be above zero"),
        ("chiller", {"evaporator_range[1]": 20}, "evaporator_range[1] must not exceed evaporator_range[2]"),
        ("chiller", {"part_load_range[1]": 0}, "part_load_range[1] must be above zero"),
        ("chiller", {"capacity_curve[1]": -5}, "capacity_curve must be above zero"),
        ("valve", {"leakage": 0.01, "rangeability": 200}, "leakage must lie between"),
        ("valve", {"start_temperature": -300}, "start_temperature must be above absolute zero"),
        ("multizone", {"start_temperature[2]": -300}, "each start_temperature must be above absolute zero"),
    ],
)
def test_a_senseless_parameter_is_refused_by_name(plant, parameters, message):
    with (
        pytest.raises(cosim.SimulationError, match=re.escape(message)),
        cosim.load(plant, fidelity="low", step=60, parameters=parameters) as system,
    ):
        system.reset()
