"""An FMU as a component of the loop: its life from reset to step, in either interface."""

import math

from cosim.native.compiler import compiled
from cosim.native.events import iterate_event, mark_discontinuity
from cosim.native.frames import RELEASE, RESET, SETTLE, START, STEP, beacon_at, component_kernel
from cosim.native.instance import (
    DOING_STEP,
    ENTERING_EVENT,
    ENTERING_INITIALIZATION,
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
from cosim.native.integration import forget_history, handle_event, integrate, release_solvers
from cosim.native.memory import Pointer, Record, call, integers32, reals, words


@compiled
def _reset(fmu: Record, time: float) -> bool:
    fmu.time = time
    fmu.cause = fmu.status = fmu.moved = 0
    forget_history(fmu)
    if fmu.used and not succeeded(fmu, RESETTING, call(fmu.reset, (fmu.handle,))):
        return False
    fmu.used = True
    # No stop time. A co-simulation FMU is told the tolerance too, since it holds its own solver.
    experiment = (fmu.handle, 1, fmu.tolerance, time, 0, 0.0)
    if fmu.version == 2 and not succeeded(fmu, SETTING_UP, call(fmu.setup_experiment, experiment)):
        return False
    if not write_values(fmu, fmu.set_parameters, fmu.parameters):
        return False
    return succeeded(fmu, ENTERING_INITIALIZATION, call(fmu.enter_initialization, experiment))


@compiled
def _take_inputs(fmu: Record, frame: Record) -> bool:
    """Remembers the frame's inputs, and says whether they differ from the last ones."""
    changes = 0
    for index in range(frame.input_count):
        changes += reals(frame.inputs)[index] != reals(fmu.last_inputs)[index]
    copy_reals(frame.inputs, fmu.last_inputs, frame.input_count)
    return changes > 0


@compiled
def _jump_to_states(fmu: Record) -> bool:
    fmu.moved = False
    mark_discontinuity(fmu)
    return move_to(fmu, fmu.time, fmu.x) and (fmu.indicator_count == 0 or handle_event(fmu))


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
def _start(fmu: Record) -> bool:
    if not succeeded(fmu, EXITING_INITIALIZATION, call(fmu.exit_initialization, (fmu.handle,))):
        return False
    if fmu.model_exchange and not (iterate_event(fmu, True) and _take_given_states(fmu)):
        return False
    return read_values(fmu, fmu.get_parameters, fmu.parameters_read)


@compiled
def _change_inputs(fmu: Record) -> bool:
    if not (fmu.model_exchange and fmu.inputs_cause_events):
        mark_discontinuity(fmu)
        return write_values(fmu, fmu.set_inputs, fmu.last_inputs)
    return (
        succeeded(fmu, ENTERING_EVENT, call(fmu.enter_event, (fmu.handle,)))
        and write_values(fmu, fmu.set_inputs, fmu.last_inputs)
        and iterate_event(fmu, False)
    )


@compiled
def _do_step(fmu: Record, end: float, step: float) -> bool:
    # FMI 3's four results; FMI 2 takes only the arguments before them.
    results = fmu.scratch
    words(results)[0] = 0
    status = call(fmu.do_step, (fmu.handle, fmu.time, step, 1, results, results + 4, results + 8, results + 16))
    if not succeeded(fmu, DOING_STEP, status):
        return False
    fmu.time = end
    return fail(fmu, TERMINATED) if integers32(results)[1] else True


@compiled
def _step(fmu: Record, frame: Record) -> bool:
    if fmu.moved and not _jump_to_states(fmu):
        return False
    if _take_inputs(fmu, frame) and not _change_inputs(fmu):
        return False
    return integrate(fmu, frame.time) if fmu.model_exchange else _do_step(fmu, frame.time, frame.step)


@compiled
def _operate(fmu: Record, frame: Record) -> bool:
    if frame.operation == RESET:
        for index in range(frame.input_count):
            reals(fmu.last_inputs)[index] = math.nan
        return _reset(fmu, frame.time)
    if frame.operation == SETTLE:
        if _take_inputs(fmu, frame) and not write_values(fmu, fmu.set_inputs, fmu.last_inputs):
            return False
        return read_values(fmu, fmu.get_start_outputs, frame.outputs)
    if not (_start(fmu) if frame.operation == START else _step(fmu, frame)):
        return False
    if not read_values(fmu, fmu.get_outputs, frame.outputs):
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
    fmu.beacon = frame.beacon
    beacon = beacon_at(frame.beacon)
    beacon.model, beacon.lane = fmu.model, frame.lane
    beacon.time = frame.time if frame.operation == RESET else fmu.time
    beacon.beats += 1
    beacon.inside = True
    # A step of OpenModelica's leaves arrays in the runtime's pool, a block of which counts its use in its second word.
    block = words(fmu.pool)[0] if fmu.pool and frame.operation == STEP else 0
    used = words(block)[1] if block else 0
    worked = _operate(fmu, frame)
    if block and words(fmu.pool)[0] == block:
        words(block)[1] = used
    # OpenModelica's terminate() tells the library, not the caller.
    if words(fmu.terminating)[0]:
        words(fmu.terminating)[0] = False
        worked = fail(fmu, TERMINATED)
    beacon.inside = False
    if fmu.status == FATAL:
        words(fmu.library_is_dead)[0] = True
    return 0 if worked else 1
