"""Dead times in OpenModelica's FMUs, which draw straight lines between the points that they are shown.

So each step shows them as many points as the tolerance needs, and stays shorter than the shortest dead time unless the
signals are straight enough across it. A signal's past is a ring of (time, value), whose old points are dropped.
"""

import math

from cosim.native.compiler import compiled
from cosim.native.dense import visit
from cosim.native.instance import copy_reals
from cosim.native.memory import Pointer, Record, integers32, reallocate, reals, words
from cosim.native.runtime import call_generated, info_field, runtime_at

# A ring's 32-bit fields, after the address of its points.
_FIRST, _COUNT, _SIZE = 3, 4, 5
_SPARE_POINTS = 16
_ALLOWANCE = 5.0  # of the tolerance, since the error is largest only halfway between two points
_MAX_POINTS = 2000
_FIRST_STEP_SHARE, _MAX_GROWTH = 1e-4, 4.0


@compiled
def _ring(fmu: Record, number: int) -> int:
    return words(words(info_field(fmu, runtime_at(fmu.runtime).delays))[0])[number]


@compiled
def _point(ring: int, place: int) -> Pointer:
    fields = integers32(ring)
    place = min(max(place if place >= 0 else fields[_COUNT] + place, 0), max(fields[_COUNT] - 1, 0))
    return reals(words(ring)[0] + 16 * ((fields[_FIRST] + place) % fields[_SIZE]))


@compiled
def make_room(fmu: Record) -> None:
    """The runtime's own way of growing a ring scrambles one that has wrapped round."""
    for number in range(fmu.delay_count):
        ring = _ring(fmu, number)
        fields = integers32(ring)
        size = fields[_SIZE]
        points = reallocate(words(ring)[0], 32 * size) if fields[_COUNT] + _SPARE_POINTS > size else 0
        if points:
            copy_reals(points, points + 16 * size, 2 * size)
            words(ring)[0], fields[_SIZE] = points, 2 * size


@compiled
def _show(fmu: Record, time: float) -> bool:
    make_room(fmu)
    return visit(fmu, time) and call_generated(fmu, runtime_at(fmu.runtime).store_delayed, 0)


@compiled
def _bend(fmu: Record, length: float) -> float:
    """How far the signals stray from a straight line across the step, where 1 is allowed."""
    count, values = fmu.delay_count, reals(fmu.delayed)
    make_room(fmu)
    for third in range(4):
        for number in range(count):
            fields = integers32(_ring(fmu, number))
            values[4 * count + number], values[5 * count + number] = fields[_FIRST], fields[_COUNT]
        if third and not _show(fmu, fmu.old_time + third * length / 3):
            return math.nan
        for number in range(count):
            ring = _ring(fmu, number)
            values[third * count + number] = _point(ring, -1)[1]
            # That was only a look: the ring is put back as it was.
            integers32(ring)[_FIRST], integers32(ring)[_COUNT] = values[4 * count + number], values[5 * count + number]
    bend = 0.0
    for number in range(count):
        first, early, late, last = (
            values[number],
            values[count + number],
            values[2 * count + number],
            values[3 * count + number],
        )
        gap = max(abs(3 * early - 2 * first - last), abs(3 * late - first - 2 * last)) * 3 / 8
        bend = max(bend, gap / (_ALLOWANCE * fmu.tolerance * (1 + max(abs(first), abs(last)))))
    return bend


@compiled
def record_delays(fmu: Record, end: float) -> bool:
    """Shows the FMU the last step up to just before `end`, where a signal may jump."""
    length = (end - fmu.old_time) * (1 - 1e-6)
    if not length > 1e-9:
        return True
    bend = _bend(fmu, length)
    if math.isnan(bend):
        return False
    parts = int(min(math.sqrt(bend) + 1, _MAX_POINTS))
    for part in range(1, parts + 1):
        if not _show(fmu, fmu.old_time + length * part / parts):
            return False
    fmu.linear_step = length * min(_MAX_GROWTH, 1 / math.sqrt(bend))
    # The runtime keeps one point from before the dead time, and so gives its length away.
    at_least = at_most = math.inf
    for number in range(fmu.delay_count):
        ring = _ring(fmu, number)
        at_least, at_most = min(at_least, end - _point(ring, 1)[0]), min(at_most, end - _point(ring, 0)[0])
    fmu.shortest_delay = min(max(fmu.shortest_delay, at_least), at_most)
    return True


@compiled
def longest_step_with_delays(fmu: Record) -> float:
    return max(fmu.shortest_delay, 0.0 if fmu.restarting else fmu.linear_step, _FIRST_STEP_SHARE * fmu.max_step)
