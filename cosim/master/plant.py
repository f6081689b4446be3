"""What the master and controllers ask of a plant, whichever backend steps it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from cosim.base.errors import InputError
from cosim.master.component import Component
from cosim.models import ResolvedModel
from cosim.native.frames import SETTLE


@dataclass(frozen=True)
class PlantRequest:
    """What a backend's constructor gets: a plant's keys in a scenario, or the options of `cosim.load`."""

    name: str
    resolve: Callable[[], ResolvedModel]  # builds the FMU, for a backend that needs one
    parameters: Mapping[str, Any] = field(default_factory=dict)
    inputs: Sequence[str] | None = None  # those that the master writes, if not all
    tolerance: float | None = None
    max_step: float | None = None
    interface: Any = None
    scenario: Any = None  # the `Scenario`, if there is one


class PlantComponent(Component):
    """A backend overrides what it can do, and the rest is refused by name. States are (lanes, states)."""

    role = "plant"
    period: float | None = None  # the only step that it takes, if it has one
    state_names: Sequence[str] = ()
    can_move_states = False
    can_rewind = False  # its clock and states are all that it remembers, and both can be set
    group = 1  # how many lanes it steps together, by ENQUEUE and COLLECT. Known once it is open
    refresh = SETTLE  # the operation that lets its outputs follow moved states

    def refuse(self, deed: str) -> NoReturn:
        raise InputError(f"{self.label} cannot {deed}.")

    def read_states(self) -> np.ndarray:
        self.refuse("show its states")

    def move_states(self, states: np.ndarray) -> None:
        """The next step starts from these."""
        self.refuse("have its states set")

    def give_states(self, lanes: np.ndarray, states: Mapping[str, Any]) -> None:
        """Has `lanes`, which are about to be reset, start from these named states."""
        self.refuse("start from given states")

    def set_clock(self, times: Any) -> None:
        """Only for a backend that keeps a clock of its own."""

    def snapshot(self) -> Any:
        """All that `restore` needs, besides the time."""
        if not self.can_rewind:
            self.refuse("take a snapshot, since its states are not all that it remembers")
        return self.read_states()

    def restore(self, snapshot: Any) -> None:
        self.move_states(snapshot)

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        """What each lane's episode has cost so far."""
        self.refuse("count its work")
