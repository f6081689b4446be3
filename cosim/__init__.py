"""Co-simulation for building control."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosim.errors import InputError, SimulationError

if TYPE_CHECKING:
    from cosim.plant import Plant

__all__ = ["InputError", "SimulationError", "load"]


def load(model: str | Path, lanes: int = 1, **options: Any) -> "Plant":
    from cosim.plant import Plant

    return Plant(model, lanes, **options)
