"""Taking an agent through its stages, and recording how it fares meanwhile."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from cosim.base.errors import InputError, within
from cosim.base.kinds import find_kind, prepare
from cosim.base.model_warnings import as_records, stored_in
from cosim.environment.lanes import LaneEnv, LaneWrapper, weighted_reward
from cosim.environment.making import wrap
from cosim.environment.protocols import (
    Agent,
    Checkpointing,
    Inheriting,
    Lanes,
    Learning,
    Logging,
    Resuming,
    State,
    Step,
    offers,
)
from cosim.isolation.events import CurvePoint, Event, Trained, emit, emit_warning, warned
from cosim.results.jobs import Job
from cosim.runs.checkpoints import Checkpoints
from cosim.runs.lagrange import Lagrange
from cosim.scenario.schema import Stage

_CURVE_POINTS = 200  # for each stage
_PROGRESS_SECONDS = 0.25


@dataclass
class Training:
    agent: Any = None  # an analysis knows its class
    curve: list[dict[str, Any]] = field(default_factory=list)
    online: dict[str, float] = field(default_factory=dict)  # each measure's total over the stages on the run's plant
    steps: int = 0
    seconds: float = 0.0
    resumes: int = 0  # from the middle of a stage, which changes the result
    lagrange: dict[str, Any] = field(default_factory=dict)  # for each constraint that has been exceeded


class _Monitor(LaneWrapper):
    """Averages the measures, and whatever wrappers report for each lane, over stretches of training.

    It also takes the stage's checkpoints: the agent's state, that of any wrapper which has one, and the record so far.
    """

    def __init__(
        self, env: Lanes, job: Job, number: int, training: Training, checkpoints: Checkpoints | None, silent: bool
    ) -> None:
        super().__init__(env)
        self._emit: Callable[[Event], None] = (lambda _: None) if silent else emit
        stage, self._checkpoints = job.controller.stages[number - 1], checkpoints
        self._number, self._earlier_steps = number, training.steps
        self._training, self._label, self._online = training, stage.name or f"stage {number}", stage.fidelity is None
        self._budget = max(1, job.steps)
        self._episode = env.scenario.time.steps
        # Whole episodes where the budget allows, so that the time of day does not show in the curve.
        stretch = max(1, stage.steps // stage.lanes // _CURVE_POINTS)
        self._stretch = (
            stretch if stage.steps < 5 * self._episode * stage.lanes else -(-stretch // self._episode) * self._episode
        )
        self._weights = job.scenario.reward
        self._sums: dict[str, np.ndarray] = {}
        self._count, self._emitted, self._began = 0, 0.0, time.perf_counter() - training.seconds
        self.is_learning = False

    def step(self, actions: np.ndarray) -> Step:
        if self.is_learning and self._checkpoints and self._checkpoints.is_due():
            self.write_checkpoint(finished=False)
        result = self.env.step(actions)
        for key, value in result[4].items():
            self._sums[key] = self._sums.get(key, 0.0) + value
        self._count += 1
        self._training.steps += self.num_envs
        if self._count == self._stretch:
            self.flush()
        if (now := time.perf_counter()) > self._emitted + _PROGRESS_SECONDS:
            self._emitted = now
            self._emit(Trained(min(self._training.steps / self._budget, 0.99)))
        return result

    def flush(self) -> None:
        training = self._training
        training.seconds = time.perf_counter() - self._began
        if not self._count:
            return
        totals = self._sums.pop("terms").sum(axis=0)
        terms = totals * self._episode / (self._count * self.num_envs)
        point = {"stage": self._label, "steps": training.steps, "seconds": training.seconds}
        point["reward"] = weighted_reward(terms, self.term_names, self._weights)
        point |= dict(zip(self.term_names, terms, strict=True))
        point |= training.agent.losses() if offers(training.agent, Logging) else {}
        point |= {key: sums.mean() / self._count for key, sums in self._sums.items() if sums.ndim == 1}
        training.curve.append(point)
        self._emit(CurvePoint(point))
        for term, total in zip(self.term_names, totals, strict=True) if self._online else ():
            training.online[term] = training.online.get(term, 0.0) + total
        self._sums, self._count = {}, 0

    def _holders(self) -> Iterator[tuple[str, Checkpointing]]:
        yield "agent", self._training.agent
        env: Any = self
        depth = 0
        while env := getattr(env, "env", None):
            if offers(type(env), Checkpointing):  # of the type, since a wrapper passes on what it lacks
                yield f"wrapper{(depth := depth + 1)}", env

    def write_checkpoint(self, finished: bool) -> None:
        if self._checkpoints:
            self._checkpoints.write(partial(self._states, finished))

    def _states(self, finished: bool) -> dict[str, State] | None:
        training, agent = self._training, self._training.agent
        if not offers(agent, Checkpointing):
            return None
        if not finished and offers(agent, Resuming) and not agent.resumes_within_stage:
            return None
        states = {name: holder.checkpoint() for name, holder in self._holders()}
        training.seconds = time.perf_counter() - self._began
        return states | {
            "position": {"stage": self._number, "done": training.steps - self._earlier_steps, "finished": finished},
            "met": {"warnings": as_records(warned)},
            "monitor": {f"sum {key}": sums for key, sums in self._sums.items()} | {"count": self._count},
            "training": {name: value for name, value in vars(training).items() if name != "agent"},
        }

    def resume_from(self, saved: dict[str, State]) -> None:
        self._earlier_steps -= saved["position"]["done"]
        self._count = saved["monitor"].pop("count")
        self._sums = {key.removeprefix("sum "): sums for key, sums in saved["monitor"].items()}
        for name, holder in self._holders():
            holder.restore(saved[name])


def agent_maker(job: Job, stage: Stage | None = None) -> Callable[..., Agent]:
    """The agent's constructor, with its settings checked."""
    part = job.controller.agent
    assert part
    with within(f"{job.scenario.place}: controllers.{job.name}.agent"):
        kind = find_kind("agents", part.kind, job.scenario.folders)
        if stage and not offers(kind, Learning):
            raise InputError(f"'{part.kind}' has no method `learn`. Remove the stages.")
        if stage and (stage.carry or stage.agent) and not offers(kind, Inheriting):
            raise InputError(f"'{part.kind}' has no method `inherit`, so a stage cannot have `carry` or `agent`.")
        return prepare(kind, part.settings | (stage.agent if stage else {}), job.scenario.folders)


