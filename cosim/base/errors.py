"""What users are told: bad input, a model that failed while running, and one that ran with a doubt."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

LISTED_NAMES = 12


class InputError(ValueError):
    """Something the user supplied is wrong. The message names the file, the place and the cure."""


class SimulationError(RuntimeError):
    """A model failed. `lane` and `time` are None when it failed before any lane ran."""

    def __init__(
        self, model: str, cause: str, lane: int | None = None, time: float | None = None, log: str = ""
    ) -> None:
        super().__init__(model, cause, lane, time, log)
        self.model, self.cause, self.lane, self.time, self.log = model, cause, lane, time, log

    def __str__(self) -> str:
        lane = "" if self.lane is None else f" in lane {self.lane}"
        time = "" if self.time is None else f" at t = {self.time:.10g} s"
        log = f"\nIts log:\n{self.log}" if self.log else ""
        return f"{self.model} failed{lane}{time}: {self.cause}.{log}"


class ModelWarning(UserWarning):
    """A model ran, but its result may not mean what it seems to. Those with one `model` and `subject` are repeats."""

    def __init__(self, model: str, subject: str, text: str, time: float | None = None) -> None:
        super().__init__(model, subject, text, time)
        self.model, self.subject, self.text, self.time = model, subject, text, time

    def __str__(self) -> str:
        return f"{self.model}{'' if self.time is None else f', first at t = {self.time:.10g} s'}: {self.text}"


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` may be a misspelling of."""
    by_lower_case = {choice.lower(): choice for choice in known}
    return next(map(by_lower_case.get, get_close_matches(name.lower(), by_lower_case, n=1)), None)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or lists the choices."""
    choices = list(dict.fromkeys(known))
    if meant := nearest(name, choices):
        return f"Did you mean '{meant}'?"
    if not choices:
        return "There are none to choose from."
    return f"Choose from: {', '.join(choices[:LISTED_NAMES])}{', ...' if len(choices) > LISTED_NAMES else '.'}"


@contextmanager
def within(place: str) -> Iterator[None]:
    """Puts `place` before the message of any bad input found inside."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(place) else f"{place}: {error}") from None
