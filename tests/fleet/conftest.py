import numpy as np
import pytest

from agents.fleet.model.efforts import effort_of, plans_for
from agents.fleet.model.records import PLAN, REPORT


def true_effort(rows):
    """A law for made-up homes, which is not the one that the strategies start from."""
    return 0.3 + 0.9 * rows["holding_ecu"] * rows["active_time"] * (rows["target"] - rows["outdoor"])


def _made_up_reports(homes, each, seed=0, first_home=0):
    random = np.random.default_rng(seed)
    reports = np.zeros((each, homes), REPORT)
    reports["home"], reports["serial"] = first_home + np.arange(homes), np.arange(each)[:, None] + 1000 * seed
    reports["active_ecu"], reports["holding_ecu"] = random.uniform(0.2, 0.9, homes), random.uniform(0.08, 0.2, homes)
    reports["active_time"], reports["outdoor"] = random.uniform(0.2, 0.3, homes), random.uniform(-5, 12, (each, homes))
    reports["passive_ecu"], reports["probed"] = reports["holding_ecu"] / 4, 1
    reports["indoor"], reports["target"], reports["start"], reports["operation"] = 19, 21, 7, 1
    reports = reports.ravel()
    reports[list(PLAN.names)] = plans_for(true_effort(reports) + random.normal(0, 0.02, len(reports)), reports)
    return reports


@pytest.fixture(scope="session")
def made_up_reports():
    """Makes `each` sustain reports for each of `homes` homes."""
    return _made_up_reports


@pytest.fixture(scope="session")
def error_of():
    """The mean error of advice for made-up homes, in stages."""
    return lambda advice, rows: np.abs(effort_of(advice, rows["operation"]) - true_effort(rows)).mean()
