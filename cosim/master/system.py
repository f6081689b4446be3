"""A network running in lanes."""

import secrets
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from time import perf_counter
from typing import Any

import numpy as np

from cosim.base.cores import MAX_LANES
from cosim.base.errors import InputError, SimulationError, suggest
from cosim.base.ports import Port, by_name, expand, per_lane
from cosim.base.scratch import finalizer
from cosim.isolation.heartbeats import board
from cosim.master.component import Placement
from cosim.master.network import CONSTANT, Network, Signal
from cosim.master.plant import PlantComponent
from cosim.master.schedule import Coupling, Instruction, Schedule
from cosim.master.snapshots import Snapshot, fitted
from cosim.master.storage import Storage
from cosim.master.workers import Workers
from cosim.native.loop import INSTRUCTION, JOB
from cosim.native.threads import BUSY, DRIVE_NOT_FINITE, run_job

_MAX_SETTLING_PASSES = 100
_SKIPPED_AT_ONCE = 4096
_CALL_SECONDS = 0.1  # long runs return to Python this often, so that Ctrl-C works


class System:
    """Steps `network`. A step writes the driven signals, runs `ticks` base steps and reads the `recorded` signals.

    A failed lane raises until it is reset. With `keep_going` it records NaN instead, and shows in `failed`.
    """

    def __init__(
        self,
        network: Network,
        recorded: Sequence[Signal],
        lanes: int,
        base_step: float,
        ticks: int = 1,
        coupling: Coupling = "gauss-seidel",
        threads: int | None = None,
        keep_going: bool = False,
    ) -> None:
        if not isinstance(lanes, int | np.integer) or not 1 <= lanes <= MAX_LANES:
            raise InputError(f"The number of lanes must be a whole number from 1 to {MAX_LANES:,}, not {lanes!r}.")
        if not base_step > 0:
            raise InputError("The step must be longer than zero.")
        self.network, self.lanes, self.keep_going = network, int(lanes), keep_going
        self.base_step, self.ticks, self.recorded, self.identity = base_step, ticks, recorded, secrets.randbits(64)
        self.schedule = schedule = Schedule(network, recorded, coupling)
        self.storage = storage = Storage(network, schedule.names, recorded, lanes, base_step)
        self._components = {name: network.nodes[name].component for name in schedule.names}
        self.plants = {name: own for name, own in self._components.items() if isinstance(own, PlantComponent)}
        self._constants = by_name(Port(name) for node, name in storage.columns if node == CONSTANT)
        self._streams = np.array([zlib.crc32(name.encode()) for name in schedule.names], dtype=np.uint64)
        self.seeds = np.zeros(lanes, dtype=np.uint64)  # of each lane's episode
        self.seconds = 0.0  # spent stepping
        self._started = np.zeros(lanes, dtype=bool)

        self.drive, self.record = np.zeros((lanes, len(network.driven))), np.zeros((lanes, len(recorded)))
        self._drive_columns, self._record_columns = storage.columns_of(network.driven), storage.columns_of(recorded)
        self._limits = np.array([(signal.port.low, signal.port.high) for signal in network.driven], dtype=float)
        self._cleanup = ExitStack()
        self._close = finalizer(self, self._cleanup.close)
        self._busy, self._notice = np.zeros(1, np.int64), np.zeros(1, np.int64)
        try:
            self._open(1 if any(component.in_python for component in self._components.values()) else threads)
        except BaseException:
            self.close()
            raise
        self._run_job, self._step_address = run_job.call, 0

    def _open(self, threads: int | None) -> None:
        self._workers = workers = Workers(self.lanes, threads)
        self._cleanup.callback(workers.close)
        heartbeats = [board().take() for _ in workers.records]
        for heartbeat in heartbeats:
            self._cleanup.callback(heartbeat.__setitem__, "taken", False)
        for (name, component), frames in zip(self._components.items(), self.storage.frames.T, strict=True):
            self._cleanup.callback(component.close)
            component.label = component.label if component.role == "plant" else f"'{name}'"
            frames["heartbeat"] = np.array([heartbeat.ctypes.data for heartbeat in heartbeats])[workers.shards]
            period = int(frames["period"][0]) * self.base_step
            component.open(Placement(frames, workers.shards, self.storage.outputs[name], period, self._notice))
            self.storage.allocate_state(name, frames, component.state_count)
            frames["function"] = component.address
        if any(component.needs_one_thread for component in self._components.values()):
            workers.leave_all_to_caller()
        self._programs: list[np.ndarray] = []
        groups = {self.schedule.names.index(name): plant.group for name, plant in self.plants.items()}
        step = self.schedule.step_with({number for number, group in groups.items() if group > 1})
        self._step, self._long_run = (self._job(step, True, max(groups.values(), default=1)) for _ in range(2))
        self._reset, self._settle, self._start, release = (
            self._job(getattr(self.schedule, name)) for name in ("reset", "settle", "start", "release")
        )
        self._refresh = self._job(self.schedule.refresh, driven=True)
        self._refresh["ticks"] = 1
        # A search rewinds several times in a step, and looking these up would cost more than the step.
        self._refresh_address, lanes = self._refresh.ctypes.data, self.storage.lanes
        self._clocks, self._ticks, self._failures = (lanes["start"], lanes["time"]), lanes["tick"], lanes["failed"]
        meters = [name for name, component in self._components.items() if component.role == "meter"]
        totals = [signal for name in meters for signal in self.network.outputs[name][:1]]
        self._totals = self.storage.columns_of([signal for signal in totals if signal.key in self.storage.columns])
        self._cleanup.callback(_release, release, self.storage, self._programs, self._busy, self._notice)

    def _job(self, instructions: Sequence[Instruction], driven: bool = False, group: int = 1) -> np.ndarray:
        self._programs.append(np.array(instructions, INSTRUCTION))
        job = np.zeros(1, JOB)
        job["program"], job["program_length"] = self._programs[-1].ctypes.data, len(instructions)
        job["steps"], job["ticks"], job["base_step"] = 1, self.ticks if driven else 1, self.base_step
        job["lanes"], job["lane_count"], job["group"] = self.storage.lanes.ctypes.data, self.lanes, group
        job["workers"], job["worker_count"] = self._workers.records.ctypes.data, self._workers.count
        job["busy"], job["notice"] = self._busy.ctypes.data, self._notice.ctypes.data
        if driven:
            job["drive"], job["drive_count"] = self.drive.ctypes.data, len(self._drive_columns)
            job["drive_columns"], job["drive_limits"] = self._drive_columns.ctypes.data, self._limits.ctypes.data
            job["record"], job["record_count"] = self.record.ctypes.data, len(self._record_columns)
            job["record_columns"] = self._record_columns.ctypes.data
        return job

    @property
    def times(self) -> np.ndarray:
        return self.storage.lanes["time"].copy()

    @property
    def failed(self) -> np.ndarray:
        return self.storage.lanes["failed"] > 0

    def read(self, name: str) -> np.ndarray:
        """The present value of a signal that is recorded or connected: (lanes, elements)."""
        signals = self.network.find(name)
        if any(signal.key not in self.storage.columns for signal in signals):
            raise InputError(f"Nothing reads '{name}', so it is not computed. Add it to task.record.")
        return self.storage.values[:, self.storage.columns_of(signals)]

    def set_constant(self, name: str, value: float) -> None:
        """Changes an input that is a number, `node.input`, now and for later episodes."""
        columns = [self.storage.columns[CONSTANT, port.name] for port in expand(name, self._constants, "No constant")]
        self.storage.values[:, columns] = self.storage.start_values[columns] = value

    def lane_numbers(self, lanes: Any) -> np.ndarray:
        """Lane numbers from None (all), a number, a list of numbers or a Boolean mask."""
        try:
            return np.arange(self.lanes)[
                slice(None) if lanes is None else np.atleast_1d(lanes) if np.size(lanes) else []
            ]
        except IndexError:
            raise InputError(f"{lanes!r} does not pick from the {self.lanes} lanes, which count from 0.") from None

    def reset(
        self,
        lanes: Any = None,
        start: Any = 0.0,
        seeds: Any = 0,
        parameters: Mapping[str, Any] | None = None,
        drive: Any = None,
        states: Mapping[str, Any] | None = None,
    ) -> np.ndarray:
        """Starts `lanes` afresh and returns `record`, which the next step overwrites.

        The other arguments hold one value, or one for each of `lanes`. `parameters` last for this episode;
        each is `node.name`, for a plant's parameter or a component's constant input. `states` are named
        likewise, and replace a plant's continuous states once it has initialised.
        """
        self._require_idle()
        lanes, storage = self.lane_numbers(lanes), self.storage
        values = np.tile(storage.start_values, (len(lanes), 1))
        if drive is not None:
            values[:, self._drive_columns] = drive
            self._refuse_not_finite(values[:, self._drive_columns])
        starts = per_lane("start", start, len(lanes), 1)[:, 0]
        by_node = self._sort_parameters(parameters or {}, values)
        self._started[lanes], self._step_address = False, 0
        for name, component in self._components.items():
            component.before_reset(lanes, by_node.get(name, {}))
            storage.states[name][lanes] = 0
        for name, given in self._by_node(states or {}).items():
            self._plant(name).give_states(lanes, given)
        storage.values[lanes] = values
        self.seeds[lanes] = np.asarray(seeds, dtype=np.uint64)
        streams = self.seeds[lanes, None] * np.uint64(0xD1342543DE82EF95) + (self._streams << 32)
        storage.frames["seed"][lanes], storage.frames["draws"][lanes] = streams.view(np.int64), 0
        for field, value in {"start": starts, "time": starts, "tick": 0, "failed": 0}.items():
            storage.lanes[field][lanes] = value

        self._run_in(self._reset, lanes)
        self._settle_start_values(lanes)
        self._run_in(self._start, lanes)
        healthy = lanes[storage.lanes["failed"][lanes] == 0]
        for component in self._components.values():
            component.after_reset(healthy)
        self.record[lanes] = np.nan
        self.record[healthy] = storage.values[healthy[:, None], self._record_columns]
        self._started[lanes] = storage.lanes["selected"] = True
        self._step_address = self._step.ctypes.data if self._started.all() else 0
        return self.record

    def _sort_parameters(self, parameters: Mapping[str, Any], values: np.ndarray) -> dict[str, dict[str, Any]]:
        """Writes constants to `values`, and returns the rest by node."""
        for name in parameters.keys() & self._constants:
            columns = [self.storage.columns[CONSTANT, port.name] for port in self._constants[name]]
            values[:, columns] = per_lane(name, parameters[name], len(values), len(columns))
        return self._by_node({name: value for name, value in parameters.items() if name not in self._constants})

    def _by_node(self, values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        by_node: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            node, _, own_name = name.partition(".")
            if node not in self._components:
                raise InputError(f"'{name}' must start with a component's name. {suggest(node, self._components)}")
            by_node.setdefault(node, {})[own_name] = value
        return by_node

    def read_states(self, node: str) -> np.ndarray:
        """A plant's continuous states, (lanes, states), in the order of its `state_names`."""
        return self._plant(node).read_states()

    def _plant(self, node: str) -> PlantComponent:
        if node not in self.plants:
            raise InputError(f"'{node}' is not a plant whose states can be read or set.")
        return self.plants[node]

    def _by_lane(self) -> dict[str, np.ndarray]:
        return self.storage.by_lane() | {"seeds": self.seeds, "drive": self.drive, "record": self.record}

    def snapshot(self, lanes: Any = None) -> Snapshot:
        self._require_idle()
        lanes = self.lane_numbers(lanes)
        for lane in lanes[~self._started[lanes] | self.failed[lanes]][:1]:
            raise InputError(f"Lane {lane} has failed or not started, so there is nothing to save. Call reset().")
        parts = {f"memory of {name}": component.snapshot(lanes) for name, component in self._components.items()}
        return Snapshot(self.identity, lanes, parts | {name: array[lanes] for name, array in self._by_lane().items()})

    def restore(self, saved: Snapshot, lanes: Any = None) -> np.ndarray:
        """Returns `record`, which the next step overwrites."""
        self._require_idle()
        saved, lanes = fitted(saved, self.identity, None if lanes is None else self.lane_numbers(lanes))
        self._started[lanes], self._step_address = False, 0
        for name, component in self._components.items():
            component.restore(lanes, saved.parts[f"memory of {name}"])
        for name, array in self._by_lane().items():
            array[lanes] = saved.parts[name]
        self._started[lanes] = self.storage.lanes["selected"] = True
        self._failures[lanes] = 0
        return self.record

    @property
    def can_rewind(self) -> bool:
        healthy = bool(self._step_address) and not np.count_nonzero(self._failures)
        return healthy and all(plant.can_rewind for plant in self.plants.values())

    def rewind(self, times: Any) -> None:
        """Sets the clock and zeroes the meters. With the plants' states moved and `refresh`, it is a quick reset."""
        for clock in self._clocks:
            clock[:] = times
        for plant in self.plants.values():
            plant.set_clock(times)
        self._ticks[:] = self.storage.values[:, self._totals] = 0

    def narrow(self, count: int) -> None:
        """On one thread, leaves all but the first `count` lanes out of whatever follows."""
        self._workers.records["last"][0] = count

    def refresh(self) -> None:
        """Lets the outputs follow moved states, and the meters count on from there."""
        if outcome := self._run_job(self._refresh_address):
            self._handle(outcome, self.drive)

    def _settle_start_values(self, lanes: np.ndarray) -> None:
        """Passes start values round until they stop changing, each lane for as long as it needs."""
        if len(self._components) == 1:
            return
        for _ in range(_MAX_SETTLING_PASSES):
            before = self.storage.values[lanes]
            self._run_in(self._settle, lanes)
            with np.errstate(invalid="ignore"):  # an infinite limit is a constant like any other
                lanes = lanes[(np.abs(self.storage.values[lanes] - before) > 1e-10 * np.abs(before)).any(axis=1)]
            if not len(lanes):
                return
        cause = "its start values depend on each other and do not settle. Break the circle by a `delay` with a `start`"
        raise SimulationError("The system", cause, int(lanes[0]))

    def _run_in(self, job: np.ndarray, lanes: np.ndarray) -> None:
        selected = self.storage.lanes["selected"]
        selected[:], selected[lanes] = False, True
        if outcome := self._run_job(job.ctypes.data):
            self._handle(outcome, self.drive)

    def step(self) -> None:
        """One step with the values in `drive`, leaving the results in `record`."""
        if not self._step_address:
            self._require_started()
        began = perf_counter()
        outcome = self._run_job(self._step_address)
        self.seconds += perf_counter() - began
        if outcome:
            self._handle(outcome, self.drive)

    def run(
        self, steps: int, drive: np.ndarray | None = None, ends: np.ndarray | None = None, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Many steps in compiled code: (steps, lanes, recorded) from `drive`, (steps, lanes, driven).

        `ends` gives each step's end time, for uneven steps. `out` keeps the rows before a failure.
        """
        if not self._step_address:
            self._require_started()
        drive = np.broadcast_to(self.drive if drive is None else drive, (steps, *self.drive.shape))
        self._refuse_not_finite(drive)
        record = np.empty((steps, *self.record.shape)) if out is None else out
        job, done, chunk = self._long_run, 0, 16
        while done < steps:
            rows = np.ascontiguousarray(drive[done : done + chunk], dtype=np.float64)
            job["steps"], job["drive"], job["record"] = len(rows), rows.ctypes.data, record[done:].ctypes.data
            job["ends"] = 0 if ends is None else ends[done:].ctypes.data
            began = perf_counter()
            if outcome := self._run_job(job.ctypes.data):
                self._handle(outcome, rows)
            done += len(rows)
            seconds = perf_counter() - began
            self.seconds += seconds
            chunk *= 4 if seconds < _CALL_SECONDS / 4 and rows.size < 2**20 else 1
        if steps:
            self.record[:] = record[-1]
        return record

    def skip(self, steps: int, drive: np.ndarray | None = None) -> None:
        """As `run`, but keeps no more than the last step's `record`."""
        drive = np.broadcast_to(self.drive if drive is None else drive, (steps, *self.drive.shape))
        for first in range(0, steps, _SKIPPED_AT_ONCE):
            self.run(len(rows := drive[first : first + _SKIPPED_AT_ONCE]), rows)

    def _refuse_not_finite(self, drive: np.ndarray) -> None:
        if not np.isfinite(drive).all():
            *_, lane, column = place = np.argwhere(~np.isfinite(drive))[0]
            name = self.network.driven[column].port.name
            raise InputError(f"'{name}' is {drive[tuple(place)]} in lane {lane}. Inputs and actions must be finite.")

    def _handle(self, outcome: int, drive: np.ndarray) -> None:
        if outcome == DRIVE_NOT_FINITE:
            self._refuse_not_finite(drive)
        if outcome == BUSY:
            raise InputError("Another thread is stepping this simulation. Give each thread its own, or use lanes.")
        if self._notice[0]:
            self._notice[0] = False
            for component in self._components.values():
                component.warn()
        for lane in np.flatnonzero(self.storage.lanes["failed"] * self.storage.lanes["selected"]):
            error = self.failure(int(lane))
            if not (self.keep_going and isinstance(error, SimulationError)):
                raise error

    def failure(self, lane: int) -> BaseException:
        return self._components[self.schedule.names[self.storage.lanes["failed"][lane] - 1]].failure(lane)

    def _require_open(self) -> None:
        if not self._close.alive:
            raise InputError("The simulation is closed. Load it again.")

    def _require_idle(self) -> None:
        self._require_open()
        if self._busy[0]:
            self._handle(BUSY, self.drive)

    def _require_started(self) -> None:
        self._require_open()
        if not self._started.all():
            raise InputError(f"Lane {np.flatnonzero(~self._started)[0]} has not started. Call reset() before step().")
        self.storage.lanes["selected"], self._step_address = True, self._step.ctypes.data

    def close(self) -> None:
        self._step_address = 0
        self._close()


def _release(job: np.ndarray, storage: Storage, *kept: object) -> None:
    """Takes all that the job points to, since it may run after the system itself is gone."""
    storage.lanes["selected"], storage.lanes["failed"] = True, 0
    run_job.call(job.ctypes.data)
