import signal
import sys
from importlib import import_module

import pandas as pd
import psutil
import pytest

from cosim.base.errors import InputError
from cosim.base.kinds import forget_folders
from cosim.results.edits import Watch, noting_files
from cosim.results.folder import claim_folder, fingerprint_of
from cosim.results.jobs import plan
from cosim.runs.checking import check
from cosim.runs.executors import LocalExecutor
from cosim.scenario.loading import load_scenario

COMMAND = ("run", "own/study.toml", "--workers", 1)


def stages(study):
    return [int(line[0]) for line in study.diary() if line[0].isdigit()]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def interrupt(study, how):
    process = study.start(*COMMAND, MISHAP="wait")
    study.wait_until(lambda: 100 in stages(study))
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    _, errors = process.communicate(timeout=60)  # the agent would wait for ten minutes
    study.wait_until(lambda: all(map(is_gone, children)))
    return process.returncode, errors


def test_one_run_comes_through_every_kind_of_interruption_unchanged(study, finished):
    run = study.path / "runs" / "study"

    status, errors = interrupt(study, signal.SIGINT)
    assert status == 130
    assert "The same command resumes" in errors
    assert "Traceback" not in errors
    assert stages(study) == [200, 100]  # and no other job began

    interrupt(study, signal.SIGKILL)
    assert stages(study) == [100]  # the first stage is not repeated

    # With a thread for each lane, the trial for C statics would be the first to meet the full disk.
    output = study.cosim(*COMMAND, MISHAP="full disk", status=2, COSIM_THREADS="1")
    assert "Cannot write" in output
    assert "3 more were not tried" in output
    assert not list(run.glob("jobs/*"))
    assert not list(run.glob("*/*.parquet"))

    output = study.cosim(*COMMAND, MISHAP="death", status=1)
    assert "Killed" in output
    assert "Traceback" not in output
    kept = {file: file.stat().st_mtime_ns for file in run.glob("*/rule_*")}
    assert len(kept) == 6

    for stale in (
        "episodes/.mine_low_seed1.parquet.1.draft",
        "policies/.mine_low_seed1.draft/half",
        "old/mine_low_seed1.parquet",
    ):
        (run / stale).parent.mkdir(parents=True, exist_ok=True)
        (run / stale).write_text("half")
    assert "Resuming" in study.cosim(*COMMAND)
    assert 200 not in stages(study)
    assert study.warnings(run) == finished.warnings(finished.run)  # they arose in the first stage
    assert kept == {file: file.stat().st_mtime_ns for file in kept}
    assert not [*run.rglob("*.draft"), *run.glob("old/*"), *run.glob("checkpoints")]
    assert [path.name for path in run.parent.iterdir()] == ["study"]
    pd.testing.assert_frame_equal(study.results(run), finished.results(finished.run), check_exact=True)


def test_any_change_to_what_the_scenario_names_makes_another_run(study, monkeypatch):
    monkeypatch.chdir(study.path)
    own = study.scenario.parent
    (own / "donor.csv").write_text("1")  # named by plain text, as a file that an agent looks up itself
    scenario = load_scenario(study.scenario, {"description": "donor.csv"})
    jobs = plan(scenario, ["low"])
    (study.path / "multizone").mkdir()  # named like the plant, as a run's folder may be
    forget_folders()
    with LocalExecutor() as executor:
        inputs = check(jobs, [executor])
    assert (inputs.data, inputs.models) == ({own / "offsets.txt", own / "donor.csv"}, set())
    first = fingerprint_of(scenario, jobs, inputs.hashes())
    with claim_folder(None, "study", first) as folder:
        folder.begin(scenario, jobs, {}, first)
    (own / "notes.txt").write_text("of no account")
    assert fingerprint_of(scenario, jobs, inputs.hashes()) == first

    watch = Watch(inputs.files())
    others = [fingerprint_of(load_scenario(scenario, {"reward.tdis_tot": -2}), jobs, inputs.hashes())]
    for name in ("offsets.txt", "donor.csv", "study_agents.py", "study_constants.py"):
        (own / name).write_text((own / name).read_text() + "\n")
        others.append(fingerprint_of(scenario, jobs, inputs.hashes()))
    assert len({first, *others}) == 6
    assert len(list(watch.changes())) == 4
    with claim_folder(None, "study", others[-1]) as another:
        assert another.path != folder.path
    with (
        pytest.raises(InputError, match="other settings, data or code"),
        claim_folder(folder.path, "study", others[-1]),
    ):
        pass


@pytest.mark.parametrize("edited", ["late_import.py", "unnamed.txt"])
def test_a_change_to_what_a_job_opened_by_itself_makes_another_run(tmp_path, monkeypatch, edited):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("late_import.py", "unnamed.txt", "own.log"):
        (tmp_path / name).write_text("1")
    scenario = load_scenario("multizone")
    with claim_folder(None, "study", "same") as folder:
        folder.begin(scenario, plan(scenario, ["low"]), {}, "same")
        with noting_files(folder.journal("job"), [tmp_path], folder.path):
            del sys.modules[import_module("late_import").__name__]
            (tmp_path / "own.log").write_text(
                (tmp_path / "own.log").read_text() + (tmp_path / "unnamed.txt").read_text()
            )
    assert folder.can_resume("same")
    (tmp_path / edited).write_text("2")
    with claim_folder(None, "study", "same") as another:
        assert another.path != folder.path
