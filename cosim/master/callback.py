"""The base of components written in Python, which the compiled loop calls back."""

import ctypes
from collections.abc import Generator

import numpy as np

from cosim.base.errors import InputError, SimulationError
from cosim.master.component import Component, Placement
from cosim.native.memory import Record, view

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
