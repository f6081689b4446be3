"""The master's loop: runs a program of instructions over a range of lanes."""

import math

from cosim.native.compiler import compiled
from cosim.native.frames import FRAME, WIRE, frame_at, wire_at
from cosim.native.memory import Pointer, Record, call, layout, reals, record_at, words

# SAMPLE runs a block when its period starts, ADVANCE steps a plant when its period ends, GATHER adds up the
# plant's inputs, INVOKE runs any component now, and CLOCK moves on to the next base step.
SAMPLE, ADVANCE, GATHER, INVOKE, CLOCK = range(5)

INSTRUCTION = layout(words="action component operation")
LANE = layout(words="frames values tick selected failed", reals="start time end")
JOB = layout(
    words="""program program_length steps ticks lanes lane_count
        drive drive_count drive_columns drive_limits record record_count record_columns ends workers worker_count
        busy notice group""",
    reals="base_step",
)

instruction_at = record_at(INSTRUCTION)
lane_at = record_at(LANE)
job_at = record_at(JOB)
_FRAME_SIZE, _WIRE_SIZE, _LANE_SIZE, _INSTRUCTION_SIZE = (kind.itemsize for kind in (FRAME, WIRE, LANE, INSTRUCTION))


@compiled
def _read_inputs(frame: Record, values: Pointer) -> None:
    inputs = reals(frame.inputs)
    for index in range(frame.input_count * frame.copies):
        wire = wire_at(frame.wires + index * _WIRE_SIZE)
        inputs[index] = values[wire.source] * wire.scale + wire.offset


@compiled
def _average_inputs(frame: Record, tick: int) -> None:
    """A slow plant gets the mean of each input over its period, so that no energy is lost between rates.

    A whole number has no mean, and holds from the period's start.
    """
    inputs, sums = reals(frame.inputs), reals(frame.input_sums)
    count = tick % frame.period + 1
    for index in range(frame.input_count * frame.copies):
        wire = wire_at(frame.wires + index * _WIRE_SIZE)
        if wire.averaged:
            sums[index] = inputs[index] if count == 1 else sums[index] + inputs[index] * (not wire.held)
            inputs[index] = sums[index] / (1 if wire.held else count)


@compiled
def _invoke(frame: Record) -> bool:
    for copy in range(frame.copies):
        frame.copy = copy
        inputs = frame.inputs + 8 * copy * frame.input_count
        outputs = frame.outputs + 8 * copy * frame.output_count
        state = frame.state + 8 * copy * frame.state_count
        if call(frame.function, (frame, inputs, outputs, state)):
            return False
    return True


@compiled
def _obey(job: Record, lane: Record, instruction: Record) -> None:
    action = instruction.action
    if action == CLOCK:
        lane.tick += 1
        lane.time = lane.end
        return
    frame = frame_at(lane.frames + instruction.component * _FRAME_SIZE)
    slow = frame.period > 1
    if slow and action <= ADVANCE and (lane.tick + (action == ADVANCE)) % frame.period:
        return
    if action != ADVANCE:
        _read_inputs(frame, reals(lane.values))
    if action == GATHER:
        if slow:
            _average_inputs(frame, lane.tick)
        return
    frame.operation = instruction.operation
    frame.time = lane.end if action == ADVANCE else lane.time
    frame.elapsed = lane.tick * job.base_step
    frame.step = (lane.end - lane.time if job.ends else job.base_step) * frame.period
    if not _invoke(frame):
        lane.failed = instruction.component + 1


@compiled
def _lane(job: Record, number: int) -> Record:
    return lane_at(job.lanes + number * _LANE_SIZE)


@compiled
def _tick(job: Record, first: int, last: int, step: int) -> None:
    """All lanes of a group obey one instruction before the next, so that a plant can step them together."""
    for number in range(first, last):
        lane = _lane(job, number)
        lane.end = reals(job.ends)[step] if job.ends else lane.start + (lane.tick + 1) * job.base_step
    for index in range(job.program_length):
        instruction = instruction_at(job.program + index * _INSTRUCTION_SIZE)
        for number in range(first, last):
            lane = _lane(job, number)
            if lane.selected and not lane.failed:
                _obey(job, lane, instruction)


@compiled
def _run_group(job: Record, first: int, last: int) -> None:
    drive_columns, limits, record_columns = words(job.drive_columns), reals(job.drive_limits), words(job.record_columns)
    for step in range(job.steps):
        for number in range(first, last):
            lane, drive = _lane(job, number), reals(job.drive + 8 * (step * job.lane_count + number) * job.drive_count)
            values = reals(lane.values)
            for index in range(job.drive_count if lane.selected else 0):
                values[drive_columns[index]] = min(max(drive[index], limits[2 * index]), limits[2 * index + 1])
        for _ in range(job.ticks):
            _tick(job, first, last, step)
        for number in range(first, last):
            lane, record = (
                _lane(job, number),
                reals(job.record + 8 * (step * job.lane_count + number) * job.record_count),
            )
            values = reals(lane.values)
            for index in range(job.record_count if lane.selected else 0):
                record[index] = math.nan if lane.failed else values[record_columns[index]]


@compiled
def run_lanes(job: Record, first: int, last: int) -> None:
    """Drives, steps and records each selected lane. A failed lane records NaN from its failure on."""
    for start in range(first, last, job.group):
        _run_group(job, start, min(start + job.group, last))


@compiled
def drive_is_finite(job: Record) -> bool:
    drive = reals(job.drive)
    total = 0.0
    for index in range(job.steps * job.lane_count * job.drive_count):
        total += 0.0 * drive[index]
    return total == 0.0


@compiled
def any_lane_failed(job: Record) -> bool:
    failed = 0
    for number in range(job.lane_count):
        lane = _lane(job, number)
        failed += lane.selected * lane.failed
    return failed > 0
