"""The life of a lane whose equations are compiled: its start, which the FMU finds, its events, and its signals."""

from cosim.native.compiler import compiled
from cosim.native.instance import (
    ASSERTION,
    DOES_NOT_FIT,
    ENDLESS_EVENT,
    ERROR,
    FLOAT64,
    GETTING_VALUES,
    INT8,
    MAX_EVENT_ITERATIONS,
    TERMINATED,
    UPDATING_DISCRETE,
    copy_reals,
    fail,
    succeeded,
)
from cosim.native.kernels import (
    ALARM,
    CLOSING,
    IS_HESITANT,
    IS_LIVE,
    IS_TICKING,
    NEXT_EVENT,
    OPENING,
    PHASE,
    STATES,
    commit,
    kernels_at,
    update,
)
from cosim.native.memory import Record, call, reals, words

_PATIENT_ITERATIONS = 100


@compiled
def up_to_date(fmu: Record, doing: int) -> bool:
    return succeeded(fmu, doing, 0 if update(fmu) else ERROR)


@compiled
def heed_alarm(fmu: Record) -> bool:
    """Python words the messages, and gives the cause of a failure, or 0 after mere warnings."""
    if not reals(fmu.row)[ALARM]:
        return True
    if not up_to_date(fmu, GETTING_VALUES):
        return False
    cause = call(kernels_at(fmu.kernels).report, (fmu.lane,))
    fmu.fresh = 0
    return cause not in (ASSERTION, TERMINATED) or fail(fmu, cause)


@compiled
def _shift_tangents(fmu: Record, phase: int) -> bool:
    kernels = kernels_at(fmu.kernels)
    if kernels.has_tangents:
        reals(fmu.row)[PHASE], fmu.fresh = phase, 0
        if not up_to_date(fmu, UPDATING_DISCRETE):
            return False
        commit(fmu, kernels.jumps, kernels.jumps_count)
        reals(fmu.row)[PHASE] = fmu.fresh = 0
    return True


@compiled
def note_left_limits(fmu: Record) -> bool:
    """As an event begins, `pre` of a continuous variable becomes its present value."""
    kernels = kernels_at(fmu.kernels)
    if not _shift_tangents(fmu, OPENING):
        return False
    if kernels.left_limits_count:
        if not up_to_date(fmu, UPDATING_DISCRETE):
            return False
        commit(fmu, kernels.left_limits, kernels.left_limits_count)
        fmu.fresh = 0
    return True


@compiled
def _settle_held(fmu: Record) -> bool:
    """Finds the relations and the results of `when` that go with each other, for the present values of `pre`."""
    kernels = kernels_at(fmu.kernels)
    for iteration in range(MAX_EVENT_ITERATIONS):
        reals(fmu.row)[IS_HESITANT] = iteration > _PATIENT_ITERATIONS
        if not up_to_date(fmu, UPDATING_DISCRETE):
            return False
        if not commit(fmu, kernels.held, kernels.held_count):
            commit(fmu, kernels.guesses, kernels.guesses_count)
            return True
        fmu.fresh = 0
    return fail(fmu, ENDLESS_EVENT)


@compiled
def iterate_row(fmu: Record) -> bool:
    """Modelica's event iteration. It leaves the new states in `x`, and sets the next time event."""
    kernels, row = kernels_at(fmu.kernels), reals(fmu.row)
    row[IS_TICKING], fmu.fresh = fmu.time >= fmu.next_event, 0
    for _ in range(MAX_EVENT_ITERATIONS):
        if not _settle_held(fmu):
            return False
        if row[IS_LIVE] and not (heed_alarm(fmu) and up_to_date(fmu, UPDATING_DISCRETE)):
            return False
        changed = not row[IS_LIVE]
        if row[IS_LIVE]:
            changed = commit(fmu, kernels.jumps, kernels.jumps_count)
            changed |= commit(fmu, kernels.previous, kernels.previous_count)
            commit(fmu, kernels.left_limits, kernels.left_limits_count)
        if not (changed or row[IS_TICKING]):
            fmu.next_event, worked = row[NEXT_EVENT], _shift_tangents(fmu, CLOSING)
            copy_reals(fmu.row + 8 * STATES, fmu.x, fmu.state_count)
            return worked
        row[IS_LIVE], row[IS_TICKING], fmu.fresh = 1.0, row[IS_TICKING] if changed else 0.0, 0
    return fail(fmu, ENDLESS_EVENT)


@compiled
def write_inputs(fmu: Record, count: int) -> bool:
    """As the FMU would take them: Booleans are true from 0.5 up, and Integers have 32 bits."""
    kernels, fmu.fresh = kernels_at(fmu.kernels), 0
    for index in range(count):
        value, storage = reals(fmu.last_inputs)[index], words(kernels.input_types)[index]
        if storage == INT8:
            value = 1.0 if value >= 0.5 else 0.0
        elif storage != FLOAT64:
            if not -(2.0**31) - 0.5 < value < 2.0**31 - 0.5:
                fmu.culprit = index
                return fail(fmu, DOES_NOT_FIT)
            value = float(round(value))
        reals(fmu.row)[words(kernels.input_slots)[index]] = value
    return True


@compiled
def gather(fmu: Record, slots: int, target: int, count: int) -> None:
    """A negative slot leaves its place as it is."""
    for index in range(count):
        if words(slots)[index] >= 0:
            reals(target)[index] = reals(fmu.row)[words(slots)[index]]


@compiled
def read_outputs(fmu: Record, target: int, count: int) -> bool:
    kernels = kernels_at(fmu.kernels)
    if not up_to_date(fmu, GETTING_VALUES):
        return False
    commit(fmu, kernels.guesses, kernels.guesses_count)
    gather(fmu, kernels.output_slots, target, count)
    return heed_alarm(fmu)


@compiled
def _same_bits(first: int, second: int, count: int) -> bool:
    differences = 0
    for index in range(count):
        differences |= words(first)[index] ^ words(second)[index]
    return differences == 0


@compiled
def remembered_start(fmu: Record, input_count: int) -> int:
    """The entry for this time and these parameters and inputs, which takes the place of the oldest if it is new.

    Its first word is 0 until it holds their row. Before the entries, a word counts those that were ever made.
    """
    key, length, made = fmu.start_key, 1 + fmu.parameter_count + input_count, words(fmu.starts)
    reals(key)[0] = fmu.time
    copy_reals(fmu.parameters, key + 8, fmu.parameter_count)
    copy_reals(fmu.last_inputs, key + 8 + 8 * fmu.parameter_count, input_count)
    for number in range(min(made[0], fmu.start_count)):
        entry = fmu.starts + 8 + number * fmu.start_size
        if reals(entry)[1] == fmu.time and _same_bits(entry + 8, key, length):
            return entry
    entry = fmu.starts + 8 + made[0] % fmu.start_count * fmu.start_size
    words(entry)[0], made[0] = False, made[0] + 1
    copy_reals(key, entry + 8, length)
    return entry
