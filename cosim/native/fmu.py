"""An FMU as a component of the loop: its life from reset to step, in either interface."""

import math

from cosim.native.compiler import compiled
from cosim.native.delays import empty_rings
from cosim.native.events import enter_event, handle_event, iterate_event, mark_discontinuity, restart
from cosim.native.frames import COLLECT, ENQUEUE, RELEASE, RESET, SETTLE, START, STEP, component_kernel, heartbeat_at
from cosim.native.instance import (
    DOING_STEP,
    ENTERING_INITIALIZATION,
    ERROR,
    EXITING_INITIALIZATION,
    FATAL,
    NOT_FINITE,
    RESETTING,
    SETTING_UP,
    TERMINATED,
    all_finite,
    copy_reals,
    fail,
    instance_at,
    move_to,
    read_values,
    succeeded,
    write_values,
)
from cosim.native.integration import begin_span, finish_span, forget_history, plan_step, release_solvers
from cosim.native.kernels import TIME, kernels_at, run, update
from cosim.native.memory import Pointer, Record, call, integers32, reals, words
from cosim.native.packs import drain, enqueue
from cosim.native.rows import gather, read_outputs, remembered_start, write_inputs
from cosim.native.runtime import pool_mark, rewind_pool, tell_start_time

HISTORY_HEAD = 3  # the operation, the time and the step, before the inputs


@compiled
def _note_operation(fmu: Record, frame: Record) -> None:
    """So that a snapshot can be reached again. States that were set cannot."""
    fmu.operations = 0 if frame.operation == RESET else fmu.operations + fmu.history_length * fmu.moved
    if fmu.operations < fmu.history_length:
        row = fmu.history + 8 * fmu.operations * (HISTORY_HEAD + frame.input_count)
        reals(row)[0], reals(row)[1], reals(row)[2] = frame.operation, frame.time, frame.step
        copy_reals(frame.inputs, row + 8 * HISTORY_HEAD, frame.input_count)
    fmu.operations += 1


@compiled
def _forget(fmu: Record, time: float) -> None:
    fmu.origin = time if fmu.starts_at_zero else 0.0
    fmu.time = time - fmu.origin
    fmu.cause = fmu.status = fmu.moved = fmu.running = 0
    forget_history(fmu)


@compiled
def _begin(fmu: Record, time: float) -> bool:
    _forget(fmu, time)
    if fmu.used and not succeeded(fmu, RESETTING, call(fmu.reset, (fmu.handle,))):
        return False
    fmu.used = True
    # No stop time. A co-simulation FMU is told the tolerance too, since it holds its own solver.
    experiment = (fmu.handle, 1, fmu.tolerance, fmu.time, 0, 0.0)
    if fmu.version == 2 and not succeeded(fmu, SETTING_UP, call(fmu.setup_experiment, experiment)):
        return False
    tell_start_time(fmu)
    if not write_values(fmu, fmu.set_parameters, fmu.parameters):
        return False
    return succeeded(fmu, ENTERING_INITIALIZATION, call(fmu.enter_initialization, experiment))


@compiled
def _reset(fmu: Record, time: float) -> bool:
    if _begin(fmu, time):
        return True
    refuses_start = fmu.cause == (SETTING_UP if fmu.version == 2 else ENTERING_INITIALIZATION) and fmu.status < FATAL
    if not refuses_start or fmu.time == 0:
        return False
    # Simulink's FMUs start at time 0 only.
    fmu.starts_at_zero = True
    fmu.starts_at_zero = _begin(fmu, time)
    words(fmu.notice)[0] = True
    return fmu.starts_at_zero != 0


@compiled
def _take_inputs(fmu: Record, frame: Record) -> bool:
    """Remembers the frame's inputs, and says whether they differ from the last ones."""
    changes = 0
    for index in range(frame.input_count):
        changes += reals(frame.inputs)[index] != reals(fmu.last_inputs)[index]
    copy_reals(frame.inputs, fmu.last_inputs, frame.input_count)
    return changes > 0


