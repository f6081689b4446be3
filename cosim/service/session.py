"""One test, in its worker: a method for each request, which returns BOPTEST's message and payload."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from time import perf_counter
from typing import Any, get_args

import numpy as np
from pydantic_core import to_json

from cosim.base.errors import InputError, SimulationError, suggest, within
from cosim.base.ports import Port
from cosim.build.case_files import is_case
from cosim.cases.data import values_at
from cosim.cases.forecasts import MAX_HORIZON, Uncertain, hours_of, issue
from cosim.master.snapshots import Snapshot
from cosim.models import resolve_model
from cosim.service import payloads
from cosim.service.case_emulator import CaseEmulator
from cosim.service.emulator import Emulator, Period

MAX_STORED_VALUES, MAX_SENT_VALUES = 100_000_000, 10_000_000
_KEPT_WARMUPS, _MAX_KEPT_VALUES = 8, 5_000_000
_UNCERTAINTIES: dict[Uncertain, str] = {"TDryBul": "temperature_uncertainty", "HGloHor": "solar_uncertainty"}
_Body = Mapping[str, Any]
_Answer = tuple[str, Any]


def find_case(case: str, source: Mapping[str, Any]) -> tuple[str, Callable[[], Emulator]]:
    """Its name and what makes its emulator, once that has started."""
    make: Callable[[], Emulator]
    if is_case(path := Path(case).expanduser()) or path.suffix.lower() in (".fmu", ".mo"):
        make = partial(CaseEmulator, resolve_model(case, **source))
    else:
        from cosim.service.scenario_emulator import ScenarioEmulator

        make = partial(ScenarioEmulator, case)
    with within(case):
        session = Session(make)
        with closing(session.emulator.system):
            session.get_kpi({})
    return session.emulator.name, make


def _require(what: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no {what} {name!r:.80}. {suggest(name[:80], known)}")


def _refuse_large(rows: float, columns: int, cure: str) -> None:
    if rows * (columns + 1) > MAX_SENT_VALUES:
        raise InputError(f"An answer holds at most {MAX_SENT_VALUES:,} values. Ask for fewer points, or {cure}.")


def _described(port: Port, limited: bool = False) -> dict[str, Any]:
    low, high = (limit if limited and math.isfinite(limit) else None for limit in (port.low, port.high))
    return {"Unit": port.unit or None, "Description": port.description, "Minimum": low, "Maximum": high}


def _forecast_unit(name: str, unit: str) -> str:
    """As BOPTEST spells it."""
    if name.startswith("Occupancy["):
        return "number of people"
    return {"1/kWh": "($/Euro)/kWh", "kg/kWh": "kgCO2/kWh", "": "1"}.get(unit, unit)


class Session:
    def __init__(self, make: Callable[[], Emulator]) -> None:
        self.emulator = emulator = make()
        self._system, self._step = emulator.system, emulator.step
        self._inputs = {port.name: number for number, port in enumerate(emulator.inputs)}
        self._first_input = first = 1 + len(emulator.system.recorded)
        self._columns = {"time": 0} | {port.name: number for number, port in enumerate(emulator.measurements, 1)}
        self._columns |= {name: first + number for name, number in self._inputs.items()}
        self._columns |= {name: 1 + number for name, number in emulator.in_force.items()}
        self._scenario: dict[str, Any] = dict.fromkeys(payloads.Scenario.model_fields)
        self._scenario["electricity_price"] = next(iter(emulator.prices), None)
        self._warmed: dict[tuple[float, float], tuple[Snapshot, np.ndarray]] = {}
        self._issued: dict[Uncertain, tuple[Any, np.ndarray]] = {}
        self._initialize(emulator.first)

    def answer(self, request: str, body: _Body) -> tuple[int, bytes]:
        status, payload = HTTPStatus.OK, None
        try:
            message, payload = getattr(self, request)(body)
        except InputError as error:
            status, message = HTTPStatus.BAD_REQUEST, str(error)
        except SimulationError as error:
            error.lane = None
            status, message = HTTPStatus.INTERNAL_SERVER_ERROR, f"{error} Initialize the test again."
        reply = {"status": status.value, "message": message, "payload": payload}
        return status.value, to_json(reply, inf_nan_mode="null")

    @property
    def _rows(self) -> np.ndarray:
        return self._store[: self._count]

    @property
    def _time(self) -> float:
        return float(self._store[self._count - 1, 0])

    def _state(self) -> dict[str, float]:
        row = self._store[self._count - 1].tolist()
        return {name: row[column] for name, column in self._columns.items()}

    def _require_room(self, rows: int) -> None:
        if rows * (self._first_input + len(self._inputs)) > MAX_STORED_VALUES:
            raise InputError(f"A test keeps at most {MAX_STORED_VALUES:,} values of results. Run a shorter one.")

    def _keep(self, times: Any, record: np.ndarray) -> None:
        rows = self._store[self._count : self._count + len(record)]
        rows[:, 0], rows[:, 1 : self._first_input], rows[:, self._first_input :] = times, record, self._system.drive
        self._count += len(record)

    def _run(self, end: float, samples: int) -> None:
        if samples:
            ends = self._time + (end - self._time) / samples * np.arange(1, samples + 1)
            ends[-1] = end
            self._keep(ends, self.emulator.run(ends))

    def _initialize(self, period: Period) -> None:
        key = start, warmup = period.start, min(period.warmup, period.start)
        self._require_room((samples := self.emulator.samples(warmup)) + 1)
        width = self._first_input + len(self._inputs)
        # Only the rows in use take memory.
        self._store, self._count = np.zeros((MAX_STORED_VALUES // width, width)), 0
        self._failure: SimulationError | None = None
        if key in self._warmed:
            saved, rows = self._warmed[key] = self._warmed.pop(key)
            self._system.restore(saved)
            self._store[: len(rows)], self._count = rows, len(rows)
        else:
            self._warm_up(start, warmup, samples)
        self._end, self._first_row, self._shares, self._answered = period.end, self._count - 1, (0.0, 0), math.nan
        self.emulator.begin_kpis()

    def _warm_up(self, start: float, warmup: float, samples: int) -> None:
        try:
            self.emulator.start(start - warmup, warmup)
            self._keep(start - warmup, self._system.record)
            self._run(start, samples)
        except SimulationError as error:
            self._failure = error
            raise
        with suppress(InputError):  # some FMUs cannot be saved after so long
            if self._rows.size <= _MAX_KEPT_VALUES:
                self._warmed[start, warmup] = self._system.snapshot(), self._rows.copy()
        if len(self._warmed) > _KEPT_WARMUPS:
            del self._warmed[next(iter(self._warmed))]

    def _require_started(self) -> None:
        if self._failure:
            raise self._failure

    def put_initialize(self, body: _Body) -> _Answer:
        asked = payloads.read(payloads.Initialize, body)
        self._initialize(Period(asked.start_time, asked.warmup_period, asked.final_time or math.inf))
        return f"Initialized to {self._time:.10g} s, after a warm-up of {asked.warmup_period:.10g} s.", self._state()

    def post_advance(self, body: _Body) -> _Answer:
        thinking = perf_counter() - self._answered
        self._require_started()
        _require("input", list(body), self._inputs)
        given = {name: payloads.read_input(name, value) for name, value in body.items() if value is not None}
        if (start := self._time) >= self._end:
            return "End of test case scenario time period reached.", {}
        end, warnings = min(start + self._step, self._end), []
        self._require_room(self._count + (samples := self.emulator.samples(end - start)))
        for name, value in given.items():
            port = self.emulator.inputs[self._inputs[name]]
            self._system.drive[0, self._inputs[name]] = used = min(max(value, port.low), port.high)
            if used != value:
                side = "above maximum" if value > used else "below minimum"
                warnings.append(f"WARNING: value of {value} for {name} is {side} of {used}. Using {used}.")
        self._run(end, samples)
        if self._step and not math.isnan(thinking):
            self._shares = self._shares[0] + thinking / self._step, self._shares[1] + 1
        self._answered = perf_counter()
        return " ".join(warnings) or f"Advanced from {start:.10g} s to {end:.10g} s.", self._state()

    def get_kpi(self, _: _Body) -> _Answer:
        self._require_started()
        kpis = self.emulator.kpis(self._rows[self._first_row :], self._scenario["electricity_price"])
        total, count = self._shares
        return "The KPIs since the warm-up.", kpis | {"time_rat": total / count if count else None}

    def get_step(self, _: _Body) -> _Answer:
        return "The control step.", self._step

    def put_step(self, body: _Body) -> _Answer:
        self.emulator.samples(step := payloads.read(payloads.Step, body).step)
        self._step = step
        return "The control step is set.", {"step": step}

    def get_name(self, _: _Body) -> _Answer:
        return "The test case's name.", {"name": self.emulator.name}

    def get_inputs(self, _: _Body) -> _Answer:
        inputs = self.emulator.inputs
        return "The inputs.", {port.name: _described(port, not port.name.endswith("_activate")) for port in inputs}

    def get_measurements(self, _: _Body) -> _Answer:
        return "The measurements.", {port.name: _described(port) for port in self.emulator.measurements}

    def get_forecast_points(self, _: _Body) -> _Answer:
        return "The forecast points.", {
            name: {"Unit": _forecast_unit(name, table.units[table.names.index(column)]), "Description": name}
            for name, (table, column) in self.emulator.forecasts.items()
        }

    def get_scenario(self, _: _Body) -> _Answer:
        return "The scenario.", self._scenario

    def put_scenario(self, body: _Body) -> _Answer:
        """As in BOPTEST, a price or a period that is left out stays, and an uncertainty or a seed is cleared."""
        asked, emulator = payloads.read(payloads.Scenario, body), self.emulator
        chosen = {key: None if value == "none" else value for key, value in asked}
        _require("electricity_price", [*filter(None, [asked.electricity_price])], emulator.prices)
        _require("time_period", [*filter(None, [asked.time_period])], emulator.periods)
        _require("forecast point", [name for name, key in _UNCERTAINTIES.items() if chosen[key]], emulator.forecasts)
        kept = [key for key in ("electricity_price", "time_period") if not chosen[key]]
        self._scenario |= {key: value for key, value in chosen.items() if key not in kept}
        if asked.time_period:
            self._initialize(emulator.periods[asked.time_period])
            chosen["time_period"] = self._state()
        return "The scenario is set.", chosen

    def put_results(self, body: _Body) -> _Answer:
        asked = payloads.read(payloads.Results, body)
        _require("measurement or input", asked.point_names, self._columns)
        times, names = self._rows[:, 0], dict.fromkeys([*asked.point_names, "time"])
        # Not np.searchsorted, which would first copy the whole column.
        rows = self._rows[bisect_left(times, asked.start_time) : bisect_right(times, asked.final_time)]
        _refuse_large(len(rows), len(names), "for a shorter time")
        return "The results.", {name: rows[:, self._columns[name]].tolist() for name in names}

    def put_forecast(self, body: _Body) -> _Answer:
        asked, points = payloads.read(payloads.Forecast, body), self.emulator.forecasts
        self._require_started()
        _require("forecast point", asked.point_names, points)
        _refuse_large(
            asked.horizon / asked.interval, len(names := dict.fromkeys(asked.point_names)), "a longer interval"
        )
        times = np.arange(self._time, self._time + asked.horizon + 0.1, asked.interval).astype(int)
        forecast = {name: values_at(*points[name], times) for name in names}
        for name in get_args(Uncertain):
            if name in forecast and self._scenario[_UNCERTAINTIES[name]]:
                forecast[name] = np.interp(times, *self._uncertain(name, asked.horizon))
        return "The forecast.", {name: values.tolist() for name, values in ({"time": times} | forecast).items()}

    def _uncertain(self, name: Uncertain, horizon: float) -> tuple[np.ndarray, np.ndarray]:
        """One is issued for each hour and horizon."""
        if horizon > MAX_HORIZON:
            raise InputError(f"horizon: with {_UNCERTAINTIES[name]} it is at most {MAX_HORIZON:g} s. Shorten it.")
        hours, level, seed = hours_of(self._time, horizon), self._scenario[_UNCERTAINTIES[name]], self._scenario["seed"]
        key = hours[0], horizon, level, seed
        if name not in self._issued or self._issued[name][0] != key:
            true = values_at(*self.emulator.forecasts[name], hours)
            self._issued[name] = key, issue(name, true, level, None if seed is None else seed + int(self._time))
        return hours, self._issued[name][1]
