"""An FMU stepped by PyFMI: slow, and independent of our own solvers and bindings."""

import _ctypes
import ctypes
import io
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn
from xml.etree import ElementTree

import numpy as np

from cosim.base.errors import InputError, SimulationError
from cosim.base.ports import array_name
from cosim.base.scratch import scratch_root
from cosim.build.archive import DESCRIPTION, unpack
from cosim.build.description import Variable
from cosim.build.parameters import refuse_ignored
from cosim.fmi.failures import TERMINATED
from cosim.fmi.library import binary_of
from cosim.fmi.messages import Log
from cosim.fmi.openmodelica import capture_messages, catch_terminate
from cosim.fmi.plant import FmuPlant
from cosim.isolation.heartbeats import board
from cosim.master.callback import CalledBack
from cosim.master.component import Placement
from cosim.master.plant import PlantRequest
from cosim.native.frames import RELEASE, RESET, SETTLE, START
from cosim.native.memory import Record

_WARNING = 1


class _LogStream(io.StringIO):
    """Given a stream, PyFMI writes no log file."""

    def __init__(self) -> None:
        super().__init__()
        self.log = Log()

    def write(self, text: str) -> int:
        self.log.add(text.encode())
        return len(text)


@cache
def _model_class(version: int, interface: str) -> Any:
    usual: Any = getattr(import_module(f"pyfmi.fmi{version}"), f"FMUModel{interface.upper()}{version}")

    class Heeding(usual):
        """PyFMI's own class goes on after a request to terminate, and after an error in completing a step."""

        def completed_integrator_step(self, *arguments: Any, **options: Any) -> tuple[bool, bool]:
            event, terminate = super().completed_integrator_step(*arguments, **options)
            if terminate:
                raise RuntimeError(TERMINATED)
            return event, terminate

        def event_update(self, *arguments: Any, **options: Any) -> None:
            super().event_update(*arguments, **options)
            if self.get_event_info().terminateSimulation:
                raise RuntimeError(TERMINATED)

    return Heeding if interface == "me" else usual


