from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public validation data, which the project may not redistribute."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public validation data is not in ../shared/data")
    return SHARED / "data"
