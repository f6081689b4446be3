"""Advancing a Model Exchange FMU over one step of the master, with the solver that suits it."""

import math

from cosim.native.bdf import bdf_step
from cosim.native.compiler import compiled
from cosim.native.delays import JUMP_MARGIN, plan_for_delays, record_delays
from cosim.native.dense import visit
from cosim.native.events import complete_step, first_crossing, handle_event
from cosim.native.frames import heartbeat_at
from cosim.native.instance import (
    ACCEPTED,
    BDF,
    CHATTERING,
    EXPLICIT,
    RADAU,
    SOLVER_GAVE_UP,
    STUCK,
    copy_reals,
    fail,
    stand_at,
)
from cosim.native.jacobian import create_work
from cosim.native.memory import Record, free, integers32, reals, words
from cosim.native.radau import radau_step
from cosim.native.runge_kutta import ACCURATE, runge_kutta_step

# So many solver steps or events within a thousandth of the master's step would never reach its end.
CRAWLING_STEPS = 100_000
_CRAWLING_SHARE = 1e-3
_RESCUE_TOLERANCE = 1e-8
_STIFF_STEPS = 8
_MAX_EXPLICIT_STEPS = 300
_MAX_RADAU_STATES, _MAX_FAILURES, _LONG_CALM = 48, 12, 30
_BDF_STRICTNESS = 0.25  # its errors add up over many more steps
_FIRST_PATIENCE, _MAX_PATIENCE = 32, 2048


@compiled
def release_solvers(fmu: Record) -> None:
    free(fmu.work)
    fmu.work, fmu.method = 0, EXPLICIT


@compiled
def forget_history(fmu: Record) -> None:
    """An episode's steps must not depend on the episodes before it."""
    release_solvers(fmu)
    fmu.step = fmu.restart_step = fmu.error = fmu.next_event = math.inf
    fmu.linear_step = 0.0
    fmu.steps = fmu.evaluations = fmu.jacobians = fmu.events = 0
    for index in range(fmu.indicator_count):
        words(fmu.band_counts)[index] = 0
    for index in range(fmu.clock_count):
        reals(fmu.ticks)[index] = fmu.time + reals(fmu.clocks)[3 * index + 2]
    fmu.old_time = fmu.time
    fmu.pair = ACCURATE
    fmu.extrapolation_pause = fmu.cheap_pair_pause = fmu.stiff_steps = fmu.calm_steps = fmu.stiff_ticks = 0
    fmu.stiff_patience = _FIRST_PATIENCE


@compiled
def _turn_stiff(fmu: Record) -> None:
    """A stiff solver takes over for some steps of the master, and for twice as many if it is then needed again."""
    fmu.stiff_ticks = fmu.stiff_patience
    fmu.stiff_patience = min(2 * fmu.stiff_patience, _MAX_PATIENCE)
    fmu.stiff_steps = fmu.steps_since_jump = fmu.easy_steps = 0


@compiled
def _stiff_step(fmu: Record, stop: float) -> bool:
    """Radau starts well. BDF is cheaper on a large model and in a long calm, and steps in where Radau fails."""
    if not fmu.work and not create_work(fmu):
        return fail(fmu, SOLVER_GAVE_UP)
    if fmu.restarting:
        fmu.steps_since_jump = fmu.easy_steps = 0
    last_method = EXPLICIT if fmu.restarting else fmu.method
    if fmu.state_count <= _MAX_RADAU_STATES and fmu.newton_failures < _MAX_FAILURES and fmu.easy_steps < _LONG_CALM:
        fmu.method = RADAU
        outcome = radau_step(fmu, stop, last_method == RADAU)
        if outcome != STUCK:
            return outcome == ACCEPTED
        fmu.newton_failures = _MAX_FAILURES
    fmu.method = BDF
    # Newton's method swings about a square-root flow law until a tight step lands within its smoothed part.
    tolerance = min(_BDF_STRICTNESS * fmu.tolerance, _RESCUE_TOLERANCE if fmu.newton_failures >= _MAX_FAILURES else 1.0)
    outcome = bdf_step(fmu, stop, last_method == BDF, tolerance)
    return outcome == ACCEPTED or fail(fmu, fmu.cause if fmu.status else SOLVER_GAVE_UP)


@compiled
def _solver_step(fmu: Record, stop: float, affordable_step: float) -> bool:
    fmu.steps += 1
    fmu.status = 0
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
def _step_to_event(fmu: Record, stop: float, affordable_step: float) -> int:
    """One step, cut short at a state event. Says whether there was one, or gives -1 if the FMU failed."""
    if not _solver_step(fmu, stop, affordable_step):
        return -1
    crossing = first_crossing(fmu) if fmu.indicator_count else math.inf
    end = min(crossing, fmu.time)
    if math.isnan(crossing) or (fmu.delay_count and not record_delays(fmu, end)):
        return -1
    if crossing < math.inf or fmu.delay_count:
        if not visit(fmu, end):
            return -1
        copy_reals(fmu.trial_x, fmu.x, fmu.state_count)
        fmu.time = end
    return int(crossing < math.inf)


@compiled
def integrate(fmu: Record, end: float) -> bool:
    length = end - fmu.time
    rounding = 1e-14 * max(abs(end), length)
    # After a jump in the inputs, a stiff solver costs as much as dozens of explicit steps.
    restart_cost = 25 + fmu.state_count / 2 if fmu.state_count <= _MAX_RADAU_STATES else 10
    affordable_step = length / (restart_cost if fmu.restarting else 3)
    was_stiff = fmu.stiff_patience > _FIRST_PATIENCE
    most_explicit_steps = (4 * length / affordable_step if was_stiff else _MAX_EXPLICIT_STEPS) + length / fmu.max_step
    fmu.stiff_ticks = max(fmu.stiff_ticks - 1, 0)
    fmu.newton_failures = 0
    heartbeat = heartbeat_at(fmu.heartbeat)
    checkpoint, steps, events = fmu.time, 0, 0
    while fmu.time < end - rounding:
        # A time event that only rounding separates from the end belongs to this step.
        stop = fmu.next_event if fmu.next_event <= end + rounding else end
        stop = end if fmu.kernels and stop >= end - rounding and not fmu.next_event - end > 0 else stop
        fmu.is_complete, fmu.longest_step = False, fmu.max_step
        jump = plan_for_delays(fmu) if fmu.delay_count else math.inf
        jumping = jump - JUMP_MARGIN <= fmu.time + rounding
        stop = min(stop, jump + JUMP_MARGIN if jumping else jump - JUMP_MARGIN)
        if jumping or stop - fmu.time <= rounding or fmu.state_count + fmu.indicator_count == 0:
            fmu.time = stop
            found = int(jumping) if stand_at(fmu, stop) else -1
        else:
            found = _step_to_event(fmu, stop, affordable_step)
        if found < 0:
            return False
        words(fmu.scratch)[0] = 0
        # All that OpenModelica would do in between, it has just done for the indicators.
        if (found or fmu.time >= stop or fmu.keeps_history or not fmu.is_complete) and not complete_step(fmu):
            return False
        heartbeat.time = fmu.origin + fmu.time
        heartbeat.beats += 1
        if found or fmu.time >= fmu.next_event or integers32(fmu.scratch)[0]:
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
