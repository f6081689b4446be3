"""The master's loop: runs a program of instructions over a range of lanes."""

import math

from cosim.native.compiler import compiled
from cosim.native.frames import FRAME, WIRE, frame_at, wire_at
from cosim.native.memory import Pointer, Record, call, layout, reals, record_at, words

# SAMPLE runs a block when its period starts, ADVANCE steps a plant when its period ends, GATHER adds up the
# plant's inputs, INVOKE runs any component now, and CLOCK moves on to the next base step.
SAMPLE, ADVANCE, GATHER, INVOKE, CLOCK = range(5)

INSTRUCTION = layout(words="action component operation")
LANE = layout(words="frames values tick selected failed", reals="start time")
JOB = layout(
    words="""program program_length steps ticks lanes lane_count
        drive drive_count drive_columns drive_limits record record_count record_columns ends workers worker_count
        busy notice""",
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
def _tick(job: Record, lane: Record, step: int) -> bool:
    values = reals(lane.values)
    end = reals(job.ends)[step] if job.ends else lane.start + (lane.tick + 1) * job.base_step
    length = end - lane.time if job.ends else job.base_step
    for index in range(job.program_length):
        instruction = instruction_at(job.program + index * _INSTRUCTION_SIZE)
        action = instruction.action
        if action == CLOCK:
            lane.tick += 1
            lane.time = end
            continue
        frame = frame_at(lane.frames + instruction.component * _FRAME_SIZE)
        slow = frame.period > 1
        if slow and action <= ADVANCE and (lane.tick + (action == ADVANCE)) % frame.period:
            continue
        if action != ADVANCE:
            _read_inputs(frame, values)
        if action == GATHER:
            if slow:
                _average_inputs(frame, lane.tick)
            continue
        frame.operation = instruction.operation
        frame.time = end if action == ADVANCE else lane.time
        frame.elapsed = lane.tick * job.base_step
        frame.step = length * frame.period
        if not _invoke(frame):
            lane.failed = instruction.component + 1
            return False
    return True


@compiled
def run_lanes(job: Record, first: int, last: int) -> None:
    """Drives, steps and records each selected lane. A failed lane records NaN from its failure on."""
    drive_columns, limits, record_columns = words(job.drive_columns), reals(job.drive_limits), words(job.record_columns)
    for number in range(first, last):
        lane = lane_at(job.lanes + number * _LANE_SIZE)
        if not lane.selected:
            continue
        values = reals(lane.values)
        for step in range(job.steps):
            row = step * job.lane_count + number
            drive = reals(job.drive + 8 * row * job.drive_count)
            for index in range(job.drive_count):
                values[drive_columns[index]] = min(max(drive[index], limits[2 * index]), limits[2 * index + 1])
            for _ in range(job.ticks):
                if lane.failed or not _tick(job, lane, step):
                    break
            record = reals(job.record + 8 * row * job.record_count)
            for index in range(job.record_count):
                record[index] = math.nan if lane.failed else values[record_columns[index]]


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
        lane = lane_at(job.lanes + number * _LANE_SIZE)
        failed += lane.selected * lane.failed
    return failed > 0
