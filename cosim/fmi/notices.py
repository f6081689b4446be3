"""What a user should hear of an FMU that runs on: its own warnings, and inputs past their limits. Each is told once."""

import re
import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np

from cosim.base.errors import ModelWarning
from cosim.build.description import Variable
from cosim.fmi.messages import Log
from cosim.native.memory import row_addresses

MAX_WARNINGS = 50
_LIMIT_MARGIN = 1e-6  # for actions in single precision, and conversions of units
_NUMBER = re.compile(r"(?<![\w:\[])[-+]?\d[\d.]*(?:e[-+]?\d+)?", re.IGNORECASE)


class Notices:
    """Compiled code and the logs raise the system's `flag`, and the system then calls `warn`."""

    def __init__(self, label: str, inputs: Sequence[Variable], records: np.ndarray, flag: np.ndarray) -> None:
        self._label, self._inputs, self._records = label, inputs, records
        self._told: set[str] = set()
        self._heard: dict[str, ModelWarning] = {}
        hear = partial(_hear, label, records, self._heard, self._told, flag)
        self.logs = [Log(partial(hear, lane)) for lane in range(len(records))]
        limits = np.array([(port.low, port.high) for port in inputs]).reshape(-1, 2)
        sizes = np.abs(np.nan_to_num(limits, posinf=0, neginf=0)).max(axis=1, keepdims=True)
        # Whole numbers are rounded on their way in, and a Boolean is true from 0.5 up.
        margins = [[np.inf if port.type == "Boolean" else 0.5 * port.discrete] for port in inputs]
        self._limits = limits + (_LIMIT_MARGIN * np.maximum(sizes, 1e-3) + np.reshape(margins, (-1, 1))) * [-1, 1]
        self._breaches = np.full((len(records), len(inputs), 2), np.nan)  # the time and the value
        records["input_limits"], records["breaches"] = self._limits.ctypes.data, row_addresses(self._breaches)
        records["notice"] = flag.ctypes.data

    def warn(self) -> None:
        for place in np.flatnonzero(np.isfinite(self._breaches[:, :, 0]).any(axis=0)).tolist():
            port, (time, value) = self._inputs[place], self._breaches[np.nanargmin(self._breaches[:, place, 0]), place]
            text = f"its input '{port.name}' is {value:g}, outside its limits of {port.low:g} to {port.high:g}."
            self._heard[port.name] = ModelWarning(self._label, port.name, text, float(time))
            self._limits[place], self._breaches[:, place] = (-np.inf, np.inf), np.nan
        if "start" not in self._told and self._records["starts_at_zero"].any():
            text = "it starts at time 0 only, so its own clock counts from the start of each episode."
            self._heard["start"] = ModelWarning(self._label, "start", text)
        while self._heard:
            self._told.add(subject := next(iter(self._heard)))
            warnings.warn(self._heard.pop(subject), stacklevel=1)


def _hear(
    label: str,
    records: np.ndarray,
    heard: dict[str, ModelWarning],
    told: set[str],
    flag: np.ndarray,
    lane: int,
    text: str,
) -> None:
    """Warnings that differ only in their figures are one."""
    subject, time = _NUMBER.sub("#", text), float(records["origin"][lane] + records["time"][lane])
    if subject not in told and len(told) + len(heard) < MAX_WARNINGS:
        if subject not in heard or time < (heard[subject].time or 0):
            heard[subject] = ModelWarning(label, subject, text, time)
        flag[0] = True
