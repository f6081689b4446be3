"""Reading back what a report wrote."""

import html
import re

import pandas as pd


def table(folder, name):
    frame = pd.read_csv(folder.path / "report-tables" / f"{name}.csv")
    return frame.rename(columns=lambda title: title.partition(" [")[0])


def opening(folder):
    """The text above the first table."""
    header = folder.report.read_text(encoding="utf-8").partition("<header>")[2].partition("</header>")[0]
    return " ".join(html.unescape(re.sub("<.*?>", " ", header)).split())
