import base64
import ipaddress
import socket
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import psutil
import pytest
from plotly.offline import get_plotlyjs
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from cosim.report.page import write_report
from cosim.results.reading import Results

TRACES = "plots => plots.map(plot => plot.data)"
A4_WITHIN_MARGINS = 703  # pixels
OVERLAPS = """() => [...document.querySelectorAll(".plot")].flatMap((plot) => {
    const a = plot.getBoundingClientRect();
    return [...document.querySelectorAll("main button, main select, .chips, .legend, .modebar-btn")].filter((other) => {
        const b = other.getBoundingClientRect();
        return b.width && Math.min(a.right, b.right) > Math.max(a.left, b.left) + 1
            && Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top) + 1;
    }).map((other) => other.textContent);
})"""
# A listener that comes after the page's own sees the charts as they go to the printer.
NOTE_WIDTHS = """() => void document.head.appendChild(document.createElement("script")).append(`
    addEventListener("beforeprint", () => document.body.dataset.widths =
        [...document.querySelectorAll(".plot")].map((plot) => plot.querySelector("svg").getAttribute("width")))`)"""
APPLY_PRINT_STYLE = """() => [...document.styleSheets[0].cssRules]
    .filter((rule) => rule.media?.mediaText === "print").forEach((rule) => rule.media.mediaText = "all")"""
HEADINGS = "() => [...document.querySelectorAll('th')].filter((one) => one.offsetWidth).map((one) => one.textContent)"
CUT_OFF = """() => [...document.querySelectorAll("table, p, dd")]
    .filter((one) => one.getBoundingClientRect().right > innerWidth + 0.5).map((one) => one.textContent)"""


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
    counts = {"Trade-off": 1, "Sweep": 7, "Test episodes": 5, "Learning": 4, "Fidelity": 1, "=Costs <i>": 1}
    assert {section: len(traces(page, section)) for section in counts} == counts
    assert len(page.all(".plot:has(.trace path)")) == sum(counts.values())
    assert "19 Jun – 24 Jun" in page.all("header")[0].text
    assert all(digest in page.all("footer")[0].text for digest in study.record()["fmus"].values())
    assert "KeyError: 'absent'" in page.all("main .warning")[0].text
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


