"""Functions and objects that live in a worker, and a stand-in for such an object."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from pkgutil import resolve_name
from typing import Any

from cosim.base.errors import InputError
from cosim.isolation.worker import Closing, Worker

_hosted: list[Any] = []  # in the worker


def deferred(name: str) -> Callable[..., Any]:
    """The function `module:name`, for a worker to call. Only the worker pays for importing it."""
    return partial(_call_named, name)


def _call_named(name: str, /, *arguments: Any, **options: Any) -> Any:
    return resolve_name(name)(*arguments, **options)


def host(make: Callable[..., Any], *arguments: Any) -> None:
    """Keeps what `make` returns in the worker. `with_hosted` gives it to a function as its first argument."""
    _hosted[:] = [make(*arguments)]


def with_hosted(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(_hosted[0], *arguments)


class Remote(Closing):
    """Passes on calls and reads of attributes. After a crash, `reset` makes the object anew."""

    def __init__(self, make: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        self._make: Callable[[], Any] | None = partial(make, *arguments, **options)
        self._start()

    def _start(self) -> None:
        self._worker = Worker()
        try:
            self._worker.call(host, self._make)
        except BaseException:
            self._worker.close()
            raise

    def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        # Lanes that are not reset cannot go on, so their loss must be reported first.
        is_lost = name == "reset" and not self._worker.alive
        if is_lost and self._make and (self._worker.given_up or _resets_all(*arguments, **options)):
            self._worker.close()
            self._start()
        return self._running().call(with_hosted, methodcaller(name, *arguments, **options))

    def _running(self) -> Worker:
        if self._worker.given_up:
            raise InputError("The simulation has crashed. Call reset()." if self._make else "The simulation is closed.")
        return self._worker

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in ("reset", "step"):
            is_method, value = self._running().call(with_hosted, _look_up, name)
            if not is_method:
                return value
        return partial(self._call, name)

    def close(self) -> None:
        self._make = None
        self._worker.close()


def _resets_all(lanes: Any = None, *_: Any, options: Any = None, **__: Any) -> bool:
    """From the arguments of a plant's or an environment's `reset`."""
    return lanes is None and (options or {}).get("reset_mask") is None


def _look_up(hosted: Any, name: str) -> tuple[bool, Any]:
    value = getattr(hosted, name)
    return (True, None) if callable(value) else (False, value)
