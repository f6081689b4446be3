"""Meeting constraints in training, by reward weights that rise while a measure is over its limit."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from cosim.environment.lanes import LaneWrapper, weighted_reward
from cosim.environment.protocols import Lanes, Step
from cosim.scenario.schema import Stage

_UPDATES = 100  # in a stage; a learner weights all its stored transitions anew at each
_INTEGRAL_GAIN = 20.0  # on the logarithm of a weight, over a whole stage
_PROPORTIONAL_GAIN = 1.0  # damps the swing that comes of a policy following its reward late
_REACH = math.log(1e3)  # to either side of a first weight


class Lagrange(LaneWrapper):
    """Takes a multiplier off the weight of each measure in `limits`, and reports it as `lagrange_NAME`.

    It is a PI controller of the multiplier's logarithm on the relative excess, so no unit or scale matters.
    `memory` outlasts the stage, and JSON can hold it.
    """

    remembers = ("_ages",)

    def __init__(self, env: Lanes, limits: Mapping[str, float], stage: Stage, memory: dict[str, Any]) -> None:
        super().__init__(env)
        self._limits, self._memory, self._timing = limits, memory, env.scenario.time
        self._stretch = max(1, stage.steps // stage.lanes // _UPDATES)
        self._share = self._stretch * stage.lanes / max(1, stage.steps)
        # As long as an episode, so that the time of day does not show.
        self._window: deque[np.ndarray] = deque(maxlen=-(-self._timing.steps // self._stretch))
        self._sums = np.zeros(len(env.term_names) + 1)  # and the count of steps in them
        self._ages, self._steps = np.zeros(env.num_envs, int), 0
        self._own, self._written = dict(env.weights), dict(env.weights)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        self._ages[self.system.lane_numbers((options or {}).get("reset_mask"))] = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: np.ndarray) -> Step:
        # Before the step, so that `weights` afterwards are those that its reward was made with.
        multipliers = {name: self._apply(name) for name in self._limits}
        result = self.env.step(actions)
        counted = self._ages >= self._timing.warmup_steps
        self._sums[:-1] += counted @ result[4]["terms"]
        self._sums[-1] += np.count_nonzero(counted)
        self._ages += 1
        self._steps += 1
        if self._steps % self._stretch == 0:
            self._update()
        result[4].update({f"lagrange_{name}": np.full(self.num_envs, value) for name, value in multipliers.items()})
        return result

    def _apply(self, name: str) -> float:
        if (weight := self.env.weights[name]) != self._written[name]:  # a schedule has moved it
            self._own[name] = weight
        multiplier = self._memory[name]["multiplier"] if name in self._memory else 0.0
        self._written[name] = self._own[name] - multiplier
        if self._written[name] != weight:
            self.env.set_weights({name: self._written[name]})
        return multiplier

    def _update(self) -> None:
        self._window.append(self._sums)
        self._sums, sums = np.zeros_like(self._sums), np.sum(self._window, axis=0)
        if not sums[-1]:
            return
        means = sums[:-1] / sums[-1] * (self._timing.steps - self._timing.warmup_steps)
        stake = float(weighted_reward(np.abs(means), self.term_names, {n: abs(w) for n, w in self._own.items()}))
        for name, limit in self._limits.items():
            found = float(means[self.term_names.index(name)])
            size = abs(found) + abs(limit)
            if name not in self._memory:
                if found <= limit:
                    continue
                # At first the measure counts about as much as the whole reward.
                self._memory[name] = {"first": (stake or 1.0) / size, "integral": 0.0}
            own, excess = self._memory[name], (found - limit) / (size or 1.0)
            own["integral"] = min(max(own["integral"] + _INTEGRAL_GAIN * self._share * excess, -_REACH), _REACH)
            own["multiplier"] = own["first"] * math.exp(own["integral"] + _PROPORTIONAL_GAIN * excess)
