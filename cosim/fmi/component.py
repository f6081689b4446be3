"""The `native` backend: an instance in each lane, stepped by compiled code."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cosim.base.errors import InputError
from cosim.base.ports import per_lane, positions
from cosim.build.description import Variable
from cosim.build.parameters import refuse_ignored
from cosim.fmi.failures import explain
from cosim.fmi.instances import Instances
from cosim.fmi.notices import Notices
from cosim.fmi.plant import FmuPlant
from cosim.fmi.saving import History, OwnState, replay
from cosim.fmi.sparsity import Pattern, place_work, sparsity_of, work_words
from cosim.fmi.transfers import Transfers
from cosim.isolation.heartbeats import board
from cosim.master.component import Placement
from cosim.master.plant import PlantRequest
from cosim.native.delays import DELAY
from cosim.native.fmu import operate_fmu
from cosim.native.frames import STEP
from cosim.native.instance import DOES_NOT_FIT, FIRST_MOVING, INSTANCE, MOVING, STATISTICS
from cosim.native.memory import LIBC, row_addresses, view
from cosim.native.runge_kutta import MAX_STAGES

_LEAST_MEANT_START = 1e-12  # a smaller one stands for zero


class SavedLane(NamedTuple):
    moving: np.ndarray
    block: np.ndarray
    parameters: dict[Variable, Any]
    work: np.ndarray | None = None  # where that lies outside the block
    history: np.ndarray | None = None
    inner: Any = None  # what the FMU or its dead times remember


class Fmu(FmuPlant):
    backend = "native"
    kernel = operate_fmu
    refresh = STEP  # a step of no length is a request for the outputs
    on_trial = False  # for statics
    hosts: Instances | None = None

    def open(self, placement: Placement) -> None:
        super().open(placement)
        description, lanes, self._frames = self.description, placement.lanes, placement.frames
        self._texts: dict[str, ctypes.Array] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self._transfers: dict[str, Transfers] = {}
        self._settings: list[Variable] = []
        self.instances = instances = np.zeros(lanes, INSTANCE)
        placement.frames["data"] = row_addresses(instances)
        self._period = placement.period
        self._notices = Notices(self.label, self.inputs, instances, placement.notice)
        self.hosts = hosts = self._host(
            description, self.interface, self.label, placement, instances, self._notices, self.on_trial
        )
        for lane in range(lanes):
            hosts.instantiate(lane)
        self.needs_one_thread = hosts.libraries[0].binary.draws_random_numbers

        exchange = self.interface == "me"
        states, indicators = len(self.nominals) * exchange, int(instances["indicator_count"][0])
        instances["version"], instances["model_exchange"] = description.version, exchange
        instances["state_count"], instances["own_indicator_count"] = states, description.indicator_count
        instances["model"], instances["tolerance"] = board().number(self.label), self.tolerance
        instances["max_step"], instances["indicators_lag"] = self.max_step, description.from_openmodelica
        self._clocks = np.array(description.clocks, dtype=float)
        instances["clocks"], instances["clock_count"] = self._clocks.ctypes.data, len(self._clocks)
        instances["inputs_cause_events"] = self._has_events
        references = tuple(state.reference for state in description.states if state and not state.element)
        self._sparsity = sparsity_of(self._pattern[:states], references, description.derivative_references)
        instances["sparsity"] = self._sparsity.address
        sizes = dict.fromkeys(("x", "old_x"), states) | {"derivatives": MAX_STAGES * states}
        sizes |= dict.fromkeys(("indicators", "high_indicators", "probe_indicators", "band_counts"), indicators)
        sizes |= dict.fromkeys(
            ("trial_x", "previous_stage", "nominals", "declared_nominals", "given_x", "zeros"), states
        )
        sizes |= {"delays": DELAY.itemsize // 8 * int(instances["delay_count"][0]), "ticks": len(self._clocks)}
        self._lay_out(sizes | dict.fromkeys(("last_inputs", "start_inputs"), len(self.inputs)))
        self._moving = instances.view(np.int64).reshape(lanes, -1)[:, FIRST_MOVING:].view(MOVING)[:, 0]
        self._episodes: list[tuple[Mapping[Variable, np.ndarray], int]] = [({}, 0)] * lanes  # their parameters
        self._history = History(instances, len(self.inputs)) if self.backend == "native" else None
        # A search rewinds several times in a step, and looking these up would cost more than the step.
        self._states, self._moved = self._arrays["x"][:, :states], instances["moved"]
        self._times, self._next_events = (instances["time"], instances["old_time"]), instances["next_event"]
        self._is_smooth, self._shifted = (
            exchange and not instances["inputs_cause_events"][0],
            instances["starts_at_zero"],
        )
        if states:
            self._arrays["declared_nominals"][:] = self.nominals
        self._prepare("set_inputs", self.inputs)
        self._prepare("get_outputs", self._read)
        # Only proper outputs may be read while the FMU is still initialising.
        self._prepare("get_start_outputs", [None if variable.hidden else variable for variable in self._read])
        self._prepare_settings(list(self._usual))

    def _host(self, *arguments: Any) -> Instances:
        return Instances(*arguments)

    @property
    def nominals(self) -> list[float]:
        return [*map(_nominal, self.description.states)]

    @property
    def _pattern(self) -> Pattern:
        return self.description.pattern

    @property
    def _has_events(self) -> bool:
        is_discrete = any(variable.variability == "discrete" for variable in self.description.variables)
        return is_discrete or self.instances["indicator_count"][0] > 0

    def _lay_out(self, sizes: dict[str, int]) -> None:
        """One block for each lane, so that threads share no line of the cache."""
        edges = np.cumsum([0, *(max(size, 1) for size in sizes.values())]).tolist()
        self.blocks, self.spans = (
            np.zeros((len(self.instances), edges[-1])),
            dict(zip(sizes, pairwise(edges), strict=True)),
        )
        for field, (first, end) in self.spans.items():
            self._arrays[field] = self.blocks[:, first:end]
            self.instances[field] = row_addresses(self._arrays[field])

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
        self.instances["parameter_count"] = len(variables)
        self._checked = [variable.type != "String" and variable.initial != "approx" for variable in variables]
        self._prepare("set_parameters", variables)
        self._prepare(
            "get_parameters", [v if check else None for v, check in zip(variables, self._checked, strict=True)]
        )

    def before_reset(self, lanes: np.ndarray, parameters: Mapping[str, Any]) -> None:
        self._arrays["given_x"][lanes] = np.nan
        self._prepare_episode(lanes, self.episode_parameters(lanes, parameters))

    def _prepare_episode(self, lanes: np.ndarray, values: Mapping[Variable, np.ndarray]) -> None:
        for row, lane in enumerate(lanes.tolist()):
            self._episodes[lane] = values, row
        if list(values) != self._settings:
            self._prepare_settings(list(values))
        for index, (variable, column) in enumerate(values.items()):
            numbers = [self._address_of(text) for text in column] if variable.type == "String" else column
            self._arrays["parameters"][lanes, index] = numbers
        assert self.hosts
        self.hosts.renew(lanes, lambda: self._has_statics({v.name: column[:1] for v, column in values.items()}))

    def _has_statics(self, parameters: Mapping[str, Any]) -> bool:
        from cosim.fmi.statics import has_statics

        request = PlantRequest("trial", lambda: self.model, parameters, [], self.tolerance, interface=self.interface)
        return has_statics(Fmu(request), self._period)

    @property
    def statistics(self) -> dict[str, np.ndarray]:
        return {name: self.instances[name].copy() for name in STATISTICS}

    def warn(self) -> None:
        self._notices.warn()

    @property
    def can_move_states(self) -> bool:  # type: ignore[override]
        return self.interface == "me"

    @property
    def can_rewind(self) -> bool:  # type: ignore[override]
        return self._is_smooth and not (self._shifted[0] or self._next_events[0] < math.inf)

    def set_clock(self, times: Any) -> None:
        for clock in self._times:
            clock[:] = times

    def read_states(self) -> np.ndarray:
        return self._states.copy()

    def move_states(self, states: np.ndarray) -> None:
        self._states[:], self._moved[:] = states, self.interface == "me"

    def give_states(self, lanes: np.ndarray, states: Mapping[str, Any]) -> None:
        names = list(self.state_names)
        given = np.full((len(lanes), len(names)), np.nan)
        for name, value in states.items():
            places = [names.index(name)] if name in names else positions(names, name, f"{self.label} has no state")
            given[:, places] = per_lane(name, value, len(lanes), len(places))
        self._arrays["given_x"][lanes, : len(names)] = given

    def _address_of(self, text: str) -> int:
        return ctypes.addressof(self._texts.setdefault(text, ctypes.create_string_buffer(text.encode())))

    def after_reset(self, lanes: np.ndarray) -> None:
        self._arrays["start_inputs"][lanes] = self._arrays["last_inputs"][lanes]
        if not self._settings:
            return
        wanted, found = self._arrays["parameters"][lanes], self._arrays["parameters_read"][lanes]
        for row, index in np.argwhere((np.abs(found - wanted) > 1e-6 * np.abs(wanted)) & self._checked)[:1]:
            refuse_ignored(self.label, self._settings[index].name, wanted[row, index], found[row, index])

    def limit_events(self, count: int) -> None:
        self.instances["most_events"] = count

    def _memory_of(self, lane: int) -> SavedLane:
        values, row = self._episodes[lane]
        parameters = {variable: column[row] for variable, column in values.items()}
        return SavedLane(self._moving[[lane]], self.blocks[lane].copy(), parameters)

    def _put_memory(self, lane: int, saved: SavedLane) -> None:
        self._moving[lane], self.blocks[lane] = saved.moving[0], saved.block
        self._episodes[lane] = _as_columns(saved.parameters), 0

    def _own_state(self, lane: int) -> OwnState:
        assert self.hosts
        return OwnState(self.hosts.library_of(lane), int(self.instances["handle"][lane]))

    def snapshot(self, lanes: np.ndarray) -> list[SavedLane]:
        assert self._history
        saved, words = [], work_words(self._sparsity)
        for lane in lanes.tolist():
            work, history = self.instances["work"][lane], None if self._moved[lane] else self._history.of(lane)
            with board().inside(self.label, lane):
                inner = self._own_state(lane).save() if self.description.saves_state(self.interface) else None
            if inner is None and history is None:
                self.refuse(
                    f"take a snapshot of an episode of over {self._history.length:,} steps, or with moved states"
                )
            saved.append(
                self._memory_of(lane)._replace(
                    work=view(work, words).copy() if work else None, history=history, inner=inner
                )
            )
        return saved

    def restore(self, lanes: np.ndarray, saved: Sequence[SavedLane]) -> None:
        assert self._history
        for lane, own in zip(lanes.tolist(), saved, strict=True):
            with board().inside(self.label, lane):
                is_loaded = (
                    own.inner is not None and self.instances["running"][lane] and self._own_state(lane).load(own.inner)
                )
            if is_loaded:
                self._put_memory(lane, own)
                self._history.put(lane, own.history)
                self._put_work(lane, own.work)
                continue
            if own.history is None:
                self.refuse("go back to this snapshot: its own functions for that fail. Call reset()")
            self._prepare_episode(np.array([lane]), _as_columns(own.parameters))
            self.blocks[lane] = own.block  # for the states that its start was given
            if not replay(self._frames[lane], own.history):
                raise self.failure(lane)

    def _put_work(self, lane: int, work: np.ndarray | None) -> None:
        LIBC.free(int(self.instances["work"][lane]))
        self.instances["work"][lane] = address = 0 if work is None else LIBC.calloc(len(work), 8)
        if work is not None:
            view(address, len(work))[:] = work
            place_work(view(address, len(work)), address, self._sparsity)

    def failure(self, lane: int) -> BaseException:
        instance = self.instances[lane]
        if instance["cause"] == DOES_NOT_FIT:
            place = int(instance["culprit"])
            started = not math.isnan(self._arrays["last_inputs"][lane, 0]) and bool(self.inputs)
            variables, field = (self.inputs, "last_inputs") if started else (self._settings, "parameters")
            return InputError(
                f"'{variables[place].name}' of {self.label} is {self._arrays[field][lane, place]:.15g} at "
                f"t = {instance['origin'] + instance['time']:.10g} s, which its {variables[place].type} cannot hold."
            )
        outputs = view(self._frames["outputs"][lane], len(self._read))
        not_finite = [
            variable.name for variable, value in zip(self._read, outputs, strict=True) if not np.isfinite(value)
        ]
        return explain(self.label, lane, instance, not_finite, str(self._notices.logs[lane]))

    def close(self) -> None:
        if self.hosts:
            self.hosts.close()


def _as_columns(parameters: Mapping[Variable, Any]) -> dict[Variable, np.ndarray]:
    return {own: np.array([value], object if own.type == "String" else float) for own, value in parameters.items()}


def _nominal(state: Variable | None) -> float:
    """A state that declares none, but a tiny start, is no quantity of size 1."""
    if state and state.nominal == 1 and state.default and abs(state.default) >= _LEAST_MEANT_START:
        return min(1.0, 100 * abs(state.default))
    return state.nominal if state else 1.0
