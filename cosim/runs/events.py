"""What a job emits while it runs, besides its models' warnings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosim.isolation.events import Event


@dataclass(frozen=True)
class Trained(Event):
    share: float  # of the steps of all stages


@dataclass(frozen=True)
class CurvePoint(Event):
    values: dict[str, Any]  # a row of the learning curve


@dataclass(frozen=True)
class Checkpointed(Event):
    path: Path
