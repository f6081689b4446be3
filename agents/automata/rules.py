"""How an automaton's probabilities move after a reward in [0, 1].

An automaton is a row of doubles, and each rule is a C function on such a row. So compiled components call the very
code that `Automaton` calls from Python.
"""

import ctypes
from typing import Literal

import numba
import numpy as np

from cosim.base.errors import InputError, suggest
from cosim.native.compiler import compiled, kernel
from cosim.native.memory import Pointer, reals

Rule = Literal["reward-inaction", "reward-penalty", "pursuit", "hierarchical-pursuit"]

MAX_ACTIONS = 1024
# A row's parts, each as long as there are actions. A branch is the probability of the left child of a tree's node.
_PROBABILITIES, _ESTIMATES, _TRIALS, _BRANCHES = range(4)
_NEGLIGIBLE = 1e-30  # decay past this would end in slow subnormal numbers

# rule(row's address, number of actions, action, reward, rate, penalty)
_rule = kernel(numba.int64, numba.int64, numba.int64, numba.float64, numba.float64, numba.float64)
_Learn = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 3, *[ctypes.c_double] * 3)
_Draw = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 2, ctypes.c_double)


@compiled
def _part(row: int, count: int, part: int) -> Pointer:
    return reals(row + 8 * count * part)


@compiled
def _towards(value: float, target: bool, share: float) -> float:
    value += share * (target - value)
    return value if value > _NEGLIGIBLE else 0.0


@compiled
def _pursue(row: int, count: int, target: int, share: float) -> None:
    probabilities = _part(row, count, _PROBABILITIES)
    for index in range(count):
        probabilities[index] = _towards(probabilities[index], index == target, share)


@compiled
def _estimate(row: int, count: int, action: int, reward: float) -> None:
    estimates, trials = _part(row, count, _ESTIMATES), _part(row, count, _TRIALS)
    trials[action] += 1
    estimates[action] += (reward - estimates[action]) / trials[action]


@compiled
def _best(row: int, count: int, first: int, end: int, incumbent: int) -> int:
    estimates, best = _part(row, count, _ESTIMATES), incumbent
    for index in range(first, end):
        if estimates[index] > estimates[best]:
            best = index
    return best


@_rule
def _reward_inaction(row: int, count: int, action: int, reward: float, rate: float, penalty: float) -> int:
    _pursue(row, count, action, rate * reward)
    return 0


@_rule
def _reward_penalty(row: int, count: int, action: int, reward: float, rate: float, penalty: float) -> int:
    probabilities = _part(row, count, _PROBABILITIES)
    reward_step, penalty_step = rate * reward, rate * penalty * (1 - reward)
    for index in range(count if count > 1 else 0):
        gained = reward_step if index == action else penalty_step / (count - 1)
        probabilities[index] = probabilities[index] * max(1 - reward_step - penalty_step, 0.0) + gained
    return 0


@_rule
def _pursuit(row: int, count: int, action: int, reward: float, rate: float, penalty: float) -> int:
    _estimate(row, count, action, reward)
    # A tie goes to the action just tried, so that a place in the list gives no advantage.
    _pursue(row, count, _best(row, count, 0, count, action), rate)
    return 0


@_rule
def _hierarchical_pursuit(row: int, count: int, action: int, reward: float, rate: float, penalty: float) -> int:
    """A node halves a range of actions, and is numbered by where its right half starts."""
    _estimate(row, count, action, reward)
    probabilities, branches = _part(row, count, _PROBABILITIES), _part(row, count, _BRANCHES)
    first, end = 0, count
    while end - first > 1:
        node = (first + end) // 2
        branches[node] = _towards(branches[node], _best(row, count, first, end, action) < node, rate)
        first, end = (first, node) if action < node else (node, end)
    for leaf in range(count):
        first, end, probabilities[leaf] = 0, count, 1.0
        while end - first > 1:
            node = (first + end) // 2
            probabilities[leaf] *= branches[node] if leaf < node else 1 - branches[node]
            first, end = (first, node) if leaf < node else (node, end)
    return 0


@kernel(numba.int64, numba.int64, numba.float64)
def draw_action(row: int, count: int, uniform: float) -> int:
    """The action on which a number in [0, 1) falls."""
    probabilities, action = _part(row, count, _PROBABILITIES), 0
    for index in range(count):
        if uniform >= 0 and probabilities[index] > 0:
            action = index
        uniform -= probabilities[index]
    return action


RULES = {
    "reward-inaction": _reward_inaction,
    "reward-penalty": _reward_penalty,
    "pursuit": _pursuit,
    "hierarchical-pursuit": _hierarchical_pursuit,
}


def fresh_row(count: int) -> np.ndarray:
    """An automaton that has tried nothing: all actions are equally likely. The row starts with the probabilities."""
    if not 1 <= count <= MAX_ACTIONS:
        raise InputError(f"An automaton chooses among 1 to {MAX_ACTIONS:,} actions, not {count:,}.")
    parts = np.zeros((4, count))
    parts[_PROBABILITIES] = 1 / count
    ranges = [(0, count)]
    for first, end in ranges:
        if end - first > 1:
            node = (first + end) // 2
            parts[_BRANCHES, node] = (node - first) / (end - first)
            ranges += [(first, node), (node, end)]
    return parts.ravel()


class Automaton:
    """Learns which of `count` actions pays best. `penalty` is reward-penalty's second rate, as a share of `rate`."""

    def __init__(self, rule: Rule, count: int, rate: float, penalty: float = 1.0) -> None:
        if rule not in RULES:
            raise InputError(f"There is no rule '{rule}'. {suggest(rule, RULES)}")
        if not (0 <= rate <= 1 and 0 <= penalty <= 1):
            raise InputError(f"The rate and the penalty must lie between 0 and 1, not at {rate:g} and {penalty:g}.")
        self._row, self._count, self._rate, self._penalty = fresh_row(count), count, rate, penalty
        self._learn, self._draw = _Learn(RULES[rule].address), _Draw(draw_action.address)

    @property
    def probabilities(self) -> np.ndarray:
        return self._row[: self._count].copy()

    def draw(self, random: np.random.Generator) -> int:
        return self._draw(self._row.ctypes.data, self._count, random.random())

    def learn(self, action: int, reward: float) -> None:
        if not 0 <= action < self._count:
            raise InputError(f"There is no action {action}: they count from 0 to {self._count - 1}.")
        if not 0 <= reward <= 1:
            raise InputError(f"An automaton's reward must lie between 0 and 1, not at {reward:g}. Scale it.")
        self._learn(self._row.ctypes.data, self._count, action, reward, self._rate, self._penalty)
