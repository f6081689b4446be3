"""Components written in Python, which the compiled loop calls back."""

import ctypes
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cosim.errors import InputError, SimulationError
from cosim.master.component import Component, Placement
from cosim.native.frames import SETTLE
from cosim.native.memory import Record, view
from cosim.ports import Port

_Callback = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_size_t] * 4)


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
        self._callback = _Callback(self._call)

    def _call(self, frame_address: int, *_: int) -> int:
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
        return self._errors[lane]


class PythonBlock(CalledBack):
    """Adapts a class with `inputs`, `outputs` and `step(time, inputs)`, which returns a value for each output.

    Each lane gets a new object for each episode, with a seeded generator if its constructor takes `random`.
    """

    def __init__(self, kind: type, make: Callable[..., Any]) -> None:
        self._make, self._wants_random = make, "random" in inspect.signature(kind).parameters
        sample = self._new(0)
        self.inputs, self.outputs = _ports(getattr(sample, "inputs", ())), _ports(getattr(sample, "outputs", ("",)))
        self._objects: dict[int, Any] = {}

    def _new(self, seed: int) -> Any:
        return self._make(random=np.random.default_rng(seed % 2**64)) if self._wants_random else self._make()

    def open(self, placement: Placement) -> None:
        super().open(placement)
        names = [port.name for port in self.outputs]
        own = [
            next(n for n in sorted(names, key=len, reverse=True) if port.name.endswith(n)) for port in placement.outputs
        ]
        self._written = [names.index(name) for name in own]

    def operate(self, frame: Record, inputs: np.ndarray, outputs: np.ndarray) -> None:
        lane = int(frame["lane"])
        if frame["operation"] == SETTLE:
            self._objects[lane] = self._new(int(frame["seed"]))
            if self.inputs:  # which are not known yet
                return
        # Only a source gives start values, from an object that is then thrown away.
        target = self._new(int(frame["seed"])) if frame["operation"] == SETTLE else self._objects[lane]
        values = np.atleast_1d(np.asarray(target.step(float(frame["time"]), inputs.copy()), dtype=float))
        if values.shape != (len(self.outputs),) or not np.isfinite(values).all():
            raise InputError(f"step() of {self.label} must return {len(self.outputs)} finite number(s), not {values}.")
        outputs[:] = values[self._written]


def _ports(declared: Sequence[str | Port]) -> list[Port]:
    return [Port(port) if isinstance(port, str) else port for port in declared]
