"""Locating state events, and the event iteration."""

import math

import numpy as np

from cosim.native.compiler import compiled
from cosim.native.delays import make_room, store_delayed
from cosim.native.dense import move_within_step, update_algebraics, visit
from cosim.native.instance import (
    COMPLETING_STEP,
    ENDLESS_EVENT,
    ENTERING_CONTINUOUS,
    ENTERING_EVENT,
    ERROR,
    GETTING_NOMINALS,
    GETTING_STATES,
    MAX_EVENT_ITERATIONS,
    SETTING_VALUES,
    TERMINATED,
    UPDATING_DISCRETE,
    copy_reals,
    crossed,
    evaluate,
    fail,
    read_indicators,
    succeeded,
)
from cosim.native.kernels import kernels_at, watch
from cosim.native.memory import Record, call, integers32, reals, words
from cosim.native.rows import heed_alarm, iterate_row, note_left_limits
from cosim.native.runtime import next_tick, read_relations, take_relations_as_written

_MAX_CORRECTIONS = 3  # of relations, or for a time event that is already due
_LOOKS_PER_MAX_STEP = 3


@compiled
def _has_crossed(fmu: Record, time: float, indicators: int, at_step_end: bool) -> int:
    """1 or 0, or -1 if the FMU failed."""
    return int(crossed(fmu, indicators)) if visit(fmu, time) and read_indicators(fmu, indicators, at_step_end) else -1


@compiled
def _secant_share(fmu: Record) -> float:
    share = 1.0
    for index in range(fmu.indicator_count):
        low, high = reals(fmu.indicators)[index], reals(fmu.high_indicators)[index]
        if (low > 0) != (high > 0):
            share = min(share, low / (low - high))
    return share


@compiled
def _changes_directly(fmu: Record, time: float, with_states: bool) -> bool:
    """Whether a relation has changed by this time with the other variables as they stand, which costs no evaluation."""
    own = fmu.own_indicator_count
    if with_states:
        move_within_step(fmu, time)
    else:
        call(fmu.set_time, (fmu.handle, time))
    read_relations(fmu, fmu.probe_indicators + 8 * own, False)
    changes = 0
    for index in range(own, fmu.indicator_count):
        changes += reals(fmu.probe_indicators)[index] < 0 < reals(fmu.indicators)[index]
    return changes > 0


@compiled
def _guess_bracket(fmu: Record, low: float, high: float, precision: float) -> tuple[float, float]:
    """For a relation on time alone, the two neighbouring times; for one on states, two within `precision`."""
    for attempt in range(2 if fmu.indicator_count > fmu.own_indicator_count else 0):
        with_states = attempt == 1
        if _changes_directly(fmu, high, with_states) and not _changes_directly(fmu, low, with_states):
            while high - low > (precision if with_states else 1e-9 * precision):
                middle = low + (high - low) / 2
                if not low < middle < high:
                    break
                low, high = (low, middle) if _changes_directly(fmu, middle, with_states) else (middle, high)
            break
    return low, high


@compiled
def locate_crossing(fmu: Record) -> float:
    """The time just after the first crossing between `low` and `high`, where the FMU stands. NaN if it failed."""
    low, high = fmu.low, fmu.high
    precision = max(0.1 * fmu.tolerance * (high - low), 1e-15 * abs(high), 1e-300)
    (before, after), tries = _guess_bracket(fmu, low, high, precision), 0
    while high - low > precision:
        if low < after < high or low < before < high:
            time = after if low < after < high else before
        else:
            # Bisecting every other time bounds the work; OpenModelica's indicators are only ever -1 or 1.
            share = 0.5 if tries % 2 else _secant_share(fmu)
            time = min(max(low + share * (high - low), low + precision / 2), high - precision / 2)
            tries += 1
        found = _has_crossed(fmu, time, fmu.probe_indicators, False)
        if found < 0:
            return math.nan
        low, high = (low, time) if found else (time, high)
        copy_reals(fmu.probe_indicators, fmu.high_indicators if found else fmu.indicators, fmu.indicator_count)
    return high


@compiled
def bracket_crossing(fmu: Record) -> int:
    """1 if an indicator crossed zero in the last step, between `low` and `high`; else 0, or -1 if the FMU failed.

    It looks where a stage was in doubt, and often enough within a long step, for one that crossed and came back.
    """
    low, looks = fmu.old_time, np.ceil(_LOOKS_PER_MAX_STEP * (fmu.time - fmu.old_time) / fmu.max_step - 1e-6)
    spacing, stands_at_end = (fmu.time - low) / max(looks, 1), True
    while True:
        high = low + spacing if low + 1.01 * spacing < fmu.time else fmu.time
        high = fmu.suspect_time if low < fmu.suspect_time < high else high
        if high == fmu.time and stands_at_end and (fmu.runtime or not fmu.indicators_lag):
            fmu.is_complete = fmu.runtime and not fmu.kernels and update_algebraics(fmu)
            found = int(crossed(fmu, fmu.high_indicators)) if read_indicators(fmu, fmu.high_indicators, True) else -1
        else:
            found, stands_at_end = _has_crossed(fmu, high, fmu.high_indicators, True), False
        if found:
            fmu.low, fmu.high = low, high
            return found
        copy_reals(fmu.high_indicators, fmu.indicators, fmu.indicator_count)
        if high == fmu.time:
            return 0
        low = high


@compiled
def mark_discontinuity(fmu: Record) -> None:
    fmu.restarting = True
    fmu.derivative_is_fresh = False


