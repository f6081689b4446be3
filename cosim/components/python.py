"""Components written in Python, which the compiled loop calls back."""

import ctypes
import inspect
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cosim.errors import InputError, SimulationError
from cosim.master.component import Component, Placement
from cosim.native.frames import SETTLE
from cosim.native.memory import Record, view
from cosim.ports import Port

# Of a kernel's four arguments only the first, the frame, is taken.
_Callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_size_t)


class CalledBack(Component):
    """Runs `operate` for each lane, and keeps what it raises for the system to raise."""

    in_python = True

    @property
    def address(self) -> int:
        return ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def open(self, placement: Placement) -> None:
        self._errors: dict[int, BaseException] = {}
        self._lanes = {
            placement.frames[lane : lane + 1].ctypes.data: (
                frame,
                view(frame["inputs"], frame["input_count"]),
                view(frame["outputs"], frame["output_count"]),
            )
            for lane, frame in enumerate(placement.frames)
        }
        self._interruption: BaseException | None = None
        calls = self._serve()
        next(calls)
        self._callback = _Callback(calls.send)

    def _serve(self) -> Generator[int, int, None]:
        """Ctrl-C during compiled code strikes as Python is next entered: before a function's `try`, but within this."""
        status = 0
        while True:
            try:
                while True:
                    status = self._call((yield status))
            except (KeyboardInterrupt, SystemExit) as interruption:
                self._interruption, status = interruption, 1

    def _call(self, frame_address: int) -> int:
        frame, inputs, outputs = self._lanes[frame_address]
        try:
            self.operate(frame, inputs, outputs)
        except BaseException as error:  # Ctrl-C too, which C code would swallow
            if isinstance(error, Exception) and not isinstance(error, InputError | SimulationError):
                cause, error = error, self.explain(frame, error)
                error.__cause__ = cause
            self._errors[int(frame["lane"])] = error
            return 1
        return 0

    def operate(self, frame: Record, inputs: np.ndarray, outputs: np.ndarray) -> None:
        raise NotImplementedError

    def explain(self, frame: Record, error: Exception) -> BaseException:
        return SimulationError(self.label, f"it raised {error!r}", int(frame["lane"]), float(frame["time"]))

    def failure(self, lane: int) -> BaseException:
        if self._interruption:
            self._errors[lane], self._interruption = self._interruption, None
        return self._errors[lane]


class PythonBlock(CalledBack):
    """Adapts a class with `inputs`, `outputs` and `step(time, inputs)`, which returns a value for each output.

    Each lane gets a new object for each episode, with a seeded generator if its constructor takes `random`.
    Start values come from an object that is then thrown away. Within a loop they are the outputs' defaults.
    """

    def __init__(self, kind: type, make: Callable[..., Any]) -> None:
        self._make, self._wants_random = make, "random" in inspect.signature(kind).parameters
        sample = self._new(0)
        self.inputs, self.outputs = _ports(getattr(sample, "inputs", ())), _ports(getattr(sample, "outputs", ("",)))
        self._objects: dict[int, Any] = {}
        self._start_inputs: dict[int, bytes] = {}

    def _new(self, seed: int) -> Any:
        return self._make(random=np.random.default_rng(seed % 2**64)) if self._wants_random else self._make()

    def open(self, placement: Placement) -> None:
        super().open(placement)
        self._written = self.output_numbers(placement.outputs)

    def before_reset(self, lanes: np.ndarray, parameters: Mapping[str, Any]) -> None:
        super().before_reset(lanes, parameters)
        for lane in lanes.tolist():
            self._objects.pop(lane, None)
            self._start_inputs.pop(lane, None)

    def operate(self, frame: Record, inputs: np.ndarray, outputs: np.ndarray) -> None:
        lane = int(frame["lane"])
        if frame["operation"] != SETTLE:
            if lane not in self._objects:
                self._objects[lane] = self._new(int(frame["seed"]))
            outputs[:] = self._step(self._objects[lane], frame, inputs)
        elif not self.in_loop and self._start_inputs.get(lane) != inputs.tobytes():
            self._start_inputs[lane] = inputs.tobytes()
            outputs[:] = self._step(self._new(int(frame["seed"])), frame, inputs)

    def _step(self, target: Any, frame: Record, inputs: np.ndarray) -> np.ndarray:
        result = target.step(float(frame["time"]), inputs.copy())
        with suppress(TypeError, ValueError):
            values = np.asarray(result, dtype=float).reshape(len(self.outputs))
            if np.isfinite(values).all():
                return values[self._written]
        raise InputError(f"step() of {self.label} must return {len(self.outputs)} finite number(s), not {result!r}.")


def _ports(declared: str | Sequence[str | Port]) -> list[Port]:
    ports = [declared] if isinstance(declared, str) else declared
    return [Port(port) if isinstance(port, str) else port for port in ports]
