"""What the master asks of anything that it steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from cosim.base.errors import InputError, SimulationError
from cosim.base.ports import Course, Port
from cosim.native.compiler import Kernel


@dataclass(frozen=True)
class Placement:
    """A component's share of a system."""

    frames: np.ndarray  # one FRAME per lane
    shards: np.ndarray  # the thread of each lane
    outputs: Sequence[Port]  # the outputs to write, in order: those that something reads
    period: float  # seconds
    notice: np.ndarray  # one word, which a component sets to have `warn` called

    @property
    def lanes(self) -> int:
        return len(self.frames)


class Block(Protocol):
    """A component as a plain Python class. Its `inputs` and `outputs`, if it has them, are names or `Port`s."""

    def step(self, time: float, inputs: np.ndarray) -> Any: ...


@runtime_checkable
class Forecasting(Protocol):
    """A random source that knows its own mean path."""

    def expected(self, value: float, times: np.ndarray) -> np.ndarray: ...


class Component:
    """A `block` is sampled as its period starts, a `plant` is advanced over it, and a `meter` reads the result.
    A `memory` takes its inputs before the plants move, and shows them after.

    An output named "" takes the name of the component's node, and one named "_error" appends to it.
    """

    role: Literal["block", "plant", "meter", "memory"] = "block"
    kernel: Kernel
    label = "a component"
    inputs: Sequence[Port] = ()
    outputs: Sequence[Port] = (Port(""),)
    state_count = 0
    elementwise = False  # runs once for each element of the arrays that it is given; meters then share one output
    algebraic = False  # a block that stands for an equation rather than for a sampled device
    is_feedback = False  # a controller that takes every base step, unless it is given a period
    is_carrier = False  # it can pass a signal on at every base step, and still do what it does at its `usual_period`
    neutral: Mapping[str, float] = {}  # inputs that may change the result's unit, unless they are these numbers
    passed_on: Sequence[str] = ()  # inputs whose values reach the output, rather than steer it
    rising: Sequence[tuple[str, str]] = ()  # pairs of inputs of which the first may not exceed the second
    switches: Mapping[str, Port] = {}  # inputs that tell whether another is in use: 1 if anything drives that one
    in_python = False
    needs_one_thread = False  # known once it is open
    caveat = ""  # why an output that a user expects may be missing

    # The network sets these before it calls `link`.
    name = ""
    in_loop = False  # its outputs come back to its inputs, by whatever way
    varying_inputs: Sequence[Port] = ()  # those that are fed a signal rather than a number
    usual_period: float | None = None  # set before `open`, if it runs more often only to keep up with a loop

    @property
    def address(self) -> int:
        return self.kernel.address

    @property
    def content(self) -> Any:
        """What tells its model or data from another's, whatever the file is called. JSON can hold it."""
        return None

    @property
    def files(self) -> dict[str, str]:
        """The name and hash of each compiled model that it runs, for a run's record."""
        return {}

    def follows(self, output: Port, source: Port) -> bool:
        """Whether `output` changes at the same instant as the input `source`."""
        return True

    def signal_name(self, output: Port) -> str:
        is_suffix = self.role != "plant" and output.name[:1] in ("", "_", "[")
        return self.name + output.name if is_suffix else output.name

    def output_numbers(self, signals: Sequence[Port]) -> list[int]:
        """Where each of its signals stands among `outputs`."""
        numbers = {self.signal_name(port): number for number, port in enumerate(self.outputs)}
        return [numbers[signal.name] for signal in signals]

    def unit_of(self, port: Port, sources: Mapping[str, Port]) -> str:
        """What an input of an elementwise component is converted to, given what feeds each input."""
        return port.unit_among(sources)

    def output_unit(self, port: Port, sources: Mapping[str, Port]) -> str:
        """`sources` may still lack some inputs."""
        return port.unit_among(sources)

    def rescaling(self, sources: Mapping[str, Port]) -> list[str]:
        """The inputs that are not at their `neutral` numbers."""
        numbers = {name: port.default for name, port in sources.items() if port.name.startswith(f"{self.name}.{name}")}
        return [name for name, number in self.neutral.items() if numbers.get(name) != number]

    def course(self, output: Port, fed: Mapping[str, Course]) -> Course | None:
        """What is known beforehand of an output, given the known courses of the inputs that are `passed_on`."""
        return None

    def keep_whole(self, output: Port) -> None:
        """Tells the component that an output reaches an input of whole numbers, where a mean would be wrong."""

    def link(self, sources: Sequence[tuple["Component | None", Port]]) -> None:
        """Tells the component what feeds each of its inputs."""

    def open(self, placement: Placement) -> None:
        """Allocates what the lanes need, and points their frames' `data` at it."""

    def before_reset(self, lanes: np.ndarray, parameters: Mapping[str, Any]) -> None:
        for name in parameters:
            raise InputError(f"{self.label} has no parameter or constant input '{name}'.")

    def after_reset(self, lanes: np.ndarray) -> None:
        """Checks the lanes that have just started."""

    def snapshot(self, lanes: np.ndarray) -> Sequence[Any] | np.ndarray:
        """For each lane, what it remembers besides its `state`. `restore` must leave that as it is."""
        return [None] * len(lanes)

    def restore(self, lanes: np.ndarray, saved: Any) -> None:
        """Gives each lane an entry of a snapshot, which may be another lane's."""

    def warn(self) -> None:
        """Issues the warnings that have come up since the last call."""

    def failure(self, lane: int) -> BaseException:
        return SimulationError(self.label, "its code reported a failure", lane)

    def close(self) -> None:
        """Frees what `open` took. Also called when `open` failed halfway."""
