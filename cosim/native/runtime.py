"""What compiled code does inside OpenModelica's runtime, where FMI does not reach.

Its FMUs show `a and b` as one indicator, keep `x > 0` true at exactly zero, and tell of a clock's next tick only once.
`cosim.fmi.openmodelica` knows where these things lie in each version.
"""

import math

import numba

from cosim.native.compiler import compiled
from cosim.native.memory import JUMPED, Record, guarded_call, integers8, integers32, layout, reals, record_at, words

# Offsets within the runtime's SIMULATION_INFO and its table of generated functions, and the size of its Booleans.
RUNTIME = layout(
    words="""solving relations stored_relations timers delays objects
        algebraics store_delayed update_relations flag_size"""
)
runtime_at = record_at(RUNTIME)
# Offsets that all known versions share: in ModelInstance, in DATA, in threadData_t and in a timer.
DATA, THREAD_DATA = 136, 144
MODEL_DATA, INFO, _FUNCTIONS = 16, 24, 32
_SIMULATION_JUMP, _ERROR_STAGE = 192, 200
_TICK_TIME = 16
# A relation that keeps changing within the runtime's hysteresis follows noise, and is left to that hysteresis.
_MAX_CHANGES_IN_BAND = 3
_AS_WRITTEN, _WITH_HYSTERESIS = range(2)

_set_thread_data = numba.types.ExternalFunction("pthread_setspecific", numba.int32(numba.int64, numba.int64))


@compiled
def info_field(fmu: Record, offset: int) -> int:
    return words(words(fmu.handle + DATA)[0] + INFO)[0] + offset


@compiled
def _guarded(fmu: Record, other_slot: int, function: int, first: int, second: int, third: int) -> int:
    """A failed assertion jumps to the thread's data, where the runtime does not always leave a place to land."""
    thread = fmu.thread_data
    old, other_old = words(thread)[0], words(other_slot)[0]
    stage = integers32(thread + _ERROR_STAGE)[0] if fmu.runtime else 0
    status = guarded_call(thread, other_slot, function, first, second, third)
    words(thread)[0], words(other_slot)[0] = old, other_old
    if status == JUMPED and fmu.runtime:  # perhaps out of a nonlinear system, which had no time to tidy up
        runtime = runtime_at(fmu.runtime)
        integers32(thread + _ERROR_STAGE)[0] = stage
        for flag in range(2):
            integers8(info_field(fmu, runtime.solving))[flag * runtime.flag_size] = 0
    return status


@compiled
def call_fmi(fmu: Record, function: int, first: int, second: int) -> int:
    return _guarded(fmu, fmu.thread_data, function, fmu.handle, first, second)


@compiled
def pool_mark(fmu: Record) -> tuple[int, int]:
    """The newest block of the runtime's memory pool, and its use, which the block counts in its second word."""
    block = words(fmu.pool)[0] if fmu.pool else 0
    return block, words(block)[1] if block else 0


@compiled
def rewind_pool(fmu: Record, mark: tuple[int, int]) -> None:
    if mark[0] and words(fmu.pool)[0] == mark[0]:
        words(mark[0])[1] = mark[1]


@compiled
def call_external(fmu: Record, function: int, first: int, second: int, third: int) -> int:
    """For code that FMI does not call, whose errors must find their way back all the same."""
    _set_thread_data(integers32(fmu.thread_key)[0], fmu.thread_data)
    return _guarded(fmu, fmu.thread_data + _SIMULATION_JUMP, function, first, second, third)


@compiled
def call_generated(fmu: Record, offset: int, argument: int) -> bool:
    """Calls one of the model's own functions, and says whether its assertions held."""
    data, mark = words(fmu.handle + DATA)[0], pool_mark(fmu)
    status = call_external(fmu, words(words(data + _FUNCTIONS)[0] + offset)[0], data, fmu.thread_data, argument)
    rewind_pool(fmu, mark)
    return status != JUMPED


@compiled
def _relation_flags(fmu: Record) -> tuple[int, int]:
    runtime = runtime_at(fmu.runtime)
    return words(info_field(fmu, runtime.relations))[0], words(info_field(fmu, runtime.stored_relations))[0]


@compiled
def _differ(flags: int, other_flags: int, place: int) -> bool:
    return integers8(flags)[place] != integers8(other_flags)[place]


@compiled
def read_relations(fmu: Record, target: int, at_step_end: bool) -> None:
    """Gives -1 for each relation that is no longer as the last event left it, and else 1.

    Only at a step's end is a change counted towards noise, so that a search meets the same rule throughout.
    """
    runtime, count = runtime_at(fmu.runtime), fmu.indicator_count - fmu.own_indicator_count
    (present, stored), counts, doubts = _relation_flags(fmu), words(fmu.band_counts), 0
    call_generated(fmu, runtime.update_relations, _AS_WRITTEN)
    for index in range(count):
        changed = _differ(present, stored, index * runtime.flag_size)
        reals(target)[index] = -1.0 if changed else 1.0
        doubts += changed and (at_step_end or counts[index] > _MAX_CHANGES_IN_BAND)
    if doubts:
        call_generated(fmu, runtime.update_relations, _WITH_HYSTERESIS)
        for index in range(count):
            in_band = not _differ(present, stored, index * runtime.flag_size)
            if reals(target)[index] < 0 and at_step_end:
                counts[index] = counts[index] + 1 if in_band else 0
            if in_band and counts[index] > _MAX_CHANGES_IN_BAND:
                reals(target)[index] = 1.0


@compiled
def take_relations_as_written(fmu: Record) -> bool:
    """Has the next event iteration start from them, and says whether any was otherwise."""
    if fmu.indicator_count == fmu.own_indicator_count:
        return False
    runtime, (present, stored), changes = runtime_at(fmu.runtime), _relation_flags(fmu), 0
    if call_generated(fmu, runtime.update_relations, _AS_WRITTEN):
        for index in range((fmu.indicator_count - fmu.own_indicator_count) * runtime.flag_size):
            changes += _differ(present, stored, index)
            integers8(stored)[index] = integers8(present)[index]
    return changes > 0


@compiled
def next_tick(fmu: Record) -> float:
    """Of the model's synchronous clocks, whose timers stand in a sorted list."""
    timers = words(info_field(fmu, runtime_at(fmu.runtime).timers))[0] if fmu.runtime else 0
    first = words(timers)[0] if timers else 0
    return reals(words(first)[0] + _TICK_TIME)[0] if first else math.inf


@compiled
def tell_start_time(fmu: Record) -> None:
    """Or its clocks and dead times would count from the start that the model was compiled with."""
    if fmu.runtime:
        reals(info_field(fmu, 0))[0] = fmu.time
