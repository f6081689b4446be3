"""The learning part of every home's thermostat. Twice a day it reviews the last plan, asks the fleet and plans anew."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from agents.fleet.client import Client
from agents.fleet.defaults import CAPACITY, CLUSTERS
from agents.fleet.efforts import effort_of, plans_for
from agents.fleet.hosts import Host
from agents.fleet.household import PERIOD
from agents.fleet.lessons import ADVICE, MODEL, Lessons, in_season
from agents.fleet.local import Ecus, felt_outdoors, hindsight_efforts, modelled_effort
from agents.fleet.readings import Thermostats, Totals
from agents.fleet.records import MOST_HOMES, PLAN, REPORT, TRANSIT, Mark, Strategy, recast, top_stage
from cosim.durations import DAY, HOUR

_REPORTING_AGE = 2  # periods: a whole day, so that the heat stored in the fabric drops out of the passive ECU
_FIXED_SUSTAIN = 0.1
# The fabric remembers the weather. By season and operation: the share of the last period, this transit, this sustain.
_LAGS = np.array([[[0.37, 0.63, 0], [0.3, 0.35, 0.35]], [[0.25, 0.75, 0], [0.3, 0.35, 0.35]]])
_NUDGES = {Mark.WIDEN: 0.97, Mark.BUMP: 1.1}

Effort = Annotated[float, Field(ge=0, le=3)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class FleetAgent:
    """Until its thermostat is installed, a home's transits are `fixed`. Pairs are for heating and cooling."""

    def __init__(
        self,
        env: Any,
        seed: int,
        strategy: Literal["schedule", "local", "gradlearn", "neural", "hybrid"] = "hybrid",
        fixed: tuple[Effort, Effort] = (1.4, 0.65),
        model_gain: Positive | tuple[Positive, Positive] = (1.0, 1.07),
        model_doubt: Positive | tuple[Positive, Positive] = MODEL.doubt,
        model_caution: Effort | tuple[Effort, Effort] = MODEL.caution,
        advice_doubt: Positive | tuple[Positive, Positive] = ADVICE.doubt,
        advice_caution: Effort | tuple[Effort, Effort] = ADVICE.caution,
        capacity: Annotated[int, Field(ge=100)] = CAPACITY,
        clusters: Annotated[int, Field(ge=1, le=100)] = CLUSTERS,
        server: str | None = None,
        token_file: Path | None = None,
        authority: Path | None = None,
    ) -> None:
        self.env, self.thermostats, homes = env, Thermostats(env), env.num_envs
        self._learns, self._model_gain = strategy != "schedule", model_gain
        self._fixed = np.array([fixed, (_FIXED_SUSTAIN, _FIXED_SUSTAIN)])
        self.strategy = Strategy[strategy.upper()] if self._learns else Strategy.LOCAL
        self.client: Client | None = None
        if self.strategy != Strategy.LOCAL and server:
            from agents.fleet.remote import connect

            self.client = connect(server, token_file, authority)
        elif self.strategy != Strategy.LOCAL:
            self.client = Client.of(Host(capacity=capacity, clusters=clusters))
        self._names = np.random.default_rng([seed, homes]).integers(MOST_HOMES, size=homes)
        self.ecus = Ecus(homes)
        self._of_model = Lessons(homes, replace(MODEL, doubt=model_doubt, caution=model_caution))
        self._of_advice = Lessons(homes, replace(ADVICE, doubt=advice_doubt, caution=advice_caution))
        self._first_periods = (env.scenario.time.warmup + env.joining_days * DAY) // PERIOD
        self._steps, self._cooling, self._recent = 0, np.full(homes, -1), np.zeros(homes)
        self.reports: list[np.ndarray] = []
        self._log: list[dict[str, Any]] = []

    def act(self, observations: np.ndarray) -> np.ndarray:
        period, into = divmod(self._steps, round(PERIOD / self.env.scenario.time.step))
        self._steps += 1
        if not into:
            totals = self.thermostats.totals()
            if period and self._learns:
                self._review(period - 1, totals - self._totals)
            self._totals: Totals = totals
            self._follow_season()
            self.requests = self._requests(period)
            self._actions = self._plan(period)
        return self._actions

    def _follow_season(self) -> None:
        """A new season brings other equipment, and so a new probe."""
        cooling = self.thermostats.read("cooling").astype(int)
        changed, self._cooling = cooling != self._cooling, cooling
        self.ecus.start_season(changed, cooling)
        self._of_model.forget(changed)
        self._of_advice.forget(changed)

    def _requests(self, period: int) -> np.ndarray:
        """(operations, homes)."""
        read, requests = self.thermostats.read, self.thermostats.blank_requests()
        self._outdoor = self.thermostats.forecast("outdoor_ahead")
        felt = felt_outdoors(self._outdoor, self.thermostats.forecast("sun_ahead"))
        recent, self._recent = self._recent if period else felt[TRANSIT], felt.mean(axis=0)
        requests["outdoor"] = np.einsum("hot,th->oh", _LAGS[self._cooling], np.vstack([recent, felt]))
        requests["active_ecu"] = self.ecus.active
        requests["active_time"] = [1 / self.ecus.rates(outdoor)[:, 1] for outdoor in self._outdoor]
        requests["passive_ecu"] = self.ecus.passive(in_season(ADVICE.firmness, self._cooling))
        requests["indoor"], requests["target"] = read("indoor_temperature"), read("target")
        requests["start"] = read("interval_start")
        return requests

    def _plan(self, period: int) -> np.ndarray:
        installed, cooling, age = (period >= self._first_periods) & self._learns, self._cooling, self.ecus.age
        self._modelled = self._model()
        self._advised, self._sources, marks = self._ask(installed)
        own = self._of_model.adapt(period % 2, self._modelled, cooling)
        advised = self._of_advice.adapt(period % 2, self._advised, cooling)
        for mark, factor in _NUDGES.items():
            advised[marks == mark] *= factor
        advised = np.where(marks == Mark.RETRAIN, (advised + own) / 2, advised)

        alone, top = self._sources == Strategy.LOCAL, top_stage(self.requests)
        self._expected = np.clip(np.where(alone, own, advised), 0, top)
        efforts = self._expected.copy()
        margins = (lessons.margin(efforts[TRANSIT], age, cooling) for lessons in (self._of_model, self._of_advice))
        efforts[TRANSIT] += np.where(alone[TRANSIT], *margins)
        self.efforts = np.minimum(np.where(installed, efforts, self._fixed[:, cooling]), top)
        return self.thermostats.actions(self.efforts, installed & (age == 0))

    def _model(self) -> np.ndarray:
        read, passive = self.thermostats.read, self.ecus.passive(in_season(MODEL.firmness, self._cooling))
        setback = np.abs(read("target") - np.where(self._cooling, read("upper"), read("lower")))
        transit, sustain = (
            modelled_effort(requests, self.ecus.rates(outdoor), passive, setback)
            for requests, outdoor in zip(self.requests, self._outdoor, strict=True)
        )
        return np.array([in_season(self._model_gain, self._cooling) * transit, sustain])

    def _ask(self, homes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The advised efforts, their sources and their marks."""
        efforts, (sources, marks) = np.zeros(self.requests.shape), np.zeros((2, *self.requests.shape), dtype=int)
        if self.client:
            asking = np.broadcast_to(homes, efforts.shape)
            advice = self.client.advise(self.requests[asking], self.strategy)
            efforts[asking] = effort_of(advice, self.requests["operation"][asking])
            sources[asking], marks[asking] = advice["strategy"], advice["mark"]
        return efforts, sources, marks

    def _review(self, period: int, measured: Totals) -> None:
        read, outdoor = self.thermostats.read, self._outdoor[TRANSIT]
        known, self.reporting = self.ecus.age > 0, self.ecus.age >= _REPORTING_AGE
        probed = self.ecus.take_probe(read("probe_rate"), read("probe_power"), outdoor)
        self.ecus.take_period(known | probed, measured, PERIOD / HOUR, self._outdoor.mean(axis=0))
        best = hindsight_efforts(measured, read("earliness"), self.ecus.rates(outdoor))
        best = np.minimum(best, top_stage(self.requests))
        # A suggestion made for a typical home says nothing of those that will be made for this one.
        self._of_model.learn(period % 2, self._modelled, best, np.broadcast_to(known, best.shape))
        self._of_advice.learn(period % 2, self._advised, best, known & (self._sources != Strategy.LOCAL))
        if self.reporting.any():
            self._report(period, best, measured.uncomfortable)

    def _report(self, period: int, best: np.ndarray, missed: np.ndarray) -> None:
        homes = self.reporting
        reports = recast(self.requests[:, homes].ravel(), REPORT)
        reports[list(PLAN.names or ())] = plans_for(best[:, homes].ravel(), reports)
        reports["home"], reports["missed"] = np.tile(self._names[homes], 2), np.tile(missed[homes], 2)
        reports["serial"] = 2 * period + reports["operation"]
        self.reports.append(reports)
        if self.client:
            self.client.report(reports)
        self._log.append(
            {"day": (period * PERIOD - self.env.scenario.time.warmup) / DAY, "operations": len(reports)}
            | {"plan_error": np.abs(self._expected - best)[:, homes].mean()}
            | {source.name.lower(): (self._sources[:, homes] == source).mean() for source in Strategy}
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
