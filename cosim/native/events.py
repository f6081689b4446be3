"""Locating state events, and the event iteration."""

import math

from cosim.native.compiler import compiled
from cosim.native.cvode import cvode_states
from cosim.native.instance import (
    CVODE,
    ENDLESS_EVENT,
    ENTERING_CONTINUOUS,
    GETTING_NOMINALS,
    GETTING_STATES,
    RADAU,
    TERMINATED,
    UPDATING_DISCRETE,
    copy_reals,
    crossed,
    fail,
    move_to,
    read_indicators,
    succeeded,
)
from cosim.native.memory import Record, call, integers32, reals, words
from cosim.native.radau import radau_states
from cosim.native.runge_kutta import runge_kutta_states

NO_EVENT, EVENT, SEARCH_FAILED = range(3)
MOST_EVENT_ITERATIONS = 1000


@compiled
def _read_fresh_indicators(fmu: Record, indicators: int) -> bool:
    # OpenModelica computes only what derivatives need, until it is asked for a value. An assertion that fails here
    # may lie beyond an event, so it counts only once the step is completed.
    if fmu.indicators_lag:
        call(words(fmu.accessors)[0], (fmu.handle, fmu.scratch, 0, fmu.scratch))
    return read_indicators(fmu, indicators)


@compiled
def _visit(fmu: Record, time: float, indicators: int) -> bool:
    """Moves the FMU to a time within the last step, with the states in `trial_x`, and reads its indicators."""
    if time == fmu.time:
        copy_reals(fmu.x, fmu.trial_x, fmu.state_count)
    elif fmu.method == CVODE:
        cvode_states(fmu, time)
    elif fmu.method == RADAU:
        radau_states(fmu, time, fmu.trial_x)
    else:
        runge_kutta_states(fmu, time, fmu.trial_x)
    return move_to(fmu, time, fmu.trial_x) and _read_fresh_indicators(fmu, indicators)


@compiled
def _secant_share(fmu: Record) -> float:
    share = 1.0
    for index in range(fmu.indicator_count):
        low, high = reals(fmu.indicators)[index], reals(fmu.high_indicators)[index]
        if (low > 0) != (high > 0):
            share = min(share, low / (low - high))
    return share


@compiled
def locate_event(fmu: Record) -> int:
    """If an indicator crossed zero in the last step, ends the step just after the first crossing."""
    low, high = fmu.old_time, min(fmu.suspect_time, fmu.time)
    if high < fmu.time:
        if not _visit(fmu, high, fmu.high_indicators):
            return SEARCH_FAILED
        if not crossed(fmu, fmu.high_indicators):
            high = fmu.time
            if not _visit(fmu, high, fmu.high_indicators):
                return SEARCH_FAILED
    elif not (
        _visit(fmu, high, fmu.high_indicators) if fmu.indicators_lag else read_indicators(fmu, fmu.high_indicators)
    ):
        return SEARCH_FAILED
    if not crossed(fmu, fmu.high_indicators):
        copy_reals(fmu.high_indicators, fmu.indicators, fmu.indicator_count)
        return NO_EVENT

    precision = max(0.1 * fmu.tolerance * (high - low), 1e-15 * abs(high), 1e-300)
    bisect = False
    while high - low > precision:
        # Bisecting every other time bounds the work; OpenModelica's indicators are only ever -1 or 1.
        share = 0.5 if bisect else _secant_share(fmu)
        bisect = not bisect
        time = min(max(low + share * (high - low), low + precision / 2), high - precision / 2)
        if not _visit(fmu, time, fmu.probe_indicators):
            return SEARCH_FAILED
        if crossed(fmu, fmu.probe_indicators):
            high = time
            copy_reals(fmu.probe_indicators, fmu.high_indicators, fmu.indicator_count)
        else:
            low = time
            copy_reals(fmu.probe_indicators, fmu.indicators, fmu.indicator_count)
    if not _visit(fmu, high, fmu.high_indicators):
        return SEARCH_FAILED
    copy_reals(fmu.trial_x, fmu.x, fmu.state_count)
    fmu.time = high
    return EVENT


@compiled
def mark_discontinuity(fmu: Record) -> None:
    fmu.restarting = True
    fmu.slope_is_fresh = False


@compiled
def iterate_event(fmu: Record, first: bool) -> bool:
    """Takes the FMU from event mode back to continuous time, with its new states and next time event."""
    # FMI 2's fmi2EventInfo; FMI 3 writes its one-byte flags to the same places.
    info, flags = fmu.scratch, integers32(fmu.scratch)
    nominals_changed = first
    for iteration in range(MOST_EVENT_ITERATIONS + 1):
        if iteration == MOST_EVENT_ITERATIONS:
            return fail(fmu, ENDLESS_EVENT)
        for index in range(4):
            words(info)[index] = 0
        status = call(fmu.update_discrete, (fmu.handle, info, info + 4, info + 8, info + 12, info + 16, info + 24))
        if not succeeded(fmu, UPDATING_DISCRETE, status):
            return False
        if flags[1] or words(fmu.terminating)[0]:
            return fail(fmu, TERMINATED)
        nominals_changed = nominals_changed or flags[2] != 0
        if not flags[0]:
            break
    fmu.next_event = reals(info)[3] if flags[4] and reals(info)[3] > fmu.time else math.inf
    mark_discontinuity(fmu)
    if not succeeded(fmu, ENTERING_CONTINUOUS, call(fmu.enter_continuous, (fmu.handle,))):
        return False
    count = fmu.state_count
    if count and not succeeded(fmu, GETTING_STATES, call(fmu.get_states, (fmu.handle, fmu.x, count))):
        return False
    if count and nominals_changed and not _read_nominals(fmu):
        return False
    return read_indicators(fmu, fmu.indicators)


@compiled
def _read_nominals(fmu: Record) -> bool:
    if not succeeded(fmu, GETTING_NOMINALS, call(fmu.get_nominals, (fmu.handle, fmu.nominals, fmu.state_count))):
        return False
    for index in range(fmu.state_count):
        # OpenModelica reports 1 for every state, so the model description has the say where it differs.
        nominal = abs(reals(fmu.nominals)[index])
        reals(fmu.nominals)[index] = nominal if nominal != 1 and nominal > 0 else reals(fmu.declared_nominals)[index]
    return True
