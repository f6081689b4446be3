"""Makes the README's picture from a report: `python tests/report/picture.py RUN/report.html docs/report.png`."""

import sys

from browser import firefox

# The conclusion, the KPI table and the first three time charts, without the text around them.
EXCERPT = """
body { padding: 0 14px 1px; }
header { padding: 16px 0 12px; }
h1 { margin-bottom: 10px; font-size: 23px; }
section { margin-bottom: 12px; padding: 8px 20px; }
.conclusion { margin-bottom: 10px; }
.kicker, .facts, nav, footer, h2, .block > p, header > p, .conclusion > :nth-child(n + 7), .downloads, .tool, .controls,
section:not(#results-1, #episodes), .block:has(h3), #episodes > figure:nth-of-type(n + 3) { display: none; }
"""
RESIZE = """plots => Promise.all([200, 110, 110].map((height, n) => {
    plots[n].style.height = `${height}px`;
    const size = {height, width: plots[n].clientWidth, "margin.b": 4};
    return Plotly.relayout(plots[n], {...size, "xaxis.showticklabels": n == 2});
})).then(() => {})"""


def main(report, picture):
    with firefox() as browser:
        page = browser.open(report, 1150, 600)
        page.call("(textContent) => void add(document.head, 'style', {textContent})", EXCERPT)
        page.call(RESIZE, page.all("#episodes .plot"))
        page.driver.save_full_page_screenshot(picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
