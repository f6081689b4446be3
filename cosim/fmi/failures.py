"""From the codes that compiled code leaves behind to a sentence."""

from cosim.base.errors import SimulationError
from cosim.native import instance as codes
from cosim.native.memory import Record

TERMINATED = "the model asked to terminate the simulation"
_STATUSES = {codes.DISCARD: "Discard", codes.ERROR: "Error", codes.FATAL: "Fatal"}
_CALLS = {
    codes.RESETTING: "resetting",
    codes.SETTING_UP: "setting up the experiment",
    codes.ENTERING_INITIALIZATION: "entering initialisation",
    codes.EXITING_INITIALIZATION: "initialising",
    codes.SETTING_VALUES: "taking inputs or parameters",
    codes.GETTING_VALUES: "giving outputs",
    codes.DOING_STEP: "doing a step",
    codes.SETTING_TIME: "taking the time",
    codes.SETTING_STATES: "taking its states",
    codes.GETTING_STATES: "giving its states",
    codes.GETTING_NOMINALS: "giving nominal values",
    codes.GETTING_DERIVATIVES: "computing derivatives",
    codes.GETTING_INDICATORS: "computing event indicators",
    codes.COMPLETING_STEP: "completing a solver step",
    codes.ENTERING_EVENT: "entering an event",
    codes.UPDATING_DISCRETE: "handling an event",
    codes.ENTERING_CONTINUOUS: "leaving an event",
}
_CAUSES = {
    0: "another lane's instance failed fatally, and took their shared library with it",
    codes.TERMINATED: TERMINATED,
    codes.ASSERTION: "an assertion failed",
    codes.ENDLESS_EVENT: "an event iteration did not settle",
    codes.CHATTERING: "events chatter, so time no longer advances. Give the switching condition some hysteresis",
    codes.SOLVER_GAVE_UP: "the solver could not meet its tolerance. Look for a state that grows without limit",
}


def explain(label: str, lane: int, instance: Record, not_finite: list[str], log: str) -> SimulationError:
    cause = int(instance["cause"])
    if cause == codes.DOING_STEP and instance["status"] == codes.DISCARD:
        text = "it discarded a step, as an FMU does when it asks to terminate or cannot take a step so long"
    elif cause in _CALLS:
        text = f"it returned {_STATUSES.get(int(instance['status']), 'an unknown status')} while {_CALLS[cause]}"
        if cause in (codes.EXITING_INITIALIZATION, codes.GETTING_VALUES) and "division by zero" in log.lower():
            text += ". A model that divides by a flow cannot start at rest: set its inputs so that pumps and fans run"
    elif cause == codes.NOT_FINITE:
        text = f"the output {', '.join(not_finite[:3])} is not finite"
    else:
        text = _CAUSES[cause]
    return SimulationError(label, text, lane, float(instance["origin"] + instance["time"]), log)
