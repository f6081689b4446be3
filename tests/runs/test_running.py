import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import cosim
from cosim.base.errors import InputError
from cosim.results.folder import claim_folder
from cosim.results.inputs import Inputs
from cosim.results.jobs import plan
from cosim.runs.checking import check
from cosim.runs.runner import _local_rounds
from cosim.scenario.loading import load_scenario

KEYS = [f"{name}_low_seed{seed}" for name in ("rule", "mine") for seed in (0, 1)]


def test_the_folder_holds_every_result_and_nothing_else(finished):
    assert {path.name for path in finished.run.glob("[!.]*")} == {
        *("run.json", "scenario.toml", "summary.csv", "report.html", "report-tables", "tensorboard"),
        *("jobs", "trajectories", "episodes", "learning", "policies"),
    }
    assert not list(finished.run.rglob("*.draft"))
    record = json.loads((finished.run / "run.json").read_text())
    assert (record["jobs"], record["finished"], len(record["fmus"])) == (KEYS, True, 1)
    assert sorted(path.name for path in (finished.run / "policies").iterdir()) == KEYS[2:]
    assert f"Report: {finished.run / 'report.html'}" in finished.output


def test_the_summary_adds_up_the_episodes(finished):
    summary = pd.read_csv(finished.run / "summary.csv").set_axis(KEYS)
    assert list(summary)[:5] == ["controller", "fidelity", "seed", "cost_tot", "tdis_tot"]
    assert {"reward", "time_rat", "train_seconds", "online_cost", "first_airflow"} < set(summary)
    assert list(summary.train_steps.fillna(0)) == [0, 0, 300, 300]
    for key, row in summary.iterrows():
        episodes = pd.read_parquet(finished.run / "episodes" / f"{key}.parquet")
        assert row.cost_tot == pytest.approx(episodes.cost_tot.sum())
        assert row.reward == pytest.approx(-100 * row.cost_tot - row.tdis_tot)
    assert list(summary.threads.dropna()) == [1, 1]  # two jobs on two cores


def test_a_warning_is_printed_once_and_kept_with_each_job_that_met_it(finished):
    (line,) = [line for line in finished.output.splitlines() if "froze" in line or "arning" in line]
    assert line == "Warning: Coil, first at t = 900 s: <b>it froze</b>."
    assert finished.warnings(finished.run) == dict(zip(KEYS, [[], [], [("frost", 60)], [("frost", 60)]], strict=True))
    header = (finished.run / "report.html").read_text(encoding="utf-8").partition("</header>")[0]
    assert header.count("Coil, first at t = 60 s: &lt;b&gt;it froze&lt;/b&gt;. Met by mine.") == 1


