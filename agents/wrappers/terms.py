"""Reward terms that wrappers add to the scenario's measures."""

from collections.abc import Mapping

from cosim.base.errors import InputError
from cosim.environment.lanes import LaneWrapper
from cosim.environment.protocols import Lanes

EXCESS, CORRECTION, BASELINE = "action_penalty", "correction", "baseline"  # of ActionPenalty, Protection and Guidance


def require_unprotected(env: Lanes) -> None:
    if {CORRECTION, BASELINE} & env.weights.keys():
        raise InputError("a wrapper before this one already protects the plant. Keep one `protection` or `guidance`.")


class RealPlantOnly:
    """Marks a wrapper that a rehearsal leaves out."""


class AddedTerm(LaneWrapper):
    """A wrapper with a reward term of its own, which each step's info holds unweighted."""

    def __init__(self, env: Lanes, term: str, weight: float) -> None:
        super().__init__(env)
        self._term, self.weight = term, weight

    @property
    def weights(self) -> dict[str, float]:
        return self.env.weights | {self._term: self.weight}

    def set_weights(self, weights: Mapping[str, float]) -> None:
        self.env.set_weights({term: weight for term, weight in weights.items() if term != self._term})
        self.weight = weights.get(self._term, self.weight)
