"""Stiff steps by Radau IIA of order 5, which needs no past and so loses nothing at a jump in the inputs.

See Hairer and Wanner, Solving Ordinary Differential Equations II (IV.8). A step finds the cubic whose derivative is the
model's at three nodes. `stages` are that cubic's values there, less the step's first state.
"""

import math
from typing import Any

import numpy as np

from cosim.native.compiler import compiled
from cosim.native.instance import ACCEPTED, FAILED, STUCK, can_retry, copy_reals, move_to, read_derivatives
from cosim.native.jacobian import (
    OUTDATED,
    differentiate,
    factorise_real,
    set_weights,
    solve_real,
    weighted_size,
    work_at,
)
from cosim.native.linear import factorise, solve, sparsity_at
from cosim.native.memory import Pointer, Record, complexes, reals
from cosim.native.runge_kutta import derivative, evaluate_stage

_NODES = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1])
_POWERS = np.arange(1, 4)
_fit = np.linalg.inv(_NODES[:, None] ** _POWERS)
_COEFFICIENTS = _fit.ravel()  # of the cubic's three powers, from the three stages
# In the eigenvectors of the map from stages to derivatives, Newton's system falls into a real and a complex one.
_values, _vectors = np.linalg.eig(_POWERS * _NODES[:, None] ** (_POWERS - 1) @ _fit)
_real, _complex = np.argsort(_values.imag)[1:]
_REAL_VALUE, _COMPLEX_VALUE = _values[_real].real, _values[_complex]
_TO_REAL, _TO_COMPLEX = np.linalg.inv(_vectors)[_real].real.copy(), np.linalg.inv(_vectors)[_complex]
_FROM_REAL, _FROM_COMPLEX = _vectors[:, _real].real.copy(), 2 * _vectors[:, _complex]

_MAX_ITERATIONS = 7
_NEWTON_SHARE, _MAX_NEWTON_ERROR = 0.01, 3e-7  # of the error allowed, and of a state
_SLOW_CONVERGENCE = 0.02
_BETWEEN_NODES = 0.4
_MAX_FORGIVEN, _MAX_CARRIES = 300.0, 10
_EARLY_STEPS = 16
_STAGES = 4  # where they begin among the instance's derivatives


@compiled
def _allowance(fmu: Record) -> float:
    """How far the estimate, of order 3, may pass the tolerance, since the step's end is of order 5."""
    return min(0.2 * fmu.tolerance ** (-1 / 3), 20.0)


@compiled
def _mix(weights: Any, rows: Pointer, index: int, count: int) -> Any:
    """One column of a weighted sum of three rows."""
    return weights[0] * rows[index] + weights[1] * rows[count + index] + weights[2] * rows[2 * count + index]


@compiled
def _correct_stages(fmu: Record, work: Record, step: float) -> float:
    """One iteration of Newton's method from the derivatives at the nodes. Returns the size of the correction."""
    count, derivatives, stages = fmu.state_count, reals(derivative(fmu, 1)), reals(derivative(fmu, _STAGES))
    real, paired = reals(work.real), complexes(work.complex)
    real_shift, complex_shift = _REAL_VALUE / step, _COMPLEX_VALUE * (1 / step)
    for index in range(count):
        real[index] = _mix(_TO_REAL, derivatives, index, count) - real_shift * _mix(_TO_REAL, stages, index, count)
        paired[index] = _mix(_TO_COMPLEX, derivatives, index, count) - complex_shift * _mix(
            _TO_COMPLEX, stages, index, count
        )
    solve_real(fmu)
    solve(sparsity_at(fmu.sparsity), complexes(work.complex_matrix), paired)
    squares, weights = 0.0, reals(work.weights)
    for index in range(count):
        single, pair, changes = real[index], paired[index], 0.0
        for node in range(3):
            change = _FROM_REAL[node] * single + (_FROM_COMPLEX[node] * pair).real
            stages[node * count + index] += change
            changes += change * change
        squares += changes * weights[index] ** 2
    return math.sqrt(squares / (3 * count))


