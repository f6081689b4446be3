import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.pages import table
from scipy import stats

from cosim.report.episodes import Thinning
from cosim.report.intervals import Estimate, mean_of
from cosim.report.latex import latex
from cosim.report.page import write_report
from cosim.report.tables import Cell, Column, Table
from cosim.report.wording import number
from cosim.results.reading import Results

KP = "controllers.pi.components.airflow.kp"


@pytest.mark.parametrize("count", [2, 3, 5, 10, 40])
def test_intervals_hold_the_true_mean_about_95_times_in_100(count):
    samples = np.random.default_rng(count).normal(size=(1000, count))
    assert 0.92 <= np.mean([mean_of(sample).sign == 0 for sample in samples]) <= 0.975


def test_a_large_sample_gives_scipys_percentile_interval():
    sample = np.random.default_rng(0).exponential(size=300)
    reference = stats.bootstrap([sample], np.mean, method="percentile", rng=0).confidence_interval
    assert (mean_of(sample).low, mean_of(sample).high) == pytest.approx(reference, abs=0.01)


@given(st.integers(1, 5000), st.integers(6, 300), st.integers(0, 100), st.integers(1, 50))
def test_thinning_keeps_ends_and_extremes(count, most, seed, stretches):
    values = np.random.default_rng(seed).normal(size=count)
    values[1:][values[1:] > 2] = np.nan
    thinning = Thinning(count, most)
    length = thinning.width * stretches
    kept = np.concatenate([at + thinning.kept(values[at : at + length], at) for at in range(0, count, length)])
    assert kept.tolist() == thinning.kept(values, 0).tolist()
    assert len(kept) <= most and (np.diff(kept) > 0).all()
    assert {0, count - 1, np.nanargmin(values), np.nanargmax(values)} <= set(kept)


@given(st.floats(-1e30, 1e30, allow_subnormal=False))
def test_printed_numbers_keep_three_digits(value):
    assert float(number(value).replace("−", "-").replace(",", "")) == pytest.approx(value, rel=5e-3, abs=0)


def test_means_and_differences_follow_the_summary(study):
    means = pd.read_csv(study.summary).groupby(["controller", "fidelity", KP])["cost_tot"].mean()
    kpis, differences = (table(study, name).set_index(means.index.names) for name in ("kpis", "differences"))
    assert kpis["cost_tot"].to_dict() == pytest.approx(means.to_dict())
    assert len(differences) == 8 and set(differences["paired_over"]) == {"3 episodes", "2 seeds × 3 episodes"}
    for (name, *case), row in differences.iterrows():
        assert row["cost_tot"] == pytest.approx(means[name, *case] - means["pi", *case])
        assert row["cost_tot_low"] < row["cost_tot"] < row["cost_tot_high"]


def test_one_seed_pairs_test_episodes_and_gives_a_peak_no_interval(made_up_run):
    run = made_up_run()
    write_report([run], run.report)
    pi, rule = (pd.read_parquet(run.table("episodes", f"{name}_low_seed0")) for name in ("pi", "rule"))
    (row,) = table(run, "differences").to_dict("records")
    expected = stats.ttest_rel(pi["cost_tot"], rule["cost_tot"]).confidence_interval()
    assert row["paired_over"] == "6 episodes"
    assert row["cost_tot"] == pytest.approx((pi - rule)["cost_tot"].sum())
    assert row["cost_tot_high"] - row["cost_tot_low"] == pytest.approx(6 * (expected.high - expected.low), rel=0.1)
    assert row["pele_tot"] == pytest.approx(pi["pele_tot"].max() - rule["pele_tot"].max())
    assert "pele_tot_low" not in row


def test_fidelity_gaps_follow_the_trajectories(study):
    results, zones = Results(study), [f"zone_temperature[{zone}]" for zone in range(1, 6)]
    low, high = (results.table("trajectories", [f"rule_{level}_seed0_point1"]) for level in ("low", "high"))
    gaps = (low[zones] - high[zones])[low.groupby("episode").cumcount() >= 96].to_numpy()
    row = table(study, "fidelity-signals").set_index(["signal", "controller"]).loc["zone_temperature", "rule"]
    assert (row["rms"], row["largest"]) == pytest.approx((np.sqrt(np.mean(gaps**2)), np.abs(gaps).max()))
    assert row["mean"] == pytest.approx(gaps.mean())

    costs = results.summary["cost_tot"]
    first = table(study, "fidelity-kpis").iloc[0]
    assert first["cost_tot"] == pytest.approx(costs["rule_low_seed0_point1"] - costs["rule_high_seed0_point1"])
    speeds = results.summary.groupby("fidelity")["plant_speed"].median()
    assert table(study, "fidelity-speed")["speed_up"].tolist() == pytest.approx([speeds["low"] / speeds["high"], 1])


def test_a_wide_table_is_split_for_latex_and_keeps_every_figure_and_mark():
    verdicts = ["better", "unclear", "untested"] * 4
    cells = [Cell(Estimate(100.0 + n, 50, 150), signed=True, verdict=verdict) for n, verdict in enumerate(verdicts)]
    wide = Table("", [Column("", "Controller"), *[Column("", "Energy cost", "€/m²")] * 12], [[Cell("pi"), *cells]])
    text = latex(wide)
    assert text.count(r"\toprule") == text.count("pi &") == 3 and text.isascii()
    assert all(f"+{100 + n} {mark}" in text for n, mark in enumerate(["{*}", "n.s.", r"\dag{}"] * 4))
    assert r"{*} significant at 95 \%; n.s. not significant; \dag{} not tested." in text


def test_exported_text_stays_text(study):
    assert table(study, "costs-i").iloc[0].index[1] == "'=cost"
    assert table(study, "costs-i")["remark"][0].startswith("'@SUM")
    text = (study.path / "report-tables" / "costs-i.tex").read_text(encoding="utf-8")
    assert r"@SUM(1) \textbackslash{}input\{x\} 5\% \textless{}b\textgreater{} \\" in text
    text = (study.path / "report-tables" / "kpis.tex").read_text(encoding="utf-8")
    assert r"50\%\_\$" in text and text.isascii()
