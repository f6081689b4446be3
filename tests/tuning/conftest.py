from pathlib import Path

import pytest

from agents.tuning.tuner import PidTuner
from cosim.scenario.loading import load_scenario


@pytest.fixture(scope="session")
def lags():
    """A scenario around a user's own model."""
    return Path(__file__).with_name("lags.toml")


@pytest.fixture(scope="session")
def begin(lags):
    def begin(changes=None, **settings):
        scenario = load_scenario(lags, changes)
        return PidTuner(**settings).begin(scenario, scenario.controller("pi"), threads=1)

    return begin


@pytest.fixture
def write_log(tmp_path):
    def write(values, step=3600):
        path = tmp_path / "log.csv"
        path.write_text("time,flow\n" + "".join(f"{row * step},{value}\n" for row, value in enumerate(values)))
        return path

    return write
