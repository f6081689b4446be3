"""Collecting models' warnings, so that each reaches the user once."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from cosim.base.errors import ModelWarning


class WarningLog:
    """The earliest warning on each subject of each model. `on_first` gets the first to arrive."""

    def __init__(self, on_first: Callable[[ModelWarning], object] = lambda _: None) -> None:
        self._earliest: dict[tuple[str, str], ModelWarning] = {}
        self._on_first, self._lock = on_first, threading.Lock()

    def add(self, warning: ModelWarning) -> bool:
        """Whether it is kept."""
        with self._lock:
            known = self._earliest.get(key := (warning.model, warning.subject))
            if known and (warning.time is None or (known.time is not None and known.time <= warning.time)):
                return False
            self._earliest[key] = warning
        if not known:
            self._on_first(warning)
        return True

    def clear(self) -> None:
        self._earliest.clear()

    def __iter__(self) -> Iterator[ModelWarning]:
        return iter(list(self._earliest.values()))


def as_records(found: Iterable[ModelWarning]) -> list[dict[str, Any]]:
    return [
        {"model": one.model, "subject": one.subject, "text": one.text}
        | {"time": None if one.time is None else float(one.time)}
        for one in found
    ]


def stored_in(record: Mapping[str, Any]) -> list[ModelWarning]:
    """Those of a job or a checkpoint. Earlier releases stored none."""
    return [ModelWarning(**fields) for fields in record.get("warnings", ())]


def divert_warnings(receiver: Callable[[ModelWarning], object]) -> None:
    """From now on `receiver` gets every model's warning, repeats too. Other warnings are shown as before."""
    show = warnings.showwarning

    def divert(message: Any, *place: Any, **options: Any) -> None:
        if isinstance(message, ModelWarning):
            receiver(message)
        else:
            show(message, *place, **options)

    warnings.simplefilter("always", ModelWarning)
    warnings.showwarning = divert


@contextmanager
def printing_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        divert_warnings(WarningLog(lambda warning: sys.stderr.write(f"Warning: {warning}\n")).add)
        yield
