"""What a controller expects of the weather, the prices and whatever else comes from outside."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from agents.mpc.model import Model
from cosim.base.durations import DAY, HOUR
from cosim.components.series import Series
from cosim.components.signals import Clock
from cosim.components.sources import Schedule, Tariff
from cosim.master.component import Forecasting
from cosim.master.network import Network
from cosim.master.system import System
from cosim.scenario.assembly import component_nodes

_FADING = 6 * HOUR  # of today's difference from yesterday


class Forecasts:
    """Schedules, tariffs and the `known` series are read ahead. Any other series repeats the last 24 hours, shifted
    at first by its present difference. A source with a method `expected` gives its own forecast, and any other holds.
    """

    def __init__(self, model: Model, known: Sequence[str] = ()) -> None:
        self._model, time = model, model.env.scenario.time
        self._tick, self._ticks = time.tick, time.ticks
        self._real, self.columns = model.env.system, model.env.system.storage.columns_of(model.sources)
        named = {signal.key for name in known for signal in model.real.find(name, "known: ")}
        components = [model.real.nodes[signal.node].component for signal in model.sources]
        tabled = np.array([isinstance(component, Series | Clock) for component in components], dtype=bool)
        published = np.array([isinstance(component, Schedule | Tariff | Clock) for component in components], dtype=bool)
        self._ahead = tabled & (published | np.array([signal.key in named for signal in model.sources], dtype=bool))
        self._repeating = tabled & ~self._ahead
        self._expecting = [
            (column, own.expected)
            for column, (own, signal) in enumerate(zip(components, model.sources, strict=True))
            if isinstance(own, Forecasting) and signal.port.name == signal.node
        ]
        needed = model.real.upstream(signal.node for signal in model.sources)
        nodes = [node for node in component_nodes(model.env.scenario, model.env.controller) if node.name in needed]
        network = Network([replace(node, period=node.period or node.usual_period) for node in nodes])
        self._whole = [
            column
            for column, (own, signal) in enumerate(zip(components, model.sources, strict=True))
            if isinstance(own, Series) and own.column_of(signal.port) in own.sampled
        ]
        for signal in (model.sources[column] for column in self._whole):
            network.nodes[signal.node].component.keep_whole(signal.port)
        self._system = System(network, model.sources, 1, time.tick, threads=1) if model.sources else None

    def present(self) -> np.ndarray:
        """The sources as they are measured now: (lanes, sources)."""
        return self._real.storage.values.take(self.columns, axis=1)

    def expected(self, lane: int, steps: int) -> np.ndarray:
        """Each source's mean over each of the coming control steps."""
        now, ticks = self._real.times[lane], steps * self._ticks
        present = self._real.storage.values[lane, self.columns]
        leads = self._tick * np.arange(ticks)
        values = np.tile(present, (ticks, 1))
        if self._ahead.any():
            values[:, self._ahead] = self._read(now, ticks)[:, self._ahead]
        if self._repeating.any():
            day = max(1, round(DAY / self._tick))
            past = self._read(now - day * self._tick, min(ticks, day))[np.arange(ticks) % day]
            shift = (present - past[0]) * np.exp(-leads / _FADING)[:, None]
            shift[1:, self._whole] = 0
            values[:, self._repeating] = (past + shift)[:, self._repeating]
        for column, expected in self._expecting:
            values[:, column] = expected(present[column], now + leads)
        return self._by_step(values) if len(present) else values[:steps]

    def true(self, lane: int, steps: int) -> np.ndarray:
        """What will really come, random draws and all, for a lane that has just started."""
        if not self._system:
            return np.empty((steps, 0))
        values = self._read(self._real.times[lane], steps * self._ticks, self._real.seeds[lane])
        return self._by_step(values)

    def _by_step(self, values: np.ndarray) -> np.ndarray:
        """Means, except of whole numbers, which hold."""
        means = values.reshape(-1, self._ticks, values.shape[1]).mean(axis=1)
        means[:, self._whole] = values[:: self._ticks, self._whole]
        return means

    def _read(self, start: float, ticks: int, seed: int = 0) -> np.ndarray:
        assert self._system
        first = self._system.reset(start=start, seeds=seed).copy()
        return np.vstack([first, self._system.run(ticks - 1)[:, 0]])

    def close(self) -> None:
        if self._system:
            self._system.close()
