"""An agent that improves on the least safe action, and is paid for the improvement alone."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space
from pydantic import Field, FiniteFloat, NonNegativeFloat

from agents.mpc.controllers import Share
from agents.mpc.model import Model
from agents.mpc.shield import CAUTION, Shield
from agents.wrappers.penalty import AddedTerm
from cosim.environment.lanes import Step

BASELINE = "baseline"


class Guidance(AddedTerm):
    """The guide is the action nearest to `rest` that keeps the bands on a model. The agent adds up to `authority`,
    a share of each range, and the sum is protected. The other settings are those of `Protection`.

    With `baseline`, a twin of the model follows the guide alone through the same weather and prices. Its cost is the
    reward term `baseline`: the agent cannot change it, and it cancels most of the luck in the reward. Its weight is
    the slope of the real cost over the twin's, fitted anew at each reset.
    """

    def __init__(
        self,
        env: Any,
        authority: Annotated[float, Field(gt=0, le=1)] = 0.05,
        rest: FiniteFloat = 0.0,
        baseline: bool = True,
        fidelity: str | None = None,
        set: Mapping[str, Any] | None = None,
        margin: NonNegativeFloat = 0.0,
        caution: NonNegativeFloat = CAUTION,
        correction: Share = 0.5,
        measured: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(env, BASELINE, 1.0)
        self._model = model = Model(env, fidelity, set)
        model.require_bands()
        self._shield = Shield(model, measured, correction, margin, caution)
        self._twin = Shield(model, measured, 0, margin, 0) if baseline else None
        self._rest = np.tile(np.clip(rest, model.low, model.high), (env.num_envs, 1))
        # From an end of its range, an action can only go one way.
        reach = authority * (model.high - model.low)
        self._low, self._high = -reach * (rest > model.low), reach * (rest < model.high)
        self.single_action_space = Box(self._low.astype(np.float32), self._high.astype(np.float32))
        self.action_space = batch_space(self.single_action_space, env.num_envs)
        self._moments = np.zeros((3, 3))  # sums of the products of 1, the twin's cost and the real one

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        for shield in filter(None, (self._shield, self._twin)):
            shield.observer.start(observations, (options or {}).get("reset_mask"))
        (count, twin, real), (_, squares, products) = self._moments[:2]
        if (spread := count * squares - twin**2) > 1e-9 * count * squares:
            self.weight = float((count * products - twin * real) / spread)
        return observations, info

    def _twins_cost(self) -> np.ndarray:
        if not self._twin:
            return np.zeros(self.num_envs)
        observer = self._twin.observer
        self._twin.safe(self._rest, again=True)  # which counts the cost from zero
        observer.run_free()
        return observer.shadow.cost(observer.shadow.readings)

    def step(self, actions: np.ndarray) -> Step:
        if np.shape(actions) != self._rest.shape:
            return self.env.step(actions)  # which refuses them
        twin, guide = self._twins_cost(), self._shield.safe(self._rest)
        wanted = (guide + np.clip(actions, self._low, self._high)).clip(self._model.low, self._model.high)
        applied = self._shield.safe(wanted, again=True)
        observations, rewards, terminated, truncated, info = self.env.step(applied)
        self._shield.observer.update(observations)
        weights = self.env.weights
        real = info["terms"] @ [-weights[term] * (term in self._model.costs) for term in self.term_names]
        costs = np.array([np.ones_like(twin), twin, real])
        self._moments += costs @ costs.T
        info.update({"guide_action": guide, BASELINE: twin})
        return observations, rewards + self.weight * twin, terminated, truncated, info

    def checkpoint(self) -> dict[str, Any]:
        return {"moments": self._moments}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._moments = np.array(state["moments"])

    def close(self, **options: Any) -> None:
        for shield in filter(None, (self._shield, self._twin)):
            shield.close()
        super().close(**options)
