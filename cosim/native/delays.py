"""Dead times in OpenModelica's FMUs, which draw straight lines between the points that they are shown.

So each step shows them as many points as the tolerance needs, ends where a jump comes through, and stays shorter than
the shortest dead time unless the signals are straight across it. A signal's past is a ring of (time, value).
"""

import math

import numba
import numpy as np

from cosim.native.compiler import compiled, kernel
from cosim.native.dense import visit
from cosim.native.instance import copy_reals, instance_at
from cosim.native.kernels import DISCRETE, TIME, UPDATED, kernels_at, update
from cosim.native.memory import Pointer, Record, address_of, integers32, layout, reallocate, reals, record_at, words
from cosim.native.runtime import call_generated, info_field, runtime_at

# A ring's place while it is borrowed; the dead time and a bound below it; the signal at each third of a step.
DELAY = layout(words="first count", reals="length shorter start early late end")
_delay_at = record_at(DELAY)
_DELAY_SIZE = DELAY.itemsize
# As the runtime lays it out, and where its last three stand among its 32-bit fields.
RING = np.dtype([("points", "i8"), ("point_size", "i4"), ("first", "i4"), ("count", "i4"), ("size", "i4")])
_RING_SIZE, (_FIRST, _COUNT, _SIZE) = RING.itemsize, (3, 4, 5)
_SPARE_POINTS, _MAX_POINTS = 16, 2000
_ALLOWANCE = 5.0  # of the tolerance, since the error is largest only halfway between two points
_MAX_GROWTH = 4.0
_MAX_LENGTH, _BISECTIONS = 2.0**27, 52
JUMP_MARGIN = 1e-6  # seconds: a step ends so long before a jump, and the next begins so long after it


@compiled
def _ring(fmu: Record, number: int) -> Pointer:
    if fmu.kernels:
        return integers32(fmu.rings + number * _RING_SIZE)
    return integers32(words(words(info_field(fmu, runtime_at(fmu.runtime).delays))[0])[number])


@compiled
def _delay(fmu: Record, number: int) -> Record:
    return _delay_at(fmu.delays + number * _DELAY_SIZE)


@compiled
def _point(ring: Pointer, place: int) -> Pointer:
    return reals(words(address_of(ring))[0] + 16 * ((ring[_FIRST] + place) % ring[_SIZE]))


@compiled
def make_room(fmu: Record) -> None:
    """The runtime's own way of growing a ring scrambles one that has wrapped round."""
    for number in range(fmu.delay_count):
        ring = _ring(fmu, number)
        size, points = ring[_SIZE], words(address_of(ring))
        more = reallocate(points[0], 32 * size) if ring[_COUNT] + _SPARE_POINTS > size else 0
        if more:
            copy_reals(more, more + 16 * size, 2 * size)
            points[0], ring[_SIZE] = more, 2 * size


@compiled
def empty_rings(fmu: Record) -> None:
    for number in range(fmu.delay_count):
        _ring(fmu, number)[_FIRST] = _ring(fmu, number)[_COUNT] = 0


@compiled
def _borrow_rings(fmu: Record) -> None:
    make_room(fmu)
    for number in range(fmu.delay_count):
        ring, delay = _ring(fmu, number), _delay(fmu, number)
        delay.first, delay.count = ring[_FIRST], ring[_COUNT]


@compiled
def _put_back(ring: Pointer, delay: Record) -> None:
    ring[_FIRST], ring[_COUNT] = delay.first, delay.count


@compiled
def _in_row(fmu: Record, number: int, part: int) -> float:
    """The signal, its dead time, or the longest that this can be."""
    return reals(fmu.row)[words(kernels_at(fmu.kernels).delay_slots)[3 * number + part]]


@compiled
def store_delayed(fmu: Record) -> bool:
    """Adds the present point to each ring, and drops those that no dead time reaches back to."""
    if not fmu.kernels:
        return call_generated(fmu, runtime_at(fmu.runtime).store_delayed, 0)
    if not update(fmu):
        return False
    time, fmu.fresh = reals(fmu.row)[TIME], fmu.fresh & (DISCRETE | UPDATED)
    for number in range(fmu.delay_count):
        ring, signal = _ring(fmu, number), _in_row(fmu, number, 0)
        last = _point(ring, max(ring[_COUNT] - 1, 0))
        if not ring[_COUNT] or last[0] != time or last[1] != signal:
            ring[_COUNT] += 1
            _point(ring, ring[_COUNT] - 1)[0], _point(ring, ring[_COUNT] - 1)[1] = time, signal
        while ring[_COUNT] > 2 and _point(ring, 2)[0] < fmu.old_time - _in_row(fmu, number, 2):
            ring[_FIRST], ring[_COUNT] = (ring[_FIRST] + 1) % ring[_SIZE], ring[_COUNT] - 1
    return True


