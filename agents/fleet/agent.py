"""The learning part of every home's thermostat. Twice a day it reviews the last plan, asks the fleet and plans anew."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from agents.fleet.client import Client
from agents.fleet.defaults import CAPACITY, CLUSTERS
from agents.fleet.hosts import Host
from agents.fleet.household import PERIOD
from agents.fleet.local import Adaptation, Ecus, Totals, felt_outdoors, hindsight_efforts, modelled_effort
from agents.fleet.records import (
    MOST_HOMES,
    PLAN,
    REPORT,
    REQUEST,
    SUSTAIN,
    TRANSIT,
    Mark,
    Strategy,
    effort_of,
    plans_for,
    recast,
    top_stage,
)
from cosim.durations import DAY, HOUR
from cosim.errors import InputError

_ACTIONS = ["probing", *(f"{operation}_{part}" for operation in ("transit", "sustain") for part in PLAN.names or ())]
_PROBE_PERIODS = 2  # a whole day, so that the heat stored in the fabric drops out of the balance
_FIXED_SUSTAIN = 0.1
_LAGS = np.array(
    [[0.25, 0.75, 0], [0.3, 0.35, 0.35]]
)  # for each operation: the last period, this transit, this sustain
_NUDGES = {Mark.WIDEN: 0.97, Mark.BUMP: 1.1}

Effort = Annotated[float, Field(ge=0, le=3)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Thermostats:
    """The homes' thermostats as their learner sees them: what they measured, and the plan that they are given."""

    def __init__(self, env: Any) -> None:
        time = env.scenario.time
        if not hasattr(env, "joining_days"):
            raise InputError('its lanes are not homes. Add wrappers = ["homes"] to the controller.')
        if env.action_names != _ACTIONS:
            raise InputError(f"its actions must be {', '.join(_ACTIONS)}. Extend the scenario 'thermostat-fleet'.")
        if PERIOD % time.step or time.warmup % DAY or time.episode % DAY or (time.test_starts() % DAY).any():
            raise InputError(
                "thermostats plan at midnight and noon. Let time.step divide 12h, and give episodes and their "
                "warm-up whole days, from midnight."
            )
        self._env = env

    def read(self, name: str) -> np.ndarray:
        values = self._env.signal(name)
        return values[:, 0] if values.shape[1] == 1 else values

    def totals(self) -> Totals:
        return Totals(*(self.read(field.name) for field in fields(Totals)))

    def outdoors(self) -> tuple[np.ndarray, np.ndarray]:
        """(operations, homes): the temperature, and what the house feels. A forecast's first half is the transit's."""
        temperature, sun = (
            np.array([half.mean(axis=1) for half in np.array_split(self.read(name), 2, axis=1)])
            for name in ("outdoor_ahead", "sun_ahead")
        )
        return temperature, felt_outdoors(temperature, sun)

    def actions(self, efforts: np.ndarray, probing: np.ndarray | bool = False) -> np.ndarray:
        requests = self.blank_requests()
        plans = [plans_for(*operation) for operation in zip(efforts, requests, strict=True)]
        columns = [plan[part] for plan in plans for part in PLAN.names or ()]
        return np.column_stack([np.broadcast_to(probing, efforts.shape[1]), *columns])

    def blank_requests(self) -> np.ndarray:
        requests = np.zeros((2, self._env.num_envs), REQUEST)
        requests["operation"], requests["cooling"] = [[TRANSIT], [SUSTAIN]], self.read("cooling")
        return requests


