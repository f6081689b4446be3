"""How a home bends suggested efforts, its own model's or the fleet's, to what its outcomes have shown."""

from dataclasses import dataclass

import numpy as np

BySeason = float | tuple[float, float]  # heating and cooling, or one value for both
_MEMORY = 0.9  # what is left of a lesson after the next


@dataclass(frozen=True)
class Trust:
    """How suggestions from one source are taken."""

    doubt: BySeason  # how many operations' evidence it takes to go half the way to another slope
    offset_doubt: BySeason  # the same for the offset, over `doubt`
    caution: BySeason  # added to a transit's effort, times that effort to the `power`
    first_caution: BySeason  # added to `caution` before the probe, and over 1 + the periods since
    power: BySeason
    firmness: BySeason  # see `Ecus.passive`


# Each was tuned apart, by the same search, on other homes and months than the scenario's.
MODEL = Trust(
    (1, 0.15), (2, 90), caution=(0.12, 0.14), first_caution=(0.12, 0.2), power=(0.5, 1.25), firmness=(100, 1750)
)
ADVICE = Trust((3, 0.1), 1.33, caution=(0.11, 0.03), first_caution=(0.07, 0.2), power=0.5, firmness=(300, 1750))


def in_season(value: BySeason, cooling: np.ndarray) -> np.ndarray:
    return np.broadcast_to(value, 2)[cooling]


class Lessons:
    """An offset and a slope for each home and operation, by ridge regression that forgets.

    Mornings and evenings differ in ways that suggestions miss, so each `half` of the day has its own.
    """

    def __init__(self, homes: int, trust: Trust) -> None:
        self.trust = trust
        self._gram, self._moments = np.zeros((2, 2, homes, 2, 2)), np.zeros((2, 2, homes, 2))

    def adapt(self, half: int, suggested: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        doubt = in_season(self.trust.doubt, cooling)
        prior = np.column_stack([doubt * in_season(self.trust.offset_doubt, cooling), doubt])[..., None] * np.eye(2)
        solution = np.linalg.solve(self._gram[half] + prior, self._moments[half, ..., None])
        offset, slope = np.moveaxis(solution[..., 0], -1, 0)
        return offset + (1 + slope) * suggested

    def margin(self, transit: np.ndarray, age: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        """What to add to a transit's effort, since arriving late costs more than arriving early."""
        caution = in_season(self.trust.caution, cooling) + in_season(self.trust.first_caution, cooling) / (1 + age)
        return caution * transit ** in_season(self.trust.power, cooling)

    def learn(self, half: int, suggested: np.ndarray, best: np.ndarray, where: np.ndarray) -> None:
        terms = np.stack([np.ones_like(suggested), suggested], axis=-1)[where]
        gram, moments = self._gram[half], self._moments[half]
        gram[where] = _MEMORY * gram[where] + terms[:, :, None] * terms[:, None, :]
        moments[where] = _MEMORY * moments[where] + terms * (best - suggested)[where, None]

    def forget(self, homes: np.ndarray) -> None:
        self._gram[:, :, homes] = self._moments[:, :, homes] = 0
