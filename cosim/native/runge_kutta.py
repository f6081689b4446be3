"""Explicit Runge-Kutta steps with error control, dense output and stiffness detection.

Dormand-Prince 5(4) does the work. Bogacki-Shampine 3(2), at half the cost, takes over while the master's step
is so short that it suffices, and gives way to one extrapolated evaluation where even that does. Both pairs
end on the derivative that the next step starts from. See Hairer, Nørsett and Wanner, Solving Ordinary Differential
Equations I (II.4-6) and II (IV.2).
"""

import math

import numpy as np

from cosim.native.compiler import compiled
from cosim.native.instance import (
    ACCEPTED,
    FAILED,
    STUCK,
    can_retry,
    copy_reals,
    crossed,
    move_to,
    read_derivatives,
    read_indicators,
)
from cosim.native.linear import sparsity_at
from cosim.native.memory import Pointer, Record, Uniform, reals, words

ACCURATE, CHEAP = range(2)
MAX_STAGES = 7

_STAGES = (7, 4)
_ERROR_EXPONENT = -1 / 5
_NODES = np.array([[0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1], [0, 1 / 2, 3 / 4, 1, 0, 0, 0]])
_WEIGHTS = np.zeros((2, MAX_STAGES, MAX_STAGES))
_WEIGHTS[ACCURATE][np.tril_indices(7, -1)] = [
    *[1 / 5],
    *[3 / 40, 9 / 40],
    *[44 / 45, -56 / 15, 32 / 9],
    *[19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    *[9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    *[35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
_WEIGHTS[CHEAP][np.tril_indices(4, -1)] = [*[1 / 2], *[0, 3 / 4], *[2 / 9, 1 / 3, 4 / 9]]
_ERROR_WEIGHTS = np.array(
    [
        [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
        # Not the published estimate, which vanishes for a mode whose time constant equals the step.
        [-1 / 72, -1 / 12, 2 / 9, -1 / 8, 0, 0, 0],
    ]
)
# What lifts the cubic Hermite interpolant of a Dormand-Prince step to fourth order.
_DENSE_WEIGHTS = np.array(
    [
        -12715105075 / 11282082432,
        0,
        87487479700 / 32700410799,
        -10690763975 / 1880347072,
        701980252875 / 199316789632,
        -1453857185 / 822651844,
        69997945 / 29380423,
    ]
)
# Step × eigenvalue. Dormand-Prince is stable to 3.3, but a square-root flow law holds it near 2.
_NEAR_STABILITY_LIMIT = 1.5
_CHEAP_PAIR_ERROR = 1e-2
_CHEAP_PAIR_PAUSE = 20
# Over the derivatives at the step's start (0) and end (3), and the change of derivative across the step before (4).
_EXTRAPOLATION_WEIGHTS = np.array([1, 0, 0, 0, 1 / 2])
_EXTRAPOLATION_ERROR_WEIGHTS = np.array([-1 / 2, 0, 0, 1 / 2, -1 / 2])
_EXTRAPOLATION_ERROR = 0.05  # the result carries all of this error, unlike that of a pair
# How far a first trial may move a state: this share of its size plus its nominal value, or plus the least of those.
_TRUSTED_SHARE, _LEAST_TRUSTED_NOMINAL = 0.2, 50.0


@compiled
def derivative(fmu: Record, stage: int) -> int:
    return fmu.derivatives + 8 * stage * fmu.state_count


@compiled
def _term(fmu: Record, step: float, weights: np.ndarray, stage: int, stages: int) -> tuple[float, Pointer]:
    last = min(stage, stages - 1)
    return step * (weights[last] * (stage < stages)), reals(derivative(fmu, last))


@compiled
def _combine(fmu: Record, base: int, step: float, weights: np.ndarray, stages: int, target: int) -> None:
    """`base` plus the weighted derivatives. Three to a pass, since storing costs the most."""
    result = reals(target)
    for stage in range(0, stages, 3):
        (a, first), (b, second) = _term(fmu, step, weights, stage, stages), _term(fmu, step, weights, stage + 1, stages)
        (c, third), start = _term(fmu, step, weights, stage + 2, stages), target if stage else base
        for index in range(fmu.state_count):
            result[index] = reals(start)[index] + a * first[index] + b * second[index] + c * third[index]


@compiled
def _scale(fmu: Record, index: int) -> float:
    size = max(abs(reals(fmu.old_x)[index]), abs(reals(fmu.x)[index]))
    return fmu.tolerance * (size + reals(fmu.nominals)[index])


@compiled
def evaluate_stage(fmu: Record, time: float, end: float, states: int, target: int) -> bool:
    """Reads the derivative at a point of a step that lasts until `end`."""
    if not (move_to(fmu, time, states) and read_derivatives(fmu, target)):
        return False
    # An indicator that crosses and returns within the step would not show at its end.
    if fmu.indicator_count and time < min(end, fmu.suspect_time):
        if not read_indicators(fmu, fmu.high_indicators, False):
            return False
        if crossed(fmu, fmu.high_indicators):
            fmu.suspect_time = time
    return True


@compiled
def _is_wild(fmu: Record, states: int) -> bool:
    """Whether a trial point lies too far off to be shown to the model. A counter that nothing reads may go anywhere."""
    is_read, wild = words(sparsity_at(fmu.sparsity).is_read), False
    for index in range(fmu.state_count):
        first = reals(fmu.old_x)[index]
        trusted = _TRUSTED_SHARE * (abs(first) + max(reals(fmu.nominals)[index], _LEAST_TRUSTED_NOMINAL))
        wild |= (is_read[index] != 0) & (not abs(reals(states)[index] - first) <= trusted)
    return wild


@compiled
def _attempt(fmu: Record, pair: Uniform, step: float, end: float) -> bool:
    """Steps from `old_x` to `x` and sets `error`, where 1 is the tolerance."""
    stages, fmu.suspect_time = _STAGES[pair], math.inf
    for stage in range(1, stages):
        states = fmu.x if stage == stages - 1 else fmu.previous_stage
        time = end if _NODES[pair, stage] == 1 else fmu.old_time + _NODES[pair, stage] * step
        _combine(fmu, fmu.old_x, step, _WEIGHTS[pair, stage], stage, states)
        # After a jump, nothing is known yet of how long a step the model can bear.
        if (fmu.restarting and _is_wild(fmu, states)) or not evaluate_stage(
            fmu, time, end, states, derivative(fmu, stage)
        ):
            return False
    fmu.error = _error(fmu, step, _ERROR_WEIGHTS[pair], stages)
    return True


@compiled
def _error(fmu: Record, step: float, weights: np.ndarray, stages: int) -> float:
    _combine(fmu, fmu.zeros, step, weights, stages, fmu.trial_x)
    squares = 0.0
    for index in range(fmu.state_count):
        squares += (reals(fmu.trial_x)[index] / _scale(fmu, index)) ** 2
    return math.sqrt(squares / max(fmu.state_count, 1))


@compiled
def _extrapolate(fmu: Record, stop: float) -> bool:
    """A second-order step for one evaluation: the derivative changes as before. The trapezoid rule checks it."""
    step = stop - fmu.old_time
    _combine(fmu, fmu.old_x, step, _EXTRAPOLATION_WEIGHTS, 5, fmu.x)
    evaluated = move_to(fmu, stop, fmu.x) and read_derivatives(fmu, derivative(fmu, 3))
    return evaluated and _error(fmu, step, _EXTRAPOLATION_ERROR_WEIGHTS, 5) <= _EXTRAPOLATION_ERROR


@compiled
def _watch_stiffness(fmu: Record, step: float) -> None:
    """The last two stages share a time, so their difference estimates the largest eigenvalue."""
    derivative_change = state_change = 0.0
    for index in range(fmu.state_count):
        weight = 1 / _scale(fmu, index)
        derivative_change += (weight * (reals(derivative(fmu, 6))[index] - reals(derivative(fmu, 5))[index])) ** 2
        state_change += (weight * (reals(fmu.x)[index] - reals(fmu.previous_stage)[index])) ** 2
    if step * step * derivative_change > _NEAR_STABILITY_LIMIT**2 * state_change:
        fmu.stiff_steps += 1
        fmu.calm_steps = 0
    else:
        fmu.calm_steps += 1
        if fmu.calm_steps >= 6:
            fmu.stiff_steps = 0


@compiled
def _choose_pair(fmu: Record, stop: float) -> None:
    """Looks at the last step, before it is overwritten: did it cover all this way with error to spare?"""
    fmu.cheap_pair_pause -= 1
    covered = fmu.time - fmu.old_time >= 0.99 * (stop - fmu.time)
    # Events are found through the stages, so a model that has them keeps the pair with more of them.
    if covered and fmu.error < _CHEAP_PAIR_ERROR and fmu.cheap_pair_pause <= 0 and not fmu.indicator_count:
        fmu.pair = CHEAP


@compiled
def equal_parts(fmu: Record, remaining: float, wanted: float) -> float:
    return max(1.0, np.ceil(max(remaining / wanted - 0.1, remaining / fmu.longest_step - 1e-9)))


@compiled
def runge_kutta_step(fmu: Record, stop: float) -> int:
    """Takes one accepted step towards `stop`, and leaves the FMU at its end."""
    fmu.extrapolation_pause -= 1
    remaining = stop - fmu.time
    # It looks at the step's end alone, where the pairs also look halfway.
    extrapolating = fmu.pair == CHEAP and fmu.extrapolation_pause <= 0 and 2 * remaining <= fmu.longest_step
    for index in range(fmu.state_count if extrapolating else 0):
        reals(derivative(fmu, 4))[index] = reals(derivative(fmu, 3))[index] - reals(fmu.derivatives)[index]
    if fmu.derivative_is_fresh:
        copy_reals(derivative(fmu, _STAGES[fmu.pair] - 1), fmu.derivatives, fmu.state_count)
    elif not read_derivatives(fmu, fmu.derivatives):
        return FAILED
    _choose_pair(fmu, stop)
    if equal_parts(fmu, remaining, math.inf) > 1:
        fmu.pair = ACCURATE
    copy_reals(fmu.x, fmu.old_x, fmu.state_count)
    fmu.old_time = fmu.time
    if extrapolating:
        if _extrapolate(fmu, stop):
            fmu.time, fmu.restarting, fmu.derivative_is_fresh = stop, False, True
            return ACCEPTED
        if not can_retry(fmu):
            return FAILED
        fmu.extrapolation_pause = _CHEAP_PAIR_PAUSE
    # A jump in the inputs wakes the fast modes, as the last jump did.
    wanted = min(fmu.step, fmu.restart_step) if fmu.restarting else fmu.step
    largest_growth = 10.0
    while True:
        parts = 1.0 if fmu.pair == CHEAP else equal_parts(fmu, remaining, wanted)
        step = remaining / parts
        end = stop if parts == 1 else fmu.time + step
        evaluated = _attempt(fmu, fmu.pair, step, end)
        if not evaluated and not can_retry(fmu):
            return FAILED
        if evaluated and fmu.error <= 1:
            break
        if fmu.pair == CHEAP:
            fmu.pair, fmu.cheap_pair_pause = ACCURATE, _CHEAP_PAIR_PAUSE
            continue
        largest_growth = 1.0
        usable = evaluated and math.isfinite(fmu.error)
        wanted = step * (max(0.1, 0.85 * fmu.error**_ERROR_EXPONENT) if usable else 0.1)
        if wanted < 1e-13 * max(abs(fmu.time), remaining):
            copy_reals(fmu.old_x, fmu.x, fmu.state_count)
            return STUCK
    fmu.time = end
    if fmu.pair == ACCURATE:
        _watch_stiffness(fmu, step)
        growth = min(largest_growth, 0.9 * max(fmu.error, 1e-10) ** _ERROR_EXPONENT)
        # A step that was cut short by `stop` says nothing against the longer one that was wanted.
        fmu.step = max(step * growth, wanted) if growth == 10 else step * growth
        if fmu.restarting:
            fmu.restart_step = fmu.step
    fmu.restarting = False
    fmu.derivative_is_fresh = True
    return ACCEPTED


@compiled
def runge_kutta_states(fmu: Record, time: float, target: int) -> None:
    """The states at a time within the last step, which was a Dormand-Prince one."""
    step = fmu.time - fmu.old_time
    share = (time - fmu.old_time) / step
    _combine(fmu, fmu.zeros, step, _DENSE_WEIGHTS, MAX_STAGES, target)
    for index in range(fmu.state_count):
        change = reals(fmu.x)[index] - reals(fmu.old_x)[index]
        at_start = step * reals(fmu.derivatives)[index] - change
        at_end = change - step * reals(derivative(fmu, 6))[index] - at_start
        bulge = at_start + share * (at_end + (1 - share) * reals(target)[index])
        reals(target)[index] = reals(fmu.old_x)[index] + share * (change + (1 - share) * bulge)
