"""How work in a worker reports its progress, and its models' warnings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosim.base.errors import ModelWarning
from cosim.base.model_warnings import WarningLog


class Event:
    """What a function that runs in a worker sends its caller meanwhile."""


@dataclass(frozen=True)
class Trained(Event):
    share: float  # of the steps of all stages


@dataclass(frozen=True)
class CurvePoint(Event):
    values: dict[str, Any]  # a row of the learning curve


@dataclass(frozen=True)
class Checkpointed(Event):
    path: Path


@dataclass(frozen=True)
class Status(Event):
    text: str  # what is under way


Listener = Callable[[Event | ModelWarning], None]
listeners: list[Listener] = []
warned = WarningLog()  # during the present call


def emit(event: Event | ModelWarning) -> None:
    for listener in listeners:
        listener(event)


def emit_warning(warning: ModelWarning) -> None:
    if warned.add(warning):
        emit(ModelWarning(warning.model, warning.subject, warning.text, warning.time))  # a subclass may not unpickle
