"""One FMU instance as compiled code sees it, and the checked FMI 2 and FMI 3 calls on it."""

import math

import numpy as np

from cosim.native.compiler import compiled
from cosim.native.kernels import kernels_at, move_row, run_staged, watch
from cosim.native.memory import (
    JUMPED,
    Record,
    Uniform,
    call,
    floats32,
    integers8,
    integers16,
    integers32,
    layout,
    reals,
    record_at,
    words,
)
from cosim.native.runtime import call_fmi, read_relations

WARNING, DISCARD, ERROR, FATAL = range(1, 5)

# Why an instance failed: a call's status, or one of the causes after the calls.
(
    RESETTING,
    SETTING_UP,
    ENTERING_INITIALIZATION,
    EXITING_INITIALIZATION,
    SETTING_VALUES,
    GETTING_VALUES,
    DOING_STEP,
    SETTING_TIME,
    SETTING_STATES,
    GETTING_STATES,
    GETTING_NOMINALS,
    GETTING_DERIVATIVES,
    GETTING_INDICATORS,
    COMPLETING_STEP,
    ENTERING_EVENT,
    UPDATING_DISCRETE,
    ENTERING_CONTINUOUS,
    TERMINATED,
    NOT_FINITE,
    ENDLESS_EVENT,
    CHATTERING,
    SOLVER_GAVE_UP,
    DOES_NOT_FIT,
    ASSERTION,
) = range(1, 25)
MAX_EVENT_ITERATIONS = 1000

# The method of the solver's last step.
EXPLICIT, RADAU, BDF = range(3)
# How a solver's step ended.
ACCEPTED, FAILED, STUCK = range(3)
STATISTICS = ("steps", "evaluations", "jacobians", "events")

# How a value is stored on the FMU's side. A string is the address of its text.
FLOAT64, FLOAT32, INT8, INT16, INT32, INT64 = range(6)

# All variables of one FMI type that move together. `slots` says where each value is on our side, or is
# negative for an array element that we leave at its start value.
TRANSFER = layout(words="function_index storage modulus references reference_count value_count slots starts")
_FIXED = layout(
    words="""handle version model_exchange used model lane heartbeat
        reset setup_experiment enter_initialization exit_initialization do_step set_time set_states get_states
        get_nominals get_derivatives get_indicators completed_step enter_event update_discrete enter_continuous
        get_directional set_clock accessors library_is_dead terminating pool
        thread_data thread_key runtime indicators_lag restarts_to_settle starts_at_zero
        set_inputs get_outputs get_start_outputs set_parameters get_parameters
        parameters parameters_read parameter_count last_inputs input_limits breaches notice scratch
        inputs_cause_events keeps_history state_count own_indicator_count indicator_count delay_count
        given_x zeros x old_x trial_x previous_stage nominals declared_nominals derivatives sparsity work
        indicators high_indicators probe_indicators band_counts delays clocks clock_count ticks
        kernels row context rings pack get_row starts start_key start_size start_count
        start_inputs history history_length most_events""",
    reals="tolerance max_step",
)
# What changes as a lane runs, and so goes with it into a pack or a snapshot.
MOVING = layout(
    words="""running moved operations cause status culprit is_complete fresh due found span_steps span_events
        earlier_evaluations effort restarting derivative_is_fresh pair cheap_pair_pause extrapolation_pause calm_steps
        stiff_steps stiff_ticks stiff_patience has_work method steps_since_jump easy_steps newton_failures """
    + " ".join(STATISTICS),
    reals="""time old_time origin longest_step next_event step restart_step suspect_time error linear_step
        end span rounding stop affordable_step most_explicit_steps checkpoint low high""",
)
INSTANCE, FIRST_MOVING = np.dtype(_FIXED.descr + MOVING.descr, align=True), _FIXED.itemsize // 8

instance_at = record_at(INSTANCE)
transfer_at = record_at(TRANSFER)
_TRANSFER_SIZE = TRANSFER.itemsize


@compiled
def fail(fmu: Record, cause: int) -> bool:
    fmu.cause = cause
    return False


@compiled
def succeeded(fmu: Record, doing: int, status: int) -> bool:
    if status <= WARNING:
        return True
    fmu.status = status
    return fail(fmu, doing)


@compiled
def copy_reals(source: Uniform, target: Uniform, count: int) -> None:
    for index in range(count):
        reals(target)[index] = reals(source)[index]


@compiled
def _store(address: int, storage: int, index: int, value: float) -> None:
    if storage == FLOAT64:
        reals(address)[index] = value
    elif storage == FLOAT32:
        floats32(address)[index] = value
    elif storage == INT8:
        integers8(address)[index] = round(value)
    elif storage == INT16:
        integers16(address)[index] = round(value)
    elif storage == INT32:
        integers32(address)[index] = round(value)
    else:
        words(address)[index] = round(value)


