"""Model-predictive control, and the bound that perfect foresight sets."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from agents.mpc.forecasts import Forecasts
from agents.mpc.model import Model
from agents.mpc.observer import Observer
from agents.mpc.planner import Plan, Planner
from agents.mpc.predictor import Predictor, Situation
from cosim.base.durations import DAY, whole_multiple
from cosim.base.errors import InputError, SimulationError
from cosim.base.settings import Duration, Share
from cosim.environment.protocols import Agent, Lanes, Starting, Summarising

_FIRST_ITERATIONS = 8


def _whole_reward(model: Model) -> Model:
    if model.left_out:
        name = model.left_out[0]
        raise InputError(f"a plan cannot count '{name}', which looks back. Give the controller reward.{name} = 0.")
    if not (model.costs or model.bands):
        raise InputError("there is nothing to plan for. Give a measure a weight under [reward].")
    return model


class Mpc(Agent, Starting, Summarising):
    """Plans for the scenario's reward, on its plants at `fidelity` and with the keys in `set` changed.

    Call `start` after each reset. If a search fails, the best plan so far goes on, and `mpc_failures` counts it.
    """

    def __init__(
        self,
        env: Lanes,
        horizon: Duration = DAY,
        step: Duration | None = None,
        fidelity: str | None = None,
        set: Mapping[str, Any] | None = None,
        margin: NonNegativeFloat = 0.0,
        correction: Share = 0.5,
        iterations: PositiveInt = 3,
        measured: Mapping[str, str] | None = None,
        known: Sequence[str] = (),
    ) -> None:
        control_step = env.scenario.time.step
        hold = whole_multiple(step or control_step, control_step, "step")
        stages = whole_multiple(horizon, hold * control_step, "horizon")
        if not stages:
            raise InputError("the horizon must hold at least one step.")
        model = _whole_reward(Model(env, fidelity, set))
        self.observer = Observer(model, measured, correction, known)
        self.planner = Planner(model, stages, hold, margin)
        self._iterations, self._failures = iterations, 0
        self.plans: list[Plan] = []
        self._steps = 0

    def start(self, env: Lanes) -> None:
        self._steps = 0

    def act(self, observations: np.ndarray) -> np.ndarray:
        planner, observer = self.planner, self.observer
        if self._steps:
            observer.update(observations)
        else:
            observer.start(observations)
        if self._steps % planner.hold == 0:
            starts = (
                [plan.shifted() for plan in self.plans] if self._steps else [planner.new_plan()] * len(observations)
            )
            iterations = self._iterations if self._steps else max(self._iterations, _FIRST_ITERATIONS)
            self.plans = [
                planner.improve(observer.situation(lane, planner.stages * planner.hold), plan, iterations)
                for lane, plan in enumerate(starts)
            ]
            self._failures += sum(plan.failed for plan in self.plans)
        self._steps += 1
        actions = planner.model.range.at_share(np.array([plan.shares[0] for plan in self.plans]))
        observer.predict(actions)
        return actions

    def summary(self) -> dict[str, float]:
        return {"mpc_failures": self._failures}


class Oracle(Agent, Starting):
    """Plans each whole episode at its start, on the true plant and knowing all that will come."""

    def __init__(self, env: Lanes, iterations: PositiveInt = 40) -> None:
        self._iterations = iterations
        _whole_reward(Model(env, foresight=True))

    def start(self, env: Lanes) -> None:
        model, steps, plans = Model(env, foresight=True), env.scenario.time.steps, []
        with (
            closing(Forecasts(model)) as forecasts,
            closing(Planner(model, steps)) as planner,
            closing(Predictor(model, env.num_envs, keep_going=False)) as beginning,
        ):
            beginning.actions[:], beginning.sources[:] = env.system.drive, forecasts.present()
            beginning.start(env.system.times)
            for lane, (time, states) in enumerate(zip(env.system.times, beginning.read_states(), strict=True)):
                situation = Situation(time, states, forecasts.true(lane, steps))
                plan = planner.improve(situation, planner.new_plan(), self._iterations, settled=2e-5)
                if plan.failed:  # a poor plan would pass for a bound
                    raise SimulationError("The oracle", "its search for a plan failed", lane)
                plans.append(model.range.at_share(plan.shares))
        self._actions = iter(np.stack(plans, axis=1))

    def act(self, observations: np.ndarray) -> np.ndarray:
        return next(self._actions)
