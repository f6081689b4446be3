"""Dead times in OpenModelica's FMUs, which draw straight lines between the points that they are shown.

So each step shows them as many points as the tolerance needs, ends where a jump comes through, and stays shorter than
the shortest dead time unless the signals are straight across it. A signal's past is a ring of (time, value).
"""

import math

from cosim.native.compiler import compiled
from cosim.native.dense import visit
from cosim.native.instance import copy_reals
from cosim.native.memory import Pointer, Record, address_of, integers32, layout, reallocate, reals, record_at, words
from cosim.native.runtime import call_generated, info_field, runtime_at

# A ring's place while it is borrowed; the dead time and a bound below it; the signal at each third of a step.
DELAY = layout(words="first count", reals="length shorter start early late end")
_delay_at = record_at(DELAY)
_DELAY_SIZE = DELAY.itemsize
# A ring's 32-bit fields, after the address of its points.
_FIRST, _COUNT, _SIZE = 3, 4, 5
_SPARE_POINTS, _MAX_POINTS = 16, 2000
_ALLOWANCE = 5.0  # of the tolerance, since the error is largest only halfway between two points
_MAX_GROWTH = 4.0
_MAX_LENGTH, _BISECTIONS = 2.0**27, 52
JUMP_MARGIN = 1e-6  # seconds: a step ends so long before a jump, and the next begins so long after it


@compiled
def _ring(fmu: Record, number: int) -> Pointer:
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
def _borrow_rings(fmu: Record) -> None:
    make_room(fmu)
    for number in range(fmu.delay_count):
        ring, delay = _ring(fmu, number), _delay(fmu, number)
        delay.first, delay.count = ring[_FIRST], ring[_COUNT]


@compiled
def _put_back(ring: Pointer, delay: Record) -> None:
    ring[_FIRST], ring[_COUNT] = delay.first, delay.count


@compiled
def _store(fmu: Record) -> bool:
    return call_generated(fmu, runtime_at(fmu.runtime).store_delayed, 0)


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
        _store(fmu)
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
    _measure_lengths(fmu)
    shortest = next_jump = math.inf
    for number in range(fmu.delay_count):
        ring, length = _ring(fmu, number), _delay(fmu, number).length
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
        if third and not (visit(fmu, fmu.old_time + third * length / 3) and _store(fmu)):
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
        if not (visit(fmu, fmu.old_time + length * part / parts) and _store(fmu)):
            return False
    fmu.linear_step = length * min(_MAX_GROWTH, 1 / math.sqrt(bend))
    return True
