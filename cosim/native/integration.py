"""Advancing a Model Exchange FMU over one step of the master, with the solver that suits it."""

import math

from cosim.durations import HOUR
from cosim.native.compiler import compiled
from cosim.native.cvode import cvode_step, release_cvode
from cosim.native.events import EVENT, NO_EVENT, SEARCH_FAILED, iterate_event, locate_event
from cosim.native.frames import beacon_at
from cosim.native.instance import (
    CHATTERING,
    COMPLETING_STEP,
    CVODE,
    ENTERING_EVENT,
    EXPLICIT,
    RADAU,
    SOLVER_GAVE_UP,
    TERMINATED,
    fail,
    move_to,
    succeeded,
)
from cosim.native.memory import Record, call, free, integers32, words
from cosim.native.radau import radau_step
from cosim.native.runge_kutta import ACCEPTED, ACCURATE, STUCK, runge_kutta_step

# So many solver steps or events within a thousandth of the master's step would never reach its end.
CRAWLING_STEPS = 100_000
_CRAWLING_SHARE = 1e-3
_RESCUE_TOLERANCE = 1e-8
_STIFF_STEPS = 8
_MOST_EXPLICIT_STEPS = 300
_MOST_RADAU_STATES, _MOST_FAILURES, _LONG_CALM = 100, 12, 30
_FIRST_PATIENCE, _MOST_PATIENCE = 32, 2048


@compiled
def release_solvers(fmu: Record) -> None:
    release_cvode(fmu)
    free(fmu.radau)
    fmu.radau, fmu.method = 0, EXPLICIT


@compiled
def forget_history(fmu: Record) -> None:
    """An episode's steps must not depend on the episodes before it."""
    release_solvers(fmu)
    fmu.step = fmu.restart_step = fmu.error = math.inf
    fmu.old_time = fmu.time
    fmu.pair = ACCURATE
    fmu.extrapolation_pause = fmu.cheap_pair_pause = fmu.stiff_steps = fmu.calm_steps = fmu.stiff_ticks = 0
    fmu.stiff_patience = _FIRST_PATIENCE


@compiled
def _turn_stiff(fmu: Record) -> None:
    """A stiff solver takes over for some steps of the master, and for twice as many if it is then needed again."""
    fmu.stiff_ticks = fmu.stiff_patience
    fmu.stiff_patience = min(2 * fmu.stiff_patience, _MOST_PATIENCE)
    fmu.stiff_steps = fmu.steps_since_jump = fmu.easy_steps = 0


@compiled
def _stiff_step(fmu: Record, stop: float) -> bool:
    """Radau starts well. CVODE is cheaper in a long calm and on a large model, and steps in where Radau fails."""
    if fmu.restarting:
        fmu.steps_since_jump = fmu.easy_steps = 0
    last_method = EXPLICIT if fmu.restarting else fmu.method
    if fmu.state_count <= _MOST_RADAU_STATES and fmu.newton_failures < _MOST_FAILURES and fmu.easy_steps < _LONG_CALM:
        fmu.method = RADAU
        outcome = radau_step(fmu, stop, last_method == RADAU)
        if outcome != STUCK:
            return outcome == ACCEPTED
        fmu.newton_failures = _MOST_FAILURES
    fmu.method = CVODE
    # Newton's method swings about a square-root flow law until a tight step lands within its smoothed part.
    tolerance = fmu.tolerance if fmu.newton_failures < _MOST_FAILURES else min(fmu.tolerance, _RESCUE_TOLERANCE)
    return cvode_step(fmu, stop, last_method == CVODE, tolerance)


@compiled
def _solver_step(fmu: Record, stop: float, affordable_step: float) -> bool:
    if fmu.state_count == 0 and fmu.indicator_count == 0:
        fmu.time = stop
        return move_to(fmu, stop, fmu.x)
    if fmu.stiff_steps >= _STIFF_STEPS and fmu.step < affordable_step:
        _turn_stiff(fmu)
    if not fmu.stiff_ticks:
        fmu.method = EXPLICIT
        outcome = runge_kutta_step(fmu, stop)
        if outcome != STUCK or fmu.state_count == 0:
            return outcome == ACCEPTED
        _turn_stiff(fmu)
    return _stiff_step(fmu, stop)


@compiled
def handle_event(fmu: Record) -> bool:
    return succeeded(fmu, ENTERING_EVENT, call(fmu.enter_event, (fmu.handle,))) and iterate_event(fmu, False)


@compiled
def integrate(fmu: Record, end: float) -> bool:
    length = end - fmu.time
    rounding = 1e-14 * max(abs(end), length)
    # After a jump in the inputs, a stiff solver costs as much as dozens of explicit steps.
    affordable_step = length / (25 + fmu.state_count / 2 if fmu.restarting else 3)
    was_stiff = fmu.stiff_patience > _FIRST_PATIENCE
    most_explicit_steps = 4 * length / affordable_step if was_stiff else _MOST_EXPLICIT_STEPS
    # A solver at rest would stride over the day in a model that holds its own weather.
    stride = max(HOUR, length / 24)
    fmu.stiff_ticks = max(fmu.stiff_ticks - 1, 0)
    fmu.newton_failures = 0
    beacon = beacon_at(fmu.beacon)
    checkpoint, steps, events = fmu.time, 0, 0
    while fmu.time < end - rounding:
        # A time event that only rounding separates from the end belongs to this step.
        stop = fmu.next_event if fmu.next_event <= end + rounding else end
        longest_step = stride / 4 if fmu.stiff_ticks else stride
        stop = fmu.time + longest_step if stop - fmu.time > 1.01 * longest_step else stop
        found = NO_EVENT
        if stop - fmu.time <= rounding:
            fmu.time = stop
            if not move_to(fmu, stop, fmu.x):
                return False
        elif not _solver_step(fmu, stop, affordable_step):
            return False
        elif fmu.indicator_count:
            found = locate_event(fmu)
            if found == SEARCH_FAILED:
                return False
        words(fmu.scratch)[0] = 0
        if fmu.completed_step:
            status = call(fmu.completed_step, (fmu.handle, 1, fmu.scratch, fmu.scratch + 4))
            if not succeeded(fmu, COMPLETING_STEP, status):
                return False
        if integers32(fmu.scratch)[1]:
            return fail(fmu, TERMINATED)
        beacon.time = fmu.time
        beacon.beats += 1
        if found == EVENT or fmu.time >= fmu.next_event or integers32(fmu.scratch)[0]:
            events += 1
            if not handle_event(fmu):
                return False
        steps += 1
        # Stiffness that the estimate misses still shows in the work.
        if not fmu.stiff_ticks and steps > most_explicit_steps * (events + 1) and fmu.state_count:
            fmu.stiff_steps = _STIFF_STEPS
        if steps == CRAWLING_STEPS:
            if fmu.time - checkpoint < _CRAWLING_SHARE * length:
                return fail(fmu, CHATTERING if events > steps // 10 else SOLVER_GAVE_UP)
            checkpoint, steps, events = fmu.time, 0, 0
    return True
