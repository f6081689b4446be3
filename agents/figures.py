"""Figures from tables, for the methods' sections of the report."""

from collections.abc import Sequence

import pandas as pd
from plotly.graph_objects import Figure, Scatter


def traces(table: pd.DataFrame, x: str, y: str, by: str, mode: str | None = None) -> list[Scatter]:
    """One for each value of the column `by`. A column `text` labels the points."""
    groups = table.groupby(by, sort=False)
    return [Scatter(x=rows[x], y=rows[y], name=name, mode=mode, text=rows.get("text")) for name, rows in groups]


def figure(lines: Sequence[Scatter], x: str, y: str, logarithmic: str = "") -> Figure:
    """`x` and `y` are titles, and `logarithmic` names axes, as in "xy"."""
    layout = {f"{axis}axis_type": "log" for axis in logarithmic}
    return Figure(lines).update_layout(layout, xaxis_title=x, yaxis_title=y)