def train(
    job: Job,
    threads: int | None,
    checkpoints: Checkpoints | None = None,
    limits: Mapping[str, float] | None = None,
    silent: bool = False,
) -> Training:
    """An agent with `inherit` is made anew for each stage and takes over from the last; any other just goes on.

    `limits` are the most of some measures in a mean episode. A `silent` training reports no progress.
    """
    saved = checkpoints.read() if checkpoints else {}
    position = saved.get("position", {"stage": 1, "done": 0, "finished": False})
    training = Training(**saved.get("training", {}))
    for point in training.curve:
        emit(CurvePoint(point))
    for warning in stored_in(saved.get("met", {})):
        emit_warning(warning)
    for number, stage in list(enumerate(job.controller.stages, 1))[position["stage"] - 1 :]:
        scenario, controller = job.stage_setting(stage)
        # Counted from the end, so that controllers meet the same episodes in their last stage.
        seed = _seed(job.seed, len(controller.stages) - number)
        done, finished = (position["done"], position["finished"]) if saved else (0, False)
        episodes_seed = _seed(seed, done) if done else seed  # lest a resumed stage meet its first episodes again
        with ExitStack() as stack:
            lanes = stack.enter_context(closing(LaneEnv(scenario, stage.lanes, controller, threads=threads)))
            lanes.reset(seed=episodes_seed)
            wrapped = wrap(lanes, controller.wrappers, scenario, seed)
            if limits:
                wrapped = Lagrange(wrapped, _in_stage(limits, job, lanes), stage, training.lagrange)
            env = stack.enter_context(closing(_Monitor(wrapped, job, number, training, checkpoints, silent)))
            stack.enter_context(within(f"{scenario.place}: controllers.{job.name}"))
            if (previous := training.agent) is None or offers(previous, Inheriting):
                training.agent = agent_maker(job, stage)(env=env, seed=episodes_seed)
                if previous is not None:
                    training.agent.inherit(previous, **stage.carry)
            if saved:
                env.resume_from(saved)
                training.resumes += not finished
                saved = {}
            if not finished:
                env.is_learning = True
                training.agent.learn(env, max(0, stage.steps - done))
                env.flush()
                env.write_checkpoint(finished=True)
    return training


def _in_stage(limits: Mapping[str, float], job: Job, lanes: LaneEnv) -> dict[str, float]:
    """A stage may have episodes of another length."""
    ratio, meters = lanes.scenario.time.episode / job.scenario.time.episode, lanes.assembly.meters
    return {name: limit * (ratio if meters[name].over_episodes == "sum" else 1) for name, limit in limits.items()}


def _seed(*sources: int) -> int:
    return int(np.random.SeedSequence(sources).generate_state(1)[0]) // 2
