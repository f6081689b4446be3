"""Nothing about a bundled plant is special: its FMU, named by path, gives the same numbers."""

import numpy as np
import pytest

import cosim
from cosim.models import resolve_model

CORRECTED_LOOP = {
    "components": {
        "airflow": {"kind": "pid", "measurement": "zone_temperature", "setpoint": 23, "kp": -0.2, "added": "trim"}
    },
    "actions": [{"name": "trim", "like": "airflow", "low": -1, "high": 1}],
}
WRAPPERS = {
    "none": [],
    "history": [{"kind": "history", "steps": 3}],
    "action_penalty": [{"kind": "action_penalty"}],
    "residual": [{"kind": "residual", "authority": 0.5}],
    "reward_schedule": [{"kind": "reward_schedule", "weights": {"tdis_tot": [[0, -1], [40, -5]]}}],
    "protection": [{"kind": "protection"}],
}


def rollout(wrapper, **plant):
    changes = {f"plants.building.{key}": value for key, value in plant.items()}
    changes["controllers"] = {
        "mine": {"wrappers": WRAPPERS[wrapper], **(CORRECTED_LOOP if wrapper == "residual" else {})}
    }
    env = cosim.make_lanes("multizone", 2, controller="mine", changes=changes, threads=1)
    env.action_space.seed(0)
    steps = [env.reset(seed=3)[0], *(env.step(env.action_space.sample())[:2] for _ in range(48))]
    env.close()
    return steps


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_copy_gives_identical_results(tmp_path, wrapper):
    bundled = resolve_model("multizone")
    copy = bundled.save(tmp_path / "my office.fmu")
    np.testing.assert_equal(rollout(wrapper, model=str(copy), parameters=bundled.parameters), rollout(wrapper))
