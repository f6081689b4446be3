"""What agents and wrappers are given, and what they may offer. An agent needs only `act`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, TypeVar, runtime_checkable

import numpy as np
from gymnasium.spaces import Box

from cosim.master.system import System
from cosim.scenario.assembly import Assembly
from cosim.scenario.schema import Controller, Scenario

if TYPE_CHECKING:
    import pandas as pd

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]
State = dict[str, Any]  # arrays, and values that JSON can hold
_P = TypeVar("_P")


class Lanes(Protocol):
    """An environment that resets only the lanes that it is told to. A wrapper is given one, and is one."""

    @property
    def num_envs(self) -> int: ...
    @property
    def scenario(self) -> Scenario: ...
    @property
    def controller(self) -> Controller: ...
    @property
    def assembly(self) -> Assembly: ...
    @property
    def system(self) -> System: ...
    @property
    def action_names(self) -> list[str]: ...
    @property
    def observation_names(self) -> list[str]: ...
    @property
    def term_names(self) -> list[str]: ...
    @property
    def weights(self) -> dict[str, float]: ...
    @property
    def single_action_space(self) -> Box: ...
    @property
    def single_observation_space(self) -> Box: ...

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]: ...
    def step(self, actions: np.ndarray) -> Step: ...
    def signal(self, name: str) -> np.ndarray: ...
    def set_weights(self, weights: Mapping[str, float]) -> None: ...
    def close(self) -> None: ...


@runtime_checkable
class Agent(Protocol):
    def act(self, observations: np.ndarray) -> np.ndarray: ...


@runtime_checkable
class Learning(Protocol):
    def learn(self, env: Lanes, steps: int) -> None: ...


@runtime_checkable
class Inheriting(Protocol):
    """Made anew for each stage, it takes over from the agent of the last."""

    def inherit(self, previous: Any, **carry: Any) -> None: ...


@runtime_checkable
class Starting(Protocol):
    def start(self, env: Lanes) -> None: ...


@runtime_checkable
class Saving(Protocol):
    def save(self, folder: Path) -> None: ...


@runtime_checkable
class Loading(Protocol):
    def load(self, folder: Path) -> None: ...


@runtime_checkable
class Summarising(Protocol):
    def summary(self) -> dict[str, float]: ...


@runtime_checkable
class Tabulating(Protocol):
    def tables(self) -> dict[str, "pd.DataFrame"]: ...


@runtime_checkable
class Checkpointing(Protocol):
    """An agent or a wrapper whose training can be resumed."""

    def checkpoint(self) -> State: ...
    def restore(self, state: Mapping[str, Any]) -> None: ...


class Resuming(Protocol):
    @property
    def resumes_within_stage(self) -> bool:
        """False if its checkpoint is whole only at the end of a stage."""


def offers(thing: object, protocol: Callable[..., _P]) -> TypeGuard[_P]:
    """For a class too. Unlike `isinstance` from Python 3.12 on, it sees what `__getattr__` passes on."""
    return all(hasattr(thing, name) for name in vars(protocol) if not name.startswith("_"))