@kernel(numba.int64, numba.int64, numba.int64)
def read_delayed(address: int, number: int, lane_record: int) -> int:
    """For a model's kernels. Of the time, the signal and the dead time at `address`, the last becomes the result."""
    values, ring = reals(address), _ring(instance_at(lane_record), number)
    if not ring[_COUNT] or values[0] <= _point(ring, 0)[0]:  # at the start
        values[2] = values[1]
        return 0
    then, low, high = values[0] - values[2], -1, ring[_COUNT]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _point(ring, middle)[0] < then else (low, middle)
    before, after = _point(ring, max(low, 0)), _point(ring, high) if high < ring[_COUNT] else values
    values[2] = (
        after[1] if low < 0 else before[1] + (after[1] - before[1]) * (then - before[0]) / (after[0] - before[0])
    )
    return 0


@compiled
def _allowed_error(fmu: Record, first: float, second: float) -> float:
    return _ALLOWANCE * fmu.tolerance * (1 + max(abs(first), abs(second)))


@compiled
def _measure_lengths(fmu: Record) -> None:
    """The runtime keeps no dead time, but gives it away by which of two made-up points it drops as too old."""
    _borrow_rings(fmu)
    for number in range(fmu.delay_count):
        _delay(fmu, number).shorter, _delay(fmu, number).length = 0.0, _MAX_LENGTH
    for _ in range(_BISECTIONS):
        for number in range(fmu.delay_count):
            ring, delay = _ring(fmu, number), _delay(fmu, number)
            ring[_FIRST], ring[_COUNT] = (delay.first + delay.count) % ring[_SIZE], 2
            _point(ring, 0)[0], _point(ring, 1)[0] = -math.inf, fmu.time - (delay.shorter + delay.length) / 2
        store_delayed(fmu)
        for number in range(fmu.delay_count):
            ring, delay = _ring(fmu, number), _delay(fmu, number)
            if _point(ring, 0)[0] == -math.inf:
                delay.shorter = (delay.shorter + delay.length) / 2
            else:
                delay.length = (delay.shorter + delay.length) / 2
            _put_back(ring, delay)


@compiled
def plan_for_delays(fmu: Record) -> float:
    """Sets the next step's `longest_step`, and returns when the next jump comes through."""
    if not fmu.kernels:
        _measure_lengths(fmu)
    shortest = next_jump = math.inf
    for number in range(fmu.delay_count):
        ring, length = _ring(fmu, number), _in_row(fmu, number, 1) if fmu.kernels else _delay(fmu, number).length
        shortest = min(shortest, length)
        for place in range(1, ring[_COUNT]):
            before, after = _point(ring, place - 1), _point(ring, place)
            due = (before[0] + after[0]) / 2 + length
            if due > min(next_jump, fmu.time + 2 * fmu.max_step):
                break
            is_sudden = after[0] - before[0] < 3 * JUMP_MARGIN and due + JUMP_MARGIN / 2 > fmu.time
            if is_sudden and abs(after[1] - before[1]) > _allowed_error(fmu, before[1], after[1]):
                next_jump = due
    fmu.longest_step = min(fmu.max_step, max(shortest, 0.0 if fmu.restarting else fmu.linear_step))
    return next_jump


@compiled
def _bend(fmu: Record, length: float) -> float:
    """How far the signals stray from a straight line across the step, where 1 is allowed."""
    _borrow_rings(fmu)
    for third in range(4):
        if third and not (visit(fmu, fmu.old_time + third * length / 3) and store_delayed(fmu)):
            return math.nan
        for number in range(fmu.delay_count):
            ring, delay = _ring(fmu, number), _delay(fmu, number)
            delay.start, delay.early, delay.late = delay.early, delay.late, delay.end
            delay.end = _point(ring, max(ring[_COUNT] - 1, 0))[1]
            _put_back(ring, delay)
    bend = 0.0
    for number in range(fmu.delay_count):
        delay = _delay(fmu, number)
        gap = max(abs(3 * delay.early - 2 * delay.start - delay.end), abs(3 * delay.late - delay.start - 2 * delay.end))
        bend = max(bend, gap * 3 / 8 / _allowed_error(fmu, delay.start, delay.end))
    return bend


@compiled
def record_delays(fmu: Record, end: float) -> bool:
    """Shows the FMU the last step, up to before `end`."""
    length = end - fmu.old_time
    bend = _bend(fmu, length) if length > 1e3 * JUMP_MARGIN else 0.0
    if math.isnan(bend):
        return False
    parts = int(min(math.sqrt(bend) + 1, _MAX_POINTS))
    for part in range(1, parts):
        make_room(fmu)
        if not (visit(fmu, fmu.old_time + length * part / parts) and store_delayed(fmu)):
            return False
    fmu.linear_step = length * min(_MAX_GROWTH, 1 / math.sqrt(bend))
    return True
