import ipaddress
import socket

import numpy as np
import psutil
import pytest
from plotly.offline import get_plotlyjs
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from cosim.report.page import write_report
from cosim.results.reading import Results

TRACES = "plots => plots.map(plot => plot.data)"


@pytest.fixture(scope="module")
def page(study, visit):
    return visit(study.report)


def traces(page, section):
    """For each figure under a heading, what Plotly was given."""
    page.wait_for_figures()
    return page.call(TRACES, page.all(".plot", section))


def lines(figure):
    return {trace["name"]: trace for trace in figure if "name" in trace and "fill" not in trace}


def test_every_figure_is_drawn(page, study):
    counts = {"Trade-off": 1, "Sweep": 7, "Test episodes": 4, "Learning": 4, "Fidelity": 1, "=Costs <i>": 1}
    assert {section: len(traces(page, section)) for section in counts} == counts
    assert len(page.all(".plot:has(.trace path)")) == sum(counts.values())
    assert "19 Jun – 24 Jun" in page.all("header")[0].text
    assert all(digest in page.all("footer")[0].text for digest in study.record()["fmus"].values())
    assert "KeyError: 'absent'" in page.all(".warning")[0].text
    assert "effort" in page.texts(".ytitle", "Learning")
    assert set(page.texts(".annotation-text")) == {"second"}


def test_a_controller_has_one_colour_everywhere(page):
    colours = {"rule": set(), "pi": set(), "learner": set()}
    for figure in page.call(TRACES, page.all(".plot")):
        for name, trace in lines(figure).items():
            colours.get(name.partition(",")[0], set()).add((trace.get("marker") or trace["line"])["color"])
    assert [len(found) for found in colours.values()] == [1, 1, 1] and len(set.union(*colours.values())) == 3


def test_users_text_stays_text(page):
    assert page.all("h1")[0].text == "Cooling </script><b>in</b> June & {{ July }}"
    assert not page.all("img, u, main a")
    labels = page.texts(".plot text")
    assert {"Actuator travel (<a href='x'>50%_$</a>)", "<a href='x'>cost</a>"} <= set(labels)


def test_time_charts_show_what_the_reader_picks(page, study):
    (section,) = page.all("#episodes")
    for label, choice in {"Case": "low, kp = -0.05", "Episode": "2: 22 Jun", "Arrays": "element 3"}.items():
        menu = section.find_element(By.XPATH, f".//label[starts-with(., '{label}')]/select")
        Select(menu).select_by_visible_text(choice)
    section.find_element(By.XPATH, ".//button[.='rule']").click()
    temperature, airflow, price, _ = traces(page, "Test episodes")
    stored = Results(study).trajectory("pi_low_seed0_point2", ["zone_temperature[3]", "upper"], [1])[96:]
    assert list(lines(temperature)) == ["pi", "learner"] and list(lines(price)) == ["price"]
    drawn = lines(temperature)["pi"]
    np.testing.assert_allclose([drawn["y"], temperature[1]["y"]], stored.T, rtol=1e-6)
    assert drawn["x"][1].startswith("2001-06-22T00:15")
    assert (drawn["line"]["shape"], lines(airflow)["pi"]["line"]["shape"]) == ("linear", "hv")


def test_time_charts_zoom_together(page):
    plots, span = page.all("#episodes .plot"), ["2001-06-22 06:00", "2001-06-22 09:00"]
    page.call("(plot, span) => Plotly.relayout(plot, {'xaxis.range': span}).then(() => {})", plots[0], span)
    assert page.call("plots => plots.map(plot => plot.layout.xaxis.range)", plots) == [span] * 4


def test_default_charts_of_a_short_episode_fit_a_phone(made_up_run, visit):
    run = made_up_run(changes={"report": {}, "time": {"step": 2, "episode": 60, "test": [[600, 660]]}})
    write_report([run], run.report)
    page = visit(run.report, width=380)
    titles = [title.partition("mean")[0] for title in page.texts("h4")]
    assert titles == ["price", "zone_temperature", "airflow"]
    assert lines(traces(page, "Test episodes")[0])["pi"]["x"] == list(range(0, 61, 2))
    assert page.texts(".xtitle")[0].startswith("Thermal discomfort")
    assert page.call("() => document.documentElement.scrollWidth") == 380


def test_a_year_of_50_zones_stays_small_and_keeps_a_spike(made_up_run, visit):
    run = made_up_run(zones=50, changes={"time": {"step": "15min", "episode": "1y", "test": [["0d", "1y"]]}})
    write_report([run], run.report)
    assert run.report.stat().st_size - len(get_plotlyjs()) < 5e6
    price = lines(traces(visit(run.report), "Test episodes")[2])["pi"]
    assert len(price["y"]) <= 1600 and price["x"][price["y"].index(77)].startswith("2001-07-02T12:15")


def test_the_browser_notices_errors_and_requests_and_keeps_to_loopback(browser, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        (tmp_path / "faulty.html").write_text(
            """<meta http-equiv="Content-Security-Policy" content="img-src 'none'">"""
            f"<img src='{address}blocked'><script>let drawing = fetch('{address}asked').catch(() => {{}});"
            "console.error('logged'); throw 'thrown'</script>"
        )
        browser.open(tmp_path / "faulty.html")
        words = ("blocked", "asked", "logged", "thrown")
        WebDriverWait(browser.driver, 60).until(lambda _: all(word in str(browser.complaints) for word in words))
    browser.complaints.clear()
    sockets = psutil.Process(browser.driver.capabilities["moz:processID"]).net_connections()
    assert all(ipaddress.ip_address(end.ip).is_loopback for one in sockets for end in (one.laddr, one.raddr) if end)


def test_80_jobs_stay_small(made_up_run):
    run = made_up_run(zones=5, changes={"sweep": {"reward.cost_tot": list(range(-40, 0))}})
    write_report([run], run.report)
    assert len(run.finished_jobs()) == 80 and run.report.stat().st_size - len(get_plotlyjs()) < 5e6
