"""What thermostats work out alone: their ECUs, a plan from them, and afterwards the plan that would have been best.

Heat is counted in kelvin, as the rise that it would give the room. Every array has a row for each home.
"""

import numpy as np

from agents.fleet.efforts import LOW_STAGE
from agents.fleet.readings import Totals
from agents.fleet.records import LONGEST_LEAD, TRANSIT, sign_of

# What is typical of houses and heat pumps. A thermostat knows no more of its own. Pairs are for heating and cooling.
_GAINS, _SUN = 2.5, 0.025  # K that people and each W/m² of sun add to the outdoor temperature
_CAPACITY_SLOPES = np.array([0.02, -0.01])  # for each K outdoors
_RATING_TEMPERATURES = np.array([8.0, 35.0])
_USUAL_RATES, _USUAL_POWER = np.array([4.7, 5.2]), 1.8  # K/h and kW, at stage 2
_STAGE_HEAT = np.array([LOW_STAGE, 1 - LOW_STAGE, 0.53])  # what each stage adds, over what stage 2 gives
_STAGE_POWER = np.array([0.6, 1, 2.8])  # what each stage takes, over what stage 2 takes
_SIZED_FOR = np.array([36.0, 33.0])  # K of difference that stage 2 holds
_EARLINESS = 0.25  # hours ahead of time that a transit aims to arrive
_TIMED_SHARE = 0.75  # of the load; timed cycles lean to the cheap edge of the range, and the guard adds the rest


def felt_outdoors(temperature: np.ndarray, sun: np.ndarray) -> np.ndarray:
    """The temperature that the house would drift to."""
    return temperature + _GAINS + _SUN * sun


class Ecus:
    """The model dT/dt = passive × (felt outdoors − T) + rate of the stage. Until it is probed, a home is typical.

    The probe gives one stage's rate, and the others are in the usual proportion. An hour at rest shows the air
    settling rather than the house losing heat, so the passive ECU comes from the heat balance of all the time since.
    """

    def __init__(self, homes: int) -> None:
        self.age = np.zeros(homes, dtype=int)  # periods reviewed, from that of the probe on
        self._cooling = np.zeros(homes, dtype=int)
        self._rate, self._power, self._heat, self._drive = np.zeros((4, homes))

    def start_season(self, homes: np.ndarray, cooling: np.ndarray) -> None:
        self._cooling[homes] = cooling[homes]
        self._rate[homes], self._power[homes] = _USUAL_RATES[cooling[homes]], _USUAL_POWER
        self.age[homes] = self._heat[homes] = self._drive[homes] = 0

    def take_probe(self, rates: np.ndarray, power: np.ndarray, outdoor: np.ndarray) -> np.ndarray:
        """Returns which homes have timed a stage. `rates` and `power` are zero at all others."""
        timed = rates != 0
        homes, stages = np.nonzero(timed)
        self._rate[homes] = np.maximum(rates[timed], 0.1) / self._shares(outdoor)[timed]
        self._power[homes] = power[timed] / _STAGE_POWER[stages]
        return timed.any(axis=1)

    def take_period(self, homes: np.ndarray, period: Totals, hours: float, outdoor: np.ndarray) -> None:
        sign = sign_of(self._cooling)
        self._heat += homes * ((period.run_hours * self.rates(outdoor)).sum(axis=1) - sign * period.indoor_temperature)
        self._drive += homes * sign * (period.degree_hours - _GAINS * hours - _SUN * period.sun_hours)
        self.age += homes

    def _shares(self, outdoor: np.ndarray) -> np.ndarray:
        """The third stage is a resistance heater, which the weather does not affect."""
        capacity = 1 + _CAPACITY_SLOPES[self._cooling] * (outdoor - _RATING_TEMPERATURES[self._cooling])
        return (_STAGE_HEAT * np.where([True, True, False], np.maximum(capacity, 0.3)[:, None], 1)).cumsum(axis=1)

    def rates(self, outdoor: np.ndarray) -> np.ndarray:
        """K/h at each stage."""
        return self._rate[:, None] * self._shares(outdoor)

    def passive(self, firmness: np.ndarray) -> np.ndarray:
        """Equipment is sized to its house, so the rate gives a first guess, which is worth `firmness` K·h."""
        guess = self._rate / _SIZED_FOR[self._cooling]
        return np.clip((self._heat + guess * firmness) / (np.maximum(self._drive, 0) + firmness), 0.01, 2)

    @property
    def active(self) -> np.ndarray:
        return self._power / self._rate


def _effort_for(heat_rate: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The mean stage that gives this many K/h."""
    steps = np.diff(rates, prepend=0)
    return np.clip((heat_rate[:, None] - (rates - steps)) / steps, 0, 1).sum(axis=1)


def modelled_effort(requests: np.ndarray, rates: np.ndarray, passive: np.ndarray, setback: np.ndarray) -> np.ndarray:
    """What the first-order model asks for. `requests` are of one operation, and are made as the period starts."""
    sign = sign_of(requests["cooling"])
    drive = sign * (requests["target"] - requests["outdoor"])
    if requests["operation"][0] != TRANSIT:
        return _effort_for(_TIMED_SHARE * passive * drive, rates)
    # How far short the room falls if left alone, and so what it takes to make that up over a lead.
    gap, hours = sign * (requests["target"] - requests["indoor"]), requests["start"] % 12
    leads = np.linspace(0, LONGEST_LEAD, 49)[1:, None]
    short = np.minimum(drive + (gap - drive) * np.exp(-passive * (hours - leads)), setback)
    decay = np.exp(-passive * leads)
    needed = passive * (drive + (short - drive) * decay) / (1 - decay)
    enough = needed <= rates[:, 0]
    return np.where(enough.any(axis=0), leads[enough.argmax(axis=0), 0] / LONGEST_LEAD, _effort_for(needed[-1], rates))


def hindsight_efforts(period: Totals, earliness: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(operations, homes): the transit that would have just arrived in time, and the sustain that met the load."""
    used = (period.transit_hours * rates).sum(axis=1)
    # A transit that never arrived leaves only the knowledge that all the equipment had was needed.
    load = (period.sustain_hours * rates).sum(axis=1) / np.maximum(period.held_hours, 1e-9)
    load = np.where(period.held_hours > 0, load, used / np.maximum(period.transit_hours.sum(axis=1), 1e-9))
    # Arriving later takes more heat: all the load's worth if the lead cannot shorten, and less if the room coasts.
    share = 0.3 + 0.7 * np.minimum(used / (rates[:, 0] * LONGEST_LEAD), 1) ** 2
    heat = used + share * (earliness - _EARLINESS) * load
    return np.array([_effort_for(heat / LONGEST_LEAD, rates), _effort_for(_TIMED_SHARE * load, rates)])
