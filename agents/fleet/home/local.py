"""What thermostats work out alone: their ECUs, and afterwards the lifts that would have been best.

Heat is counted in kelvin, as the rise that it would give the room's air. Every array has a row for each home.
"""

import numpy as np

from agents.fleet.home.readings import Totals
from agents.fleet.model import priors
from agents.fleet.model.lifts import FULL_RESPONSE, TIMED_SHARE, stage_rates
from agents.fleet.model.records import sign_of

# Prior strengths: the K·h of evidence that a prior is worth; for the passive ECU, in heating and in cooling.
_PASSIVE_STRENGTH, _HOLDING_STRENGTH = np.array([100.0, 8.0]), 200.0
_PROBED_SHARE = 0.9  # of a stage's true rate, since some warmth has faded by the end of the probe


class Ecus:
    """Until it has measured them, a home has the priors.

    The probe gives one stage's rate, and the others are in the usual proportion. The passive ECU is how fast the room
    drifts at rest, and the holding ECU the heat that keeps it still, each for a kelvin from the felt outdoors.
    """

    def __init__(self, homes: int) -> None:
        self.age = np.zeros(homes, dtype=int)  # periods reviewed, from that of the probe on
        self._cooling = np.zeros(homes, dtype=int)
        self._rate, self._power = np.zeros((2, homes))
        self._sums = np.zeros((4, homes))
        self._heat, self._drive, self._rest_drift, self._rest_drive = self._sums

    def start_season(self, homes: np.ndarray, cooling: np.ndarray) -> None:
        self._cooling[homes] = cooling[homes]
        self._rate[homes], self._power[homes] = priors.RATES[cooling[homes]], priors.POWER
        self.age[homes] = self._sums[:, homes] = 0

    def take_probe(self, rates: np.ndarray, power: np.ndarray, outdoor: np.ndarray) -> np.ndarray:
        """Returns which homes have timed a stage. `rates` and `power` are zero at all others."""
        timed = rates != 0
        homes, stages = np.nonzero(timed)
        self._rate[homes] = np.maximum(rates[timed], 0.1) / priors.stage_shares(self._cooling, outdoor)[timed]
        self._power[homes] = power[timed] / priors.STAGE_POWER[stages]
        return timed.any(axis=1)

    def take_rest(self, homes: np.ndarray, period: Totals) -> None:
        self._rest_drift += homes * period.rest_drift
        self._rest_drive += homes * period.rest_drive

    def take_balance(self, homes: np.ndarray, period: Totals, outdoor: np.ndarray) -> None:
        sign = sign_of(self._cooling)
        self._heat += homes * ((period.run_hours * self.rates(outdoor)).sum(axis=1) - sign * period.indoor_temperature)
        self._drive += homes * sign * period.degree_hours
        self.age += homes

    def rates(self, outdoor: np.ndarray) -> np.ndarray:
        """K/h at each stage."""
        return self._rate[:, None] * priors.stage_shares(self._cooling, outdoor)

    @property
    def active(self) -> np.ndarray:
        return self._power / self._rate

    @property
    def passive(self) -> np.ndarray:
        prior, strength = priors.PASSIVE[self._cooling], _PASSIVE_STRENGTH[self._cooling]
        return np.clip((self._rest_drift + prior * strength) / (self._rest_drive + strength), 0.004, 2)

    @property
    def holding(self) -> np.ndarray:
        """Equipment is sized to its house, so its rate gives the prior."""
        prior = self._rate / priors.SIZED_FOR[self._cooling]
        heat, drive = self._heat + prior * _HOLDING_STRENGTH, np.maximum(self._drive, 0) + _HOLDING_STRENGTH
        return np.clip(heat / drive, 0.01, 2)


def hindsight_lifts(period: Totals, requests: np.ndarray) -> np.ndarray:
    """(operations, homes): the transit that would have just arrived in time, and the sustain that met the load."""
    transit_rates, sustain_rates = stage_rates(requests)
    transit = (period.lift_hours * transit_rates).sum(axis=1) + _PROBED_SHARE * period.shortfall
    load = (period.sustain_hours * sustain_rates).sum(axis=1) / np.maximum(period.held_hours, 1e-9)
    # A transit that never arrived leaves only the knowledge that all it gave was needed.
    return np.maximum([transit, np.where(period.held_hours > 0, TIMED_SHARE * FULL_RESPONSE * load, transit)], 0)
