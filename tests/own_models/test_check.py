"""Each check fails for the FMU that was written to fail it, and for no other."""

import pytest
from own_models.fmus import only

from cosim.diagnostics.checks import CHECKS
from cosim.diagnostics.survey import survey

PLAIN = only("heat", "T", "outdoor_temperature")


@pytest.mark.parametrize(
    ("habits", "changes", "failing"),
    [
        ("once noreset", {}, []),
        ("fixed", PLAIN, []),
        ("sticky", PLAIN, ["Reset equals a fresh instance", "Lanes are independent"]),
        ("shared", only("heat", "kelvin") | {"kelvin": {"causality": "output"}}, None),
        ("", PLAIN | {"idle": {"causality": "input", "start": 0}}, ["Each action moves some output"]),
        ("", only("T"), ["Each action moves some output"]),
        ("euler", PLAIN, ["Results hold when the step is halved"]),
        ("leak", PLAIN, ["Memory is flat"]),
    ],
)
def test_each_fault_is_found(room, habits, changes, failing):
    surveyed = survey(str(room(habits, changes=changes)), {}, {}, 900)
    failed = [name for name, check in CHECKS.items() if not check(surveyed)[0]]
    assert "Lanes are independent" in failed if failing is None else failed == failing


def test_the_verdict_and_the_exit_status(room, command):
    result = command("check", room("euler", 3, changes=PLAIN), "--step", "15min")
    assert result.exit_code == 1
    assert [line.split()[0] for line in result.output.splitlines()[:7]] == ["ok"] * 4 + ["FAILED", "ok", "ok"]
    assert result.output.endswith("Room.fmu is not fit to train on.\n")