@compiled
def _solve_stages(fmu: Record, work: Record, step: float, end: float, early: bool) -> bool:
    count, states, first, stages = fmu.state_count, reals(fmu.x), reals(fmu.old_x), reals(derivative(fmu, _STAGES))
    if factorise_real(fmu, _REAL_VALUE / step) or not work.has_complex:
        shift, sparsity = _COMPLEX_VALUE * (1 / step), sparsity_at(fmu.sparsity)
        factorise(sparsity, reals(work.jacobian), shift, complexes(work.complex_matrix), complexes(work.complex))
        work.has_complex = True
    for node in range(3):
        copy_reals(fmu.derivatives, derivative(fmu, 1 + node), count)
    for index in range(3 * count):
        stages[index] = 0.0
    # The first iteration costs no evaluation. It is exact for a linear model that does not depend on time.
    previous = _correct_stages(fmu, work, step)
    enough = min(_NEWTON_SHARE, _MAX_NEWTON_ERROR / (_allowance(fmu) * fmu.tolerance))
    for iteration in range(_MAX_ITERATIONS if math.isfinite(previous) else 0):
        fmu.suspect_time = math.inf
        for node in range(3):
            for index in range(count):
                states[index] = first[index] + stages[node * count + index]
            time = end if node == 2 else fmu.old_time + _NODES[node] * step
            if not evaluate_stage(fmu, time, end, fmu.x, derivative(fmu, 1 + node)):
                return False
        size = _correct_stages(fmu, work, step)
        work.rate = size / previous if size > 1e-3 * enough else 0.0
        # A good rate can hide one state that swings about a square-root flow law, and so ventilates a room for nothing.
        if size * (min(2 * work.rate, 1.0) if early else 1.0) < enough:
            return True
        if not math.isfinite(size) or (iteration and work.rate > 0.9):
            return False
        previous = size
    return False


@compiled
def _cubic(fmu: Record, base: int, first: float, second: float, third: float, target: int) -> None:
    """Adds the cubic's coefficients, each times its factor, to `base`."""
    count, stages, factors = fmu.state_count, reals(derivative(fmu, _STAGES)), (first, second, third)
    weights = _mix(factors, _COEFFICIENTS, 0, 3), _mix(factors, _COEFFICIENTS, 1, 3), _mix(factors, _COEFFICIENTS, 2, 3)
    for index in range(count):
        reals(target)[index] = reals(base)[index] + _mix(weights, stages, index, count)


@compiled
def _defect(fmu: Record, work: Record, step: float, share: float, true_derivative: int) -> float:
    """The error, left in `work.real`, from how far the cubic's derivative misses the model's at a share of the step."""
    _cubic(fmu, true_derivative, -1 / step, -2 * share / step, -3 * share**2 / step, work.real)
    solve_real(fmu)
    return weighted_size(fmu, work.real)


@compiled
def _lasting_error(fmu: Record, work: Record, step: float, error: float, time_left: float) -> float:
    """What is left of the error when the master next reads the model. A fast transient is long over by then.

    The trapezoid rule carries the error on, since it damps no oscillation that the model does not damp. It can overrate
    a decay, so it covers only half the time left.
    """
    count, carried, before = fmu.state_count, reals(work.real), reals(fmu.trial_x)
    least, shift = max(error / _MAX_FORGIVEN, 0.01), 2 * _REAL_VALUE / step
    copy_reals(work.real, fmu.trial_x, count)
    for _ in range(int(min(time_left / step, _MAX_CARRIES))):
        if error <= least:
            break
        solve_real(fmu)
        for index in range(count):
            carried[index] = before[index] = shift * carried[index] - before[index]
        error = max(min(error, weighted_size(fmu, work.real)), least)
    return error


