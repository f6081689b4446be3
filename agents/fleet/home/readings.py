"""The homes' thermostats as a learner sees them: what they measured, and the plans that they are given."""

from dataclasses import dataclass, fields

import numpy as np

from agents.fleet.home.household import PERIOD
from agents.fleet.home.thermostat import ACTIONS
from agents.fleet.model.efforts import plans_for
from agents.fleet.model.records import PLAN, REQUEST, SUSTAIN, TRANSIT
from cosim.base.durations import DAY
from cosim.base.errors import InputError
from cosim.environment.protocols import Lanes

_MISSED = 0.2  # K·h


@dataclass(frozen=True)
class Totals:
    """The thermostat's signals of these names. The difference of two covers the time between them."""

    run_hours: np.ndarray
    lift_hours: np.ndarray
    sustain_hours: np.ndarray
    degree_hours: np.ndarray
    rest_drift: np.ndarray
    rest_drive: np.ndarray
    held_hours: np.ndarray
    missed: np.ndarray
    shortfall: np.ndarray
    indoor_temperature: np.ndarray

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(*(values - vars(other)[name] for name, values in vars(self).items()))

    @property
    def uncomfortable(self) -> np.ndarray:
        return self.missed > _MISSED


class Thermostats:
    def __init__(self, env: Lanes) -> None:
        time = env.scenario.time
        if env.action_names != ACTIONS:
            raise InputError(f"its actions must be {', '.join(ACTIONS)}. Extend the scenario 'thermostat-fleet'.")
        if PERIOD % time.step or time.warmup % DAY or time.episode % DAY or (time.test_starts() % DAY).any():
            raise InputError(
                "thermostats plan at midnight and noon. Let time.step divide 12h, and give episodes and their "
                "warm-up whole days, from midnight."
            )
        self._env = env

    def read(self, name: str) -> np.ndarray:
        values = self._env.signal(name)
        return values[:, 0] if values.shape[1] == 1 else values

    def totals(self) -> Totals:
        return Totals(*(self.read(field.name) for field in fields(Totals)))

    def forecast(self, name: str) -> np.ndarray:
        """(operations, homes). A forecast's first half is the transit's."""
        return np.array([half.mean(axis=1) for half in np.array_split(self.read(name), 2, axis=1)])

    def actions(self, efforts: np.ndarray, probing: np.ndarray | bool = False) -> np.ndarray:
        requests = self.blank_requests()
        plans = [plans_for(*operation) for operation in zip(efforts, requests, strict=True)]
        columns = [plan[part] for plan in plans for part in PLAN.names or ()]
        return np.column_stack([np.broadcast_to(probing, efforts.shape[1]), *columns])

    def blank_requests(self) -> np.ndarray:
        requests = np.zeros((2, self._env.num_envs), REQUEST)
        requests["operation"], requests["cooling"] = [[TRANSIT], [SUSTAIN]], self.read("cooling")
        return requests