def test_a_scenario_whose_copy_would_be_too_large_is_refused_at_once(tmp_path):
    for name, base in {"a": "multizone", "b": "a.toml"}.items():
        (tmp_path / f"{name}.toml").write_text(f"extends = '{base}'\nvariables.{name} = '{'x' * 9_000_000}'")
    with pytest.raises(InputError, match="copy of it would pass 16 MB"):
        cosim.run(tmp_path / "b.toml", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_controllers_meet_the_same_disturbances_and_seeds_differ(finished):
    rule, rule_again, mine, mine_again = (
        pd.read_parquet(finished.run / "trajectories" / f"{key}.parquet")[["time", "outdoor_temperature", "draught"]]
        for key in KEYS
    )
    assert rule.equals(mine)
    assert rule_again.equals(mine_again)
    assert not rule.draught.equals(rule_again.draught)


def test_the_stored_scenario_gives_the_same_results_from_anywhere(finished, study):
    shutil.rmtree(study.path / "own")
    study.cosim("run", finished.run / "scenario.toml", "--out", "again", "--workers", 1)
    pd.testing.assert_frame_equal(study.results("again"), finished.results(finished.run), check_exact=True)


def test_tensorboard_reads_the_learning_curve_and_the_figures(finished):
    log = EventAccumulator(str(finished.run / "tensorboard" / KEYS[2]), {"tensors": 0}).Reload()
    curve = pd.read_parquet(finished.run / "learning" / f"{KEYS[2]}.parquet")
    assert [event.step for event in log.Tensors("train/reward")] == list(curve.steps)
    assert [make_ndarray(event.tensor_proto) for event in log.Tensors("train/reward")] == pytest.approx(curve.reward)
    (cost,) = log.Tensors("test/cost_tot")
    assert make_ndarray(cost.tensor_proto) == pytest.approx(finished.results(finished.run).cost_tot[2])


def test_a_finished_run_or_a_users_folder_is_never_taken(finished, monkeypatch):
    monkeypatch.chdir(finished.path)
    fingerprint = json.loads((finished.run / "run.json").read_text())["fingerprint"]
    for out in (finished.run, finished.scenario.parent, finished.scenario):
        with pytest.raises(InputError, match="Choose another --out"), claim_folder(out, "study", fingerprint):
            pass
    with claim_folder(None, "study", fingerprint) as folder:
        assert folder.path.name == "study-2"
        with pytest.raises(InputError, match="Another command"), claim_folder(folder.path, "study", fingerprint):
            pass


def test_a_sweep_runs_every_combination(study):
    sweep = (
        '{"controllers.rule.components.airflow.band" = [1, 3], "components.price.shoulder" = [0.2, 0.4], seed = [7]}'
    )
    changes = [f"--set={change}" for change in (f"sweep={sweep}", "controllers.mine=false", "seeds=1")]
    study.cosim("run", study.scenario, *changes, "--out", "run", "--workers", 1)
    summary = study.results("run").set_index(["controllers.rule.components.airflow.band", "components.price.shoulder"])
    assert list(summary.seed) == [7] * 4
    assert summary.ener_tot[1, 0.2] == summary.ener_tot[1, 0.4] != summary.ener_tot[3, 0.4]
    assert summary.cost_tot[1, 0.2] < summary.cost_tot[1, 0.4]


@given(st.lists(st.integers(0, 4), min_size=1, max_size=3), st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_each_seed_and_point_is_one_job(seeds, bands):
    key = "controllers.rule.components.airflow.band"
    scenario = load_scenario("multizone", {"sweep": {"seed": seeds, key: bands}, "seeds": 2, "controllers.pi": False})
    jobs = plan(scenario, ["low", "low"])
    wanted = {(seed + more, band) for seed in seeds for more in (0, 1) for band in bands}
    assert sorted((job.seed, job.point[key]) for job in jobs) == sorted(wanted)
    assert len({job.key for job in jobs}) == len(jobs)


@pytest.mark.parametrize(("names", "fidelities"), [(["a", "A"], ["low"]), (["a", "a_very"], ["low", "very_low"])])
def test_names_that_would_share_files_are_refused(names, fidelities):
    with pytest.raises(InputError, match="would share the files"):
        plan(load_scenario("multizone", {"controllers": {name: {} for name in names}}), fidelities)


def test_a_sweep_over_an_agents_setting_checks_each_system_once(study):
    class Counter(list):
        def is_ready(self):
            return True

        def check(self, name, job):
            self.append((name, job.name))
            return Inputs()

    scenario = load_scenario(study.scenario, {"sweep": {"controllers.mine.agent.gain": [1, 2, 3]}})
    check(plan(scenario, ["low"]), [executor := Counter()])
    settings, systems = ["rule", "mine", "mine", "mine"], ["rule", "mine"]
    assert executor == [("check_settings", name) for name in settings] + [("check_systems", name) for name in systems]


@given(st.integers(1, 16), st.integers(1, 6))
def test_jobs_never_have_more_threads_than_there_are_cores(cores, seeds):
    jobs = plan(load_scenario(Path(__file__).parent / "study" / "study.toml", {"seeds": seeds}), ["low"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSIM_THREADS", str(cores))
        rounds = _local_rounds(jobs, [None] * min(cores, len(jobs)))
    assert sorted(job.key for chosen, _, _ in rounds for job in chosen) == sorted(job.key for job in jobs)
    assert all(len(executors) * threads <= cores for _, executors, threads in rounds)
    assert seeds > 1 or rounds[-1][2] == cores  # a lone learner has them all


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set=controllers.mine.agent.gian=2", "Did you mean 'gain'?"),
        ("--set=time.epsiode=1d", "Did you mean 'episode'?"),
        ("--cluster=local", "Give HOST:PORT"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_nothing(study, option, message):
    (line,) = study.cosim("run", study.scenario, option, "--workers", 1, status=2).splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert not (study.path / "runs").exists()


@pytest.mark.parametrize(
    ("extra", "options"), [("cluster", {"cluster": "127.0.0.1:1"}), ("tensorboard", {"tensorboard": True})]
)
def test_a_missing_extra_is_named(extra, options, monkeypatch, tmp_path):

    for module in ("ray", "tensorboard.summary"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"building-cosim\[{extra}\]"):
        cosim.run("multizone", out=tmp_path, **options)


def test_an_agents_exception_is_shown_once_and_not_tried_for_every_seed(study):
    broken = '--set=controllers.mine={agent = "study_agents:Broken"}'
    output = study.cosim("run", study.scenario, broken, "--seeds", 5, "--workers", 1, status=1)
    assert output.count("Traceback") == output.count("KeyError: 'no such key'") == output.count('  File "') == 1
    assert "study_agents.py" in output
    assert "2 more were not tried" in output
    assert study.diary() == [["acted"]] * 3
    assert list(study.results("runs/study").controller) == ["rule"] * 5
