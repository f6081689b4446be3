"""An FMU as a component of the master: an instance in each lane, stepped by compiled code."""

import ctypes
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cosim.beacons import BEACON, board
from cosim.errors import InputError
from cosim.fmi.archive import unpack
from cosim.fmi.description import Interface, Variable, describe
from cosim.fmi.failures import explain
from cosim.fmi.library import Library
from cosim.fmi.messages import Log
from cosim.fmi.parameters import checked_parameters, refuse_ignored
from cosim.fmi.transfers import Transfers
from cosim.master.component import Component, Placement
from cosim.models import ResolvedModel
from cosim.native.cvode import SOLVER, cvode_api
from cosim.native.fmu import operate_fmu
from cosim.native.instance import INSTANCE
from cosim.native.memory import Record, row_addresses, view
from cosim.native.runge_kutta import MOST_STAGES
from cosim.ports import Port, by_name, expand, per_lane, positions

DEFAULT_TOLERANCE = 1e-6


class Fmu(Component):
    """`inputs` are those that the master writes; the others keep their start values."""

    role = "plant"
    kernel = operate_fmu

    def __init__(
        self,
        model: ResolvedModel,
        inputs: Sequence[str] | None = None,
        parameters: Mapping[str, Any] | None = None,
        tolerance: float | None = None,
        interface: Interface | None = None,
    ) -> None:
        if tolerance is not None and not 1e-13 <= tolerance <= 0.1:
            raise InputError(f"The tolerance must lie between 1e-13 and 0.1, not at {tolerance:g}.")
        self.model, self.label = model, model.label
        self.description = describe(model.path)
        self.interface = self.description.choose(interface)
        self.flags = self.description.interfaces[self.interface]
        self.tolerance = tolerance or DEFAULT_TOLERANCE
        self.parameters = {**model.parameters, **(parameters or {})}
        every_input = self.description.having("input")
        self.inputs: list[Variable] = (
            every_input if inputs is None else expand(inputs, by_name(every_input), f"{self.label} has no input")
        )
        self.outputs = self.description.numeric
        self._folder: Path | None = None
        self._libraries: list[Library] = []

    def follows(self, output: Port, source: Port) -> bool:
        known = self.description.dependencies.get(output.name, frozenset())
        return known is None or source.name in known

    def open(self, placement: Placement) -> None:
        description, lanes = self.description, placement.lanes
        self._usual = checked_parameters(description, self.label, self.parameters, lanes)
        self._frames, self._read = placement.frames, [description.named[port.name][0] for port in placement.outputs]
        self._folder = Path(tempfile.mkdtemp(prefix="cosim-"))
        unpack(description.path, self._folder)
        # The lanes of a group share a library.
        self._groups = np.arange(lanes) if self.flags.canBeInstantiatedOnlyOncePerProcess else placement.shards
        self._group_library: dict[int, Library] = {}
        self._lane_library: dict[int, Library] = {}
        self._logs = [Log() for _ in range(lanes)]
        self._texts: dict[str, ctypes.Array] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self._transfers: dict[str, Transfers] = {}
        self._settings: list[Variable] = []
        self.instances = instances = np.zeros(lanes, INSTANCE)
        placement.frames["data"] = row_addresses(instances)

        exchange = self.interface == "me"
        states, indicators = len(description.states) * exchange, description.indicator_count * exchange
        instances["version"], instances["model_exchange"] = description.version, exchange
        instances["state_count"], instances["indicator_count"] = states, indicators
        instances["model"], instances["tolerance"] = board().number(self.label), self.tolerance
        instances["may_retry"] = instances["indicators_lag"] = description.from_openmodelica
        instances["inputs_cause_events"] = indicators > 0 or any(
            variable.variability == "discrete" for variable in description.variables
        )
        instances["cvode_api"] = cvode_api().ctypes.data
        for field in ("given_x", "x", "old_x", "trial_x", "previous_stage", "nominals", "declared_nominals"):
            self._allocate(field, states)
        for field in ("indicators", "high_indicators", "probe_indicators"):
            self._allocate(field, indicators)
        self._states, self._moved = self._arrays["x"][:, :states], instances["moved"]
        self._allocate("slopes", MOST_STAGES * states)
        self._allocate("cvode", SOLVER.itemsize // 8)
        self._allocate("last_inputs", len(self.inputs))
        if states:
            self._arrays["declared_nominals"][:] = [state.nominal if state else 1 for state in description.states]
        self._prepare("set_inputs", self.inputs)
        self._prepare("get_outputs", self._read)
        # Only proper outputs may be read while the FMU is still initialising.
        self._prepare("get_start_outputs", [None if variable.hidden else variable for variable in self._read])
        self._prepare_settings(list(self._usual))
        for lane in range(lanes):
            self._instantiate(lane)

    def _allocate(self, field: str, size: int) -> None:
        self._arrays[field] = np.zeros((len(self.instances), max(size, 1)))
        self.instances[field] = row_addresses(self._arrays[field])

    def _prepare(self, field: str, variables: Sequence[Variable | None]) -> None:
        self._transfers[field] = Transfers(self.description.version, variables, field[:3].title())
        self.instances[field] = self._transfers[field].address
        self._allocate("scratch", 4 + max(transfers.most_values for transfers in self._transfers.values()))

    def _prepare_settings(self, variables: list[Variable]) -> None:
        self._settings = variables
        self._allocate("parameters", len(variables))
        self._allocate("parameters_read", len(variables))
        self._checked = [variable.type != "String" and variable.initial != "approx" for variable in variables]
        self._prepare("set_parameters", variables)
        self._prepare(
            "get_parameters", [v if check else None for v, check in zip(variables, self._checked, strict=True)]
        )

    def _instantiate(self, lane: int) -> None:
        assert self._folder
        group, old = int(self._groups[lane]), self._lane_library.pop(lane, None)
        with board().inside(self.label, lane):
            if old:
                self._leave(old, lane)
            if group not in self._group_library:
                keep = partial(_keep_for_running_lane, self._logs, self._frames[lane])
                self._libraries.append(Library(self.description, self.interface, self._folder, keep))
                self._group_library[group] = self._libraries[-1]
            library = self._group_library[group]
            handle = library.instantiate(self._logs[lane])
        self._lane_library[lane] = library
        library.lanes.add(lane)
        instance = self.instances[lane]
        for field, value in (library.fields | {"handle": handle, "used": 0}).items():
            instance[field] = value

    def _leave(self, library: Library, lane: int) -> None:
        """A library that takes no more instances is closed when its last lane leaves."""
        group = int(self._groups[lane])
        if not self.description.from_openmodelica:
            library.free(int(self.instances["handle"][lane]))
        if self._group_library.get(group) is library:
            if not (library.is_worn or self.flags.canBeInstantiatedOnlyOncePerProcess):
                return
            del self._group_library[group]
        library.lanes.discard(lane)
        if not library.lanes:
            self._libraries.remove(library)
            library.close()

    def before_reset(self, lanes: np.ndarray, parameters: Mapping[str, Any]) -> None:
        values = {variable: column[lanes] for variable, column in self._usual.items()}
        values |= checked_parameters(self.description, self.label, parameters, len(lanes))
        if list(values) != self._settings:
            self._prepare_settings(list(values))
        for index, (variable, column) in enumerate(values.items()):
            numbers = [self._address_of(text) for text in column] if variable.type == "String" else column
            self._arrays["parameters"][lanes, index] = numbers
        self._arrays["given_x"][lanes] = np.nan
        # Many exporters reset badly or not at all. OpenModelica's reset is sound, while its free is not.
        spent = (self.instances["used"][lanes] * (not self.description.from_openmodelica)).tolist()
        worn = {library for library in self._libraries if library.is_worn}
        for lane, is_spent in zip(lanes.tolist(), spent, strict=True):
            self._logs[lane].messages.clear()
            if is_spent or lane not in self._lane_library or self._lane_library[lane] in worn:
                self._instantiate(lane)

    @property
    def state_names(self) -> list[str]:
        states = self.description.states if self.interface == "me" else ()
        return [state.name if state else f"x[{number}]" for number, state in enumerate(states, 1)]

    def read_states(self) -> np.ndarray:
        return self._states.copy()

    def move_states(self, states: np.ndarray) -> None:
        """The next step starts from these states, (lanes, states). Outputs follow only after it."""
        self._states[:], self._moved[:] = states, self.interface == "me"

    def give_states(self, lanes: np.ndarray, states: Mapping[str, Any]) -> None:
        """Has `lanes` start from these continuous states."""
        names = self.state_names
        given = np.full((len(lanes), len(names)), np.nan)
        for name, value in states.items():
            places = [names.index(name)] if name in names else positions(names, name, f"{self.label} has no state")
            given[:, places] = per_lane(name, value, len(lanes), len(places))
        self._arrays["given_x"][lanes, : len(names)] = given

    def _address_of(self, text: str) -> int:
        return ctypes.addressof(self._texts.setdefault(text, ctypes.create_string_buffer(text.encode())))

    def after_reset(self, lanes: np.ndarray) -> None:
        if not self._settings:
            return
        wanted, found = self._arrays["parameters"][lanes], self._arrays["parameters_read"][lanes]
        for row, index in np.argwhere((np.abs(found - wanted) > 1e-6 * np.abs(wanted)) & self._checked)[:1]:
            refuse_ignored(self.label, self._settings[index].name, wanted[row, index], found[row, index])

    def failure(self, lane: int) -> BaseException:
        outputs = view(self._frames["outputs"][lane], len(self._read))
        not_finite = [
            variable.name for variable, value in zip(self._read, outputs, strict=True) if not np.isfinite(value)
        ]
        return explain(self.label, lane, self.instances[lane], not_finite, str(self._logs[lane]))

    def close(self) -> None:
        with board().inside(self.label):
            while self._libraries:
                self._libraries.pop().close()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _keep_for_running_lane(logs: list[Log], frame: Record, message: bytes) -> None:
    logs[view(frame["beacon"], 1, BEACON)["lane"][0]].add(message)