@compiled
def _load(address: int, transfer: Record, index: int) -> float:
    storage = transfer.storage
    if storage == FLOAT64:
        return reals(address)[index]
    if storage == FLOAT32:
        return floats32(address)[index]
    if storage == INT8:
        value = integers8(address)[index]
    elif storage == INT16:
        value = integers16(address)[index]
    else:
        value = integers32(address)[index] if storage == INT32 else words(address)[index]
    return value + transfer.modulus if value < 0 else value  # an unsigned integer was read as a signed one


@compiled
def _call_accessor(fmu: Record, transfer: Record) -> int:
    # FMI 2 has no fifth argument, and ignores it.
    arguments = (fmu.handle, transfer.references, transfer.reference_count, fmu.scratch, transfer.value_count)
    return call(words(fmu.accessors)[transfer.function_index], arguments)


@compiled
def write_values(fmu: Record, transfers: int, source: int) -> bool:
    """`transfers` ends with an empty one. A modulus of 2 marks Booleans, which are true from 0.5 up."""
    transfer = transfer_at(transfers)
    while transfer.value_count:
        for index in range(transfer.value_count):
            slot = words(transfer.slots)[index]
            value = reals(source)[slot] if slot >= 0 else reals(transfer.starts)[index]
            if transfer.modulus == 2:
                value = 1.0 if value >= 0.5 else 0.0
            _store(fmu.scratch, transfer.storage, index, value)
            if transfer.storage >= INT8 and not abs(_load(fmu.scratch, transfer, index) - value) <= 0.5:
                fmu.culprit = slot
                return fail(fmu, DOES_NOT_FIT)
        if not succeeded(fmu, SETTING_VALUES, _call_accessor(fmu, transfer)):
            return False
        transfers += _TRANSFER_SIZE
        transfer = transfer_at(transfers)
    return True


@compiled
def read_values(fmu: Record, transfers: int, target: int) -> bool:
    transfer = transfer_at(transfers)
    while transfer.value_count:
        if not succeeded(fmu, GETTING_VALUES, _call_accessor(fmu, transfer)):
            return False
        for index in range(transfer.value_count):
            slot = words(transfer.slots)[index]
            if slot >= 0:
                reals(target)[slot] = _load(fmu.scratch, transfer, index)
        transfers += _TRANSFER_SIZE
        transfer = transfer_at(transfers)
    return True


@compiled
def all_finite(address: int, count: int) -> bool:
    total = 0.0
    for index in range(count):
        total += 0.0 * reals(address)[index]
    return not math.isnan(total)


@compiled
def move_to(fmu: Record, time: float, states: int) -> bool:
    if fmu.kernels:
        move_row(fmu, time, states)
        return True
    if not succeeded(fmu, SETTING_TIME, call(fmu.set_time, (fmu.handle, time))):
        return False
    count = fmu.state_count
    return count == 0 or succeeded(fmu, SETTING_STATES, call(fmu.set_states, (fmu.handle, states, count)))


@compiled
def evaluate(fmu: Record, doing: int, function: int, target: int, count: int) -> bool:
    """A call that runs the model's equations, in which OpenModelica's assertions may jump."""
    status = call_fmi(fmu, function, target, count) if fmu.thread_data else call(function, (fmu.handle, target, count))
    return succeeded(fmu, doing, ERROR if status == JUMPED else status)


@compiled
def read_derivatives(fmu: Record, target: int) -> bool:
    fmu.evaluations += 1
    if fmu.kernels:
        worked = run_staged(fmu, kernels_at(fmu.kernels).derivatives, target)
        return worked or succeeded(fmu, GETTING_DERIVATIVES, ERROR)
    return fmu.state_count == 0 or evaluate(fmu, GETTING_DERIVATIVES, fmu.get_derivatives, target, fmu.state_count)


@compiled
def stand_at(fmu: Record, time: float) -> bool:
    """Leaves the FMU at `x`, as a step must. OpenModelica's follow only when asked for derivatives."""
    return move_to(fmu, time, fmu.x) and (not fmu.indicators_lag or read_derivatives(fmu, fmu.previous_stage))


@compiled
def read_indicators(fmu: Record, target: int, at_step_end: bool) -> bool:
    """The FMU's own, and after them its relations, if it shows those."""
    count = fmu.own_indicator_count
    if fmu.kernels:
        if count and not watch(fmu):
            return succeeded(fmu, GETTING_INDICATORS, ERROR)
        copy_reals(fmu.row + 8 * kernels_at(fmu.kernels).indicators, target, count)
        return True
    if count and not evaluate(fmu, GETTING_INDICATORS, fmu.get_indicators, target, count):
        return False
    if fmu.indicator_count > count:
        read_relations(fmu, target + 8 * count, at_step_end)
    return True


@compiled
def crossed(fmu: Record, indicators: int) -> bool:
    """Whether any of `indicators` is on the other side of zero than at the start of the solver's step."""
    changes = 0
    for index in range(fmu.indicator_count):
        changes += (reals(fmu.indicators)[index] > 0) != (reals(indicators)[index] > 0)
    return changes > 0


@compiled
def can_retry(fmu: Record) -> bool:
    """Whether a trial point that the model refused may be followed by a nearer one.

    The standard allows that after Discard alone, but exporters answer a failed assertion with Error and live on.
    """
    return fmu.status < FATAL
