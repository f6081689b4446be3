"""What the stiff solvers share: the model's Jacobian, its factors, and the weights of their errors."""

import math

import numpy as np

from cosim.native.compiler import compiled
from cosim.native.instance import WARNING, all_finite, copy_reals, move_to, read_derivatives
from cosim.native.kernels import call_kernel, kernels_at, run_staged
from cosim.native.linear import factorise, solve, sparsity_at
from cosim.native.memory import Record, Uniform, allocate, call, layout, reals, record_at, words

OUTDATED = -1
MAX_ORDER = 5
# Whether the FMU's directional derivatives are used.
_UNTRIED, _SOUND, _UNSOUND = range(3)
_PERTURBATION = 1e-8
_AGREEMENT = 0.01

_ARRAYS = layout(words="jacobian real_matrix real complex_matrix weights complex differences end")
WORK_MOVING = layout(
    words="jacobian_age has_complex directional order equal_steps",
    reals="step restart_step shift rate rated_shift bdf_step bdf_growth bdf_restart_step",
)
WORK = np.dtype(_ARRAYS.descr + WORK_MOVING.descr, align=True)
work_at = record_at(WORK)
_WORK_SIZE = WORK.itemsize


@compiled
def work_size(count: int, entries: int) -> int:
    return _WORK_SIZE + 8 * (1 + 4 * entries + (7 + MAX_ORDER) * count)


@compiled
def lay_out_work(work: Record, address: int, count: int, entries: int) -> None:
    """A model's unrolled factors count on the order of the first three, and find the shift after the Jacobian."""
    work.jacobian = address + _WORK_SIZE
    work.real_matrix = work.jacobian + 8 * (entries + 1)
    work.real = work.real_matrix + 8 * entries
    work.complex_matrix = work.real + 8 * count
    work.weights = work.complex_matrix + 16 * entries
    work.complex = work.weights + 8 * count
    work.differences = work.complex + 16 * count
    work.end = work.differences + 8 * (3 + MAX_ORDER) * count


