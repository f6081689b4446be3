"""Stiff steps by backward differentiation of orders 1 to 5, at little more than one evaluation each.

These are the numerical differentiation formulas of Shampine and Reichelt, The MATLAB ODE Suite (1997). The past is kept
as backward differences of the states at equal steps, and is sampled anew when the step changes.
"""

import math

import numpy as np

from cosim.native.compiler import compiled
from cosim.native.instance import ACCEPTED, FAILED, STUCK, can_retry, copy_reals, move_to, read_derivatives, stand_at
from cosim.native.jacobian import (
    MAX_ORDER,
    OUTDATED,
    differentiate,
    factorise_real,
    fit_secant,
    set_weights,
    solve_real,
    weighted_size,
    work_at,
)
from cosim.native.memory import Record, Uniform, reals
from cosim.native.runge_kutta import derivative, equal_parts

_KAPPAS = np.array([0, -0.185, -1 / 9, -0.0823, -0.0415, 0, 0])
_GAMMAS = np.append(0, np.cumsum(1 / np.arange(1, MAX_ORDER + 2)))
_ALPHAS = (1 - _KAPPAS) * _GAMMAS
_ERROR_CONSTANTS = _KAPPAS * _GAMMAS + 1 / np.arange(1, MAX_ORDER + 3)
_SLOW_ITERATION, _MAX_ITERATIONS = 2, 6
_NEWTON_SHARE = 0.03  # of the error allowed
# A measured rate of convergence lets one iteration suffice. It is trusted less with age, and for another step.
_RATE_AGEING, _RATE_AFTER_CHANGE = 1.3, 0.3
_SAFETY, _MIN_GROWTH, _MAX_GROWTH = 0.85, 1.2, 10.0
# Rows of the instance's `derivatives` that serve as room.
_CORRECTION, _PAST_DERIVATIVE, _LAST_DERIVATIVE = 1, 2, 3


@compiled
def _difference(fmu: Record, order: int) -> int:
    return work_at(fmu.work).differences + 8 * order * fmu.state_count


@compiled
def _add(fmu: Record, weight: float, source: Uniform, target: Uniform) -> None:
    for index in range(fmu.state_count):
        reals(target)[index] += weight * reals(source)[index]


@compiled
def _newton_basis(order: int, steps_ahead: float) -> float:
    """What the difference of this order adds to the states some steps after the last."""
    value = 1.0
    for factor in range(order):
        value *= (steps_ahead + factor) / (factor + 1)
    return value


@compiled
def _change_step(fmu: Record, work: Record, step: float) -> None:
    ratio, work.bdf_step = step / work.bdf_step, step
    if abs(ratio - 1) < 1e-7:
        return
    work.equal_steps = 0
    for order in range(1, work.order + 1):
        target = _difference(fmu, order)
        for source in range(order, work.order + 1):
            # The new difference of that basis polynomial.
            weight, binomial = 0.0, 1.0
            for back in range(1, order + 1):
                binomial *= (back - 1 - order) / back
                weight += binomial * _newton_basis(source, -back * ratio)
            _add(fmu, weight - (source == order), _difference(fmu, source), target)


@compiled
def _correct(fmu: Record, work: Record, end: float) -> bool:
    """Newton's method from the predicted states. It leaves `x`, and how far that is from the prediction."""
    count, order, last_derivative = fmu.state_count, work.order, derivative(fmu, _LAST_DERIVATIVE)
    correction, past, change = derivative(fmu, _CORRECTION), derivative(fmu, _PAST_DERIVATIVE), reals(work.real)
    derivatives = reals(fmu.derivatives)
    copy_reals(work.differences, fmu.x, count)
    for index in range(count):
        reals(correction)[index] = reals(past)[index] = 0.0
    for lower in range(1, order + 1):
        _add(fmu, 1.0, _difference(fmu, lower), fmu.x)
        _add(fmu, _GAMMAS[lower] / work.bdf_step, _difference(fmu, lower), past)
    shift, previous = _ALPHAS[order] / work.bdf_step, 0.0
    work.rate *= _RATE_AGEING
    if abs(shift - work.rated_shift) > 0.3 * shift:
        work.rate, work.rated_shift = max(work.rate, _RATE_AFTER_CHANGE), shift
    for iteration in range(_MAX_ITERATIONS):
        if not (move_to(fmu, end, fmu.x) and read_derivatives(fmu, fmu.derivatives)):
            return False
        # Compiled equations give an exact Jacobian for less than a secant costs.
        if work.jacobian_age == OUTDATED or (fmu.kernels and iteration == _SLOW_ITERATION):
            work.rate = 1.0
            if not differentiate(fmu, end, fmu.x):
                return False
        if iteration > (_SLOW_ITERATION if fmu.kernels else 0):
            for index in range(count):
                reals(last_derivative)[index] = derivatives[index] - reals(last_derivative)[index]
            fit_secant(fmu, work.real, last_derivative)
        copy_reals(fmu.derivatives, last_derivative, count)
        factorise_real(fmu, shift)
        for index in range(count):
            change[index] = derivatives[index] - reals(past)[index] - shift * reals(correction)[index]
        solve_real(fmu)
        _add(fmu, 1.0, work.real, fmu.x)
        _add(fmu, 1.0, work.real, correction)
        size = weighted_size(fmu, work.real)
        if iteration:
            work.rate = max(0.3 * min(work.rate, 1.0), size / previous)
        if size * min(work.rate, 1.0) * _ERROR_CONSTANTS[order] <= _NEWTON_SHARE:
            return True
        if not size < (2 * previous if iteration else math.inf):
            return False
        previous = size
    return False


