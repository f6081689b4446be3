"""What a scenario's own sections add to the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd
from plotly.graph_objects import Figure

from cosim.results.reading import Results


@dataclass(frozen=True)
class Section:
    """The page escapes the text, styles the figures and formats the table's numbers."""

    title: str
    text: str = ""
    figures: Sequence[Figure] = ()
    table: pd.DataFrame | None = None


class SectionKind(Protocol):
    def render(self, results: Results) -> Sequence[Section]: ...
