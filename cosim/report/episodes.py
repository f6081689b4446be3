"""The data of the time charts, which the page's script draws for the episode and controllers that the reader picks."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from cosim.base.durations import DAY
from cosim.base.ports import array_name
from cosim.report.comparison import Comparison, Group, distinct
from cosim.report.wording import span, unit_text
from cosim.results.reading import VALUES_AT_ONCE, spans_of
from cosim.scenario.schema import Chart

MAX_POINTS = 400_000  # on the whole page
MAX_EPISODES = 24
_LINE_POINTS, _MIN_LINE_POINTS = 1600, 200
_MAX_DEFAULT_CHARTS = 8
_SHOWN_AT_FIRST = 3


def columns_of(name: str, columns: list[str]) -> list[str]:
    """A signal's column, or its elements' columns. They leave out the plant's name where it is not needed."""
    for wanted in (name, name.partition(".")[2]):
        if found := [column for column in columns if wanted in (column, array_name(column))]:
            return found
    return []


def _default_charts(group: Group) -> list[Chart]:
    """What the measures watch, with their limits and set points, and then the actions."""
    signals = group.run.signals(group.key)
    charts: dict[str, Chart] = {}
    for measure in group.scenario.measures.values():
        settings = measure.settings
        named = [
            name
            for name in map(settings.get, ("signal", "setpoint", "rate"))
            if isinstance(name, str) and columns_of(name, signals["columns"])
        ]
        edges = settings.get("lower"), settings.get("upper")
        band = edges if all(isinstance(edge, str | int | float) for edge in edges) else None
        if named and (band or len(named) > 1 or named[0] not in charts):
            charts[named[0]] = Chart(signals=named, band=band)  # type: ignore[arg-type]
    for name in map(array_name, [*signals["actions"], *([] if charts else signals["outputs"])]):
        charts.setdefault(name, Chart(signals=[name]))
    return list(charts.values())[:_MAX_DEFAULT_CHARTS]


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


