"""A user's own block or measure, written as a plain Python class."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from cosim.base.errors import InputError
from cosim.base.ports import Port
from cosim.components.meters import Accounting, Meter
from cosim.master.callback import CalledBack
from cosim.master.component import Block, Placement
from cosim.master.network import Feed
from cosim.native.frames import SETTLE
from cosim.native.memory import Record, view


class PythonBlock(CalledBack):
    """Adapts a class with `inputs`, `outputs` and `step(time, inputs)`, which returns a value for each output.

    Each lane gets a new object for each episode, with a seeded generator if its constructor takes `random`.
    Start values come from an object that is then thrown away. Within a loop they are the outputs' defaults.
    """

    def __init__(self, kind: type, make: Callable[..., Any]) -> None:
        self._make, self._wants_random = make, "random" in inspect.signature(kind).parameters
        sample = self._new(0)
        self.inputs, self.outputs = _ports(getattr(sample, "inputs", ())), _ports(getattr(sample, "outputs", ("",)))
        self._objects: dict[int, Block] = {}
        self._start_inputs: dict[int, bytes] = {}

    def _new(self, seed: int) -> Block:
        return self._make(random=np.random.default_rng(seed % 2**64)) if self._wants_random else self._make()

    def open(self, placement: Placement) -> None:
        super().open(placement)
        self._written = self.output_numbers(placement.outputs)

    def before_reset(self, lanes: np.ndarray, parameters: Mapping[str, Any]) -> None:
        super().before_reset(lanes, parameters)
        for lane in lanes.tolist():
            self._objects.pop(lane, None)
            self._start_inputs.pop(lane, None)

    def snapshot(self, lanes: np.ndarray) -> list[Block | None]:
        return [deepcopy(self._objects.get(lane)) for lane in lanes.tolist()]

    def restore(self, lanes: np.ndarray, saved: Any) -> None:
        self.before_reset(lanes, {})
        self._objects |= {
            lane: deepcopy(own) for lane, own in zip(lanes.tolist(), saved, strict=True) if own is not None
        }

    def operate(self, frame: Record, inputs: np.ndarray, outputs: np.ndarray) -> None:
        lane = int(frame["lane"])
        if frame["operation"] != SETTLE:
            if lane not in self._objects:
                self._objects[lane] = self._new(int(frame["seed"]))
            outputs[:] = self._step(self._objects[lane], frame, inputs)
        elif not self.in_loop and self._start_inputs.get(lane) != inputs.tobytes():
            self._start_inputs[lane] = inputs.tobytes()
            outputs[:] = self._step(self._new(int(frame["seed"])), frame, inputs)

    def _step(self, target: Block, frame: Record, inputs: np.ndarray) -> np.ndarray:
        result = target.step(float(frame["time"]), inputs.copy())
        with suppress(TypeError, ValueError):
            values = np.asarray(result, dtype=float).reshape(len(self.outputs))
            if np.isfinite(values).all():
                return values[self._written]
        raise InputError(f"step() of {self.label} must return {len(self.outputs)} finite number(s), not {result!r}.")


class PythonMeter(Meter, CalledBack):
    """Adapts a class with `inputs` and `measure(time, step, inputs)`, which returns the gain in the step that ends.

    Each element in each lane gets a new object for each episode. Its `state`, if it has one, is the meter's own.
    """

    def __init__(self, make: Callable[..., Any], unit: str | None = None) -> None:
        self._make, sample = make, make(random=np.random.default_rng(0))
        self.inputs = _ports(getattr(sample, "inputs", ()))
        if not self.inputs:
            raise InputError("A measure needs `inputs`: the names of the signals that it reads.")
        self.over_episodes = getattr(sample, "over_episodes", "sum")
        if self.over_episodes not in ("sum", "max"):
            raise InputError(f'`over_episodes` is "sum" or "max", not {self.over_episodes!r}.')
        try:
            self._start = np.array(getattr(sample, "state", ()), dtype=float).ravel()
        except (TypeError, ValueError):
            raise InputError(f"A measure's `state` is a list of numbers, not {sample.state!r}.") from None
        self.state_count, self.looks_back = len(self._start), bool(len(self._start))
        self._objects: dict[tuple[int, int], Any] = {}
        super().__init__(unit or getattr(sample, "unit", None))

    def feeds(self, given: Mapping[str, Feed], accounting: Accounting) -> Mapping[str, Feed]:
        own_names = {port.name: port.name for port in self.inputs if port.default is None}
        return {**own_names, **super().feeds(given, accounting)}

    def operate(self, frame: Record, inputs: np.ndarray, outputs: np.ndarray) -> None:
        copy, width = int(frame["copy"]), len(inputs)
        key = int(frame["lane"]), copy
        if frame["operation"] == SETTLE:
            self._objects[key] = target = self._make(random=np.random.default_rng([int(frame["seed"]) % 2**64, copy]))
            if self.state_count:
                target.state = view(frame["state"] + 8 * copy * self.state_count, self.state_count)
                target.state[:] = self._start
            return
        target, own = self._objects[key], view(frame["inputs"] + 8 * copy * width, width).copy()
        state = getattr(target, "state", None)
        gain = target.measure(float(frame["time"]), float(frame["step"]), own)
        if self.state_count and state is not None and target.state is not state:
            state[:], target.state = target.state, state
        with suppress(TypeError, ValueError):
            if math.isfinite(gain):
                view(frame["outputs"], 1)[0] += gain
                return
        raise InputError(f"measure() of {self.label} must return one finite number, not {gain!r}.")


def _ports(declared: str | Sequence[str | Port]) -> list[Port]:
    ports = [declared] if isinstance(declared, str) else declared
    return [Port(port) if isinstance(port, str) else port for port in ports]
