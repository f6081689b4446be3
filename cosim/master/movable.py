"""A system that can be put into any state at any time, far faster than by a reset."""

from typing import Any

import numpy as np

from cosim.fmi.component import Fmu
from cosim.master.system import System
from cosim.native.frames import SETTLE, STEP
from cosim.native.loop import INVOKE


class MovableSystem(System):
    """After the plants' `move_states`, call `refresh`. With `rewind` before both, they do the work of a reset."""

    def _open(self, threads: int | None) -> None:
        super()._open(threads)
        components = list(self._components.values())
        # To an FMU, a step of no length is a request for its outputs.
        blocks = [(INVOKE, number, STEP) for _, number, _ in self.schedule.settle if components[number].role == "block"]
        plants, meters = (
            [
                (INVOKE, number, STEP if isinstance(own, Fmu) else SETTLE)
                for number, own in enumerate(components)
                if own.role == role
            ]
            for role in ("plant", "meter")
        )
        self._refresh = self._job([*blocks, *plants, *blocks, *meters], driven=True)
        self._refresh["ticks"] = 1
        # A search rewinds several times in a step, and looking these up would cost more than the step.
        self._refresh_address, lanes = self._refresh.ctypes.data, self.storage.lanes
        fmus = [own.instances for own in components if isinstance(own, Fmu)]
        self._clocks = [lanes["start"], lanes["time"], *(fmu[name] for fmu in fmus for name in ("time", "old_time"))]
        self._ticks, self._failures = lanes["tick"], lanes["failed"]
        self._events = [(fmu["inputs_cause_events"], fmu["starts_at_zero"], fmu["next_event"]) for fmu in fmus]
        totals = [self.network.outputs[name][0] for name, own in self._components.items() if own.role == "meter"]
        self._totals = self.storage.columns_of(totals)

    def refresh(self) -> None:
        """Lets the outputs follow moved states, and the meters count on from there. Far cheaper than a reset."""
        if outcome := self._run_job(self._refresh_address):
            self._handle(outcome, self.drive)

    def rewind(self, times: Any) -> None:
        """Sets the clock and zeroes the meters. For plants without events, that and their states make a reset."""
        for clock in self._clocks:
            clock[:] = times
        self._ticks[:] = self.storage.values[:, self._totals] = 0

    @property
    def can_rewind(self) -> bool:
        eventful = any(
            by_input[0] or shifted[0] or next_time[0] < np.inf for by_input, shifted, next_time in self._events
        )
        return bool(self._step_address) and not (eventful or np.count_nonzero(self._failures))
