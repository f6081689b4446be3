"""Making each lane a home of its own: its house, its household, and the day on which its thermostat is installed."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from cosim.base.errors import InputError
from cosim.base.settings import Share
from cosim.environment.lanes import LaneWrapper
from cosim.environment.protocols import Lanes

# Floor area, heat loss and fabric capacity, which each house scatters around. These are this project's own values.
ARCHETYPES = {
    "flat": (70, 0.9, 200e3),
    "new house": (190, 0.75, 110e3),
    "timber house": (130, 1.7, 80e3),
    "masonry house": (160, 1.5, 260e3),
}
_SCATTER = np.array([0.25, 0.2, 0.25])  # the largest departure of each, as a logarithm
_RANGES = {
    "house.window_share": (0.4, 0.6),
    "house.air_capacity": (25e3, 38e3),
    "house.coupling": (6.5, 9.5),
    "house.aperture": (0.015, 0.035),
    "house.sizing": (1.0, 1.6),
    "house.heating_cop": (2.9, 3.9),
    "house.cooling_cop": (2.8, 3.8),
    "house.low_stage_share": (0.6, 0.72),
    "house.low_stage_gain": (1.05, 1.2),
    "household.wake": (5.5, 7.5),
    "household.leave": (8.5, 9.5),
    "household.back": (16.5, 18.5),
    "household.bed": (21.5, 23.5),
    "household.coolest": (19.5, 21.5),
    "household.warmest": (24.0, 26.0),
}
_STREAM = 0x486F6D65


class Homes(LaneWrapper):
    """Each repeat of the test episodes is one home. It depends on the seed and its number, not on the fleet's size.

    A share `late` of the homes, spread evenly, get their thermostat within the days `joining`; the rest on day 0.
    A value that the scenario gives holds in every home.
    """

    remembers = ()

    def __init__(
        self,
        env: Lanes,
        seed: int,
        late: Share = 0.25,
        joining: tuple[Annotated[int, Field(ge=0)], int] = (8, 16),
    ) -> None:
        super().__init__(env)
        if joining[1] < joining[0]:
            raise InputError(f"joining: give the first day and then the last, not {list(joining)}.")
        time = env.scenario.time
        self.home_numbers = numbers = np.arange(env.num_envs) // (len(time.test_starts()) // time.repeats)
        draws = np.random.default_rng([seed, _STREAM]).random((numbers[-1] + 1, 5 + len(_RANGES)))[numbers]
        self.archetypes = (draws[:, 0] * len(ARCHETYPES)).astype(int)
        fabric = np.array(list(ARCHETYPES.values()))[self.archetypes] * np.exp(_SCATTER * (2 * draws[:, 1:4] - 1))
        drawn = dict(zip(("house.area", "house.heat_loss", "house.fabric_capacity"), fabric.T, strict=True))
        for (name, (low, high)), shares in zip(_RANGES.items(), draws[:, 5:].T, strict=True):
            values = low + shares * (high - low)
            # People set their schedules by the quarter, of an hour or of a degree.
            drawn[name] = np.round(values * 4) / 4 if name.startswith("household") else values
        plants, components = env.scenario.plants, env.scenario.components | env.controller.components
        given = {f"{node}.{name}" for node, plant in plants.items() for name in plant.parameters}
        given |= {f"{node}.{name}" for node, part in components.items() for name in part.settings}
        self.home_parameters = {name: values for name, values in drawn.items() if name not in given}
        self.joins_late = np.floor((numbers + 1) * late) > np.floor(numbers * late)
        self.joining_days = self.joins_late * (joining[0] + draws[:, 4] * (joining[1] - joining[0] + 1)).astype(int)

    @staticmethod
    def within(env: Lanes) -> "Homes":
        if not isinstance(env, LaneWrapper):
            raise InputError('its lanes are not homes. Add wrappers = ["homes"] to the controller.')
        return env if isinstance(env, Homes) else Homes.within(env.env)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        options = options or {}
        lanes = self.system.lane_numbers(options.get("reset_mask"))
        parameters = {name: values[lanes] for name, values in self.home_parameters.items()}
        return self.env.reset(seed=seed, options=options | {"parameters": parameters | options.get("parameters", {})})
