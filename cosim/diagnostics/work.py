"""What a simulation costs, from counts and never from a clock, so that a busy machine decides as a quiet one does.

Work is in nominal seconds: about what one core takes for those counts.
"""

from typing import cast

from cosim.fmi.component import Fmu
from cosim.simulation.plant import Plant

# Within a factor of two, an evaluation of a library model takes this long for each of its variables.
_SECONDS_PER_VARIABLE = 5e-9
_SOLVER_VARIABLES = 50  # the solver's own share of an evaluation
_EVALUATIONS_PER_EVENT = 10
_EVALUATIONS_PER_HIDDEN_STEP = 100  # a co-simulation FMU does not tell
_EVALUATIONS_PER_RESET = 2000


def fmu_of(plant: Plant) -> Fmu:
    return cast(Fmu, plant.component)


def evaluation_work(fmu: Fmu) -> float:
    return _SECONDS_PER_VARIABLE * (len(fmu.description.variables) + _SOLVER_VARIABLES)


def reset_work(fmu: Fmu) -> float:
    """For one lane."""
    return _EVALUATIONS_PER_RESET * evaluation_work(fmu)


def work_done(fmu: Fmu) -> float:
    """By all lanes, since their resets."""
    counts = {name: int(lanes.sum()) for name, lanes in fmu.statistics.items()}
    per_step = 1 if fmu.interface == "me" else _EVALUATIONS_PER_HIDDEN_STEP
    evaluations = counts["evaluations"] + per_step * counts["steps"] + _EVALUATIONS_PER_EVENT * counts["events"]
    return evaluations * evaluation_work(fmu)
