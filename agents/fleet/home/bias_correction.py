"""How a home bends suggested lifts, its own model's or the fleet's, to what its outcomes have shown."""

from dataclasses import dataclass

import numpy as np

BySeason = float | tuple[float, float]  # heating and cooling, or one value for both
_MEMORY = 0.9  # what is left of a lesson after the next


@dataclass(frozen=True)
class Trust:
    """How suggestions from one source are taken."""

    doubt: BySeason  # how many operations of 1 K it takes to go half the way to another slope
    offset_doubt: BySeason  # the same for the offset
    crossing: BySeason  # how much a lesson counts in the other half of the day
    caution: BySeason  # the share that is added to a transit's lift
    margin: BySeason  # K that are added too
    early_caution: BySeason  # more of each, over 1 + the periods since the probe
    early_margin: BySeason
    blind_margin: BySeason  # more again, before the probe


# Each was tuned apart, by the same search, on other homes and months than the scenario's.
MODEL = Trust(
    doubt=(2, 2.3),
    offset_doubt=(10, 23),
    crossing=(0.2, 0.03),
    caution=(0.1, 0.06),
    margin=(-0.15, -0.17),
    early_caution=(-0.11, -0.04),
    early_margin=(-0.48, -0.08),
    blind_margin=(0.2, 0.24),
)
ADVICE = Trust(
    doubt=(40, 4),
    offset_doubt=(0.5, 0.7),
    crossing=(0.1, 0.03),
    caution=(0.02, 0.04),
    margin=(-0.09, -0.18),
    early_caution=(0.175, 0.05),
    early_margin=(-0.135, 0.23),
    blind_margin=(-0.13, -0.14),
)


def in_season(value: BySeason, cooling: np.ndarray) -> np.ndarray:
    return np.broadcast_to(value, 2)[cooling]


class Lessons:
    """An offset and a slope for each home and operation, by ridge regression that forgets.

    Mornings and evenings differ in ways that suggestions miss, so each `half` of the day has its own.
    """

    def __init__(self, homes: int, trust: Trust) -> None:
        self._trust = trust
        self._gram, self._moments = np.zeros((2, 2, homes, 2, 2)), np.zeros((2, 2, homes, 2))

    def adapt(self, half: int, suggested: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        doubts = np.column_stack([in_season(doubt, cooling) for doubt in (self._trust.offset_doubt, self._trust.doubt)])
        crossing = in_season(self._trust.crossing, cooling)[:, None, None]
        gram, moments = (sums[half] + crossing * sums[1 - half] for sums in (self._gram, self._moments[..., None]))
        solution = np.linalg.solve(gram + doubts[..., None] * np.eye(2), moments)
        offset, slope = np.moveaxis(solution[..., 0], -1, 0)
        return np.maximum(offset + (1 + slope) * suggested, 0)

    def margin(self, transit: np.ndarray, age: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        """What to add to a transit's lift, since arriving late costs more than arriving early."""
        trust = self._trust
        share = in_season(trust.caution, cooling) + in_season(trust.early_caution, cooling) / (1 + age)
        kelvins = in_season(trust.margin, cooling) + in_season(trust.early_margin, cooling) / (1 + age)
        return share * transit + kelvins + in_season(trust.blind_margin, cooling) * (age == 0)

    def learn(self, half: int, suggested: np.ndarray, best: np.ndarray, where: np.ndarray) -> None:
        terms = np.stack([np.ones_like(suggested), suggested], axis=-1)[where]
        gram, moments = self._gram[half], self._moments[half]
        gram[where] = _MEMORY * gram[where] + terms[:, :, None] * terms[:, None, :]
        moments[where] = _MEMORY * moments[where] + terms * (best - suggested)[where, None]

    def forget(self, homes: np.ndarray) -> None:
        self._gram[:, :, homes] = self._moments[:, :, homes] = 0
