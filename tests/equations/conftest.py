from pathlib import Path

import pytest

from cosim.models import resolve_model

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def built():
    """The FMU of a model in Models.mo, or in the benchmarks' Cases.mo."""

    def build(name):
        if name.startswith("Cases."):
            return resolve_model(HERE.parents[1] / "benchmarks" / "Cases.mo", model_name=name).path
        return resolve_model(HERE / "Models.mo", model_name=name, libraries=[HERE / "Modelica"]).path

    return build
