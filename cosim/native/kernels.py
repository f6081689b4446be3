"""Calling a model's compiled equations, which keep all that a lane remembers in one row of doubles."""

import math

import numba

from cosim.native.compiler import compiled, kernel
from cosim.native.memory import JUMPED, Record, call, layout, reals, record_at, words
from cosim.native.runtime import call_external

# The start of every row. Until it is live no `when` fires, and a hesitant relation stays as it is within its band.
# In a pack, HOME is the address of the lane's own row.
HOME, PHASE, IS_TICKING, IS_HESITANT, NEXT_EVENT, IS_LIVE, ALARM, TIME, STATES = range(9)
OPENING, CLOSING = 1, 2  # the phases of an event that only tangents need
# What a kernel finds in a lane's context.
SOLVE_ROUTINE, DELAY_ROUTINE, LANE_RECORD, EXTERNALS = range(4)
OBJECT_WORDS = 24  # room for the struct of a standard table
ERROR, WARNING, TERMINATE = range(3)  # what a failed assertion means
# Which kernels have run since what they read last changed.
DISCRETE, TIMED, WATCHED, UPDATED = 1, 2, 4, 8

# A group of cells is its first slot and its count. Their next values follow them.
GROUPS = ("jumps", "held", "previous", "left_limits", "guesses", "indicators")
PACK_ROUTINES = ("timed", "derivatives", "jacobian", "watch", "factorise", "solve")
ROUTINES = ("prepare", "discrete", "update", *PACK_ROUTINES)
KERNELS = layout(
    words="""size has_tangents has_factors calls_externals watches_assertions
        input_slots input_types output_slots start_slots delay_slots adopt_tables report """
    + " ".join([*ROUTINES, *(f"{group} {group}_count" for group in GROUPS)])
)
kernels_at = record_at(KERNELS)


@compiled
def call_kernel(function: int, row: int, outputs: int, context: int) -> None:
    call(function, (row, outputs, context))


@compiled
def run(fmu: Record, function: int, outputs: int) -> bool:
    """False if the model's C code raised an error."""
    if kernels_at(fmu.kernels).calls_externals:
        return call_external(fmu, function, fmu.row, outputs, fmu.context) != JUMPED
    call_kernel(function, fmu.row, outputs, fmu.context)
    return True


@compiled
def move_row(fmu: Record, time: float, states: int) -> None:
    row = reals(fmu.row)
    fmu.fresh &= DISCRETE | TIMED if time == row[TIME] else DISCRETE
    row[TIME] = time
    for index in range(fmu.state_count):
        row[STATES + index] = reals(states)[index]


@compiled
def run_staged(fmu: Record, function: int, outputs: int) -> bool:
    kernels = kernels_at(fmu.kernels)
    if not fmu.fresh & TIMED:
        if not ((fmu.fresh & DISCRETE or run(fmu, kernels.discrete, 0)) and run(fmu, kernels.timed, 0)):
            return False
        fmu.fresh |= DISCRETE | TIMED
    return run(fmu, function, outputs)


@compiled
def watch(fmu: Record) -> bool:
    """Brings the indicators and the alarm up to date."""
    worked = fmu.fresh & WATCHED or run_staged(fmu, kernels_at(fmu.kernels).watch, 0)
    fmu.fresh |= WATCHED if worked else 0
    return worked != 0


@compiled
def update(fmu: Record) -> bool:
    """Brings every variable up to date, and the next value of each cell."""
    worked = fmu.fresh & UPDATED or run(fmu, kernels_at(fmu.kernels).update, 0)
    fmu.fresh |= UPDATED if worked else 0
    return worked != 0


@compiled
def commit(fmu: Record, first: int, count: int) -> bool:
    """Gives a group of cells their next values, and says whether any has changed."""
    bits, changes = words(fmu.row), 0
    for slot in range(first, first + count):
        changes |= bits[slot] ^ bits[slot + count]
        bits[slot] = bits[slot + count]
    return changes != 0


@kernel(numba.int64, numba.int64, numba.int64)
def solve_dense(address: int, size: int, side_count: int) -> int:
    """Gauss's elimination on the rows of a matrix, which are followed by the sides that it replaces with solutions.

    Heat flows and radiosities differ by many powers of ten, so each row is first scaled by its largest entry.
    """
    matrix, sides = reals(address), reals(address + 8 * size * size)
    for row in range(size):
        largest = 0.0
        for column in range(size):
            largest = max(largest, abs(matrix[row * size + column]))
        scale = 1 / largest if 0 < largest < math.inf else 1.0
        for column in range(size):
            matrix[row * size + column] *= scale
        for side in range(side_count):
            sides[side * size + row] *= scale
    for stage in range(size):
        pivot = stage
        for row in range(stage + 1, size):
            pivot = row if abs(matrix[row * size + stage]) > abs(matrix[pivot * size + stage]) else pivot
        for column in range(stage, size if pivot != stage else 0):
            one, other = stage * size + column, pivot * size + column
            matrix[one], matrix[other] = matrix[other], matrix[one]
        for first in range(0, side_count * size, size):
            sides[first + stage], sides[first + pivot] = sides[first + pivot], sides[first + stage]
        for row in range(stage + 1, size):
            if matrix[row * size + stage] != 0:
                factor = matrix[row * size + stage] / matrix[stage * size + stage]
                for column in range(stage + 1, size):
                    matrix[row * size + column] -= factor * matrix[stage * size + column]
                for first in range(0, side_count * size, size):
                    sides[first + row] -= factor * sides[first + stage]
    for first in range(0, side_count * size, size):
        for row in range(size - 1, -1, -1):
            value = sides[first + row]
            for column in range(row + 1, size):
                value -= matrix[row * size + column] * sides[first + column]
            sides[first + row] = value / matrix[row * size + row] if value != 0 else 0.0
    return 0
