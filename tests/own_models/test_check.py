"""Each check fails for the FMU that was written to fail it, and for no other."""

import itertools
import re
import time
import tomllib

import pytest
from own_models.fmus import only

from cosim.base.durations import parse_duration
from cosim.diagnostics.checks import CHECKS
from cosim.diagnostics.identification import identify
from cosim.diagnostics.starter import Starter

PLAIN = only("heat", "T", "outdoor_temperature")


@pytest.mark.parametrize(
    ("habits", "changes", "failing"),
    [
        ("once noreset", {}, []),
        ("fixed", PLAIN, []),
        ("diary", PLAIN, ["Reset equals a fresh instance", "Lanes are independent"]),
        ("gossip", PLAIN, None),
        ("", PLAIN | {"idle": {"causality": "input", "start": 0}}, ["Each action moves some output"]),
        ("", only("T"), ["Each action moves some output"]),
        ("euler", PLAIN, ["Results hold when the step is halved"]),
        ("leak", PLAIN, ["Memory is flat"]),
        ("unclosed", PLAIN, ["Files are closed"]),
    ],
)
def test_each_fault_is_found(room, habits, changes, failing):
    identified = identify(str(room(habits, changes=changes)), {}, {}, 900)
    failed = [name for name, check in CHECKS.items() if not check(identified)[0]]
    assert "Lanes are independent" in failed if failing is None else failed == failing


@pytest.mark.parametrize(
    ("habits", "name", "option"),
    [
        ("pulse", "Results hold with shorter solver steps", "max-step"),
        ("trace", "Results hold with a tighter tolerance", "tolerance"),
    ],
)
def test_a_wrong_result_is_found_and_its_cure_works(room, habits, name, option):
    fmu = room(habits, interface="me", changes=PLAIN)
    passed, seen = CHECKS[name](identify(str(fmu), {}, {}, 900))
    assert not passed
    cure = re.search(rf"--{option} (\S+)", seen)[1]
    solving = {"max_step": parse_duration(cure)} if option == "max-step" else {"tolerance": float(cure)}
    assert CHECKS[name](identify(str(fmu), {}, solving, 900))[0]


def test_the_speed_comes_with_the_solvers_counts(room):
    _, seen = CHECKS["Speed"](identify(str(room(interface="me", changes=PLAIN)), {}, {}, 500))
    assert re.search(r"A step takes [\d.]+ solver steps, [\d.]+ evaluations, 0 Jacobians and [\d.]+ events", seen)


def test_no_answer_rests_on_a_clock(room, monkeypatch):
    """The model is large enough for every budget to matter."""
    fmu = str(room("bulky", interface="me", changes=PLAIN))

    def answers():
        identified = identify(fmu, {}, {})
        found = [check(identified) for name, check in CHECKS.items() if name != "Speed"]
        assert all(passed for passed, _ in found)
        return found, Starter(identified, {"model": fmu}).text()

    quiet, hours = answers(), itertools.count(step=3600)
    learner = tomllib.loads(quiet[1])["controllers"]["ppo"]
    assert learner["agent"]["n_steps"] < learner["stages"][0]["steps"] < 100_000
    for clock in ("perf_counter", "process_time", "monotonic"):
        monkeypatch.setattr(time, clock, lambda: next(hours))
    busy = answers()
    monkeypatch.undo()
    assert busy == quiet


def test_an_action_that_is_too_costly_to_try_is_not_called_idle(room, monkeypatch):
    monkeypatch.setattr("cosim.diagnostics.checks.MAX_ACTIONS_WORK", 0.5)
    fmu = room("bulky", changes=PLAIN | {"idle": {"causality": "input", "start": 0}})
    passed, seen = CHECKS["Each action moves some output"](identify(str(fmu), {}, {}, 900))
    assert passed
    assert "too costly to tell for" in seen


def test_the_verdict_the_progress_and_the_exit_status(room, command):
    result = command("check", room("euler", 3, changes=PLAIN), "--step", "15min")
    assert result.exit_code == 1
    assert [line.split()[0] for line in result.stdout.splitlines()[:10]] == ["ok"] * 4 + ["FAILED"] + ["ok"] * 5
    assert result.stdout.endswith("Room.fmu is not fit to train on.\n")
    assert "Check 10 of 10" in result.stderr
