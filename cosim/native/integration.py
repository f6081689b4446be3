"""Advancing a Model Exchange FMU over one step of the master, with the solver that suits it."""

import math

from cosim.native.bdf import bdf_step
from cosim.native.compiler import compiled
from cosim.native.delays import JUMP_MARGIN, plan_for_delays, record_delays
from cosim.native.dense import visit
from cosim.native.events import bracket_crossing, complete_step, handle_event, locate_crossing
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
from cosim.native.jacobian import start_work
from cosim.native.kernels import ALARM, kernels_at, watch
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
    if not fmu.kernels:
        free(fmu.work)
        fmu.work = 0
    fmu.has_work, fmu.method = False, EXPLICIT


@compiled
def forget_history(fmu: Record) -> None:
    """An episode's steps must not depend on the episodes before it."""
    release_solvers(fmu)
    fmu.step = fmu.restart_step = fmu.error = fmu.next_event = math.inf
    fmu.linear_step = 0.0
    fmu.steps = fmu.evaluations = fmu.earlier_evaluations = fmu.effort = fmu.jacobians = fmu.events = 0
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
    if not fmu.has_work and not start_work(fmu):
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
def _solver_step(fmu: Record) -> bool:
    fmu.steps += 1
    stop, fmu.status = fmu.stop, 0
    if fmu.stiff_steps >= _STIFF_STEPS and fmu.step < fmu.affordable_step:
        _turn_stiff(fmu)
    if not fmu.stiff_ticks:
        fmu.method = EXPLICIT
        outcome = runge_kutta_step(fmu, stop)
        if outcome != STUCK or fmu.state_count == 0:
            return outcome == ACCEPTED
        _turn_stiff(fmu)
    return _stiff_step(fmu, stop)


@compiled
def _take_step(fmu: Record) -> None:
    """`found` then says whether an indicator crossed in it, or is -1 if the model failed."""
    fmu.found = (bracket_crossing(fmu) if fmu.indicator_count else 0) if _solver_step(fmu) else -1


@compiled
def _count_step(fmu: Record) -> None:
    fmu.span_steps += 1
    # Stiffness that the estimate misses still shows in the work.
    if not fmu.stiff_ticks and fmu.span_steps > fmu.most_explicit_steps * (fmu.span_events + 1) and fmu.state_count:
        fmu.stiff_steps = _STIFF_STEPS


@compiled
def coast(fmu: Record) -> bool:
    """What a pack does: a step, and if `conclude_step` and `plan_step` would merely count it, that too."""
    _take_step(fmu)
    if fmu.found or fmu.time >= fmu.stop - 2 * fmu.rounding or fmu.span_steps + 1 == CRAWLING_STEPS:
        return False
    if kernels_at(fmu.kernels).watches_assertions and (not watch(fmu) or reals(fmu.row)[ALARM]):
        return False
    _count_step(fmu)
    fmu.longest_step = fmu.max_step
    return True


@compiled
def _complete(fmu: Record, is_event: bool) -> bool:
    words(fmu.scratch)[0] = 0
    # All that OpenModelica would do in between, it has just done for the indicators.
    if (is_event or fmu.time >= fmu.stop or fmu.keeps_history or not fmu.is_complete) and not complete_step(fmu):
        return False
    heartbeat = heartbeat_at(fmu.heartbeat)
    heartbeat.time = fmu.origin + fmu.time
    heartbeat.beats += 1
    if is_event or fmu.time >= fmu.next_event or integers32(fmu.scratch)[0]:
        fmu.span_events += 1
        if is_event and 0 < fmu.most_events < fmu.span_events:
            return fail(fmu, CHATTERING)
        if not handle_event(fmu):
            return False
    _count_step(fmu)
    if fmu.span_steps == CRAWLING_STEPS:
        if fmu.time - fmu.checkpoint < _CRAWLING_SHARE * fmu.span:
            return fail(fmu, CHATTERING if fmu.span_events > fmu.span_steps // 10 else SOLVER_GAVE_UP)
        fmu.checkpoint, fmu.span_steps, fmu.span_events = fmu.time, 0, 0
    return True


@compiled
def conclude_step(fmu: Record) -> bool:
    """Cuts the solver's step short at a state event, and handles whatever event is due."""
    crossing = locate_crossing(fmu) if fmu.found > 0 else math.inf
    end = min(crossing, fmu.time)
    if fmu.found < 0 or math.isnan(crossing) or (fmu.delay_count and not record_delays(fmu, end)):
        return False
    if fmu.found or fmu.delay_count:
        if not visit(fmu, end):
            return False
        copy_reals(fmu.trial_x, fmu.x, fmu.state_count)
        fmu.time = end
    return _complete(fmu, fmu.found > 0)


@compiled
def plan_step(fmu: Record) -> int:
    """Moves on until the solver is needed, and sets its `stop`. Then 1; 0 at the span's end; -1 if it failed."""
    end, rounding = fmu.end, fmu.rounding
    while fmu.time < end - rounding:
        # A time event that only rounding separates from the end belongs to this span.
        stop = fmu.next_event if fmu.next_event <= end + rounding else end
        stop = max(stop, end) if fmu.kernels and stop >= end - rounding else stop
        fmu.is_complete, fmu.longest_step = False, fmu.max_step
        jump = plan_for_delays(fmu) if fmu.delay_count else math.inf
        jumping = jump - JUMP_MARGIN <= fmu.time + rounding
        fmu.stop = stop = min(stop, jump + JUMP_MARGIN if jumping else jump - JUMP_MARGIN)
        if not (jumping or stop - fmu.time <= rounding or fmu.state_count + fmu.indicator_count == 0):
            return 1
        fmu.time = stop
        if not (stand_at(fmu, stop) and _complete(fmu, jumping)):
            return -1
    return 0


@compiled
def begin_span(fmu: Record, end: float) -> None:
    """A span is one step of the master."""
    fmu.end, fmu.span, fmu.checkpoint = end, end - fmu.time, fmu.time
    fmu.rounding = 1e-14 * max(abs(end), fmu.span)
    # After a jump in the inputs, a stiff solver costs as much as dozens of explicit steps.
    restart_cost = 25 + fmu.state_count / 2 if fmu.state_count <= _MAX_RADAU_STATES else 10
    affordable_steps = restart_cost if fmu.restarting else 3
    was_stiff = fmu.stiff_patience > _FIRST_PATIENCE
    fmu.affordable_step = fmu.span / affordable_steps
    fmu.most_explicit_steps = (4 * affordable_steps if was_stiff else _MAX_EXPLICIT_STEPS) + fmu.span / fmu.max_step
    fmu.stiff_ticks = max(fmu.stiff_ticks - 1, 0)
    fmu.newton_failures = fmu.span_steps = fmu.span_events = 0


@compiled
def finish_span(fmu: Record, due: int) -> bool:
    """`due` is what `plan_step` last gave."""
    while due > 0:
        _take_step(fmu)
        due = plan_step(fmu) if conclude_step(fmu) else -1
    return due == 0
