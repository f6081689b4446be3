"""Automata as an ordinary agent: they find the best constant setting of any scenario's actions."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat

from agents.automata.rules import MAX_ACTIONS, Automaton, Rule
from agents.policy import Policy
from cosim.base.durations import whole_multiple
from cosim.base.errors import InputError
from cosim.base.scaling import ActionRange
from cosim.base.settings import Duration
from cosim.environment.protocols import Agent, Lanes, Learning, Saving, Tabulating


class AutomataAgent(Agent, Learning, Saving, Tabulating):
    """A team with one automaton for each action. All lanes teach the same team, and observations are ignored.

    A trial holds a draw for `hold`, a whole episode by default. Its mean reward per step is scaled to [0, 1] by
    `reward_range`, or else by the range of the first trials, which only serve to measure it.
    """

    def __init__(
        self,
        env: Lanes,
        seed: int,
        rule: Rule = "pursuit",
        rate: float = 0.01,
        penalty: float = 1.0,
        choices: Annotated[int, Field(ge=2, le=MAX_ACTIONS)] | list[FiniteFloat] = 5,
        hold: Duration | None = None,
        reward_range: tuple[FiniteFloat, FiniteFloat] | None = None,
    ) -> None:
        self._actions, self._observations, self._rule = env.action_names, env.observation_names, rule
        self._low, self._high = env.single_action_space.low, env.single_action_space.high
        self._choices = self._grid(choices)
        self._team = [Automaton(rule, len(values), rate, penalty) for values in self._choices]
        self._hold = math.inf if hold is None else whole_multiple(hold, env.scenario.time.step, "hold")
        if not self._hold:
            raise InputError("hold must last at least one step.")
        if reward_range and reward_range[0] >= reward_range[1]:
            raise InputError("reward_range must give the lower end first, and the upper above it.")
        self._range = reward_range
        self._first_rewards: list[float] = []
        self._random = np.random.default_rng(seed)

    def _grid(self, choices: int | list[float]) -> np.ndarray:
        """(actions, choices)"""
        if isinstance(choices, int):
            return np.linspace(self._low, self._high, choices, axis=1, dtype=float)
        for name, low, high in zip(self._actions, self._low, self._high, strict=True):
            if not all(low <= np.float32(choice) <= high for choice in choices):
                raise InputError(f"choices must lie within the limits of '{name}', {low:g} to {high:g}.")
        return np.tile(choices, (len(self._actions), 1))

    def _values(self, picks: np.ndarray | list[np.intp]) -> np.ndarray:
        return self._choices[np.arange(len(self._team)), picks]

    def _greedy(self) -> np.ndarray:
        return self._values([automaton.probabilities.argmax() for automaton in self._team])

    def act(self, observations: np.ndarray) -> np.ndarray:
        return np.tile(self._greedy(), (len(observations), 1))

    def learn(self, env: Lanes, steps: int) -> None:
        env.reset()
        lanes = env.num_envs
        picks = np.array([self._draw() for _ in range(lanes)])
        totals, lengths = np.zeros(lanes), np.zeros(lanes)
        for _ in range(-(-steps // lanes)):
            _, rewards, terminated, truncated, _ = env.step(self._values(picks))
            totals += rewards
            lengths += 1
            ended = terminated | truncated
            for lane in np.flatnonzero(ended | (lengths >= self._hold)):
                self._update(picks[lane], totals[lane] / lengths[lane])
                picks[lane], totals[lane], lengths[lane] = self._draw(), 0, 0
            if ended.any():
                env.reset(options={"reset_mask": ended})

    def _draw(self) -> list[int]:
        return [automaton.draw(self._random) for automaton in self._team]

    def _update(self, picks: np.ndarray, reward: float) -> None:
        # The scale is fixed once: estimates made on different scales would not compare.
        if self._range is None:
            seen = self._first_rewards
            seen.append(reward)
            if len(seen) >= 4 * self._choices.shape[1] and (spread := max(seen) - min(seen)):
                self._range = min(seen) - spread / 2, max(seen) + spread / 2
            return
        scaled = float(np.interp(reward, self._range, (0, 1)))
        for automaton, pick in zip(self._team, picks, strict=True):
            automaton.learn(int(pick), scaled)

    def tables(self) -> dict[str, pd.DataFrame]:
        rows = [
            (name, value, probability)
            for name, values, automaton in zip(self._actions, self._choices, self._team, strict=True)
            for value, probability in zip(values, automaton.probabilities, strict=True)
        ]
        return {"choices": pd.DataFrame(rows, columns=["action", "value", "probability"])}

    def save(self, folder: Path) -> None:
        """As a network whose one layer has nothing but a bias."""
        width = len(self._observations)
        arrays = {
            "observation_mean": np.zeros(width),
            "observation_variance": np.ones(width),
            "action_low": self._low,
            "action_high": self._high,
            "choice.weight": np.zeros((len(self._actions), width)),
            "choice.bias": ActionRange(self._low, self._high).scale(self._greedy()),
        }
        Policy(self._rule, self._observations, self._actions, ["choice"], "tanh", "clip", arrays).save(folder)
