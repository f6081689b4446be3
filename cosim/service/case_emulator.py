"""A test case, sampled as BOPTEST samples it, with its KPIs worked out from those samples."""

from dataclasses import replace

import numpy as np

from cosim.base.durations import HOUR
from cosim.base.kinds import find_kind
from cosim.cases.case import PEAKS, PRICES, SAMPLING, WARMUP, require_case
from cosim.cases.data import tables_of
from cosim.cases.own_control import Alone
from cosim.master.plant import PlantRequest
from cosim.models import ResolvedModel
from cosim.service.emulator import KPIS, Emulator, Period

_PEAK_WINDOW, _KILO = 900.0, 1000.0


class CaseEmulator(Emulator):
    def __init__(self, model: ResolvedModel) -> None:
        self._case = case = require_case(model)
        self._tables, config = tables_of(case), case.config
        plant = find_kind("backends", "auto")(PlantRequest("plant", lambda: model))
        echoes = {f"{point.name[:-2]}_y": point.name for point in case.points.values()}
        outputs = sorted(case.description.having("output"), key=lambda output: output.name in echoes)
        self._alone = Alone(case, plant, outputs, SAMPLING)
        self._columns = {output.name: number for number, output in enumerate(outputs, 1)}
        self.name, self.system, self.step = config.name, self._alone.system, config.step
        self.inputs = [replace(port, unit="") if port.name in case.points else port for port in plant.inputs]
        self.measurements = [output for output in outputs if output.name not in echoes]
        self.in_force = {echoes[own.name]: number for number, own in enumerate(outputs) if own.name in echoes}
        self.forecasts = {name: (table, name) for table in self._tables for name in table.names}
        self.periods = {name: Period(start, WARMUP, end) for name, (start, end) in case.periods.items()}
        self.prices = [price for price, heading in PRICES.items() if heading in self.forecasts]
        self._headings: dict[str | None, str] = {own: PRICES[own] for own in PRICES if own in self.prices}
        self._headings = self._headings or {None: PRICES["constant"]}
        self.first = Period(config.start_time, config.warmup_period, np.inf)

    def start(self, time: float, warmup: float) -> None:
        self._alone.start(time, {})

    def samples(self, length: float) -> int:
        return max(int(length / SAMPLING), int(length > 0))

    def run(self, ends: np.ndarray) -> np.ndarray:
        return self.system.run(len(ends), ends=ends)[:, 0]

    def begin_kpis(self) -> None:
        self._counted, self._totals = 0, dict[tuple[str, str | None], float]()
        self._windows = np.zeros((1 + len(PEAKS), 0))  # each one's samples, and its sum of each source

    def kpis(self, rows: np.ndarray, price: str | None) -> dict[str, float | None]:
        """Some clients ask at every step, so only the new rows are worked on."""
        new = rows[max(self._counted - 1, 0) :]
        for key, rate in self._rates(new).items():
            self._totals[key] = self._totals.get(key, 0.0) + float(np.trapezoid(rate, new[:, 0])) / HOUR
        self._add_to_windows(rows[self._counted :], rows[0, 0])
        self._counted = len(rows)
        peaks = (self._windows[1:] / self._windows[0].clip(1)).max(axis=1) / _KILO / self._case.config.area
        found = {kpi: self._totals.get((kpi, price if kpi == "cost_tot" else None), 0.0) for kpi in KPIS}
        return found | {
            kpi: peak if self._case.kpis.get(PEAKS[kpi]) else None
            for kpi, peak in zip(PEAKS, peaks.tolist(), strict=True)
        }

    def _rates(self, rows: np.ndarray) -> dict[tuple[str, str | None], np.ndarray]:
        """What each KPI gains an hour. The cost is kept at every price, since a client may choose one afterwards."""
        case, times, rates = self._case, rows[:, 0], dict[tuple[str, str | None], np.ndarray]()

        def add(kpi: str, rate: np.ndarray, price: str | None = None) -> None:
            rates[kpi, price] = rates.get((kpi, price), 0.0) + rate

        for kpi in ("tdis_tot", "idis_tot"):
            bands, zones = case.bands(kpi)
            for signal, lower, upper in bands:
                values = rows[:, self._columns[signal]]
                add(kpi, np.maximum(values - self._tables.at(upper, times), 0) / zones)
                if lower:
                    add(kpi, np.maximum(self._tables.at(lower, times) - values, 0) / zones)
        for source, power in self._powers(rows).items():
            add("ener_tot", power := power / _KILO / case.config.area)
            add("emis_tot", power * self._tables.at(f"Emissions{source}", times))
            for price, electric in self._headings.items():
                heading = electric if source == "ElectricPower" else f"Price{source}"
                add("cost_tot", power * self._tables.at(heading, times), price)
        return rates

    def _powers(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        powers: dict[str, np.ndarray] = {}
        for signal, source in self._case.powers:
            powers[source] = powers.get(source, 0.0) + rows[:, self._columns[signal]]
        return powers

    def _add_to_windows(self, rows: np.ndarray, start: float) -> None:
        windows, powers = ((rows[:, 0] - start) // _PEAK_WINDOW).astype(int), self._powers(rows)
        count = max(windows.max(initial=0) + 1, self._windows.shape[1])
        weights = [np.ones(len(rows)), *(powers.get(source, np.zeros(len(rows))) for source in PEAKS.values())]
        added = np.array([np.bincount(windows, own, count) for own in weights], float)
        added[:, : self._windows.shape[1]] += self._windows
        self._windows = added
