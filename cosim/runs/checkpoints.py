"""A job's latest checkpoint: one safetensors file, whose header holds as JSON whatever is not an array."""

import json
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from cosim.base.durations import parse_duration
from cosim.base.errors import InputError, within
from cosim.base.files import replacing
from cosim.environment.protocols import State
from cosim.isolation.events import Checkpointed, emit

FORMAT = 1
INTERVAL = "60s"
_MAX_TIME_SHARE = 0.05  # of training, for a large replay buffer or a slow disk


def checkpoint_interval() -> float:
    with within("COSIM_CHECKPOINT"):
        return parse_duration(os.environ.get("COSIM_CHECKPOINT") or INTERVAL)


class Checkpoints:
    def __init__(self, path: Path, interval: float) -> None:
        self._path, self._interval = path, interval
        self._due = time.monotonic() + interval

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def write(self, gather: Callable[[], Mapping[str, State] | None]) -> None:
        """Stores the named states that `gather` gives, if any."""
        began = time.monotonic()
        if states := gather():
            arrays, values = {}, {part: State() for part in states}
            for part, state in states.items():
                for name, value in state.items():
                    if isinstance(value, np.ndarray):
                        arrays[f"{part}/{name}"] = np.asarray(value, order="C")
                    else:
                        values[part][name] = value
            header = {"format": str(FORMAT), "values": json.dumps(values, default=_number)}
            with replacing(self._path) as draft:
                try:
                    save_file(arrays, draft, header)
                except SafetensorError as error:
                    raise OSError(error) from None
            emit(Checkpointed(self._path))
        now = time.monotonic()
        self._due = now + max(self._interval, (now - began) / _MAX_TIME_SHARE)

    def read(self) -> dict[str, State]:
        if not self._path.exists():
            return {}
        try:
            with safe_open(self._path, "np") as file:
                if int(file.metadata()["format"]) > FORMAT:
                    raise ValueError("a later release wrote it")
                states = json.loads(file.metadata()["values"])
                for key in file.keys():  # noqa: SIM118 (it is no dict)
                    part, _, name = key.partition("/")
                    states[part][name] = file.get_tensor(key)
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise InputError(f"Cannot read {self._path} ({error}). Delete it to train that job afresh.") from None
        return states


def _number(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise InputError(
            f"its checkpoint holds a {type(value).__name__} that cannot be stored. "
            "Give NumPy arrays at the top level, and otherwise what JSON can hold."
        )
    return value.item()
