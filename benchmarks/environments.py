"""The environment beside Gymnasium environments written by hand on the peers, for the same task and FMU."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import tomli_w
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import cosim
from benchmarks.cases import Case, best_seconds, case
from benchmarks.peers import CO_SIMULATION

EPISODE_STEPS, LANES, STEPS = 336, 64, 700


class PeerEnv(gymnasium.Env):
    """All inputs are actions and all outputs observations. The last output is an energy, which costs."""

    def __init__(self, kind: type, model: Case) -> None:
        self._peer = kind(model.fmu, model.inputs, model.outputs, model.step)
        self.action_space = gymnasium.spaces.Box(model.low.astype(np.float32), model.high.astype(np.float32))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (len(model.outputs),))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._steps, self._energy = 0, 0.0
        return np.array(self._peer.reset(), np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        outputs = self._peer.step(action)
        reward, self._energy = self._energy - outputs[-1], outputs[-1]
        self._steps += 1
        return np.array(outputs, np.float32), reward, False, self._steps == EPISODE_STEPS, {}


def _write_scenario(model: Case, path: Path) -> None:
    time = {"step": model.step, "base_step": model.step, "episode": EPISODE_STEPS * model.step}
    scenario = {
        "format": 1,
        "time": time | {"train": [["0d", "100d"]], "test": [["100d", "200d"]]},
        "plants": {"plant": {"model": str(model.fmu)}},
        "task": {
            "actions": [
                {"name": name, "low": float(low), "high": float(high)}
                for name, low, high in zip(model.inputs, model.low, model.high, strict=True)
            ],
            "observations": model.outputs,
        },
        "measures": {"used": {"kind": "energy", "energy": model.outputs[-1]}},
        "reward": {"used": -1},
    }
    path.write_text(tomli_w.dumps(scenario), encoding="utf-8")


def _seconds_per_step(env: Any, actions: np.ndarray) -> float:
    single = actions.ndim == 2

    def loop() -> None:
        env.reset(seed=0)
        for action in actions:
            if env.step(action)[3] is True and single:
                env.reset()

    seconds = best_seconds(loop, 5 if single else 2)
    env.close()
    return seconds / actions[..., 0].size


def compare(model: Case) -> list[tuple[str, str]]:
    one, many = model.random_inputs(4 * STEPS), model.random_inputs(STEPS, LANES)
    makers = {kind.label: partial(PeerEnv, kind, model) for kind in CO_SIMULATION}
    single = min((_seconds_per_step(make(), one), label) for label, make in makers.items())
    vector = min(
        (_seconds_per_step(kind([make] * LANES), many), f"{label} in {kind.__name__}")
        for label, make in makers.items()
        for kind in (SyncVectorEnv, AsyncVectorEnv)
    )
    with tempfile.TemporaryDirectory() as folder:
        _write_scenario(model, path := Path(folder, "task.toml"))
        ours = _seconds_per_step(cosim.make(path), one), _seconds_per_step(cosim.make_vec(path, LANES), many)
    return [
        (label, f"{seconds * 1e6:.1f} µs a step, {peer / seconds:.1f}× {peer_label} ({peer * 1e6:.0f} µs)")
        for label, seconds, (peer, peer_label) in zip(
            ("cosim.make", f"cosim.make_vec, {LANES} lanes"), ours, (single, vector), strict=True
        )
    ]


def measure() -> list[tuple[str, str]]:
    return compare(case("Zones", 1800))
