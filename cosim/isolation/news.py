"""How work in a worker reports its progress."""

from collections.abc import Callable
from typing import Any

listeners: list[Callable[[Any], None]] = []


def tell(item: Any) -> None:
    for listener in listeners:
        listener(item)
