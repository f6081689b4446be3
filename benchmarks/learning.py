"""Time to a policy with the same held-out score as Stable-Baselines3's defaults reach on an FMPy environment.

Both get one core and are timed by CPU, without imports or scoring. The peer has the same task: its FMU is stepped by
FMPy, while weather, observations and rewards cost it less than Python would. It also gets scaled observations and
actions, without which it hardly learns.
"""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from gymnasium.wrappers import RescaleAction
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import cosim
from benchmarks.peers import FmpyCoSimulation
from cosim.base.cores import usable_cores
from cosim.base.kinds import find_kind, prepare
from cosim.fmi.plant import FmuPlant
from cosim.isolation.worker import Worker
from cosim.master.callback import CalledBack
from cosim.master.component import Placement
from cosim.native.frames import RESET, STEP
from cosim.scenario.loading import load_scenario

PEER_SECONDS, SEEDS = 90, (0, 1, 2)
# Our lanes, steps, settings and changes to the scenario while training, all chosen on the training periods.
_PPO = {"gae_lambda": 0.7, "exploration": 0.4}
TASKS = {
    "ppo": ("multizone", 32, 250_000, _PPO, {"plants.building.tolerance": 1e-4}),
    "sac": ("valve", 16, 250_000, {}, {}),
}


class FmpyPlant(CalledBack, FmuPlant):
    def open(self, placement: Placement) -> None:
        super().open(placement)
        names = ([port.name for port in ports] for ports in (self.inputs, placement.outputs))
        self._peer = FmpyCoSimulation(self.model.path, *names, placement.period)

    def operate(self, frame: Any, inputs: np.ndarray, outputs: np.ndarray) -> None:
        if frame["operation"] == STEP:
            outputs[:] = self._peer.step(inputs.tolist())
        elif frame["operation"] == RESET:
            outputs[:] = self._peer.reset(float(frame["time"]))


def _curve(
    name: str, model: Any, actor: Callable[[], Any], goal: float, every: float, steps: int = 10**9
) -> list[tuple[float, float]]:
    """Training time and held-out reward, until the goal is reached or the time is up."""
    timing, points, spent = load_scenario(name).time, [], 0.0
    starts = timing.test_starts()

    def score_when_due(*_: Any) -> bool:
        nonlocal spent, began
        if time.process_time() - began < max(every, spent / 30):
            return True
        spent += time.process_time() - began
        act, (observations, _), rewards = actor(), test.reset(seed=0, options={"start": starts}), []
        for _step in range(timing.steps):
            observations, reward, *_ = test.step(act(observations))
            rewards.append(reward)
        points.append((spent, float(np.sum(rewards[timing.warmup_steps :]))))
        began = time.process_time()
        return spent < PEER_SECONDS and points[-1][1] < goal

    with closing(cosim.make_lanes(name, len(starts), split="test", threads=1)) as test:
        began = time.process_time()
        model.learn(steps, score_when_due)
    return points


def race(algorithm: str, seed: int) -> tuple[float, ...]:
    """The peer's best score, when it reached it, when we stopped gaining or matched it, and our score then."""
    name, lanes, steps, settings, changes = TASKS[algorithm]
    on_fmpy = {f"plants.{plant}.backend": "benchmarks.learning:FmpyPlant" for plant in load_scenario(name).plants}
    single = cosim.make(name, changes=on_fmpy)
    low, high = single.action_space.low, single.action_space.high
    scaled = VecNormalize(DummyVecEnv([lambda: RescaleAction(single, np.float32(-1), np.float32(1))]))
    peer = getattr(sb3, algorithm.upper())("MlpPolicy", scaled, seed=seed)

    def peer_act(observations: np.ndarray) -> np.ndarray:
        return low + (high - low) * (peer.predict(scaled.normalize_obs(observations), deterministic=True)[0] + 1) / 2

    peer_seconds, goal = max(_curve(name, peer, lambda: peer_act, np.inf, 3), key=lambda point: point[1])
    with closing(cosim.make_lanes(name, lanes, changes=changes, threads=1)) as env:
        agent = prepare(find_kind("agents", algorithm), settings)(env=env, seed=seed)
        ours = _curve(name, agent.model, lambda: agent.export().act, goal, 0.5, steps)
    return goal, peer_seconds, *max(ours, key=lambda point: point[1])


def _race_apart(task: tuple[str, int]) -> tuple[float, ...]:
    with Worker() as worker:
        return worker.call(race, *task)


def measure() -> list[tuple[str, str]]:
    rows, races = [], list(itertools.product(TASKS, SEEDS))
    with ThreadPoolExecutor(usable_cores()) as pool:
        outcomes = dict(zip(races, pool.map(_race_apart, races), strict=True))
    for (algorithm, seed), (goal, peer, ours, score) in outcomes.items():
        verdict = f"{peer / ours:.1f}×" if score >= goal else "not reached"
        figure = f"peer {goal:.1f} in {peer:.0f} s; ours {score:.1f} in {ours:.1f} s: {verdict}"
        rows.append((f"{algorithm.upper()} on {TASKS[algorithm][0]}, seed {seed}", figure))
    return rows
