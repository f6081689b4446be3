"""The product's own packages. A user's module may be called `agents` too."""

import sys
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from cosim.base.errors import InputError

PRODUCT = ("cosim", "agents")
PRODUCT_FOLDER = Path(__file__).parents[2]


def load_entry_point(point: EntryPoint) -> Any:
    """A bundled one comes from our `agents`, even if a namesake of the user's is earlier on the import path."""
    if point.module.partition(".")[0] == "agents" and (ours := PathFinder.find_spec("agents", [str(PRODUCT_FOLDER)])):
        loaded = sys.modules.setdefault("agents", module_from_spec(ours))  # its __init__.py holds no code
        if (file := getattr(loaded, "__file__", None)) != ours.origin:
            raise name_taken(file or "your folder agents")
    return point.load()


def name_taken(place: str | Path) -> InputError:
    return InputError(
        f"'agents' is a package of building-cosim, so {place} cannot be imported under that name. "
        "Rename agents to my_agents, say, and write my_agents wherever you name it."
    )
