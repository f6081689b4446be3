import pytest

from cosim.base.errors import InputError
from cosim.scenario.loading import load_scenario


def test_a_variable_stands_wherever_it_is_named():
    scenario = load_scenario("chiller-transfer", {"variables.donor": "university"})
    assert {scenario.controllers[name].agent.settings["donor"] for name in ("transfer", "core")} == {"university"}
    assert load_scenario(scenario, {"variables.target": "hospital"}).plants["chiller"].parameter_set == "hospital"


def test_an_unknown_variable_is_refused():
    with pytest.raises(InputError, match="Did you mean 'target'"):
        load_scenario("chiller-transfer", {"plants.chiller.parameter_set": "$targt"})
