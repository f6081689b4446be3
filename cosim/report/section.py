"""What a report is made of: a scenario's own sections, and the page's blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd
from plotly.graph_objects import Figure

from cosim.report.style import Plot
from cosim.report.tables import Table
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


@dataclass(frozen=True)
class Block:
    """One headed part of the page."""

    title: str
    text: str = ""
    table: Table | None = None
    views: dict[str, list[Plot]] = field(default_factory=dict)  # the reader chooses among several by their names
    minor: bool = False  # it belongs to the block before it
    failed: bool = False
