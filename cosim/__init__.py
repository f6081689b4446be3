"""Co-simulation for building control."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cosim.errors import InputError, SimulationError
from cosim.registration import register_environments

if TYPE_CHECKING:
    from cosim.environment.making import make, make_lanes, make_vec
    from cosim.plant import load
    from cosim.ports import Port
    from cosim.runs.runner import run

__all__ = ["InputError", "Port", "SimulationError", "load", "make", "make_lanes", "make_vec", "run"]

# Imported on first use, so that the command line answers at once.
_HOMES = {"load": "plant", "Port": "ports", "run": "runs.runner"} | dict.fromkeys(
    ("make", "make_lanes", "make_vec"), "environment.making"
)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cosim' has no attribute '{name}'")
    return getattr(import_module(f"cosim.{_HOMES[name]}"), name)


register_environments()
