"""The data of the time charts, which the page's script draws for the episode and controllers that the reader picks."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from cosim.base.durations import DAY, HOUR
from cosim.base.ports import array_name
from cosim.report.comparison import Comparison, Group, distinct, fidelity_rank
from cosim.report.limits import Limits, limits_of
from cosim.report.units import ShownUnit, shown_unit
from cosim.report.wording import span
from cosim.results.reading import VALUES_AT_ONCE, columns_of, spans_of
from cosim.scenario.schema import Chart

MAX_POINTS = 400_000  # on the whole page
MAX_EPISODES = 24
_LINE_POINTS, _MIN_LINE_POINTS = 1600, 200
_MAX_DEFAULT_CHARTS = 8
_SHOWN_AT_FIRST = 3
_EXCESS = "outside the limits"  # stands among the names of signals


def _default_charts(group: Group) -> list[Chart]:
    """What the measures watch, with their limits and set points, and then the actions."""
    signals = group.signals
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


def _episode_names(group: Group) -> list[str]:
    """Equal for the same stretch of time, in whichever run."""
    timing, seen, names = group.scenario.time, Counter[str](), []
    for start in timing.test_starts() + timing.warmup:
        seen[name := span(start, start + timing.episode)] += 1
        names.append(name + f" ({seen[name]})" * (seen[name] > 1))
    return names


def _worst(limits: Limits | None) -> dict[str, dict[str, Any]]:
    """The episode and the hour with the most discomfort, if there was any."""
    if limits is None or limits.measure not in limits.group.episodes:
        return {}
    timing = limits.group.scenario.time
    totals = limits.group.episodes[limits.measure].to_numpy()[: len(timing.test_starts())]
    episode, start, amount = limits.worst_hour
    worst: dict[str, dict[str, Any]] = {"episode": {"episode": int(totals.argmax()), "amount": float(totals.max())}}
    if timing.step <= HOUR < timing.episode:
        worst["hour"] = {"episode": episode, "amount": amount, "start": start}
    return {name: one for name, one in worst.items() if one["amount"] > 0}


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


def _overlays(comparison: Comparison) -> dict[str, list[Group]]:
    """What can be drawn together: all runs and fidelities at one point of the sweep, with the runs that have none."""
    groups = sorted(comparison.groups, key=lambda group: -fidelity_rank(group.fidelity))
    points: dict[str, list[Group]] = {}
    for group in groups:
        name = ", ".join(f"{comparison.swept[key]} = {value}" for key, value in group.point.items())
        points.setdefault(name, []).append(group)
    unswept = points.pop("", [])
    return {name: unswept + own for name, own in points.items()} or {"": unswept}


class TimeCharts:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._charts = list(comparison.scenario.report.charts or _default_charts(comparison.groups[0]))
        self._limits = limits_of(comparison.groups[0])
        # Rows that lie hours apart would miss most of what the meter counted.
        self._draws_excess = all(group.scenario.time.step <= HOUR for group in comparison.groups)
        if self._limits and self._draws_excess:
            after = (
                n
                for n, chart in enumerate(self._charts, 1)
                if any(columns_of(one, self._limits.watched) for one in chart.signals)
            )
            title = f"{comparison.title(self._limits.measure)}: distance outside the limits"
            self._charts.insert(next(after, 0), Chart(title=title, signals=[_EXCESS]))
        self._all_cases = _overlays(comparison)
        wanted = (name for chart in self._charts for name in (*chart.signals, *(chart.band or ())))
        self._names = distinct(name for name in wanted if isinstance(name, str))
        self._lines: dict[tuple[str, str], int] = {}
        self._fit()

    def _fit(self) -> None:
        """Gives up single elements, then episodes, then cases, then points, until the page is small enough."""
        cases = self._all_cases
        widest = max(cases.values(), key=len)
        sizes = [len(columns_of(name, widest[0].signals["columns"])) for name in self._names]
        sizes += [len(self._limits.watched)] if self._limits else []
        timings = [group.scenario.time for group in self._comparison.groups]
        points = min(_LINE_POINTS, max(timing.steps - timing.warmup_steps + 1 for timing in timings))
        episodes = min(MAX_EPISODES, max(len(timing.test_starts()) for timing in timings))
        lines = max(1, sum(3 if size > 1 else 1 for size in sizes))
        room = MAX_POINTS // (points * len(widest))  # in lines, for each controller
        elements = sum(size for size in sizes if size > 1)
        self._elements = (lines + elements) * len(cases) * min(episodes, 3) <= room
        lines += elements * self._elements
        worst = min(episodes, 2 * len(widest)) if self._limits else 1  # each line's worst episode and worst hour
        self._episodes = max(worst, min(episodes, room // (lines * len(cases))))
        self._cases = list(cases)[: max(1, room // (lines * worst))]
        self._line_points = max(_MIN_LINE_POINTS, min(_LINE_POINTS, MAX_POINTS // (lines * worst * len(widest))))
        self._thinned = any(timing.steps - timing.warmup_steps >= self._line_points for timing in timings)
        self._all_episodes = all(len(timing.test_starts()) <= self._episodes for timing in timings)

    @property
    def text(self) -> str:
        groups, cases = self._comparison.groups, self._all_cases
        notes = {
            "The warm-up is left out.": any(group.scenario.time.warmup for group in groups),
            "The first seed is shown.": any(group.jobs[1:] for group in groups),
            "Long lines are thinned, and keep their extremes.": self._thinned,
            "To keep the page small it holds only some episodes, with the worst.": not self._all_episodes,
            f"It holds {len(self._cases)} of {len(cases)} cases.": len(self._cases) < len(cases),
        }
        return " ".join(note for note, applies in notes.items() if applies)

    def data(self) -> dict[str, Any] | None:
        if not self._charts:
            return None
        comparison = self._comparison
        cases = {case: self._all_cases[case] for case in self._cases}
        limits = {group: limits_of(group) for groups in cases.values() for group in groups}
        worst = {group: _worst(own) for group, own in limits.items()}
        drawn = {}
        for groups in cases.values():
            wanted = distinct(
                _episode_names(group)[one["episode"]] for group in groups for one in worst[group].values()
            )
            for group in (group for group in groups if group not in drawn):
                drawn[group] = self._group(group, limits[group] if self._draws_excess else None, wanted) | {
                    "worst": worst[group]
                }
        first = next(iter(cases.values()))
        ranked = sorted(
            first,
            key=lambda group: (
                group.label != comparison.baseline,
                -np.nan_to_num(group.mean("reward").value, nan=-np.inf),
            ),
        )
        ranked.sort(key=lambda group: -fidelity_rank(group.fidelity))
        numbers = {group: n for n, group in enumerate(drawn)}
        return {
            "charts": [self._chart(chart) for chart in self._charts],
            "groups": list(drawn.values()),
            "cases": [{"name": case, "groups": [numbers[group] for group in groups]} for case, groups in cases.items()],
            "lines": list(self._lines),
            "shown": [drawn[group]["label"] for group in ranked[:_SHOWN_AT_FIRST]],
            "element": "Zone" if self._limits and self._limits.is_comfort else "Element",
        }

    def _chart(self, chart: Chart) -> dict[str, Any]:
        """An edge that is a number has the unit of the first signal."""
        group = self._comparison.groups[0]
        unit = self._unit(group, columns_of(chart.signals[0], group.signals["columns"]))
        band = chart.band and [edge if isinstance(edge, str) else unit.of(edge) for edge in chart.band]
        return chart.model_dump() | {"band": band}

    @staticmethod
    def _unit(group: Group, columns: list[str]) -> ShownUnit:
        return shown_unit(group.signals["units"].get(columns[0], "") if columns else "", group.system, level=True)

    def _group(self, group: Group, limits: Limits | None, wanted: list[str]) -> dict[str, Any]:
        """`wanted` names the episodes that it must hold, whatever else is left out."""
        timing, signals, names = group.scenario.time, group.signals, _episode_names(group)
        found = {name: columns for name in self._names if (columns := columns_of(name, signals["columns"]))}
        units = {name: self._unit(group, columns) for name, columns in found.items()}
        starts = timing.test_starts() + timing.warmup
        needed = [n for n, name in enumerate(names) if name in wanted]
        others = [n for n in _spread(len(starts), self._episodes) if n not in needed]
        chosen = sorted(needed + others[: max(0, self._episodes - len(needed))])
        episodes = [{"number": n, "name": names[n], "start": starts[n], "lines": {}} for n in chosen]
        read = distinct([*(column for own in found.values() for column in own), *(limits.columns if limits else ())])
        places = {name: [read.index(column) for column in columns] for name, columns in found.items()}
        if limits:
            found[_EXCESS], units[_EXCESS] = (
                limits.watched,
                shown_unit(limits.unit, group.system),
            )

        def shown(piece: np.ndarray) -> dict[str, np.ndarray]:
            values = {name: piece[:, columns] for name, columns in places.items()}
            values |= {_EXCESS: limits.excess(piece, read)} if limits else {}
            return {name: units[name].of(rows) for name, rows in values.items()}

        if read:
            thinning = Thinning(timing.steps + 1 - timing.warmup_steps, self._line_points)
            length = thinning.width * max(1, VALUES_AT_ONCE // (thinning.width * len(read)))
            spans = [spans_of(timing, n, length) for n in chosen]
            pieces = group.run.pieces(group.key, read, (span for own in spans for span in own))
            for episode, own in zip(episodes, spans, strict=True):
                episode["lines"] = self._episode_lines(map(shown, islice(pieces, len(own))), thinning)
        described = {
            name: {
                "unit": units[name].text,
                "held": columns[0] in signals["held"],
                "size": len(columns),
                "own": name == _EXCESS or columns[0] in (*signals["outputs"], *signals["actions"]),
            }
            for name, columns in found.items()
        }
        fidelities = self._comparison.fidelities
        look = {
            "label": f"{group.label}, {group.fidelity}" if fidelities[1:] else group.label,
            "colour": self._comparison.colours[group.label],
            "level": fidelities.index(group.fidelity),
        }
        times = {"step": timing.step, "length": timing.episode, "dated": timing.length >= DAY}
        return look | {"signals": described, "episodes": episodes} | times

    def _episode_lines(
        self, pieces: Iterable[Mapping[str, np.ndarray]], thinning: Thinning
    ) -> dict[str, dict[str, Any]]:
        """For each signal, the numbers of its lines."""
        points: dict[tuple[str, str | int], list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        first = 0
        for piece in pieces:
            for name, rows in piece.items():
                for kind, values in self._lines_of(rows).items():
                    kept = thinning.kept(values, first)
                    points[name, kind].append((first + kept, values[kept]))
            first += len(rows)
        lines: dict[str, Any] = defaultdict(dict)
        for (name, kind), parts in points.items():
            steps, values = map(np.concatenate, zip(*parts, strict=True))
            number = self._number(steps if len(steps) < thinning.count else steps[:0], values)
            if isinstance(kind, int):
                lines[name].setdefault("elements", []).append(number)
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
