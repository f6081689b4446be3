"""What a report is made of. A kind of section is a class whose `render(results)` returns a list of these."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from plotly.graph_objects import Figure


@dataclass(frozen=True)
class Section:
    """The page escapes the text, styles the figures and formats the table's numbers."""

    title: str
    text: str = ""
    figures: Sequence[Figure] = ()
    table: pd.DataFrame | None = None
