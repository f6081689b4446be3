"""A step of the office from Python, bare and under each wrapper, for more lanes and for more zones."""

import time
from contextlib import closing

import numpy as np

import cosim

SIZES = ((1, 5), (16, 5), (160, 5), (16, 50))  # lanes and zones
WRAPPERS = {
    "No wrapper": None,
    "action_penalty": {"kind": "action_penalty"},
    "history": {"kind": "history"},
    "reward_schedule": {"kind": "reward_schedule", "weights": {"tdis_tot": [[0, -1], [5000, -3]]}},
    "residual": {"kind": "residual"},
    "protection": {"kind": "protection"},
    "guidance": {"kind": "guidance"},
}


def _microseconds(wrapper: dict[str, object] | None, lanes: int, zones: int) -> float:
    """CPU time for one lane's step, over a working day of random actions."""
    controller = {"wrappers": [wrapper] if wrapper else []}
    if wrapper and wrapper["kind"] == "residual":
        changes = {"controllers.residual-ppo.wrappers": [wrapper]}
    else:
        changes = {"controllers": {"residual-ppo": controller}, "report": {}}
    changes["plants.building.settings.zones"] = zones
    env = cosim.make_lanes("multizone-residual", lanes, controller="residual-ppo", changes=changes, threads=1)
    with closing(env):
        space = env.single_action_space
        actions = np.random.default_rng(0).uniform(space.low, space.high, (96, lanes, *space.shape))
        env.reset(seed=0, options={"start": 182 * 86400})
        env.step(actions[0])
        began = time.process_time()
        for action in actions:
            env.step(action)
        return 1e6 * (time.process_time() - began) / actions[..., 0].size


def measure() -> list[tuple[str, str]]:
    return [
        (label, ", ".join(f"{_microseconds(wrapper, *size):,.0f} µs at {size[0]} × {size[1]}" for size in SIZES))
        for label, wrapper in WRAPPERS.items()
    ]
