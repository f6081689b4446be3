"""A planner taught to a small network by DAgger, and then refined by PPO."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import FiniteFloat, NonNegativeInt, PositiveInt

from agents.sb3 import settings as honoured
from agents.sb3.checkpoint import freeze
from agents.sb3.learners import SETTLED, Learner, Ppo
from agents.sb3.teacher import Teacher
from cosim.environment.protocols import Lanes, State

_BATCH, _RATE = 256, 3e-3
# Gentle, since it starts near a good policy.
_REFINING: dict[str, Any] = {"exploration": 0.15, "learning_rate": 3e-4, "n_epochs": 5}
# A short sight would unlearn what the teacher does for the sake of tomorrow.
_REFINING |= {"gamma": 0.97, "gae_lambda": 0.95}
_BLUR = 0.15  # standard deviations of noise on what it sees, lest it learn the few episodes' weather by heart
_CRITIC_SHARE = 0.15  # of the steps that are left for refining


class Distilled(Ppo):
    """Its first stage starts with `rounds` of lessons from the controller `teacher`, each of `episodes`.

    The teacher leads in the first and the pupil in the others, and `fitting_updates` on all examples follow each.
    The steps that are left, and later stages, go to PPO, which trains only the critic at first.
    """

    accepted = honoured.PPO | honoured.COMMON

    def __init__(
        self,
        env: Lanes,
        seed: int,
        teacher: str,
        labels: Mapping[str, str | FiniteFloat] | None = None,
        episodes: PositiveInt = 16,
        rounds: PositiveInt = 3,
        fitting_updates: NonNegativeInt = 600,
        **settings: Any,
    ) -> None:
        super().__init__(env, seed, teacher=teacher, **_REFINING | settings)
        self._teacher = Teacher(env, teacher, labels or {}, episodes, seed)
        self._rounds, self._updates, self._random = rounds, fitting_updates, np.random.default_rng(seed)
        self._is_taught = self._is_warm = False
        self._error = np.nan

    def options(self, settings: dict[str, Any], policy: dict[str, Any]) -> dict[str, Any]:
        del settings["teacher"]  # which is saved with the policy's settings
        settings.setdefault("n_steps", max(48, 1024 // self.lanes.num_envs))
        return super().options(settings, policy)

    def learn(self, env: Lanes, steps: int) -> None:
        if not self._is_taught:
            steps = max(0, steps - self._teach())
        if steps and not self._is_warm:
            steps = max(0, steps - self._warm_critic(steps))
        super().learn(env, steps)

    def _teach(self) -> int:
        """Returns the steps that it took."""
        scale, scaling = self.lanes.range.scale, self.scaled.obs_rms
        assert not isinstance(scaling, dict)
        examples: list[tuple[np.ndarray, np.ndarray]] = []
        for number in range(self._rounds):
            examples += self._teacher.lesson(self._lead if number else lambda _, labels: self._vary(labels))
            observations, labels = map(np.concatenate, zip(*examples, strict=True))
            if not number:
                # For good: the taught layers would change with their inputs' scale.
                scaling.mean, scaling.var = (
                    observations.mean(axis=0, dtype=float),
                    observations.var(axis=0, dtype=float),
                )
                scaling.count = SETTLED
            self._fit(np.asarray(self.scaled.normalize_obs(observations)), scale(labels).clip(-1, 1).astype(np.float32))
            self.policy = self.export()
        self._is_taught = True
        return len(examples) * self.lanes.num_envs

    def _lead(self, observations: np.ndarray, _: np.ndarray) -> np.ndarray:
        return self._vary(self.policy.act(observations))

    def _vary(self, actions: np.ndarray) -> np.ndarray:
        """By the noise of refining, so that the examples cover where that will lead."""
        limits, deviation = self.lanes.range, np.exp(self.model.policy.log_std.detach().numpy())
        return limits.unscale((limits.scale(actions) + self._random.normal(0, deviation, actions.shape)).clip(-1, 1))

    def _fit(self, observations: np.ndarray, labels: np.ndarray) -> None:
        for update in range(self._updates):
            rows = self._random.integers(len(labels), size=_BATCH)
            blurred = observations[rows] + _BLUR * self._random.standard_normal(observations[rows].shape, np.float32)
            self.model.imitate(blurred, labels[rows], _RATE * (1 - update / self._updates))
        self.model.forget_moments()
        rows = self._random.integers(len(labels), size=16 * _BATCH)
        actions = self.model.predict(observations[rows], deterministic=True)[0]
        self._error = float(np.sqrt(np.square(actions - labels[rows]).mean())) / 2

    def _warm_critic(self, steps: int) -> int:
        """A critic that knows nothing would lead the actor away from what it was taught. Returns the steps taken."""
        names = [name for name, _ in self.model.policy.named_parameters()]
        frozen = [name for name, weights in self.model.policy.named_parameters() if not weights.requires_grad]
        freeze(self.model, [name for name in names if name.startswith((*self.actor, "log_std")) or name in frozen])
        super().learn(self.lanes.lanes, max(1, round(_CRITIC_SHARE * steps)))
        freeze(self.model, frozen)
        self.model.forget_moments()
        self._is_warm = True
        return self.model.num_timesteps

    def inherit(self, previous: Learner, **carry: Any) -> None:
        assert isinstance(previous, Distilled)
        super().inherit(previous, **carry)
        self._is_taught, self._is_warm, self._error = previous._is_taught, previous._is_warm, previous._error

    @property
    def resumes_within_stage(self) -> bool:
        """Its examples are not kept."""
        return self._is_warm

    def checkpoint(self) -> State:
        return super().checkpoint() | {"is_warm": self._is_warm, "imitation_error": self._error}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._is_taught, self._is_warm, self._error = True, state["is_warm"], state["imitation_error"]

    def summary(self) -> dict[str, float]:
        """After teaching: the root mean square of the actions' errors on the examples, as shares of their ranges."""
        return {"imitation_error": self._error}
