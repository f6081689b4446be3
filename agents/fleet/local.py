"""What thermostats work out alone: their ECUs, a plan from them, and afterwards the plan that would have been best.

Heat is counted in kelvin, as the rise that it would give the room. Every array has a row for each home.
"""

from dataclasses import dataclass, fields

import numpy as np

from agents.fleet.records import LONGEST_LEAD, TRANSIT
from agents.fleet.thermostat import STAGES

# What is typical of houses and heat pumps. A thermostat knows no more of its own.
_GAINS, _SUN = 2.5, 0.025  # K that people and each W/m² of sun add to the outdoor temperature
_CAPACITY_SLOPES = np.array([0.02, -0.01])  # for each K outdoors, heating and cooling
_RATING_TEMPERATURES = np.array([8.0, 35.0])
_USUAL_PASSIVE_ECU, _USUAL_WEIGHT = 0.15, 10.0  # 1/h, and the K·h of evidence that this guess is worth
_EARLINESS = 0.25  # hours ahead of time that a transit aims to arrive
_TIMED_SHARE = 0.75  # of the load; timed cycles lean to the cheap edge of the range, and the guard adds the rest
_MISSED = 0.2  # K·h


@dataclass(frozen=True)
class Totals:
    """The thermostat's signals of these names. The difference of two covers the time between them."""

    run_hours: np.ndarray
    transit_hours: np.ndarray
    sustain_hours: np.ndarray
    degree_hours: np.ndarray
    sun_hours: np.ndarray
    held_hours: np.ndarray
    missed: np.ndarray
    indoor_temperature: np.ndarray

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(*(getattr(self, field.name) - getattr(other, field.name) for field in fields(self)))

    @property
    def uncomfortable(self) -> np.ndarray:
        return self.missed > _MISSED


def felt_outdoors(temperature: np.ndarray, sun: np.ndarray) -> np.ndarray:
    """The temperature that the house would drift to."""
    return temperature + _GAINS + _SUN * sun


class Ecus:
    """The model dT/dt = passive × (felt outdoors − T) + rate of the stage.

    The probe gives the rates. An hour at rest shows the air settling rather than the house losing heat, so the
    passive ECU comes from the heat balance of all the time since.
    """

    def __init__(self, homes: int) -> None:
        self._rated, self._power = np.tile(np.arange(1.0, STAGES + 1), (homes, 1)), np.ones(homes)
        self._cooling = np.zeros(homes, dtype=int)
        self._heat, self._drive = np.zeros(homes), np.zeros(homes)

    def _capacity(self, outdoor: np.ndarray) -> np.ndarray:
        return np.maximum(1 + _CAPACITY_SLOPES[self._cooling] * (outdoor - _RATING_TEMPERATURES[self._cooling]), 0.3)

    def take_probe(
        self, homes: np.ndarray, cooling: np.ndarray, rates: np.ndarray, power: np.ndarray, outdoor: np.ndarray
    ) -> None:
        self._cooling[homes] = cooling[homes]
        # Each stage gives at least a little more than the one below.
        steps = np.maximum(np.diff(rates, prepend=0), 0.05)
        steps[:, :2] /= self._capacity(outdoor)[:, None]
        self._rated[homes], self._power[homes] = steps.cumsum(axis=1)[homes], power[homes, 1]
        self._heat[homes] = self._drive[homes] = 0

    def take_period(self, period: Totals, hours: float, outdoor: np.ndarray) -> None:
        sign = 1 - 2 * self._cooling
        self._heat += (period.run_hours * self.rates(outdoor)).sum(axis=1) - sign * period.indoor_temperature
        self._drive += sign * (period.degree_hours - _GAINS * hours - _SUN * period.sun_hours)

    def rates(self, outdoor: np.ndarray) -> np.ndarray:
        """K/h at each stage. The third is a resistance heater, which the weather does not affect."""
        steps = np.diff(self._rated, prepend=0)
        steps[:, :2] *= self._capacity(outdoor)[:, None]
        return steps.cumsum(axis=1)

    @property
    def passive(self) -> np.ndarray:
        balance = (self._heat + _USUAL_PASSIVE_ECU * _USUAL_WEIGHT) / (np.maximum(self._drive, 0) + _USUAL_WEIGHT)
        return np.clip(balance, 0.01, 2)

    @property
    def active(self) -> np.ndarray:
        return self._power / self._rated[:, 1]


def _effort_for(heat_rate: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The mean stage that gives this many K/h."""
    steps = np.diff(rates, prepend=0)
    return np.clip((heat_rate[:, None] - (rates - steps)) / steps, 0, 1).sum(axis=1)


def modelled_effort(requests: np.ndarray, rates: np.ndarray, setback: np.ndarray) -> np.ndarray:
    """What the first-order model asks for. `requests` are of one operation, and are made as the period starts."""
    sign, passive = 1 - 2 * requests["cooling"], requests["passive_ecu"]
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


class Adaptation:
    """Learns how one home's best effort departs from a suggested one, as an offset and a slope.

    This is ridge regression that forgets. `doubt` is how many operations' evidence it takes to go half the way.
    """

    def __init__(self, shape: tuple[int, ...], doubt: float, memory: float = 0.9) -> None:
        self._gram, self._moments = np.zeros((*shape, 2, 2)), np.zeros((*shape, 2))
        self._prior, self._memory = doubt * np.diag([4.0, 1.0]), memory

    def adapt(self, suggested: np.ndarray) -> np.ndarray:
        offset, slope = np.moveaxis(np.linalg.solve(self._gram + self._prior, self._moments[..., None])[..., 0], -1, 0)
        return offset + (1 + slope) * suggested

    def learn(self, suggested: np.ndarray, best: np.ndarray, where: np.ndarray) -> None:
        terms = np.stack([np.ones_like(suggested), suggested], axis=-1)[where]
        self._gram[where] = self._memory * self._gram[where] + terms[:, :, None] * terms[:, None, :]
        self._moments[where] = self._memory * self._moments[where] + terms * (best - suggested)[where, None]

    def forget(self, homes: np.ndarray) -> None:
        self._gram[:, homes] = self._moments[:, homes] = 0