@compiled
def _attempt(fmu: Record, work: Record, step: float, end: float, stop: float) -> float:
    """Returns the error, where 1 is the tolerance; infinite if Newton's method or the model failed."""
    # Just after a jump, nothing may be looking: no event to be located, and the master's step far from its end.
    early = fmu.indicator_count == 0 and fmu.steps_since_jump < _EARLY_STEPS and stop - end >= 4 * step
    if not _solve_stages(fmu, work, step, end, early):
        return math.inf
    error = _defect(fmu, work, step, 0.0, fmu.derivatives)
    if early:
        error = _lasting_error(fmu, work, step, error, stop - end)
    elif fmu.indicator_count and error <= 1:
        # Events are located on the cubic, which a stiff state can leave between the nodes and yet end well.
        share = _BETWEEN_NODES
        _cubic(fmu, fmu.old_x, share, share**2, share**3, fmu.x)
        if not evaluate_stage(fmu, fmu.old_time + share * step, end, fmu.x, derivative(fmu, 2)):
            return math.inf
        error = max(_allowance(fmu) * _defect(fmu, work, step, share, derivative(fmu, 2)), error)
    _cubic(fmu, fmu.old_x, 1.0, 1.0, 1.0, fmu.x)
    if error <= 1 and not (move_to(fmu, end, fmu.x) and read_derivatives(fmu, derivative(fmu, 1))):
        return math.inf
    return error


@compiled
def radau_step(fmu: Record, stop: float, continuing: bool) -> int:
    """Takes one accepted step towards `stop`, and leaves the FMU at its end. `continuing` follows such a step."""
    work, count, remaining = work_at(fmu.work), fmu.state_count, stop - fmu.time
    if not continuing:
        if not read_derivatives(fmu, fmu.derivatives):
            return FAILED
        work.step = work.restart_step
        # An early step leans on a first iteration that is nearly exact. Else the last Jacobian is tried first.
        if fmu.indicator_count == 0:
            work.jacobian_age = OUTDATED
    copy_reals(fmu.x, fmu.old_x, count)
    fmu.old_time = fmu.time
    set_weights(fmu, _allowance(fmu) * fmu.tolerance)
    largest_growth = 8.0
    while True:
        fmu.status = 0
        if work.step < 1e-13 * max(abs(fmu.time), remaining) or (
            work.jacobian_age == OUTDATED and not differentiate(fmu, fmu.old_time, fmu.old_x)
        ):
            copy_reals(fmu.old_x, fmu.x, count)
            return STUCK if can_retry(fmu) else FAILED
        step = min(remaining if 1.1 * work.step > remaining else work.step, fmu.longest_step)
        end = stop if step >= remaining * (1 - 1e-12) else fmu.time + step
        error = _attempt(fmu, work, step, end, stop)
        growth = min(max(0.9 * max(error, 1e-10) ** -0.25, 0.2), largest_growth)
        if error <= 1:
            break
        if not can_retry(fmu):
            return FAILED
        if math.isfinite(error):
            work.step, largest_growth = step * growth, 1.0
        elif work.jacobian_age:
            work.jacobian_age = OUTDATED
        else:
            work.step, largest_growth = step / 3, 1.0
            fmu.newton_failures += 1
    # A step that was cut short by `stop` says nothing against the longer one that was wanted.
    work.step = max(step * growth, work.step) if growth == 8 else step * growth
    if not continuing:
        work.restart_step = work.step
    work.jacobian_age = OUTDATED if work.rate > _SLOW_CONVERGENCE else work.jacobian_age + 1
    copy_reals(derivative(fmu, 1), fmu.derivatives, count)
    fmu.time = end
    fmu.steps_since_jump += 1
    fmu.easy_steps = fmu.easy_steps + 1 if continuing and growth > 4 else 0
    fmu.restarting = fmu.derivative_is_fresh = False
    return ACCEPTED


@compiled
def radau_states(fmu: Record, time: float, target: int) -> None:
    """The states at a time within the last step."""
    share = (time - fmu.old_time) / (fmu.time - fmu.old_time)
    _cubic(fmu, fmu.old_x, share, share**2, share**3, target)
