"""PyFMI against the native back end, and the traps of OpenModelica's FMUs in both."""

import re
import sys
import zipfile

import numpy as np
import pytest

import cosim
from cosim.models import resolve_model

BACKENDS = ("native", "pyfmi")
THERMOSTAT = """
model Thermostat
  parameter Real power = 10000;
  parameter Real budget = 1e9 "kWh";
  input Real outside(start = 0);
  output Real T(start = 20, fixed = true);
  output Real energy(start = 0, fixed = true);
  Boolean on(start = false, fixed = true);
equation
  on = T < 19.5 or (pre(on) and T < 20.5);
  1e6 * der(T) = 200 * (outside - T) + (if on then power else 0);
  der(energy) = if on then power / 3.6e6 else 0;
  when energy > budget then
    terminate("the budget is spent");
  end when;
end Thermostat;
"""


@pytest.fixture(scope="module")
def thermostat(tmp_path_factory):
    source = tmp_path_factory.mktemp("thermostat") / "Thermostat.mo"
    source.write_text(THERMOSTAT)
    return resolve_model(source).save(source.with_suffix(".fmu"))


def on_both(model, rows, **options):
    """The second of two episodes on each back end."""
    results = []
    for backend in BACKENDS:
        with cosim.load(model, rows.shape[1], step=900, backend=backend, **options) as plant:
            plant.reset()
            plant.run(rows[::-1][:2])
            results.append(np.concatenate([plant.reset(start=1800, inputs=rows[0])[None], plant.run(rows)]))
    return results


@pytest.mark.parametrize("interface", ["me", "cs"])
def test_the_back_ends_agree_on_every_type_of_signal(room, tmp_path, interface):
    rows = np.random.default_rng(0).integers([0, 0, -5, 0, 0, 1], [2, 2, 30, 9, 2, 4], (8, 2, 6))
    parameters = {"label": ["attic", "hall"], "tau": [1800, 7200]}
    native, pyfmi = on_both(room("once noreset", 2, interface), rows, parameters=parameters, tolerance=1e-9)
    assert pyfmi == pytest.approx(native, rel=1e-6)
    assert [file.name for file in tmp_path.iterdir()] == ["Room.fmu"]


def test_the_back_ends_agree_on_the_office():
    rows = np.random.default_rng(0).random((24, 2, 5))
    native, pyfmi = on_both("multizone", rows, inputs=["airflow"], outputs=["zone_temperature"], tolerance=1e-8)
    assert np.ptp(native) > 2
    assert pyfmi == pytest.approx(native, abs=1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
def test_terminate_in_modelica_is_an_error_with_its_time(thermostat, backend):
    with cosim.load(thermostat, step=900, parameters={"budget": 0.1}, backend=backend) as plant:
        plant.reset()
        with pytest.raises(cosim.SimulationError, match=r"(?s)Thermostat.fmu .* terminate.*budget is spent") as caught:
            plant.run(np.zeros((4, 1)))
        # It cools to 19.5 °C, and then 10 kW take 36 s to use 0.1 kWh.
        assert caught.value.time == pytest.approx(5000 * np.log(20 / 19.5) + 36, abs=0.1)
        plant.reset(parameters={"budget": 1e9})
        assert plant.step([0])[0, plant.outputs.index("energy")] > 0.1


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_openmodelica_fmu_with_only_euler_co_simulation_is_still_right(thermostat, tmp_path, capfd, backend):
    with zipfile.ZipFile(thermostat) as whole, zipfile.ZipFile(tmp_path / "Euler.fmu", "w") as stripped:
        for name in [name for name in whole.namelist() if not name.endswith("_flags.json")]:
            content = whole.read(name)
            if name == "modelDescription.xml":
                content, count = re.subn(rb"(?s)<ModelExchange.*?(</ModelExchange>|(?=<CoSimulation))", b"", content)
                assert count == 1
            stripped.writestr(name, content)

    def swing(**options):
        with cosim.load("Euler.fmu", step=900, outputs=["T"], backend=backend, **options) as plant:
            plant.reset()
            return np.abs(plant.run(np.zeros((24, 1))) - 20).max()

    assert swing() < 0.501
    assert capfd.readouterr() == ("", "")
    with pytest.warns(UserWarning, match="Euler step"):
        assert swing(interface="cs") > 2


@pytest.mark.parametrize(
    ("fault", "interface", "cause"),
    [("error", "me", "boiler"), ("error", "cs", "boiler"), ("terminate", "me", "asked")],
)
def test_a_failure_under_pyfmi_names_its_lane(room, fault, interface, cause):
    fmu, times = room(fault, 2, interface), {"fault_time": [1e9, 5000]}
    with cosim.load(fmu, 2, step=900, inputs=[], parameters=times, backend="pyfmi") as plant:
        plant.reset()
        with pytest.raises(cosim.SimulationError, match=rf"(?s)Room.fmu failed in lane 1 at t = [45]\d00 s.*{cause}"):
            plant.run(np.zeros((10, 0)))


def test_what_pyfmi_cannot_do_is_refused(room, monkeypatch):
    with pytest.raises(cosim.InputError, match="no support for arrays such as 'heat' in FMI 3"):
        cosim.load(room("", 3, "me"), step=900, backend="pyfmi")
    monkeypatch.setitem(sys.modules, "pyfmi", None)
    with pytest.raises(cosim.InputError, match=r"needs PyFMI .* conda-forge"):
        cosim.load(room(), step=900, backend="pyfmi")
