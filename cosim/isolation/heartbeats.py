"""Where each thread is inside an FMU, kept in a file that a supervising process reads after a crash or in a hang."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cosim.base.files import reserve

# One cache line each, so that threads do not slow each other.
HEARTBEAT = np.dtype(
    [(name, "i8") for name in ("inside", "beats", "model", "lane", "taken", "suspect", "spare")] + [("time", "f8")],
    align=True,
)
_SLOTS = 1024


class Board:
    """The heartbeats of one process. Without a folder nobody is watching, and they stay in memory."""

    def __init__(self, folder: Path | None = None, create: bool = False) -> None:
        self._folder = folder
        self.before_first_call: list[Callable[[], None]] = []
        self._numbers: dict[str, int] = {}
        self.heartbeats = np.zeros(0, HEARTBEAT)
        if folder:
            if create:
                reserve(folder / "heartbeats", _SLOTS * HEARTBEAT.itemsize)
            self.heartbeats = np.memmap(folder / "heartbeats", HEARTBEAT, "r+")

    def take(self) -> np.ndarray:
        """A heartbeat of one's own, until its `taken` is cleared."""
        free = np.flatnonzero(self.heartbeats["taken"] == 0)
        heartbeat = self.heartbeats[free[0] : free[0] + 1] if len(free) else np.zeros(1, HEARTBEAT)
        heartbeat["taken"], heartbeat["lane"] = True, 0  # its last owner may have had more lanes
        return heartbeat

    def number(self, model: str) -> int:
        if model not in self._numbers:
            self._numbers[model] = len(self._numbers)
            if self._folder:
                (self._folder / f"model-{self._numbers[model]}").write_text(model, encoding="utf-8")
        return self._numbers[model]

    def name(self, number: int) -> str:
        assert self._folder
        return (self._folder / f"model-{number}").read_text(encoding="utf-8")

    @contextmanager
    def inside(self, model: str, lane: int = -1, time: float = np.nan) -> Iterator[None]:
        """Marks a call into an FMU that is made from Python."""
        while self.before_first_call:
            self.before_first_call.pop()()
        heartbeat = self.take()
        heartbeat["model"], heartbeat["lane"], heartbeat["time"] = self.number(model), lane, time
        heartbeat["beats"] += 1
        heartbeat["inside"] = True
        try:
            yield
        finally:
            heartbeat["inside"] = heartbeat["taken"] = False


_board = Board()


def board() -> Board:
    return _board


def report_to(folder: Path) -> None:
    global _board
    _board = Board(folder)