@compiled
def _watch_limits(fmu: Record, count: int) -> None:
    """Notes when each input is first outside its limits, and with what value."""
    limits, breaches = reals(fmu.input_limits), reals(fmu.breaches)
    for index in range(count):
        value = reals(fmu.last_inputs)[index]
        if not limits[2 * index] <= value <= limits[2 * index + 1] and math.isnan(breaches[2 * index]):
            breaches[2 * index], breaches[2 * index + 1] = fmu.origin + fmu.time, value
            words(fmu.notice)[0] = True


@compiled
def _jump_to_states(fmu: Record) -> bool:
    fmu.moved = False
    mark_discontinuity(fmu)
    return move_to(fmu, fmu.time, fmu.x) and (
        not (fmu.indicator_count or (fmu.kernels and fmu.inputs_cause_events)) or handle_event(fmu)
    )


@compiled
def _take_given_states(fmu: Record) -> bool:
    """NaN leaves a state as the model started it."""
    given = 0
    for index in range(fmu.state_count):
        if not math.isnan(reals(fmu.given_x)[index]):
            reals(fmu.x)[index] = reals(fmu.given_x)[index]
            given += 1
    return given == 0 or _jump_to_states(fmu)


@compiled
def _initialise(fmu: Record) -> bool:
    return succeeded(fmu, EXITING_INITIALIZATION, call(fmu.exit_initialization, (fmu.handle,)))


@compiled
def _fill_row(fmu: Record, input_count: int) -> bool:
    """From the one instance that a thread's lanes share, unless it has found this start before."""
    kernels, entry = kernels_at(fmu.kernels), remembered_start(fmu, input_count)
    row = entry + fmu.start_size - 8 * kernels.size
    read = row - 8 * fmu.parameter_count
    if not words(entry)[0]:
        for slot in range(kernels.size):
            reals(fmu.row)[slot] = 0.0
        fmu.used = True
        if not (
            _begin(fmu, fmu.time)
            and write_values(fmu, fmu.set_inputs, fmu.last_inputs)
            and read_values(fmu, fmu.get_start_outputs, fmu.row)
            and _initialise(fmu)
            and read_values(fmu, fmu.get_row, fmu.row)
            and read_values(fmu, fmu.get_parameters, read)
        ):
            return False
        if kernels.adopt_tables:
            call(kernels.adopt_tables, (fmu.lane,))
        if not succeeded(fmu, EXITING_INITIALIZATION, 0 if run(fmu, kernels.prepare, 0) else ERROR):
            return False
        reals(fmu.row)[TIME], words(entry)[0] = fmu.time, True
        copy_reals(fmu.row, row, kernels.size)
    copy_reals(row, fmu.row, kernels.size)
    copy_reals(read, fmu.parameters_read, fmu.parameter_count)
    empty_rings(fmu)
    return True


@compiled
def _start(fmu: Record) -> bool:
    if not (fmu.kernels or _initialise(fmu)):
        return False
    fmu.running = True
    if fmu.model_exchange and not (iterate_event(fmu, True) and _take_given_states(fmu)):
        return False
    return fmu.kernels != 0 or read_values(fmu, fmu.get_parameters, fmu.parameters_read)


@compiled
def _change_inputs(fmu: Record, count: int) -> bool:
    is_event = fmu.model_exchange and fmu.inputs_cause_events
    if is_event and not enter_event(fmu):
        return False
    if not (write_inputs(fmu, count) if fmu.kernels else write_values(fmu, fmu.set_inputs, fmu.last_inputs)):
        return False
    return iterate_event(fmu, False) if is_event else not fmu.model_exchange or restart(fmu)


@compiled
def _do_step(fmu: Record, end: float, step: float) -> bool:
    # FMI 3's four results; FMI 2 takes only the arguments before them.
    results = fmu.scratch
    words(results)[0] = 0
    status = call(fmu.do_step, (fmu.handle, fmu.time, step, 1, results, results + 4, results + 8, results + 16))
    if not succeeded(fmu, DOING_STEP, status):
        return False
    fmu.time = end
    fmu.steps += 1
    return fail(fmu, TERMINATED) if integers32(results)[1] else True


