"""Extra updates between episodes, on a model that is fitted to the transitions so far."""

from collections.abc import Callable
from contextlib import closing
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from agents.policy import Policy
from agents.sb3.replay import Replay
from agents.sb3.vec_env import LaneVecEnv
from agents.wrappers.terms import RealPlantOnly
from cosim.base.errors import InputError
from cosim.base.kinds import find_kind
from cosim.base.settings import Settings
from cosim.environment.lanes import LaneEnv, LaneWrapper
from cosim.environment.making import wrap
from cosim.environment.protocols import Lanes, Step
from cosim.learned.fidelity import with_model
from cosim.learned.fitting import MIN_TRANSITIONS, fit
from cosim.learned.model import Model
from cosim.learned.transitions import Recorder


class Rehearsal(Settings):
    updates: PositiveInt = 1000  # of the agent, after each episode
    lanes: PositiveInt = 32
    steps: PositiveInt = 96  # in each lane
    exploration: NonNegativeFloat = 0.3  # bolder than on the plant, since it costs nothing here
    fitting_updates: PositiveInt = 1000


class Rehearser(LaneWrapper):
    """Records the plants. `models` holds the latest fit of each."""

    def __init__(self, env: Lanes, settings: Rehearsal, seed: int) -> None:
        super().__init__(env)
        time, nodes = env.scenario.time, env.assembly.network.nodes.values()
        if time.tick != time.step or any(node.period and node.period < time.step for node in nodes):
            raise InputError("a rehearsal learns from one transition in each step. Set time.base_step to time.step.")
        self._settings, self._random = settings, np.random.default_rng(seed)
        self._recorders = {name: Recorder(env.system, name) for name in env.scenario.plants}
        self._steps = 0
        self.models: dict[str, Model] = {}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        for recorder in self._recorders.values():
            recorder.begin((options or {}).get("reset_mask"))
        return result

    def step(self, actions: np.ndarray) -> Step:
        result = self.env.step(actions)
        for recorder in self._recorders.values():
            recorder.add()
        self._steps += 1
        return result

    def rehearse_if_due(self, algorithm: OffPolicyAlgorithm, export: Callable[[], Policy]) -> None:
        if self._steps % self.scenario.time.steps or self._steps * self.num_envs < MIN_TRANSITIONS:
            return
        with TemporaryDirectory() as folder, closing(self._model_lanes(folder)) as lanes:
            real, algorithm.replay_buffer = algorithm.replay_buffer, self._roll_out(LaneVecEnv(lanes), export())
        algorithm.train(gradient_steps=self._settings.updates, batch_size=algorithm.batch_size)
        algorithm.replay_buffer = real

    def _model_lanes(self, folder: str) -> Lanes:
        """Unprotected, so that the agent also learns what the protector keeps it from finding out."""
        scenario, seed = self.scenario, int(self._random.integers(2**31))
        for number, (name, recorder) in enumerate(self._recorders.items()):
            self.models[name] = fit(recorder.transitions(), hidden=32, updates=self._settings.fitting_updates)
            self.models[name].save(f"{folder}/{number}")
            scenario = with_model(scenario, name, f"{folder}/{number}")
        wrappers = [
            part
            for part in self.controller.wrappers
            if not issubclass(find_kind("wrappers", part.kind, scenario.folders), RealPlantOnly)
        ]
        lanes = wrap(LaneEnv(scenario, self._settings.lanes, self.controller, threads=1), wrappers, scenario, seed)
        lanes.set_weights({term: self.weights[term] for term in lanes.weights})
        lanes.reset(seed=seed)
        return lanes

    def _roll_out(self, env: LaneVecEnv, policy: Policy) -> Replay:
        settings, observations = self._settings, env.reset()
        size = settings.lanes * settings.steps
        replay = Replay(size, env.observation_space, env.action_space, "cpu", settings.lanes, lanes=env)
        for _ in range(settings.steps):
            actions = env.range.scale(policy.act(observations))
            actions = np.clip(actions + self._random.normal(0, settings.exploration, actions.shape), -1, 1)
            env.step_async(actions)
            following, rewards, ended, infos = env.step_wait()
            reached = np.array(
                [info.get("terminal_observation", row) for info, row in zip(infos, following, strict=True)]
            )
            replay.add(observations, reached, actions, rewards, ended, infos)
            observations = following
        return replay