class FleetAgent:
    """Until its thermostat is installed and has probed for a day, a home's transits are `fixed`: heating, cooling."""

    def __init__(
        self,
        env: Any,
        seed: int,
        strategy: Literal["schedule", "local", "gradlearn", "neural", "hybrid"] = "hybrid",
        fixed: tuple[Effort, Effort] = (1.4, 0.65),
        model_gain: Positive = 1.15,
        model_doubt: Positive = 1.0,
        model_caution: Effort = 0.4,
        advice_doubt: Positive = 1.0,
        advice_caution: Effort = 0.15,
        capacity: Annotated[int, Field(ge=100)] = CAPACITY,
        clusters: Annotated[int, Field(ge=1, le=100)] = CLUSTERS,
        server: str | None = None,
        token_file: Path | None = None,
        authority: Path | None = None,
    ) -> None:
        self.env, self.thermostats, homes = env, Thermostats(env), env.num_envs
        self.learns, self._model_gain, self._cautions = (
            strategy != "schedule",
            model_gain,
            (model_caution, advice_caution),
        )
        self._fixed = np.array([fixed, (_FIXED_SUSTAIN, _FIXED_SUSTAIN)])
        self.strategy = Strategy[strategy.upper()] if self.learns else Strategy.LOCAL
        self.client: Client | None = None
        if self.strategy != Strategy.LOCAL and server:
            from agents.fleet.remote import connect

            self.client = connect(server, token_file, authority)
        elif self.strategy != Strategy.LOCAL:
            self.client = Client.of(Host(capacity=capacity, clusters=clusters))
        self._names = np.random.default_rng([seed, homes]).integers(MOST_HOMES, size=homes)
        self.ecus = Ecus(homes)
        # Mornings and evenings differ in ways that the model misses, so each has its own lessons.
        self._of_model = [Adaptation((2, homes), model_doubt) for _ in range(2)]
        self._of_advice = [Adaptation((2, homes), advice_doubt) for _ in range(2)]
        self._installed = (env.scenario.time.warmup + env.joining_days * DAY) // PERIOD
        self._steps, self.requests = 0, self.thermostats.blank_requests()
        self._recent = np.zeros(homes)
        self.reports: list[np.ndarray] = []
        self._log: list[dict[str, Any]] = []

    def act(self, observations: np.ndarray) -> np.ndarray:
        period, into = divmod(self._steps, round(PERIOD / self.env.scenario.time.step))
        self._steps += 1
        if not into:
            totals = self.thermostats.totals()
            if period and self.learns:
                self._review(period - 1, totals - self._totals)
            self._totals: Totals = totals
            self._actions = self._plan(period)
        return self._actions

    def _plan(self, period: int) -> np.ndarray:
        read, (temperature, felt) = self.thermostats.read, self.thermostats.outdoors()
        # The fabric remembers the weather of the last period.
        recent, self._recent = self._recent if period else felt[TRANSIT], felt.mean(axis=0)
        felt = _LAGS @ np.vstack([recent, felt])
        requests = self.thermostats.blank_requests()
        # A new season brings other equipment, and so a new probe.
        if (changed := (requests["cooling"] != self.requests["cooling"])[0] & (period >= self._installed)).any():
            self._installed[changed] = period + period % 2
            for adaptation in (*self._of_model, *self._of_advice):
                adaptation.forget(changed)
        self.requests, self._temperature, self._present = requests, temperature, read("outdoor_temperature")
        self.ready = (period >= self._installed + _PROBE_PERIODS) & self.learns

        rates = [self.ecus.rates(outdoor) for outdoor in temperature]
        requests["active_ecu"], requests["passive_ecu"] = self.ecus.active, self.ecus.passive
        requests["active_time"], requests["outdoor"] = [1 / rate[:, 1] for rate in rates], felt
        requests["indoor"], requests["target"] = read("indoor_temperature"), read("target")
        requests["start"] = read("interval_start")
        setback = np.abs(read("target") - np.where(read("cooling"), read("upper"), read("lower")))
        modelled = [modelled_effort(*operation, setback) for operation in zip(requests, rates, strict=True)]
        self._modelled = self._model_gain * np.array(modelled)
        efforts = self._with_advice(self._of_model[period % 2].adapt(self._modelled), period)
        self._expected = np.clip(efforts, 0, top_stage(requests))
        # Arriving late costs more than arriving early, and no plan is exact.
        caution = np.where(self._sources[TRANSIT] == Strategy.LOCAL, *self._cautions)
        efforts[TRANSIT] += caution * np.sqrt(self._expected[TRANSIT])
        efforts = np.where(self.ready, efforts, self._fixed[:, requests["cooling"][0]])
        self.efforts = np.clip(efforts, 0, top_stage(requests))
        return self.thermostats.actions(self.efforts, (period == self._installed) & self.learns)

    def _with_advice(self, own: np.ndarray, period: int) -> np.ndarray:
        self._advised, self._sources, marks = np.zeros(own.shape), np.zeros(own.shape, int), np.zeros(own.shape, int)
        if self.client:
            asking = np.broadcast_to(self.ready, own.shape)
            advice = self.client.advise(self.requests[asking], self.strategy)
            self._advised[asking] = effort_of(advice, self.requests["operation"][asking])
            self._sources[asking], marks[asking] = advice["strategy"], advice["mark"]
        efforts = self._of_advice[period % 2].adapt(self._advised)
        for mark, factor in _NUDGES.items():
            efforts[marks == mark] *= factor
        efforts = np.where(marks == Mark.RETRAIN, (efforts + own) / 2, efforts)
        return np.where(self._sources == Strategy.LOCAL, own, efforts)

    def _review(self, period: int, measured: Totals) -> None:
        read, outdoor = self.thermostats.read, self._temperature.mean(axis=0)
        probed = period == self._installed
        self.ecus.take_probe(
            probed, self.requests["cooling"][0], read("probe_rate"), read("probe_power"), self._present
        )
        self.ecus.take_period(measured, PERIOD / HOUR, outdoor)
        best = hindsight_efforts(measured, read("earliness"), self.ecus.rates(self._temperature[TRANSIT]))
        best = np.minimum(best, top_stage(self.requests))
        ready = np.broadcast_to(self.ready, best.shape)
        self._of_model[period % 2].learn(self._modelled, best, ready)
        self._of_advice[period % 2].learn(self._advised, best, self._sources != Strategy.LOCAL)
        if not ready.any():
            return
        reports = recast(self.requests[ready], REPORT)
        reports[list(PLAN.names or ())] = plans_for(best[ready], reports)
        reports["home"] = np.tile(self._names[self.ready], 2)
        reports["missed"] = np.tile(measured.uncomfortable[self.ready], 2)
        reports["serial"] = 2 * period + reports["operation"]
        self.reports.append(reports)
        if self.client:
            self.client.report(reports)
        shares = np.bincount(self._sources[ready], minlength=Strategy.HYBRID) / ready.sum()
        self._log.append(
            {"day": (period * PERIOD - self.env.scenario.time.warmup) / DAY, "operations": ready.sum()}
            | {"plan_error": np.abs(self._expected - best)[ready].mean()}
            | {Strategy(source).name.lower(): share for source, share in enumerate(shares)}
        )

    def summary(self) -> dict[str, float]:
        if not self._log:
            return {}
        log = pd.DataFrame(self._log)
        figures = {"plan_error": np.average(log["plan_error"], weights=log["operations"])}
        if self.client:
            figures["advised_share"] = 1 - np.average(log["local"], weights=log["operations"])
            figures |= {"nodes": len(self.client.routes.hosts), "reports": self.client.acknowledged}
        return figures

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"advice": pd.DataFrame(self._log)} if self._log else {}
