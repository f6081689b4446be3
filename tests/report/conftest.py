from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report.browser import firefox

import cosim
from cosim.results.folder import RunFolder
from cosim.results.jobs import plan
from cosim.scenario.loading import load_scenario


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A real run: three controllers, two seeds, two fidelities and two points of a sweep."""
    scenario = Path(__file__).parent / "study" / "study.toml"
    return cosim.run(scenario, fidelity="low,high", out=tmp_path_factory.mktemp("runs") / "study", quiet=True)


@pytest.fixture
def made_up_run(tmp_path):
    """Writes the folder of a run of `multizone` with random results, at sizes that would take long to simulate."""

    def make(name="run", zones=2, changes=None, fidelities=("low",)):
        scenario = load_scenario("multizone", changes)
        folder, jobs, random = RunFolder(tmp_path / name), plan(scenario, fidelities), np.random.default_rng(0)
        folder.begin(scenario, jobs, {}, "")
        arrays = [f"{array}[{zone + 1}]" for array in ("zone_temperature", "airflow") for zone in range(zones)]
        columns = [*arrays, "lower", "upper", "price", "outdoor_temperature"]
        for job in jobs:
            episodes, rows = len(job.scenario.time.test_starts()), job.scenario.time.steps + 1
            trajectory = pd.DataFrame(random.random((episodes * rows, len(columns)), "f4"), columns=columns)
            trajectory[arrays[zones:]] *= 0.1  # or every loop would seem to hunt
            trajectory["episode"] = np.repeat(np.arange(episodes), rows)
            trajectory.loc[rows // 2 + 1, "price"] = 77
            trajectory.attrs = {"units": {}, "held": ["price"], "outputs": arrays[:zones], "actions": arrays[zones:]}
            totals = pd.DataFrame(random.random((episodes, 7)), columns=[*scenario.measures, "reward"])
            for table, frame in {"trajectories": trajectory, "episodes": totals}.items():
                folder.table(table, job.key).parent.mkdir(exist_ok=True)
                frame.to_parquet(folder.table(table, job.key), use_dictionary=False)
            figures = dict(totals.sum()) | {"pele_tot": totals["pele_tot"].max()}
            folder.finish_job(
                job, figures, {name: part.settings.get("unit", "") for name, part in scenario.measures.items()}
            )
        return folder

    return make


@pytest.fixture(scope="module")
def browser():
    """At the end, no page may have logged an error or made a request."""
    with firefox() as browser:
        yield browser
        assert not browser.complaints


@pytest.fixture(scope="module")
def visit(browser):
    def open_page(path, width=1280):
        page = browser.open(path, width)
        assert not browser.complaints
        return page

    return open_page