class Thinning:
    """Of `count` values keeps at most `most`: both ends, and the lowest and highest value of each stretch."""

    def __init__(self, count: int, most: int) -> None:
        self.count, self.width = count, 1 if count <= most else -(-count // (most // 2 - 1))

    def kept(self, piece: np.ndarray, first: int) -> np.ndarray:
        """In order, the positions within a piece of whole stretches that begins at `first`."""
        length, width = len(piece), self.width
        if width == 1:
            return np.arange(length)
        stretches = np.pad(piece, (0, -length % width), mode="edge").reshape(-1, width)
        gaps, firsts = np.isnan(stretches), np.arange(0, length, width)
        lowest, highest = np.where(gaps, np.inf, stretches).argmin(1), np.where(gaps, -np.inf, stretches).argmax(1)
        ends = np.array([end - first for end in (0, self.count - 1) if 0 <= end - first < length], dtype=int)
        return np.unique(np.concatenate([ends, firsts + lowest, firsts + highest]))


class TimeCharts:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._charts = comparison.scenario.report.charts or _default_charts(comparison.groups[0])
        wanted = (name for chart in self._charts for name in (*chart.signals, *(chart.band or ())))
        self._names = distinct(name for name in wanted if isinstance(name, str))
        self._lines: dict[tuple[str, str], int] = {}
        self._fit()

    def _fit(self) -> None:
        """Gives up single elements, then episodes, then cases, then points, until the page is small enough."""
        cases = self._comparison.cases
        widest = max(cases.values(), key=len)
        columns = widest[0].run.signals(widest[0].key)["columns"]
        sizes = [len(columns_of(name, columns)) for name in self._names]
        timings = [group.scenario.time for group in self._comparison.groups]
        points = min(_LINE_POINTS, max(timing.steps - timing.warmup_steps + 1 for timing in timings))
        episodes = min(MAX_EPISODES, max(len(timing.test_starts()) for timing in timings))
        lines = max(1, sum(3 if size > 1 else 1 for size in sizes))
        room = MAX_POINTS // (points * len(widest))  # in lines, for each controller
        elements = sum(size for size in sizes if size > 1)
        self._elements = (lines + elements) * len(cases) * min(episodes, 3) <= room
        lines += elements * self._elements
        self._episodes = max(1, min(episodes, room // (lines * len(cases))))
        self._cases = list(cases)[: max(1, room // lines)]
        self._line_points = max(_MIN_LINE_POINTS, min(_LINE_POINTS, MAX_POINTS // (lines * len(widest))))
        self._thinned = any(timing.steps - timing.warmup_steps >= _LINE_POINTS for timing in timings)
        self._all_episodes = all(len(timing.test_starts()) <= self._episodes for timing in timings)

    @property
    def text(self) -> str:
        groups, cases = self._comparison.groups, self._comparison.cases
        notes = {
            "The warm-up is left out.": any(group.scenario.time.warmup for group in groups),
            "The first seed is shown.": any(group.jobs[1:] for group in groups),
            "Long lines are thinned, and keep their extremes.": self._thinned,
            "To keep the page small it holds only some episodes.": not self._all_episodes,
            f"It holds {len(self._cases)} of {len(cases)} cases.": len(self._cases) < len(cases),
        }
        shown = [note for note, applies in notes.items() if applies]
        return " ".join(["Click a controller to show or hide it, drag to zoom, and double-click to zoom out.", *shown])

    def data(self) -> dict[str, Any] | None:
        if not self._charts:
            return None
        comparison = self._comparison
        cases = [
            {"name": case, "groups": [self._group(group) for group in comparison.cases[case]]} for case in self._cases
        ]
        ranked = sorted(comparison.groups, key=lambda group: -np.nan_to_num(group.mean("reward").value, nan=-np.inf))
        return {
            "charts": [chart.model_dump() for chart in self._charts],
            "cases": cases,
            "lines": list(self._lines),
            "shown": distinct([comparison.baseline, *(group.label for group in ranked)])[:_SHOWN_AT_FIRST],
        }

    def _group(self, group: Group) -> dict[str, Any]:
        timing, signals = group.scenario.time, group.run.signals(group.key)
        found = {name: columns for name in self._names if (columns := columns_of(name, signals["columns"]))}
        starts = timing.test_starts() + timing.warmup
        chosen = _spread(len(starts), self._episodes)
        episodes = [
            {"name": f"{n + 1}: {span(starts[n], starts[n] + timing.episode)}", "start": starts[n], "lines": {}}
            for n in chosen
        ]
        if read := distinct(column for columns in found.values() for column in columns):
            places = {name: [read.index(column) for column in columns] for name, columns in found.items()}
            thinning = Thinning(timing.steps + 1 - timing.warmup_steps, self._line_points)
            length = thinning.width * max(1, VALUES_AT_ONCE // (thinning.width * len(read)))
            spans = [spans_of(timing, n, length) for n in chosen]
            pieces = group.run.pieces(group.key, read, (span for own in spans for span in own))
            for episode, own in zip(episodes, spans, strict=True):
                episode["lines"] = self._episode_lines(islice(pieces, len(own)), places, thinning)
        described = {
            name: {
                "unit": unit_text(signals["units"].get(columns[0], "")),
                "held": columns[0] in signals["held"],
                "size": len(columns),
            }
            for name, columns in found.items()
        }
        times = {"step": timing.step, "dated": timing.length >= DAY}
        return {"label": group.label, "signals": described, "episodes": episodes} | times

    def _episode_lines(
        self, pieces: Iterable[np.ndarray], places: Mapping[str, list[int]], thinning: Thinning
    ) -> dict[str, dict[str, Any]]:
        """For each signal, the numbers of its lines."""
        points: dict[tuple[str, str | int], list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        first = 0
        for piece in pieces:
            for name, columns in places.items():
                for kind, values in self._lines_of(piece[:, columns]).items():
                    kept = thinning.kept(values, first)
                    points[name, kind].append((first + kept, values[kept]))
            first += len(piece)
        lines: dict[str, Any] = {name: {"elements": []} if columns[1:] else {} for name, columns in places.items()}
        for (name, kind), parts in points.items():
            steps, values = map(np.concatenate, zip(*parts, strict=True))
            number = self._number(steps if len(steps) < thinning.count else steps[:0], values)
            if isinstance(kind, int):
                lines[name]["elements"].append(number)
            else:
                lines[name][kind] = number
        return lines

    def _lines_of(self, rows: np.ndarray) -> dict[str | int, np.ndarray]:
        if rows.shape[1] == 1:
            return {"mean": rows[:, 0]}
        lines: dict[str | int, np.ndarray] = {"mean": rows.mean(1), "low": rows.min(1), "high": rows.max(1)}
        return lines | dict(enumerate(rows.T if self._elements else ()))

    def _number(self, steps: np.ndarray, values: np.ndarray) -> int:
        """Packs each distinct line once, so the page can tell a signal that all controllers share, such as weather."""
        packed = (
            base64.b64encode(steps.astype("<u4").data).decode(),
            base64.b64encode(values.astype("<f4").data).decode(),
        )
        return self._lines.setdefault(packed, len(self._lines))
