"""What the loop hands to a component: one frame per component and lane."""

import math
from collections.abc import Callable

import numba

from cosim.isolation.heartbeats import HEARTBEAT
from cosim.native.compiler import Kernel, compiled, kernel
from cosim.native.memory import Record, layout, record_at

# What a component is asked to do. Blocks see only SETTLE and STEP. A plant that steps lanes together is asked to
# ENQUEUE each of them and then to COLLECT each, in place of STEP.
RESET, SETTLE, START, RELEASE, STEP, ENQUEUE, COLLECT = range(7)

FRAME = layout(
    words="""function operation lane period copy copies
        inputs input_count outputs output_count state state_count wires input_sums data seed draws heartbeat""",
    reals="time step elapsed",
)
WIRE = layout(words="source averaged held", reals="scale offset")

frame_at = record_at(FRAME)
wire_at = record_at(WIRE)
heartbeat_at = record_at(HEARTBEAT)

_VECTOR = numba.types.CPointer(numba.float64)


def component_kernel(function: Callable[..., int]) -> Kernel:
    """Marks `function(frame, inputs, outputs, state)` as a component's code. It returns 0, or fails."""
    return kernel(numba.from_dtype(FRAME), _VECTOR, _VECTOR, _VECTOR)(function)


@compiled
def uniform_at(seed: int, index: int) -> float:
    """Number `index` of a stream of uniform numbers in (0, 1): SplitMix64, which needs no state."""
    bits = numba.uint64(seed) + numba.uint64(index + 1) * numba.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> numba.uint64(30))) * numba.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> numba.uint64(27))) * numba.uint64(0x94D049BB133111EB)
    return (float((bits ^ (bits >> numba.uint64(31))) >> numba.uint64(12)) + 0.5) / 2.0**52


@compiled
def normal_at(seed: int, index: int) -> float:
    radius = math.sqrt(-2 * math.log(uniform_at(seed, 2 * index)))
    return radius * math.cos(math.tau * uniform_at(seed, 2 * index + 1))


@compiled
def draw_uniform(frame: Record) -> float:
    """The next number of this component's own stream in this lane."""
    frame.draws += 1
    return uniform_at(frame.seed, 2 * frame.draws)


@compiled
def draw_normal(frame: Record) -> float:
    frame.draws += 1
    return normal_at(frame.seed, frame.draws)
