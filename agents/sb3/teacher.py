"""Another controller of the scenario as a teacher: what it would do, beside what the pupil sees."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from cosim.base.errors import InputError, suggest, within
from cosim.base.ports import array_name, positions
from cosim.environment.lanes import LaneEnv
from cosim.environment.making import wrap
from cosim.environment.protocols import Advising, Lanes, Starting, offers
from cosim.scenario.assembly import Assembly

Choose = Callable[[np.ndarray, np.ndarray], np.ndarray]  # the actions to apply, from the observations and the labels
Examples = Iterator[tuple[np.ndarray, np.ndarray]]  # observations and labels, a step at a time


@dataclass(frozen=True)
class _Demonstration:
    episodes: dict[str, np.ndarray]  # the options of a reset
    labels: np.ndarray  # (steps, episodes, actions)


class Teacher:
    """Runs in lanes of its own, with its own components and observations, on the same episodes as the pupil.

    `labels` gives each of the pupil's actions a teacher's action, or a number. By default it is the namesake.
    """

    def __init__(self, env: Lanes, name: str, labels: Mapping[str, str | float], episodes: int, seed: int) -> None:
        self._env, self._name, self._count, self._random = env, name, episodes, np.random.default_rng(seed)
        with within("teacher"):
            self._controller = controller = env.scenario.controller(name)
            if not controller.agent or controller.stages or controller.tuner:
                raise InputError(f"'{name}' must have an agent that needs no training or tuning, as mpc and oracle do.")
        self._agent = controller.agent
        self._actions = [port.name for port in Assembly(env.scenario, controller).actions]
        own = env.action_names
        self._columns, self._numbers = np.zeros(len(own), int), np.full(len(own), np.nan)
        for action in labels:
            positions(own, action, "labels: the pupil has no action")
        usual = {array: array for array in map(array_name, own)}
        for action, label in (usual | dict(labels)).items():
            places = positions(own, action, "")
            if not isinstance(label, str):
                self._numbers[places] = label
            elif len(theirs := self._positions(action, label)) in (1, len(places)):
                self._columns[places], self._numbers[places] = theirs, np.nan
            else:
                raise InputError(
                    f"labels: '{label}' has {len(theirs)} elements and '{action}' {len(places)}. Match them."
                )
        self._shown: _Demonstration | None = None
        self._advises = False

    def _positions(self, action: str, label: str) -> list[int]:
        if found := [place for place, name in enumerate(self._actions) if label in (name, array_name(name))]:
            return found
        raise InputError(
            f"the teacher '{self._name}' has no action '{label}'. Give one of its actions or a number, as in "
            f'labels = {{ {action} = "{array_name(self._actions[0])}" }}.'
            if action == label
            else f"labels: '{self._name}' has no action '{label}'. {suggest(label, map(array_name, self._actions))}"
        )

    def lesson(self, choose: Choose) -> Examples:
        """One round. A teacher that cannot advise from where the pupil has led repeats what it did by itself."""
        if self._shown and self._advises:
            for first in range(0, self._count, self._env.num_envs):
                yield from self._advice(min(self._count - first, self._env.num_envs), choose)
            return
        self._shown = shown = self._shown or self._demonstration()
        for first in range(0, self._count, self._env.num_envs):
            picks = (first + np.arange(self._env.num_envs)) % self._count
            observations = self._reset_pupil(shown.episodes, picks)
            for labels in shown.labels[:, picks]:
                yield observations, labels
                observations = self._env.step(choose(observations, labels))[0]

    def _demonstration(self) -> _Demonstration:
        labels = []
        with self._started(self._count) as (lanes, agent, seen, episodes):
            self._advises = offers(agent, Advising)
            for _ in range(lanes.scenario.time.steps):
                actions = np.asarray(agent.act(seen))
                labels.append(self._labels(actions))
                seen = lanes.step(actions)[0]
        return _Demonstration(episodes, np.array(labels))

    def _advice(self, count: int, choose: Choose) -> Examples:
        """On new episodes. The teacher's plant is given what the pupil's was, so both stay in one state."""
        env, picks = self._env, np.arange(self._env.num_envs) % count
        with self._started(count) as (lanes, agent, seen, episodes):
            observations = self._reset_pupil(episodes, picks)
            for _ in range(env.scenario.time.steps):
                labels = self._labels(np.asarray(agent.act(seen)))
                yield observations[:count], labels
                observations = env.step(choose(observations[:count], labels)[picks])[0]
                with within(f"the pupil must drive what '{self._name}' does"):
                    applied = np.hstack([env.signal(name) for name in self._actions])[:count]
                agent.applied(applied)
                seen = lanes.step(applied)[0]

    @contextmanager
    def _started(self, count: int) -> Iterator[tuple[Lanes, Any, np.ndarray, dict[str, np.ndarray]]]:
        scenario, seed = self._env.scenario, int(self._random.integers(2**31))
        # Few episodes must stand for all the training days, so they are spread evenly.
        starts = self._env.assembly.random_starts("train", (np.arange(count) + self._random.random(count)) / count)
        episodes = {"start": starts, "seeds": self._random.integers(2**53, size=count)}
        with ExitStack() as stack:
            lanes = wrap(
                LaneEnv(scenario, count, self._controller, threads=1), self._controller.wrappers, scenario, seed
            )
            seen, _ = stack.enter_context(closing(lanes)).reset(seed=seed, options=episodes)
            with within(f"teacher '{self._name}'"):
                agent = self._agent.maker("agents", scenario.folders)(env=lanes, seed=seed)
            stack.callback(getattr(agent, "close", lambda: None))
            if offers(agent, Starting):
                agent.start(lanes)
            yield lanes, agent, seen, episodes

    def _reset_pupil(self, episodes: dict[str, np.ndarray], picks: np.ndarray) -> np.ndarray:
        return self._env.reset(options={key: values[picks] for key, values in episodes.items()})[0]

    def _labels(self, actions: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self._numbers), actions[:, self._columns], self._numbers)
