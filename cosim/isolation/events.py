"""How work in a worker reports its progress, and its models' warnings."""

from collections.abc import Callable
from typing import Any

from cosim.base.errors import ModelWarning
from cosim.base.model_warnings import WarningLog

listeners: list[Callable[[Any], None]] = []
warned = WarningLog()  # during the present call


def emit(item: Any) -> None:
    for listener in listeners:
        listener(item)


def emit_warning(warning: ModelWarning) -> None:
    if warned.add(warning):
        emit(ModelWarning(warning.model, warning.subject, warning.text, warning.time))  # a subclass may not unpickle
