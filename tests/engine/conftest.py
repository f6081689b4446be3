from pathlib import Path

import pytest

from cosim.models import resolve_model

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def case():
    """The FMU of a model in the benchmarks' Cases.mo."""
    return lambda name: resolve_model(ROOT / "benchmarks" / "Cases.mo", model_name=f"Cases.{name}").path


@pytest.fixture(scope="session")
def events():
    return resolve_model(Path(__file__).with_name("Events.mo")).path
