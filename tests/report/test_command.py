import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from cosim.base.errors import InputError
from cosim.cli import application


def report(*arguments):
    return CliRunner().invoke(application(), ["report", *map(str, arguments)], catch_exceptions=False)


def test_a_moved_run_is_redrawn_exactly(study, tmp_path):
    moved = shutil.copytree(study.path, tmp_path / "moved", ignore=shutil.ignore_patterns("report*"))
    assert "Broken' failed" in report(moved).stderr
    assert (moved / "report.html").read_bytes() == study.report.read_bytes()


def test_runs_are_compared_where_they_met_the_same_episodes(made_up_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = {"a": {}, "b": {"seeds": 3}, "c": {"time.episode": "1d"}}
    report(*(made_up_run(name, changes=changes[name]).path for name in changes), "--baseline", "b/pi")
    differences = pd.read_csv("comparison-tables/differences.csv").set_index("controller")["paired_over"]
    assert differences.to_dict() == dict.fromkeys(("a/rule", "a/pi", "b/rule"), "3 seeds × 6 episodes")
    assert len(pd.read_csv("comparison-tables/kpis.csv")) == 6


def test_a_redraw_leaves_no_stale_table_and_keeps_the_users_files(made_up_run):
    run = made_up_run()
    report(run.path)
    tables = run.path / "report-tables"
    assert (tables / "differences.tex").exists()
    (tables / "mine.tex").write_text("notes")
    (run.path / "jobs" / "pi_low_seed0.json").unlink()
    report(run.path, "--units", "us")
    assert {file.stem for file in tables.iterdir()} == {"kpis", "further", "mine"}
    assert "kWh/ft²" in (tables / "kpis.csv").read_text(encoding="utf-8")


def test_an_unfinished_run_says_so_and_does_without_its_baseline(made_up_run):
    run = made_up_run(changes={"report.baseline": "rule"})
    (run.path / "jobs" / "rule_low_seed0.json").unlink()
    report(run.path)
    assert "Unfinished jobs, which are left out: 1." in run.report.read_text(encoding="utf-8")


def test_warnings_show_once_with_their_earliest_time_and_older_jobs_have_none(made_up_run):
    run = made_up_run(changes={"seeds": 2})
    times = {"rule_low_seed0": 900, "rule_low_seed1": None, "pi_low_seed0": 60}
    for job in run.finished_jobs():
        del job["warnings"]
        if job["key"] in times:
            job["warnings"] = [{"model": "Coil", "subject": "frost", "text": "it froze", "time": times[job["key"]]}]
        (run.path / "jobs" / f"{job['key']}.json").write_text(json.dumps(job))
    report(run.path)
    page = run.report.read_text(encoding="utf-8")
    assert page.count("it froze") == page.count("Coil, first at t = 60 s: it froze. Met by rule, pi.") == 1


def test_a_report_is_the_same_however_little_it_reads_at_once(study, tmp_path, monkeypatch):
    for module in ("results.reading", "report.episodes", "report.fidelities"):
        monkeypatch.setattr(f"cosim.{module}.VALUES_AT_ONCE", 500)
    report(study.path, "--out", tmp_path / "report.html")
    charts = [
        path.read_text(encoding="utf-8").partition('<section id="episodes">')[2].partition("</section>")[0]
        for path in (study.report, tmp_path / "report.html")
    ]
    assert charts[0] and charts[0] == charts[1]
    gaps = [pd.read_csv(folder / "report-tables" / "fidelity-signals.csv") for folder in (study.path, tmp_path)]
    pd.testing.assert_frame_equal(*gaps)


def test_bad_input_is_refused_and_nothing_is_written(made_up_run, tmp_path):
    run, euros = made_up_run(), made_up_run("euros", changes={"measures.cost_tot.unit": "€"})
    out = ("--out", tmp_path / "page.html")
    euros.table("trajectories", "pi_low_seed0").write_text("cut short")
    refusals = {
        "Did you mean 'rule'": (run.path, "--baseline", "rul", *out),
        "is not a run's folder": (tmp_path, *out),
        "given twice": (run.path, run.path, *out),
        "ends in .html": (run.path, "--out", run.summary),
        "measures 'cost_tot' in '€'": (run.path, euros.path, *out),
        "euros cannot be read": (euros.path, *out),
    }
    for message, arguments in refusals.items():
        with pytest.raises(InputError, match=message):
            report(*arguments)
    assert not list(tmp_path.glob("page*"))
