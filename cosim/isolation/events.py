"""How work in a worker reports its progress, and its models' warnings."""

from collections.abc import Callable
from typing import Any

from cosim.base.errors import ModelWarning
from cosim.base.model_warnings import WarningLog

listeners: list[Callable[[Any], None]] = []
warned = WarningLog()  # during the present call


def tell(item: Any) -> None:
    for listener in listeners:
        listener(item)


def tell_warning(warning: ModelWarning) -> None:
    if warned.add(warning):
        tell(ModelWarning(warning.model, warning.subject, warning.text, warning.time))  # a subclass may not unpickle
