"""Where each thread is inside an FMU, kept in a file that a supervising process reads after a crash or in a hang."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cosim.base.files import reserve

# One cache line each, so that threads do not slow each other.
BEACON = np.dtype(
    [(name, "i8") for name in ("inside", "beats", "model", "lane", "taken", "suspect", "spare")] + [("time", "f8")],
    align=True,
)
_SLOTS = 1024


class Board:
    """The beacons of one process. Without a folder nobody is watching, and they stay in memory."""

    def __init__(self, folder: Path | None = None, create: bool = False) -> None:
        self._folder = folder
        self.before_first_call: list[Callable[[], None]] = []
        self._numbers: dict[str, int] = {}
        self.beacons = np.zeros(0, BEACON)
        if folder:
            if create:
                reserve(folder / "beacons", _SLOTS * BEACON.itemsize)
            self.beacons = np.memmap(folder / "beacons", BEACON, "r+")

    def take(self) -> np.ndarray:
        """A beacon of one's own, until its `taken` is cleared."""
        free = np.flatnonzero(self.beacons["taken"] == 0)
        beacon = self.beacons[free[0] : free[0] + 1] if len(free) else np.zeros(1, BEACON)
        beacon["taken"] = True
        return beacon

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
        beacon = self.take()
        beacon["model"], beacon["lane"], beacon["time"] = self.number(model), lane, time
        beacon["beats"] += 1
        beacon["inside"] = True
        try:
            yield
        finally:
            beacon["inside"] = beacon["taken"] = False


_board = Board()


def board() -> Board:
    return _board


def report_to(folder: Path) -> None:
    global _board
    _board = Board(folder)