@compiled
def _growth(fmu: Record, order: int, difference: int) -> float:
    return max(_ERROR_CONSTANTS[order] * weighted_size(fmu, difference), 1e-12) ** (-1 / (order + 1))


@compiled
def _take_in(fmu: Record, work: Record) -> None:
    """Adds the step to the past. Once that holds enough equal steps, chooses the next order and step."""
    order, correction = work.order, derivative(fmu, _CORRECTION)
    copy_reals(correction, _difference(fmu, order + 2), fmu.state_count)
    _add(fmu, -1.0, _difference(fmu, order + 1), _difference(fmu, order + 2))
    copy_reals(correction, _difference(fmu, order + 1), fmu.state_count)
    for lower in range(order, -1, -1):
        _add(fmu, 1.0, _difference(fmu, lower + 1), _difference(fmu, lower))
    work.equal_steps += 1
    work.bdf_growth = 1.0
    if work.equal_steps > order:
        best = 0.0
        for other in range(max(order - 1, 1), min(order + 1, MAX_ORDER) + 1):
            growth = _growth(fmu, other, _difference(fmu, other + 1))
            if growth > best:
                best, work.order = growth, other
        growth = min(_SAFETY * best, _MAX_GROWTH)
        if work.order != order:
            work.equal_steps = 0
        if work.order != order or not 1 <= growth < _MIN_GROWTH:
            work.bdf_growth = growth


@compiled
def bdf_step(fmu: Record, stop: float, continuing: bool, tolerance: float) -> int:
    """Takes one accepted step towards `stop`, and leaves the FMU at its end. `continuing` follows such a step."""
    work, count, remaining = work_at(fmu.work), fmu.state_count, stop - fmu.time
    if not continuing:
        if not read_derivatives(fmu, _difference(fmu, 1)):
            return FAILED
        copy_reals(fmu.x, work.differences, count)
        work.order, work.equal_steps, work.bdf_step, work.rate = 1, 0, 1.0, 1.0
        work.bdf_growth = work.bdf_restart_step
    fmu.old_time, fmu.suspect_time = fmu.time, math.inf
    fmu.longest_step /= 2  # it looks at the step's end alone, where the other methods also look halfway
    set_weights(fmu, tolerance)
    wanted, rejections = work.bdf_step * work.bdf_growth, 0
    while True:
        parts = equal_parts(fmu, remaining, wanted)
        _change_step(fmu, work, remaining / parts)
        end = stop if parts == 1 else fmu.time + work.bdf_step
        if _correct(fmu, work, end):
            growth = _growth(fmu, work.order, derivative(fmu, _CORRECTION))
            if growth >= 1:
                break
            wanted = work.bdf_step * max(_SAFETY * growth, 0.2 if continuing else 1e-3)
            rejections += 1
            if rejections > 1 and work.order > 1:  # a kink, which the past knows nothing of
                work.order -= 1
        elif not can_retry(fmu):
            return FAILED
        elif work.jacobian_age > 0:
            work.jacobian_age = OUTDATED
        else:
            wanted, work.jacobian_age = work.bdf_step / 4, OUTDATED
            fmu.newton_failures += 1
        if wanted < 1e-18 * max(abs(fmu.time), remaining):
            copy_reals(work.differences, fmu.x, count)
            return STUCK
    if not continuing:
        work.bdf_restart_step = work.bdf_step * min(0.5 * growth, _MAX_GROWTH)
    _take_in(fmu, work)
    work.jacobian_age += 1
    fmu.time = end
    fmu.steps_since_jump += 1
    fmu.restarting = fmu.derivative_is_fresh = False
    # OpenModelica's FMUs bring their variables up to date only when asked for derivatives. Before the stop, those of
    # Newton's last iterate will do.
    if fmu.indicators_lag and end < stop and not fmu.keeps_history:
        return ACCEPTED
    return ACCEPTED if stand_at(fmu, end) else FAILED


@compiled
def bdf_states(fmu: Record, time: float, target: int) -> None:
    """The states at a time within the last step."""
    work = work_at(fmu.work)
    copy_reals(work.differences, target, fmu.state_count)
    for order in range(1, work.order + 1):
        _add(fmu, _newton_basis(order, (time - fmu.time) / work.bdf_step), _difference(fmu, order), target)