class PyfmiFmu(CalledBack, FmuPlant):
    """Each lane loads its own copy of the FMU. Model Exchange is integrated by Assimulo's CVode."""

    _models: dict[int, Any]

    def __init__(self, request: PlantRequest) -> None:
        super().__init__(request)
        self._models = {}
        self._folder: Path | None = None
        try:
            with redirect_stderr(io.StringIO()):  # Assimulo lists every solver that it lacks
                import_module("assimulo.solvers")
                import_module("pyfmi")
        except ImportError as error:
            raise InputError(
                f"The back end 'pyfmi' needs PyFMI ({error}). Install it from conda-forge, or use 'native'."
            ) from None
        description = self.description
        arrays = [array_name(variable.name) for variable in description.variables if variable.element]
        if description.version == 3 and (arrays or description.clocks or self.interface == "cs"):
            lack = f"arrays such as '{arrays[0]}'" if arrays else "clocks" if description.clocks else "co-simulation"
            raise InputError(f"{self.label}: PyFMI has no support for {lack} in FMI 3. Use the back end 'native'.")

    def open(self, placement: Placement) -> None:
        CalledBack.open(self, placement)
        FmuPlant.open(self, placement)
        self._streams = [_LogStream() for _ in range(placement.lanes)]
        self._mends: dict[int, tuple[object, ...]] = {}
        self._terminated: dict[int, float] = {}
        self._values: dict[int, dict[Variable, Any]] = {}
        self._folder = Path(tempfile.mkdtemp(prefix="cosim-", dir=scratch_root()))
        unpack(self.description.path, self._folder / "original")
        binary_of(self.description, self.interface, self._folder / "original")
        if self.description.hides_model_exchange:
            _declare_model_exchange(
                self._folder / "original" / DESCRIPTION, self.description.interfaces["me"].modelIdentifier
            )

    def before_reset(self, lanes: np.ndarray, parameters: Mapping[str, Any]) -> None:
        values = self.episode_parameters(lanes, parameters)
        for row, lane in enumerate(lanes.tolist()):
            self._values[lane] = {variable: column[row] for variable, column in values.items()}

    def after_reset(self, lanes: np.ndarray) -> None:
        for lane in lanes.tolist():
            for variable, wanted in self._values[lane].items():
                if variable.type != "String" and variable.initial != "approx":
                    refuse_ignored(self.label, variable.name, wanted, _get(self._models[lane], [variable])[0])

    def read_states(self) -> np.ndarray:
        return np.array(
            [model.continuous_states if self.state_names else [] for _, model in sorted(self._models.items())]
        )

    def refuse(self, deed: str) -> NoReturn:
        raise InputError(f"{self.label} cannot {deed} on the back end 'pyfmi'. Use 'native'.")

    def operate(self, frame: Record, inputs: np.ndarray, outputs: np.ndarray) -> None:
        operation, lane, time = frame["operation"], int(frame["lane"]), float(frame["time"])
        if operation == RELEASE:
            return
        step = 0.0 if operation in (RESET, SETTLE, START) else float(frame["step"])
        with board().inside(self.label, lane, time - step):
            if operation == RESET:
                self._restart(lane, time)
                return
            model = self._models[lane]
            if operation == SETTLE:
                _set(model, self.inputs, inputs)
                # Only proper outputs may be read while the FMU is still initialising.
                proper = [place for place, variable in enumerate(self._read) if not variable.hidden]
                outputs[proper] = _get(model, [self._read[place] for place in proper])
                return
            if operation == START:
                model.exit_initialization_mode()
                if self.interface == "me":
                    model.event_update()
                    model.enter_continuous_time_mode()
            elif self.interface == "me":
                self._integrate(model, inputs, time)
            else:
                _set(model, self.inputs, inputs)
                if (status := model.do_step(time - step, step)) > _WARNING:
                    raise self._error(lane, f"its step returned the status {status}", time - step)
            outputs[:] = _get(model, self._read)
        if lane in self._terminated:
            raise self._error(lane, TERMINATED, self._terminated[lane])
        if not np.isfinite(outputs).all():
            raise self._error(lane, f"the output {self._read[np.isfinite(outputs).argmin()].name} is not finite", time)

    def _restart(self, lane: int, time: float) -> None:
        assert self._folder
        self._streams[lane].log.messages.clear()
        self._terminated.pop(lane, None)
        # As in the native back end: OpenModelica's reset is sound, and other FMUs are made anew.
        if self.description.from_openmodelica and lane in self._models and not self._errors.pop(lane, None):
            self._models[lane].reset()
        else:
            self._models[lane] = None
            for old in self._folder.glob(f"lane-{lane}-*"):
                shutil.rmtree(old)
            # Under a new name, or the loader would hand back the library that it already has.
            copy = tempfile.mkdtemp(prefix=f"lane-{lane}-", dir=self._folder)
            shutil.copytree(self._folder / "original", copy, dirs_exist_ok=True)
            kind = _model_class(self.description.version, self.interface)
            self._models[lane] = kind(copy, log_file_name=self._streams[lane], allow_unzipped_fmu=True)
            if self.description.from_openmodelica:
                self._mend_runtime(lane, binary_of(self.description, self.interface, Path(copy)))
        model, experiment = self._models[lane], {"tolerance": self.tolerance, "start_time": time}
        _set(model, list(self._values[lane]), list(self._values[lane].values()))
        if self.description.version == 2:
            model.setup_experiment(**experiment)
        model.enter_initialization_mode(**experiment if self.description.version == 3 else {})

    def _mend_runtime(self, lane: int, binary: Path) -> None:
        log, tool = self._streams[lane].log, self.description.tool

        def notice(message: bytes) -> None:
            log.add(message)
            self._terminated.setdefault(lane, self._models[lane].time)

        loaded = ctypes.CDLL(str(binary))  # the one that PyFMI holds
        self._mends[lane] = capture_messages(loaded, tool, log.add), catch_terminate(loaded, tool, notice)
        _ctypes.dlclose(loaded._handle)

    def _integrate(self, model: Any, inputs: np.ndarray, end: float) -> None:
        model.enter_event_mode()
        _set(model, self.inputs, inputs)
        model.event_update()
        model.enter_continuous_time_mode()
        solver = {"rtol": self.tolerance, "maxh": self.max_step / 2, "verbosity": 50}
        unrecorded = {"result_handling": None, "result_max_size": 0, "ncp": 0}
        model.simulate(model.time, end, options={"initialize": False, "CVode_options": solver, **unrecorded})

    def _error(self, lane: int, cause: str, time: float) -> SimulationError:
        return SimulationError(self.label, cause, lane, time, str(self._streams[lane].log))

    def explain(self, frame: Record, error: Exception) -> BaseException:
        lane, cause = int(frame["lane"]), str(error).strip().rstrip(".")
        if not (model := self._models.get(lane)):
            return InputError(f"PyFMI cannot load {self.description.path}: {cause}\n{self._streams[lane].log}".strip())
        return self._error(lane, cause if cause == TERMINATED else f"PyFMI says: {cause}", model.time)

    def close(self) -> None:
        with board().inside(self.label):
            self._models.clear()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def _declare_model_exchange(file: Path, identifier: str) -> None:
    tree = ElementTree.parse(file)
    tree.getroot().insert(0, ElementTree.Element("ModelExchange", modelIdentifier=identifier))
    tree.write(file, encoding="utf-8", xml_declaration=True)


def _set(model: Any, variables: Sequence[Variable], values: Any) -> None:
    for variable, value in zip(variables, values, strict=True):
        if variable.discrete and variable.type != "String":
            value = bool(value >= 0.5) if variable.type == "Boolean" else round(value)
        model.set(variable.name, value)


def _get(model: Any, variables: Sequence[Variable]) -> list[float]:
    return [float(model.get(variable.name)[0]) for variable in variables]
