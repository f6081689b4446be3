"""One headed part of the page."""

from dataclasses import dataclass, field

from cosim.report.style import Plot
from cosim.report.tables import Table


@dataclass(frozen=True)
class Block:
    title: str
    text: str = ""
    table: Table | None = None
    views: dict[str, list[Plot]] = field(default_factory=dict)  # the reader chooses among several by their names
    minor: bool = False  # it belongs to the block before it
    failed: bool = False