@compiled
def complete_step(fmu: Record) -> bool:
    """Tells the FMU that its present point stands. The first word of `scratch` then says if it wants an event."""
    words(fmu.scratch)[0] = 0
    make_room(fmu)
    if fmu.kernels:
        watches = kernels_at(fmu.kernels).watches_assertions
        if (fmu.delay_count and not store_delayed(fmu)) or (watches and not watch(fmu)):
            return succeeded(fmu, COMPLETING_STEP, ERROR)
        return not watches or heed_alarm(fmu)
    status = call(fmu.completed_step, (fmu.handle, 1, fmu.scratch, fmu.scratch + 4))
    if not succeeded(fmu, COMPLETING_STEP, status):
        return False
    return fail(fmu, TERMINATED) if integers32(fmu.scratch)[1] else True


@compiled
def _tick_clocks(fmu: Record) -> float:
    """Activates the FMU's periodic input clocks that are due. Returns the next tick, or NaN if the FMU failed."""
    clocks, ticks, next_time = reals(fmu.clocks), reals(fmu.ticks), math.inf
    for index in range(fmu.clock_count):
        if ticks[index] <= fmu.time:
            ticks[index] += clocks[3 * index + 1]
            words(fmu.scratch)[0], words(fmu.scratch)[1] = int(clocks[3 * index]), True
            if not succeeded(fmu, SETTING_VALUES, call(fmu.set_clock, (fmu.handle, fmu.scratch, 1, fmu.scratch + 8))):
                return math.nan
        next_time = min(next_time, ticks[index])
    return next_time


@compiled
def _settle_discrete_states(fmu: Record) -> int:
    """Sets the next time event, and says whether the nominal values changed, or gives -1 if the FMU failed."""
    # FMI 2's fmi2EventInfo; FMI 3 writes its one-byte flags to the same places.
    info, flags, nominals_changed = fmu.scratch, integers32(fmu.scratch), 0
    next_input_tick = _tick_clocks(fmu)
    if math.isnan(next_input_tick):
        return -1
    for _ in range(MAX_EVENT_ITERATIONS):
        for index in range(4):
            words(info)[index] = 0
        if fmu.version == 2:
            worked = evaluate(fmu, UPDATING_DISCRETE, fmu.update_discrete, info, 0)
        else:
            status = call(fmu.update_discrete, (fmu.handle, info, info + 4, info + 8, info + 12, info + 16, info + 24))
            worked = succeeded(fmu, UPDATING_DISCRETE, status)
        if not worked or ((flags[1] or words(fmu.terminating)[0]) and not fail(fmu, TERMINATED)):
            return -1
        nominals_changed |= flags[2] != 0
        told = reals(info)[3] if flags[4] else math.inf
        # OpenModelica tells of a clock's next tick only as it ticks, and not even then if a sample comes first.
        fmu.next_event = min(told, fmu.next_event) if fmu.indicators_lag and fmu.next_event > fmu.time else told
        if not flags[0]:
            fmu.next_event = min(fmu.next_event, next_tick(fmu), next_input_tick)
            return nominals_changed
    fail(fmu, ENDLESS_EVENT)
    return -1


@compiled
def iterate_event(fmu: Record, first: bool) -> bool:
    """Takes the FMU from event mode back to continuous time, with its new states and next time event."""
    if fmu.kernels:
        return iterate_row(fmu) and restart(fmu)
    nominals_changed = first
    for correction in range(_MAX_CORRECTIONS + 1):
        outcome = _settle_discrete_states(fmu)
        if outcome < 0:
            return False
        nominals_changed = nominals_changed or outcome > 0
        if correction < _MAX_CORRECTIONS and take_relations_as_written(fmu):
            continue
        if not succeeded(fmu, ENTERING_CONTINUOUS, call(fmu.enter_continuous, (fmu.handle,))):
            return False
        if fmu.next_event > fmu.time or correction == _MAX_CORRECTIONS:
            break
        if not enter_event(fmu):
            return False
    fmu.next_event = fmu.next_event if fmu.next_event > fmu.time else math.inf
    count = fmu.state_count
    if count and not succeeded(fmu, GETTING_STATES, call(fmu.get_states, (fmu.handle, fmu.x, count))):
        return False
    if count and nominals_changed and not _read_nominals(fmu):
        return False
    return restart(fmu)


@compiled
def restart(fmu: Record) -> bool:
    """After a jump. A dead time must learn of it now, or it would draw a ramp across the next step."""
    mark_discontinuity(fmu)
    if fmu.keeps_history:
        if fmu.indicators_lag and not evaluate(
            fmu, COMPLETING_STEP, fmu.get_derivatives, fmu.derivatives, fmu.state_count
        ):
            return False
        # Shown the same point twice, OpenModelica also drops a jump that has just come through.
        for _ in range(2 if fmu.delay_count else 1):
            if not complete_step(fmu):
                return False
    return read_indicators(fmu, fmu.indicators, False)


@compiled
def enter_event(fmu: Record) -> bool:
    return (
        note_left_limits(fmu) if fmu.kernels else succeeded(fmu, ENTERING_EVENT, call(fmu.enter_event, (fmu.handle,)))
    )


@compiled
def handle_event(fmu: Record) -> bool:
    fmu.events += 1
    take_relations_as_written(fmu)
    return enter_event(fmu) and iterate_event(fmu, False)


@compiled
def _read_nominals(fmu: Record) -> bool:
    if not succeeded(fmu, GETTING_NOMINALS, call(fmu.get_nominals, (fmu.handle, fmu.nominals, fmu.state_count))):
        return False
    for index in range(fmu.state_count):
        # OpenModelica reports 1 for every state, so the model description has the say where it differs.
        nominal = abs(reals(fmu.nominals)[index])
        reals(fmu.nominals)[index] = nominal if nominal != 1 and nominal > 0 else reals(fmu.declared_nominals)[index]
    return True