@compiled
def _step(fmu: Record, frame: Record) -> bool:
    if fmu.moved and not _jump_to_states(fmu):
        return False
    changed = _take_inputs(fmu, frame)
    # Start values are only passed round, so an input counts from the first step on.
    if changed or not fmu.steps:
        _watch_limits(fmu, frame.input_count)
    if changed and not _change_inputs(fmu, frame.input_count):
        return False
    end = frame.time - fmu.origin
    if not fmu.model_exchange:
        return _do_step(fmu, end, frame.step)
    begin_span(fmu, end)
    return enqueue(fmu) if frame.operation == ENQUEUE else finish_span(fmu, plan_step(fmu))


@compiled
def _settle(fmu: Record, frame: Record) -> bool:
    if fmu.kernels:
        if (_take_inputs(fmu, frame) or not frame.input_count) and not _fill_row(fmu, frame.input_count):
            return False
        gather(fmu, kernels_at(fmu.kernels).start_slots, frame.outputs, frame.output_count)
        return True
    was_initialised = frame.input_count > 0 and not math.isnan(reals(fmu.last_inputs)[0])
    if _take_inputs(fmu, frame):
        # OpenModelica initialises again, and would construct its external objects a second time.
        if was_initialised and fmu.restarts_to_settle and not _reset(fmu, frame.time):
            return False
        if not write_values(fmu, fmu.set_inputs, fmu.last_inputs):
            return False
    return read_values(fmu, fmu.get_start_outputs, frame.outputs)


@compiled
def _operate(fmu: Record, frame: Record) -> bool:
    if frame.operation == RESET:
        for index in range(frame.input_count):
            reals(fmu.last_inputs)[index] = math.nan
        _forget(fmu, frame.time)
        return fmu.kernels != 0 or _reset(fmu, frame.time)
    if frame.operation == SETTLE:
        return _settle(fmu, frame)
    if frame.operation == COLLECT:
        drain(fmu.pack)
        if fmu.due < 0:
            return False
    elif not (_start(fmu) if frame.operation == START else _step(fmu, frame)):
        return False
    if frame.operation == ENQUEUE:
        return True
    outputs, count = frame.outputs, frame.output_count
    if not (read_outputs(fmu, outputs, count) if fmu.kernels else read_values(fmu, fmu.get_outputs, outputs)):
        return False
    return all_finite(frame.outputs, frame.output_count) or fail(fmu, NOT_FINITE)


@component_kernel
def operate_fmu(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    fmu = instance_at(frame.data)
    if frame.operation == RELEASE:
        release_solvers(fmu)
        return 0
    # After a fatal status, the standard allows no call on any instance of the library.
    if words(fmu.library_is_dead)[0]:
        fmu.cause = 0
        return 1
    _note_operation(fmu, frame)
    fmu.heartbeat = frame.heartbeat
    heartbeat = heartbeat_at(frame.heartbeat)
    heartbeat.model, heartbeat.lane = fmu.model, frame.lane
    heartbeat.time = frame.time if frame.operation == RESET else fmu.origin + fmu.time
    heartbeat.beats += 1
    heartbeat.inside = True
    # A step of OpenModelica's leaves arrays in the runtime's pool.
    mark = pool_mark(fmu)
    worked = _operate(fmu, frame)
    if fmu.kernels and fmu.running and not worked:
        update(fmu)  # for the message
    if frame.operation >= STEP:
        rewind_pool(fmu, mark)
    # OpenModelica's terminate() tells the library, not the caller.
    if words(fmu.terminating)[0]:
        words(fmu.terminating)[0] = False
        worked = fail(fmu, TERMINATED)
    heartbeat.inside = False
    fmu.running = fmu.running and worked
    if fmu.status == FATAL:
        words(fmu.library_is_dead)[0] = True
    return 0 if worked else 1


operate_fmu.notice = "Compiling the solvers, once on this machine. That takes about a minute."
