from copy import copy

import numpy as np
import pandas as pd
import pytest
from report.pages import table

from cosim.report.comparison import Comparison
from cosim.report.intervals import crossed_mean, mean_of
from cosim.report.kpis import difference_table
from cosim.report.page import write_report
from cosim.report.pairing import Pairing


def test_two_equal_noisy_controllers_are_called_different_about_5_times_in_100(made_up_run):
    """200 trials for each kind of luck: in single results, in whole seeds, and in whole episodes."""
    comparison, random = Comparison([made_up_run(changes={"seeds": 5})]), np.random.default_rng(0)
    comparison.kpis = ["cost_tot"]
    (episodes,) = {len(group.starts) for group in comparison.groups}
    weather = random.uniform(50, 100, episodes)

    def drawn(template, seeds, by_seed, by_episode):
        costs = weather + random.normal(size=(seeds, episodes))
        costs += random.normal(0, by_seed, (seeds, 1)) + random.normal(0, by_episode, episodes)
        group = copy(template)
        group.episodes = pd.DataFrame({"cost_tot": costs.ravel()})
        group.jobs = [group.jobs[seed] | {"figures": {"cost_tot": cost}} for seed, cost in enumerate(costs.sum(1))]
        return group

    shares = []
    for luck in (1, 0, 1), (3, 0, 0), (3, 1, 1), (5, 3, 0), (5, 0, 3):
        trials = [Pairing(*(drawn(group, *luck) for group in comparison.groups)) for _ in range(200)]
        verdicts = [row[1].verdict for row in difference_table("", comparison, trials).rows]
        assert set(verdicts) == {"better", "worse", "unclear"}
        shares.append(1 - verdicts.count("unclear") / 200)
    # One share of 200 has a standard error of 1.5 points.
    assert np.mean(shares) == pytest.approx(0.05, abs=0.02) and max(shares) < 0.11


def test_a_true_difference_is_found():
    tables = np.random.default_rng(0).normal(1.5, 1, (200, 3, 6))
    assert np.mean([crossed_mean(values).sign for values in tables]) > 0.8


def test_identical_results_are_no_evidence():
    episodes = np.array([1.0, -2.0, 4.0, 0.5])
    assert crossed_mean(np.tile(episodes, (10, 1))) == mean_of(episodes)
    assert not crossed_mean(np.full((3, 4), 0.1)).is_tested
    assert not mean_of(np.array([0.3, 0.1 + 0.2])).is_tested


def test_a_rule_gains_nothing_from_a_second_seed_and_its_peak_is_not_tested(study):
    rows = table(study, "differences").query("controller == 'rule'")
    assert set(rows["paired_over"]) == {"3 episodes"} and (rows["cost_tot_low"] < rows["cost_tot_high"]).all()
    assert set(rows["pele_tot_verdict"]) == {"untested"} and rows["pele_tot_low"].isna().all()
    assert "unclear" in set(rows["cost_tot_verdict"])


@pytest.mark.parametrize(
    ("timing", "paired_over"), [({}, "6 episodes"), ({"time.test": [["06-19", "06-22"]]}, "3 episodes")]
)
def test_repeats_count_as_one_episode_unless_there_is_no_other(made_up_run, timing, paired_over):
    run = made_up_run(changes={"time.repeats": 3} | timing)
    write_report([run], run.report)
    (row,) = table(run, "differences").to_dict("records")
    pi, rule = (pd.read_parquet(run.table("episodes", f"{name}_low_seed0"))["cost_tot"] for name in ("pi", "rule"))
    assert row["paired_over"] == paired_over and row["cost_tot"] == pytest.approx((pi - rule).sum())


def test_rewards_with_other_weights_are_not_compared(made_up_run):
    first, other = made_up_run("a"), made_up_run("b", changes={"reward.cost_tot": -50})
    write_report([first, other], first.report)
    rows = table(first, "differences").set_index("controller")
    assert rows["reward"].notna().to_dict() == {"a/pi": True, "b/rule": False, "b/pi": False}
    assert rows["cost_tot"].notna().all() and rows["reward_verdict"].count() == 1
    assert "Not ranked, for other weights or no reward: b/rule, b/pi." in first.report.read_text(encoding="utf-8")
