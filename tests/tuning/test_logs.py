import numpy as np
import pandas as pd
import pytest

from agents.tuning.clusters import cluster
from agents.tuning.profiles import POINTS, read_days
from cosim.base.errors import InputError

HOURS = np.arange(24)
MORNING, EVENING, FLAT = 1.0 * (HOURS < 8), 1.0 * (HOURS > 16), 0.5 + 0.01 * (HOURS > 12)


def days_like(shapes):
    return np.array(shapes) + np.random.default_rng(0).normal(0, 0.02, (len(shapes), 24))


def test_a_log_splits_at_midnight_and_loses_part_days_and_still_ones(tmp_path):
    stamps = pd.date_range("2024-02-26 15:00", "2024-03-04 09:00", freq="h", name="time")
    pd.DataFrame({"flow": stamps.hour * (stamps.day != 29)}, stamps).to_csv(tmp_path / "log.csv")
    days = read_days(tmp_path / "log.csv")
    assert days.labels == ["2024-02-27", "2024-02-28", "2024-03-01", "2024-03-02", "2024-03-03"]
    assert (days.values == 24 * np.arange(POINTS) // POINTS).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [([3] * 240, "constant, at 3"), (range(72), "too short: it has 3 whole days"), ([1] + [2] * 239, "moves on 1")],
)
def test_a_useless_log_is_refused_with_the_reason(write_log, values, message):
    with pytest.raises(InputError, match=message):
        read_days(write_log(values))


def test_the_silhouette_finds_the_kinds_of_day_and_a_lone_day_only_trains():
    found = cluster(days_like([MORNING] * 6 + [EVENING] * 6 + [FLAT] * 6 + [2 - FLAT]), seed=0)
    assert [len(set(group)) for group in np.split(found.labels, [6, 12, 18])] == [1] * 4
    assert len(set(found.labels)) == 4
    assert [len(days) for days in found.roles.values()] == [4, 3, 3]
    assert 18 in found.roles["train"]
    assert len({day for days in found.roles.values() for day in days}) == 10


def test_identical_days_make_one_cluster():
    assert cluster(np.array([MORNING] * 4), seed=0).roles == {"train": [0], "test": [1], "distant": [3]}


def test_a_log_within_reach_is_followed_as_it_is(begin, write_log):
    log = write_log((0.8 + 0.2 * days_like([MORNING, EVENING] * 3)).ravel())
    _, stage = begin(log=log, trials=40).run(["clustered"])
    assert stage.tables["profiles"].setpoint.between(0.75, 1.05).all()
    before, found = stage.costs["test days"]
    assert found < before
    assert stage.gains.kp == stage.tables["search"].nsmallest(1, "cost").kp.item()


def test_gains_that_fail_on_the_test_days_are_not_kept(begin, write_log):
    # Gains that suit the typical days, which are ramps, do worse on the rare days of steps.
    ramp, steps = 0.6 + 0.02 * np.minimum(HOURS, 24 - HOURS), 0.7 + 0.1 * (HOURS % 2)
    log = write_log(np.ravel([ramp, ramp, steps, ramp + 0.8, ramp + 0.8, steps + 0.8]))
    textbook, stage = begin(log=log, trials=40).run(["clustered"])
    assert stage.costs["train days"][1] < stage.costs["train days"][0]
    assert stage.gains == textbook.gains
    assert "did worse on the distant days" in stage.note


@pytest.mark.parametrize(
    ("file", "column", "count"),
    [("trendreview_DD03.csv", "AirflowSetpoint", 14), ("lbnl_b33_Clg_Coil_Valve.mos", None, 5)],
)
def test_real_logs_tune(begin, shared_data, file, column, count):
    _, stage = begin(log=shared_data / file, column=column, trials=20).run(["clustered"])
    assert len(stage.tables["days"]) == count
    assert "is mapped to 0.4 to 1.8" in stage.note
    assert stage.costs["train days"][1] < stage.costs["train days"][0]
