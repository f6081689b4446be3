"""How work in a worker reports its progress, and its models' warnings."""

from collections.abc import Callable

from cosim.base.errors import ModelWarning
from cosim.base.model_warnings import WarningLog


class Event:
    """What a function that runs in a worker sends its caller meanwhile."""


Listener = Callable[[Event | ModelWarning], None]
listeners: list[Listener] = []
warned = WarningLog()  # during the present call


def emit(event: Event | ModelWarning) -> None:
    for listener in listeners:
        listener(event)


def emit_warning(warning: ModelWarning) -> None:
    if warned.add(warning):
        emit(ModelWarning(warning.model, warning.subject, warning.text, warning.time))  # a subclass may not unpickle
