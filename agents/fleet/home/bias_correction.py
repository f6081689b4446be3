"""Bias correction: a home fits suggested lifts, its own model's or the fleet's, to its outcomes."""

from dataclasses import dataclass

import numpy as np

BySeason = float | tuple[float, float]  # heating and cooling, or one value for both
_FORGETTING = 0.9  # what is left of an outcome after the next


@dataclass(frozen=True)
class Settings:
    """For the suggestions of one source."""

    slope_ridge: BySeason  # a ridge weight: the operations of 1 K that go half the way to another slope
    offset_ridge: BySeason  # the same for the offset
    cross_weight: BySeason  # how much an outcome counts in the other half of the day
    caution: BySeason  # the share that is added to a transit's lift
    margin: BySeason  # K that are added too
    early_caution: BySeason  # more of each, over 1 + the periods since the probe
    early_margin: BySeason
    blind_margin: BySeason  # more again, before the probe


# Each was tuned apart, by the same search, on other homes and months than the scenario's.
MODEL = Settings(
    slope_ridge=(2, 2.3),
    offset_ridge=(10, 23),
    cross_weight=(0.2, 0.03),
    caution=(0.1, 0.06),
    margin=(-0.15, -0.17),
    early_caution=(-0.11, -0.04),
    early_margin=(-0.48, -0.08),
    blind_margin=(0.2, 0.24),
)
ADVICE = Settings(
    slope_ridge=(40, 4),
    offset_ridge=(0.5, 0.7),
    cross_weight=(0.1, 0.03),
    caution=(0.02, 0.04),
    margin=(-0.09, -0.18),
    early_caution=(0.175, 0.05),
    early_margin=(-0.135, 0.23),
    blind_margin=(-0.13, -0.14),
)


def in_season(value: BySeason, cooling: np.ndarray) -> np.ndarray:
    return np.broadcast_to(value, 2)[cooling]


class BiasCorrection:
    """An offset and a slope for each home and operation, by ridge regression that forgets.

    Mornings and evenings differ in ways that suggestions miss, so each `half` of the day has its own.
    """

    def __init__(self, homes: int, settings: Settings) -> None:
        self._settings = settings
        self._gram, self._moments = np.zeros((2, 2, homes, 2, 2)), np.zeros((2, 2, homes, 2, 1))

    def correct(self, half: int, suggested: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        settings = self._settings
        ridge = np.column_stack([in_season(part, cooling) for part in (settings.offset_ridge, settings.slope_ridge)])
        cross_weight = in_season(settings.cross_weight, cooling)[:, None, None]
        gram, moments = (sums[half] + cross_weight * sums[1 - half] for sums in (self._gram, self._moments))
        solution = np.linalg.solve(gram + ridge[..., None] * np.eye(2), moments)
        offset, slope = np.moveaxis(solution[..., 0], -1, 0)
        return np.maximum(offset + (1 + slope) * suggested, 0)

    def margin(self, transit: np.ndarray, age: np.ndarray, cooling: np.ndarray) -> np.ndarray:
        """What to add to a transit's lift, since arriving late costs more than arriving early."""
        settings = self._settings
        share = in_season(settings.caution, cooling) + in_season(settings.early_caution, cooling) / (1 + age)
        kelvins = in_season(settings.margin, cooling) + in_season(settings.early_margin, cooling) / (1 + age)
        return share * transit + kelvins + in_season(settings.blind_margin, cooling) * (age == 0)

    def learn(self, half: int, suggested: np.ndarray, best: np.ndarray, where: np.ndarray) -> None:
        terms = np.stack([np.ones_like(suggested), suggested], axis=-1)[where]
        gram, moments = self._gram[half], self._moments[half]
        gram[where] = _FORGETTING * gram[where] + terms[:, :, None] * terms[:, None, :]
        moments[where] = _FORGETTING * moments[where] + terms[:, :, None] * (best - suggested)[where, None, None]

    def forget(self, homes: np.ndarray) -> None:
        self._gram[:, :, homes] = self._moments[:, :, homes] = 0