def test_a_chart_downloads_as_svg_with_title_legend_and_unit(page, browser):
    svg = ElementTree.fromstring(browser.download(page.button("SVG", "Test episodes")))
    texts = ["".join(text.itertext()) for text in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert {"°C", "pi, high", "rule, high"} <= set(texts)
    assert any(text.startswith("Zone temperatures · 20 Jun") for text in texts)


def test_users_text_stays_text_in_an_svg(page, browser):
    svg = ElementTree.fromstring(browser.download(page.button("SVG", "=Costs <i>")))
    assert {"=Costs <i>", "<a href='x'>cost</a>"} <= set(svg.itertext())
    assert not svg.findall(".//{*}a")


@pytest.mark.parametrize(("label", "file"), [("CSV", "fidelity-speed.csv"), ("LaTeX", "fidelity-speed.tex")])
def test_a_table_downloads_as_it_is_in_the_folder(page, browser, study, label, file):
    stored = (study.path / "report-tables" / file).read_text(encoding="utf-8")
    assert browser.download(page.button(label, "Fidelity")) == stored


def test_it_prints_whole_on_a4(page):
    page.call(NOTE_WIDTHS)
    options = PrintOptions()
    options.page_width, options.page_height, options.shrink_to_fit = 21.0, 29.7, False
    pdf = base64.b64decode(page.driver.print_page(options))
    assert pdf.startswith(b"%PDF")
    widths = set(map(float, page.call("() => document.body.dataset.widths").split(",")))
    assert len(widths) == 2 and 0.9 * A4_WITHIN_MARGINS < max(widths) <= A4_WITHIN_MARGINS
    page.wait_for_figures()
    assert page.all("#episodes svg")[0].size["width"] > 1000


def test_on_paper_no_column_is_cut_off_and_on_a_phone_nothing_covers_a_chart_or_takes_a_swipe(study, visit):
    page = visit(study.report, width=380)
    assert page.call(OVERLAPS) == [] and page.call("() => document.documentElement.scrollWidth") == 380

    plot = page.all("#episodes .plot")[0]
    page.call("(plot) => plot.scrollIntoView({block: 'center'})", plot)
    before = page.call("(plot) => plot.layout.xaxis.range", plot)
    page.call(
        """() => ["touchstart", "touchmove"].forEach((type) => addEventListener(type, (event) =>
            setTimeout(() => document.body.dataset[type] = event.defaultPrevented), true))"""
    )
    finger = ActionBuilder(page.driver, mouse=PointerInput("touch", "finger"), duration=50)
    finger.pointer_action.move_to(plot).pointer_down().move_by(40, -60).move_by(40, -30).pause(0.1).pointer_up()
    finger.perform()
    page.wait_for_figures()
    assert page.call("() => ({...document.body.dataset})") == {"touchstart": "false", "touchmove": "false"}
    assert page.call("(plot) => plot.layout.xaxis.range", plot) == before

    on_screen = set(page.call(HEADINGS))
    page.driver.browsing_context.set_viewport(page.tab, viewport={"width": A4_WITHIN_MARGINS, "height": 900})
    page.call(APPLY_PRINT_STYLE)
    assert page.call(CUT_OFF) == [] and set(page.call(HEADINGS)) == on_screen and page.all(".on-paper")


def choose(page, **choices):
    for label, choice in choices.items():
        menu = page.driver.find_element(By.XPATH, f"//*[@id='episodes']//label[starts-with(., '{label}')]/select")
        Select(menu).select_by_visible_text(choice)


def show_only(page, *labels):
    for chip in page.all("#episodes .chips button"):
        if (chip.get_attribute("aria-pressed") == "true") != (chip.text in labels):
            chip.click()


def ranges(page):
    page.wait_for_figures()
    found = page.call("plots => plots.map(plot => plot.layout.xaxis.range)", page.all("#episodes .plot"))
    return {tuple(np.array(ends, dtype="datetime64[m]").astype(str)) for ends in found}


def test_time_charts_show_what_the_reader_picks_and_overlay_fidelities(page, study):
    choose(page, Case="kp = -0.05", Episode="22 Jun", Zone="zone 3")
    show_only(page, "pi, high", "pi, low")
    temperature, excess, airflow, price, _ = traces(page, "Test episodes")
    stored = Results(study).trajectory("pi_low_seed0_point2", ["zone_temperature[3]", "upper", "lower"], [1])[96:]
    assert list(lines(temperature)) == ["pi, high", "pi, low"] and list(lines(price)) == ["price"]
    drawn, (zone, upper, lower) = lines(temperature)["pi, low"], stored.to_numpy().T
    np.testing.assert_allclose([drawn["y"], temperature[1]["y"]], [zone, upper], rtol=1e-6)
    np.testing.assert_allclose(lines(excess)["pi, low"]["y"], abs(zone - zone.clip(lower, upper)), atol=1e-5)
    assert drawn["x"][1].startswith("2001-06-22T00:15")
    assert drawn["line"]["dash"] != lines(temperature)["pi, high"]["line"]["dash"]
    assert (drawn["line"]["shape"], lines(airflow)["pi, low"]["line"]["shape"]) == ("linear", "hv")


def test_time_charts_zoom_together_until_another_episode_is_chosen(page):
    choose(page, Episode="22 Jun")
    page.wait_for_figures()
    plot, span = page.all("#episodes .plot")[0], ("2001-06-22T06:00", "2001-06-22T09:00")
    page.call("(plot, span) => Plotly.relayout(plot, {'xaxis.range': span}).then(() => {})", plot, span)
    choose(page, Zone="zone 2", Case="kp = -0.2")
    page.button("rule, high", "Test episodes").click()
    assert ranges(page) == {span}
    page.button("Later", "Test episodes").click()
    assert ranges(page) == {("2001-06-22T07:30", "2001-06-22T10:30")}
    choose(page, Episode="20 Jun")
    assert ranges(page) == {("2001-06-20T00:00", "2001-06-21T00:00")}


def test_the_worst_hour_and_episode_are_one_click_away_though_most_episodes_are_left_out(made_up_run, visit):
    run = made_up_run(changes={"time": {"step": "15min", "episode": "1d", "test": [["0d", "60d"]]}})
    trajectory, totals = (pd.read_parquet(run.table(name, "pi_low_seed0")) for name in ("trajectories", "episodes"))
    trajectory.attrs["units"] = {"zone_temperature[1]": "degC", "zone_temperature[2]": "degC"}
    trajectory.loc[40 * 97 + 4 * 14 + 1, "zone_temperature[2]"], totals.loc[7, "tdis_tot"] = 35, 9
    trajectory.to_parquet(run.table("trajectories", "pi_low_seed0"))
    totals.to_parquet(run.table("episodes", "pi_low_seed0"))
    elsewhere = made_up_run("july", changes={"time.test": [["07-17", "07-20"]]})
    write_report([run, elsewhere], run.report, units="us")
    page = visit(run.report)
    show_only(page, "run/pi")
    page.button("Worst hour", "Test episodes").click()
    assert ranges(page) == {("2001-02-10T12:00", "2001-02-10T17:00")}
    assert max(max(trace["y"]) for trace in traces(page, "Test episodes")[0]) == pytest.approx(95)
    page.button("Worst episode", "Test episodes").click()
    assert ranges(page) == {("2001-01-08T00:00", "2001-01-09T00:00")}

    assert page.texts("#episodes .chips button") == ["run/rule", "run/pi"]
    choose(page, Episode="18 Jul – 20 Jul")
    assert page.texts("#episodes .chips button") == ["july/rule", "july/pi"]
    assert page.texts("#episodes [aria-pressed=true]") == list(lines(traces(page, "Test episodes")[0])) != []


def test_default_charts_of_a_short_episode_fit_a_phone(made_up_run, visit):
    run = made_up_run(changes={"report": {}, "time": {"step": 2, "episode": 60, "test": [[600, 660]]}})
    write_report([run], run.report)
    page = visit(run.report, width=380)
    titles = [title.partition("mean")[0] for title in page.texts("h4")]
    assert titles == ["price", "zone_temperature", "Thermal discomfort: distance outside the limits", "airflow"]
    assert lines(traces(page, "Test episodes")[0])["pi"]["x"] == list(range(0, 61, 2))
    assert page.texts(".xtitle")[0].startswith("Thermal discomfort")
    assert page.call("() => document.documentElement.scrollWidth") == 380


def test_a_year_of_50_zones_stays_small_and_keeps_a_spike(made_up_run, visit):
    run = made_up_run(zones=50, changes={"time": {"step": "15min", "episode": "1y", "test": [["0d", "1y"]]}})
    write_report([run], run.report)
    assert run.report.stat().st_size - len(get_plotlyjs()) < 5e6
    price = lines(traces(visit(run.report), "Test episodes")[3])["pi"]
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
