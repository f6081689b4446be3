"""A stand-in for an object that lives in a worker."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cosim.base.errors import InputError
from cosim.isolation.worker import Closing, Worker

_hosted: list[Any] = []


class Remote(Closing):
    """Passes on calls and reads of attributes. After a crash, `reset` makes the object anew."""

    def __init__(self, make: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        self._make: Callable[[], Any] | None = partial(make, *arguments, **options)
        self._start()

    def _start(self) -> None:
        self._worker = Worker()
        try:
            self._worker.call(_host, self._make)
        except BaseException:
            self._worker.close()
            raise

    def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        # Lanes that are not reset cannot go on, so their loss must be reported first.
        is_lost = name == "reset" and not self._worker.alive
        if is_lost and self._make and (self._worker.given_up or _resets_all(*arguments, **options)):
            self._worker.close()
            self._start()
        return self._running().call(_invoke, name, arguments, options)

    def _running(self) -> Worker:
        if self._worker.given_up:
            raise InputError("The simulation has crashed. Call reset()." if self._make else "The simulation is closed.")
        return self._worker

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in ("reset", "step"):
            is_method, value = self._running().call(_look_up, name)
            if not is_method:
                return value
        return partial(self._call, name)

    def close(self) -> None:
        self._make = None
        self._worker.close()


def _resets_all(lanes: Any = None, *_: Any, options: Any = None, **__: Any) -> bool:
    """From the arguments of a plant's or an environment's `reset`."""
    return lanes is None and (options or {}).get("reset_mask") is None


def _host(make: Callable[[], Any]) -> None:
    _hosted.append(make())


def _invoke(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return getattr(_hosted[0], name)(*arguments, **options)


def _look_up(name: str) -> tuple[bool, Any]:
    value = getattr(_hosted[0], name)
    return (True, None) if callable(value) else (False, value)