@compiled
def start_work(fmu: Record) -> bool:
    """An FMU's Jacobian may be dense, so only a lane that turns stiff is given this memory."""
    if not fmu.kernels:
        count, entries = fmu.state_count, sparsity_at(fmu.sparsity).entry_count
        fmu.work = allocate(work_size(count, entries), 1)
        if not fmu.work:
            return False
        lay_out_work(work_at(fmu.work), fmu.work, count, entries)
    work, fmu.has_work = work_at(fmu.work), True
    for index in range((work.end - work.jacobian) // 8):
        reals(work.jacobian)[index] = 0.0
    work.shift = work.rate = work.rated_shift = 0.0
    work.step = work.restart_step = work.bdf_restart_step = fmu.step
    work.jacobian_age, work.directional = OUTDATED, _UNTRIED if fmu.get_directional else _UNSOUND
    return True


@compiled
def set_weights(fmu: Record, tolerance: float) -> None:
    weights, states, nominals = reals(work_at(fmu.work).weights), reals(fmu.x), reals(fmu.nominals)
    for index in range(fmu.state_count):
        weights[index] = 1 / (tolerance * (abs(states[index]) + nominals[index]))


@compiled
def weighted_size(fmu: Record, vector: Uniform) -> float:
    """Two sums, since each addition waits for the one before."""
    count, values, weights = fmu.state_count, reals(vector), reals(work_at(fmu.work).weights)
    even, odd = (values[0] * weights[0]) ** 2 if count % 2 else 0.0, 0.0
    for pair in range(count // 2):
        index = count % 2 + 2 * pair
        even += (values[index] * weights[index]) ** 2
        odd += (values[index + 1] * weights[index + 1]) ** 2
    return math.sqrt((even + odd) / count)


@compiled
def _ask_for_change(fmu: Record, seeds: int, change: int) -> bool:
    sparsity, count = sparsity_at(fmu.sparsity), fmu.state_count
    names = (fmu.handle, sparsity.derivative_references, sparsity.reference_count)
    names_and_states = (*names, sparsity.state_references, sparsity.reference_count)
    fmu.evaluations += 1
    if fmu.version == 2:
        return call(fmu.get_directional, (*names_and_states, seeds, change)) <= WARNING
    return call(fmu.get_directional, (*names_and_states, seeds, count, change, count)) <= WARNING


@compiled
def _fill(fmu: Record, time: float, states: int, jacobian: int, directional: bool) -> bool:
    """One evaluation for each colour, by differences or from the FMU's directional derivatives."""
    sparsity, work, count = sparsity_at(fmu.sparsity), work_at(fmu.work), fmu.state_count
    seeds, change, point = reals(work.complex), reals(work.real), reals(fmu.trial_x)
    firsts, coloured, column_firsts = (
        words(sparsity.colour_firsts),
        words(sparsity.coloured),
        words(sparsity.column_firsts),
    )
    if directional and not (move_to(fmu, time, states) and read_derivatives(fmu, work.real)):
        return False
    for colour in range(sparsity.colour_count):
        copy_reals(states, fmu.trial_x, count)
        for member in range(firsts[colour], firsts[colour + 1]):
            state = coloured[member]
            point[state] += _PERTURBATION * (abs(point[state]) + reals(fmu.nominals)[state])
        for index in range(count):
            seeds[index] = point[index] - reals(states)[index]
        if directional:
            if not _ask_for_change(fmu, work.complex, work.real):
                return False
        elif not (move_to(fmu, time, fmu.trial_x) and read_derivatives(fmu, work.real)):
            return False
        for member in range(firsts[colour], firsts[colour + 1]):
            state = coloured[member]
            for entry in range(column_firsts[state], column_firsts[state + 1]):
                row = words(sparsity.rows)[entry]
                difference = change[row] if directional else change[row] - reals(fmu.derivatives)[row]
                reals(jacobian)[words(sparsity.places)[entry]] = difference / seeds[state]
    return True


@compiled
def _agree(fmu: Record, first: int, second: int) -> bool:
    """Whether two Jacobians are alike in each row, with the states at their own scales."""
    sparsity, weights = sparsity_at(fmu.sparsity), reals(work_at(fmu.work).weights)
    for state in range(fmu.state_count):
        size = gap = 0.0
        for place in range(words(sparsity.firsts)[state], words(sparsity.ends)[state]):
            scale = 1 / weights[words(sparsity.columns)[place]]
            size += abs(reals(first)[place]) * scale
            gap += abs(reals(first)[place] - reals(second)[place]) * scale
        if not gap <= _AGREEMENT * size + 1e-9 / weights[state]:
            return False
    return True


@compiled
def differentiate(fmu: Record, time: float, states: int) -> bool:
    """The Jacobian at the point of `fmu.derivatives`. The FMU's own must first agree with differences."""
    work = work_at(fmu.work)
    fmu.jacobians += 1
    work.shift = 0.0
    if fmu.kernels:
        exact = move_to(fmu, time, states) and run_staged(fmu, kernels_at(fmu.kernels).jacobian, work.jacobian)
        exact = exact and all_finite(work.jacobian, sparsity_at(fmu.sparsity).entry_count)
        worked = exact or _fill(fmu, time, states, work.jacobian, False)
        work.jacobian_age = 0 if worked else OUTDATED
        return worked
    if work.directional == _SOUND and not _fill(fmu, time, states, work.jacobian, True):
        work.directional = _UNSOUND
    if work.directional != _SOUND and not _fill(fmu, time, states, work.jacobian, False):
        return False
    if work.directional == _UNTRIED:
        copy_reals(work.jacobian, work.real_matrix, sparsity_at(fmu.sparsity).entry_count)
        sound = _fill(fmu, time, states, work.real_matrix, True) and _agree(fmu, work.jacobian, work.real_matrix)
        work.directional = _SOUND if sound else _UNSOUND
    work.jacobian_age = 0
    return True


@compiled
def fit_secant(fmu: Record, move: int, change: int) -> None:
    """Corrects each row as little as makes it give this `change` of derivatives for this `move` of the states.

    That is Schubert's update. It costs no evaluation, and follows a kink or a square-root law better than a tangent.
    """
    sparsity, work = sparsity_at(fmu.sparsity), work_at(fmu.work)
    jacobian, weights, misses, squares = reals(work.jacobian), reals(work.weights), reals(change), reals(work.complex)
    firsts, rows, places = words(sparsity.column_firsts), words(sparsity.rows), words(sparsity.places)
    for state in range(fmu.state_count):
        squares[state] = 1e-12
    for state in range(fmu.state_count):
        for entry in range(firsts[state], firsts[state + 1]):
            misses[rows[entry]] -= jacobian[places[entry]] * reals(move)[state]
            squares[rows[entry]] += (reals(move)[state] * weights[state]) ** 2
    for state in range(fmu.state_count):
        share = reals(move)[state] * weights[state] ** 2
        for entry in range(firsts[state], firsts[state + 1]):
            jacobian[places[entry]] += misses[rows[entry]] * share / squares[rows[entry]]
    work.shift = 0.0


@compiled
def factorise_real(fmu: Record, shift: float) -> bool:
    """Makes the factors of `shift - Jacobian` unless they are at hand, and says whether it did."""
    work = work_at(fmu.work)
    if abs(shift - work.shift) <= 1e-6 * shift:
        return False
    work.shift, work.has_complex = shift, False
    if fmu.kernels and kernels_at(fmu.kernels).has_factors:
        reals(work.real_matrix)[-1] = shift
        call_kernel(kernels_at(fmu.kernels).factorise, work.jacobian, 0, 0)
    else:
        factorise(sparsity_at(fmu.sparsity), reals(work.jacobian), shift, reals(work.real_matrix), reals(work.complex))
    return True


@compiled
def solve_real(fmu: Record) -> None:
    """Divides the work's `real` vector by those factors."""
    work = work_at(fmu.work)
    if fmu.kernels and kernels_at(fmu.kernels).has_factors:
        call_kernel(kernels_at(fmu.kernels).solve, work.jacobian, 0, 0)
    else:
        solve(sparsity_at(fmu.sparsity), reals(work.real_matrix), reals(work.real))
