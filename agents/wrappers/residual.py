"""An agent that corrects a PID instead of replacing it."""

from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space
from pydantic import Field

from cosim.components.control import Pid
from cosim.environment.lanes import LaneWrapper, Step
from cosim.errors import InputError, suggest
from cosim.master.network import CONSTANT, DRIVEN


class Residual(LaneWrapper):
    """Limits the action that feeds a PID's `added` input to ± `authority`, a share of the PID's range.

    The PID itself adds, saturates and keeps its integral from winding up. The agent sees the loop's error (beyond
    the PID's dead zone), its set point and the PID's own output, then the task's observations.

    Below an error of `fade` the action shrinks in proportion, so that a loop at rest is left alone.
    """

    def __init__(
        self,
        env: Any,
        authority: Annotated[float, Field(ge=0, le=1)] = 0.1,
        fade: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0,
        loop: str | None = None,
    ) -> None:
        super().__init__(env)
        network, storage = env.system.network, env.system.storage
        loop = _corrected_pid(network, loop)
        self._values, self._fade = storage.values, fade
        wires = {port.name: [w for w in network.wires[loop] if w.target.name == port.name] for port in Pid.inputs}
        if any(wire.source.node != CONSTANT for wire in wires["low"] + wires["high"]):
            raise InputError(f"the authority is a share of the range of '{loop}'. Give its limits as numbers.")
        # Read at the PID's inputs: it waits for the action, so its own error is a sample old.
        inputs = [wires[name] for name in ("setpoint", "measurement", "dead_zone")]
        self._columns = np.array([storage.columns_of([wire.source for wire in row]) for row in inputs])
        self._scales, self._offsets = np.array([[(w.scale, w.offset) for w in row] for row in inputs]).transpose(
            2, 0, 1
        )
        self._feedback = storage.columns_of(network.find(f"{loop}.{loop}_feedback"))

        low, high = env.single_action_space.low.copy(), env.single_action_space.high.copy()
        self._corrections = [network.driven.index(wire.source) for wire in wires["added"]]
        for column, least, most in zip(self._corrections, wires["low"], wires["high"], strict=True):
            limit = most.source.port.default - least.source.port.default
            if not low[column] < 0 < high[column]:
                raise InputError(
                    f"the action '{env.action_names[column]}' must go both ways. Give it low = -1, high = 1."
                )
            low[column], high[column] = max(low[column], -authority * limit), min(high[column], authority * limit)
        self._low, self._high = low, high
        self.single_action_space = Box(low, high, dtype=np.float32)
        self.action_space = batch_space(self.single_action_space, env.num_envs)

        copies = network.copies[loop]
        indices = [f"[{copy + 1}]" for copy in range(copies)] if copies > 1 else [""]
        own = [f"{loop}_{part}{index}" for part in ("error", "setpoint", "feedback") for index in indices]
        self.observation_names = [*own, *env.observation_names]
        unbounded, space = np.full(len(own), np.inf, np.float32), env.single_observation_space
        self.single_observation_space = Box(np.append(-unbounded, space.low), np.append(unbounded, space.high))
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        return self._observed(observations), info

    def step(self, actions: np.ndarray) -> Step:
        actions = np.clip(actions, self._low, self._high)
        if self._fade:
            actions[:, self._corrections] *= np.minimum(np.abs(self._error) / self._fade, 1)
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        return self._observed(observations), rewards, terminated, truncated, info

    def _observed(self, observations: np.ndarray) -> np.ndarray:
        setpoint, measurement, dead_zone = (self._values[:, self._columns] * self._scales + self._offsets).swapaxes(
            0, 1
        )
        error = setpoint - measurement
        self._error = error - np.clip(error, -dead_zone, dead_zone)
        return np.hstack([self._error, setpoint, self._values[:, self._feedback], observations], dtype=np.float32)


def _corrected_pid(network: Any, name: str | None) -> str:
    corrected = [
        node
        for node, wires in network.wires.items()
        if isinstance(network.nodes[node].component, Pid)
        and all(wire.source.node == DRIVEN for wire in wires if wire.target.name == "added")
    ]
    if not corrected:
        raise InputError('no PID takes an action. Give one added = "residual", and list that action with its limits.')
    if name is None and len(corrected) > 1:
        raise InputError(f"several PIDs take an action. Name one as the loop: {', '.join(corrected)}.")
    if name is not None and name not in corrected:
        raise InputError(f"no PID '{name}' takes an action. {suggest(name, corrected)}")
    return name or corrected[0]
