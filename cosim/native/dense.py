"""Looking at the model at any time within the solver's last step."""

from cosim.native.bdf import bdf_states
from cosim.native.compiler import compiled
from cosim.native.instance import BDF, GETTING_DERIVATIVES, RADAU, copy_reals, evaluate, move_to
from cosim.native.memory import Record, call, words
from cosim.native.radau import radau_states
from cosim.native.runge_kutta import runge_kutta_states
from cosim.native.runtime import call_generated, runtime_at


@compiled
def update_algebraics(fmu: Record) -> bool:
    """OpenModelica computes only what derivatives need, until asked for the rest. Says whether its assertions held."""
    return call_generated(fmu, runtime_at(fmu.runtime).algebraics, 0)


@compiled
def move_within_step(fmu: Record, time: float) -> bool:
    """Gives the FMU that time and its states, which are left in `trial_x`."""
    if time == fmu.time:
        copy_reals(fmu.x, fmu.trial_x, fmu.state_count)
    elif fmu.method == BDF:
        bdf_states(fmu, time, fmu.trial_x)
    elif fmu.method == RADAU:
        radau_states(fmu, time, fmu.trial_x)
    else:
        runge_kutta_states(fmu, time, fmu.trial_x)
    return move_to(fmu, time, fmu.trial_x)


@compiled
def visit(fmu: Record, time: float) -> bool:
    """Moves the FMU there and has all its variables follow.

    An assertion that fails in the algebraics may lie beyond an event, so it counts only once the step is completed.
    """
    fmu.evaluations += 1
    if not move_within_step(fmu, time):
        return False
    if fmu.kernels:
        return True
    if fmu.runtime:
        if not evaluate(fmu, GETTING_DERIVATIVES, fmu.get_derivatives, fmu.previous_stage, fmu.state_count):
            return False
        update_algebraics(fmu)
    elif fmu.indicators_lag:
        call(words(fmu.accessors)[0], (fmu.handle, fmu.scratch, 0, fmu.scratch))
    return True
