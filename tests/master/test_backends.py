"""A plant is an interface: a backend plugs in from outside, and refuses by name what it cannot do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from master.rig import PROBE

import cosim
from agents.mpc.controllers import Mpc

TOY = "master.toy_backend:Room"
SCENARIO = f"""
format = 1
time = {{ step = "30min", episode = "12h", test = [["0h", "12h"]] }}
plants.room = {{ model = "room", backend = "{TOY}", parameters = {{ outdoor = 5 }} }}
task = {{ actions = ["heating"], observations = ["temperature"] }}
measures.heat = {{ kind = "integral", signal = "heating", scale = {1 / 43200} }}
measures.cold = {{ kind = "discomfort", signal = "temperature", lower = 20 }}
reward = {{ heat = -1, cold = -100 }}
controllers.off.components.heating = {{ kind = "linear", signal = 0 }}
controllers.mpc.agent = {{ kind = "mpc", horizon = "3h" }}
"""


def test_a_scenario_and_mpc_run_on_a_backend_from_outside(tmp_path):
    (tmp_path / "room.toml").write_text(SCENARIO)
    summary = pd.read_csv(cosim.run(tmp_path / "room.toml", out=tmp_path / "run").summary, index_col="controller")
    assert summary.loc["off", "cold"] == pytest.approx(15 * (12 - 2 * (1 - np.exp(-6))), rel=5e-3)
    # Holding 20 °C takes half of the heater.
    assert summary.loc["mpc", ["heat", "cold"]].tolist() == pytest.approx([0.5, 0], abs=5e-3)
    assert len(Path(__file__).with_name("toy_backend.py").read_text().splitlines()) < 60


@pytest.mark.parametrize(("model", "options"), [("room", {"backend": TOY}), (PROBE, {"inputs": ["u"]})])
def test_a_restored_snapshot_repeats(model, options):
    inputs = np.random.default_rng(0).random((6, 2, 1))
    with cosim.load(model, 2, step=60, **options) as plant:
        plant.reset()
        before = plant.run(inputs)[-1]
        saved, first = plant.snapshot(), plant.run(inputs)
        np.testing.assert_allclose(plant.restore(saved), before)
        assert plant.time.tolist() == [360, 360]
        np.testing.assert_allclose(plant.run(inputs), first, rtol=1e-5)


def test_what_a_backend_cannot_do_is_refused_by_name(tmp_path):
    with cosim.load("room", step=60, backend=TOY) as plant, pytest.raises(cosim.InputError, match="count its work"):
        _ = plant.statistics
    with cosim.load(PROBE, step=60, backend="pyfmi") as plant:
        plant.reset()
        with pytest.raises(cosim.InputError, match="cannot take a snapshot"):
            plant.snapshot()
    env = cosim.make_lanes("multizone", 1, fidelity="low", changes={"plants.building.backend": "pyfmi"})
    with pytest.raises(cosim.InputError, match=r"cannot have its states set.*'pyfmi'"):
        Mpc(env)
    env.close()
    with pytest.raises(cosim.InputError, match="Did you mean 'pyfmi'"):
        cosim.load(PROBE, step=60, backend="pyfim")
