"""Where bundled files and caches live, in a checkout and in an installed wheel."""

import os
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]
_INSTALLED = (_PACKAGE / "modelica").is_dir()
_BUNDLE = _PACKAGE if _INSTALLED else _PACKAGE.parent

MODELICA = _BUNDLE / "modelica"
SCENARIOS = _BUNDLE / "scenarios"


def user_cache() -> Path:
    """Holds what can be fetched or compiled again. COSIM_CACHE moves it."""
    return Path(os.environ.get("COSIM_CACHE") or user_cache_path("building-cosim")).absolute()


def is_writable(folder: Path) -> bool:
    """Makes it if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def fmu_cache() -> Path:
    return user_cache() / "fmus" if _INSTALLED or os.environ.get("COSIM_CACHE") else _BUNDLE / "fmus"
