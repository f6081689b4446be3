"""Stiff steps by SUNDIALS CVODE (BDF, dense Newton), from the build that FMPy ships."""

from functools import cache

import numba
import numpy as np

from cosim.fmi.sundials import load_sundials
from cosim.native.compiler import compiled, kernel
from cosim.native.instance import (
    SOLVER_GAVE_UP,
    can_retry,
    copy_reals,
    fail,
    instance_at,
    move_to,
    read_derivatives,
)
from cosim.native.memory import (
    Record,
    address_of,
    call,
    call_for_address,
    function_address,
    layout,
    reals,
    record_at,
    words,
)

_FUNCTIONS = {
    "sundials_core": "SUNContext_Create SUNContext_ClearErrHandlers SUNContext_Free SUNMatDestroy SUNLinSolFree",
    "sundials_nvecserial": "N_VMake_Serial N_VDestroy_Serial N_VGetArrayPointer_Serial",
    "sundials_sunmatrixdense": "SUNDenseMatrix",
    "sundials_sunlinsoldense": "SUNLinSol_Dense",
    "sundials_cvode": """CVodeCreate CVodeInit CVodeReInit CVodeSVtolerances CVodeSetUserData CVodeSetLinearSolver
        CVodeSetMaxHnilWarns CVodeSetMaxConvFails CVodeSetMaxErrTestFails CVodeSetStopTime CVode CVodeGetDky
        CVodeFree""",
}
_API = layout(words=" ".join(_FUNCTIONS.values()) + " right_hand_side")
# `context` and `memory` come first: SUNDIALS creates and frees them through their addresses.
SOLVER = layout(words="context memory x trial_x matrix linear_solver")
_api_at, _solver_at = record_at(_API), record_at(SOLVER)
_BDF = _ONE_STEP = 2


@kernel(numba.float64, numba.int64, numba.int64, numba.int64)
def _right_hand_side(time: float, states: int, derivatives: int, instance: int) -> int:
    fmu = instance_at(instance)
    data_of = _api_at(fmu.cvode_api).N_VGetArrayPointer_Serial
    moved = move_to(fmu, fmu.cvode_origin + time, call_for_address(data_of, (states,)))
    if moved and read_derivatives(fmu, call_for_address(data_of, (derivatives,))):
        return 0
    return 1 if can_retry(fmu) else -1


@cache
def cvode_api() -> np.ndarray:
    libraries = load_sundials(_FUNCTIONS)
    api = np.zeros(1, _API)
    for library, names in _FUNCTIONS.items():
        for name in names.split():
            api[name] = function_address(libraries[library], name)
    api["right_hand_side"] = _right_hand_side.address
    return api


@compiled
def _create(fmu: Record) -> bool:
    api, solver, count = _api_at(fmu.cvode_api), _solver_at(fmu.cvode), fmu.state_count
    if call(api.SUNContext_Create, (0, fmu.cvode)):
        return False
    call(api.SUNContext_ClearErrHandlers, (solver.context,))
    solver.x = call_for_address(api.N_VMake_Serial, (count, fmu.x, solver.context))
    solver.trial_x = call_for_address(api.N_VMake_Serial, (count, fmu.trial_x, solver.context))
    solver.matrix = call_for_address(api.SUNDenseMatrix, (count, count, solver.context))
    if not solver.matrix:
        return False
    solver.linear_solver = call_for_address(api.SUNLinSol_Dense, (solver.x, solver.matrix, solver.context))
    solver.memory = call_for_address(api.CVodeCreate, (_BDF, solver.context))
    return not (
        call(api.CVodeInit, (solver.memory, api.right_hand_side, 0.0, solver.x))
        or call(api.CVodeSetUserData, (solver.memory, address_of(fmu)))
        or call(api.CVodeSetLinearSolver, (solver.memory, solver.linear_solver, solver.matrix))
        or call(api.CVodeSetMaxHnilWarns, (solver.memory, -1))
        or call(api.CVodeSetMaxConvFails, (solver.memory, 50))
        or call(api.CVodeSetMaxErrTestFails, (solver.memory, 50))
    )


@compiled
def release_cvode(fmu: Record) -> None:
    api, solver = _api_at(fmu.cvode_api), _solver_at(fmu.cvode)
    if solver.context:
        call(api.CVodeFree, (fmu.cvode + 8,))
        call(api.SUNLinSolFree, (solver.linear_solver,))
        call(api.SUNMatDestroy, (solver.matrix,))
        call(api.N_VDestroy_Serial, (solver.x,))
        call(api.N_VDestroy_Serial, (solver.trial_x,))
        call(api.SUNContext_Free, (fmu.cvode,))
        for index in range(6):
            words(fmu.cvode)[index] = 0


@compiled
def _restart(fmu: Record, tolerance: float) -> bool:
    """CVODE's clock starts at zero again, so that its first tiny steps are not lost in a large time."""
    api, solver = _api_at(fmu.cvode_api), _solver_at(fmu.cvode)
    if not solver.context and not _create(fmu):
        return False
    fmu.cvode_origin = fmu.time
    for index in range(fmu.state_count):
        reals(fmu.trial_x)[index] = tolerance * reals(fmu.nominals)[index]
    return not (
        call(api.CVodeReInit, (solver.memory, 0.0, solver.x))
        or call(api.CVodeSVtolerances, (solver.memory, tolerance, solver.trial_x))
    )


@compiled
def cvode_step(fmu: Record, stop: float, continuing: bool, tolerance: float) -> bool:
    """Takes one step towards `stop`, and leaves the FMU at its end. `continuing` follows one, at its tolerance."""
    api, solver = _api_at(fmu.cvode_api), _solver_at(fmu.cvode)
    fmu.cause = 0
    if not continuing and not _restart(fmu, tolerance):
        return fail(fmu, SOLVER_GAVE_UP)
    local_stop = stop - fmu.cvode_origin
    fmu.old_time, fmu.suspect_time = fmu.time, np.inf
    fmu.restarting = fmu.slope_is_fresh = False
    if (
        call(api.CVodeSetStopTime, (solver.memory, local_stop))
        or call(api.CVode, (solver.memory, local_stop, solver.x, fmu.scratch, _ONE_STEP)) < 0
    ):
        return fail(fmu, fmu.cause if fmu.cause else SOLVER_GAVE_UP)
    reached = reals(fmu.scratch)[0]
    fmu.time = stop if reached >= local_stop else fmu.cvode_origin + reached
    if fmu.indicators_lag and fmu.indicator_count:
        return True  # the search for events moves it there
    # OpenModelica's FMUs bring their variables up to date only when asked for derivatives. Before the stop, those of
    # Newton's last iterate will do.
    return move_to(fmu, fmu.time, fmu.x) and (fmu.time < stop or read_derivatives(fmu, fmu.slopes))


@compiled
def cvode_states(fmu: Record, time: float) -> None:
    """Writes the states at a time within the last step to `trial_x`."""
    solver = _solver_at(fmu.cvode)
    if call(_api_at(fmu.cvode_api).CVodeGetDky, (solver.memory, time - fmu.cvode_origin, 0, solver.trial_x)):
        copy_reals(fmu.x, fmu.trial_x, fmu.state_count)  # the step was shorter than the clock can resolve
