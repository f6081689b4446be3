"""A private copy of an FMU's shared library, and the instances made from it."""

import _ctypes
import ctypes
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cosim.errors import InputError, SimulationError
from cosim.fmi.description import Description, Interface
from cosim.fmi.messages import Log, fmi2_callbacks, fmi3_logger
from cosim.fmi.openmodelica import (
    capture_messages,
    catch_terminate,
    pool_bytes,
    pool_of,
    release_thread_key,
    thread_key,
)
from cosim.fmi.transfers import accessor_names
from cosim.native.memory import function_address

_Address = ctypes.c_void_p
_SPARE_POOL_BYTES, _POOL_BYTES_PER_LANE = 2**20, 2**16

# The instance's fields, and the FMI 2 and FMI 3 functions that fill them.
_COMMON = {
    "reset": ("Reset", "Reset"),
    "enter_initialization": ("EnterInitializationMode",) * 2,
    "exit_initialization": ("ExitInitializationMode",) * 2,
    "setup_experiment": ("SetupExperiment", ""),
}
_FUNCTIONS = {
    "cs": _COMMON | {"do_step": ("DoStep",) * 2},
    "me": _COMMON
    | {
        "set_time": ("SetTime",) * 2,
        "set_states": ("SetContinuousStates",) * 2,
        "get_states": ("GetContinuousStates",) * 2,
        "get_nominals": ("GetNominalsOfContinuousStates",) * 2,
        "get_derivatives": ("GetDerivatives", "GetContinuousStateDerivatives"),
        "get_indicators": ("GetEventIndicators",) * 2,
        "completed_step": ("CompletedIntegratorStep",) * 2,
        "enter_event": ("EnterEventMode",) * 2,
        "update_discrete": ("NewDiscreteStates", "UpdateDiscreteStates"),
        "enter_continuous": ("EnterContinuousTimeMode",) * 2,
    },
}


def binary_of(description: Description, interface: Interface, folder: Path) -> Path:
    import fmpy

    platform = fmpy.platform if description.version == 2 else fmpy.platform_tuple
    name = Path(description.interfaces[interface].modelIdentifier).name + fmpy.sharedLibraryExtension
    binary = folder / "binaries" / platform / name
    if not binary.is_file():
        others = ", ".join(other for other in description.platforms if other != platform)
        raise InputError(
            f"{description.path} has no binary for {platform} (binaries/{platform}/{name})"
            f"{f', only for {others}' if others else ''}. Export it for this platform."
        )
    return binary


class Library:
    """FMUs keep state in globals, whatever they claim, so no two threads may share a loaded library."""

    def __init__(
        self, description: Description, interface: Interface, folder: Path, keep: Callable[[bytes], None]
    ) -> None:
        """`keep` takes messages that come with no word of their instance."""
        self._description, self._interface, self._folder = description, interface, folder
        self._prefix = f"fmi{description.version}"
        self._dll = self._load(binary_of(description, interface, folder))
        self._instances: dict[int, object] = {}  # with what each needs kept alive
        self.lanes: set[int] = set()
        self._pool = 0
        self._dead = np.zeros(1, np.int64)
        self._terminating = terminating = np.zeros(1, np.int64)
        self._accessors = np.array([self._address(name, False) for name in accessor_names(description.version)])
        self.fields = {
            field: self._address(name)
            for field, names in _FUNCTIONS[interface].items()
            if (name := names[description.version - 2])
        } | {"accessors": self._accessors.ctypes.data, "library_is_dead": self._dead.ctypes.data}
        self.fields["terminating"] = terminating.ctypes.data
        if description.from_openmodelica:

            def notice(message: bytes) -> None:
                keep(message)
                terminating[0] = True

            self._printer = capture_messages(self._dll, description.tool, keep)
            self._terminator = catch_terminate(self._dll, description.tool, notice)
            self._pool = pool_of(self._dll, description.tool)
            # Text that the model makes while it runs lives in the pool, which then cannot be emptied after each step.
            makes_text = any(v.type == "String" and v.variability == "discrete" for v in description.variables)
            self.fields["pool"] = 0 if makes_text else self._pool
            # Its first instance owns the runtime's thread data, and behaves unlike the others.
            self.instantiate(Log())

    @property
    def dead(self) -> bool:
        return bool(self._dead[0])

    @property
    def is_worn(self) -> bool:
        """Whether new episodes need a new copy. Only unloading frees what OpenModelica's resets leave behind."""
        return self.dead or pool_bytes(self._pool) > _SPARE_POOL_BYTES + _POOL_BYTES_PER_LANE * len(self._instances)

    def _load(self, binary: Path) -> ctypes.CDLL:
        # Beside the original, so that it finds the libraries that the FMU carries.
        with tempfile.NamedTemporaryFile(dir=binary.parent, suffix=binary.suffix, delete=False) as copy:
            shutil.copyfile(binary, copy.name)
        self._copy = Path(copy.name)
        carried: list[Path] = []
        while True:
            try:
                for dependency in reversed(carried):
                    ctypes.CDLL(str(dependency))
                return ctypes.CDLL(copy.name)
            except OSError as error:
                cause = str(error).replace(copy.name, binary.name)
            missing = re.match(r"(\S+): cannot open shared object file", cause)
            if not missing:
                raise InputError(f"Cannot load the binary of {self._description.path}: {cause}. Export it again.")
            dependency = binary.parent / missing[1]
            if dependency in carried or not dependency.exists():
                raise InputError(
                    f"{self._description.path} needs the shared library {missing[1]}, which is not on this machine. "
                    "Install it, or add its folder to LD_LIBRARY_PATH."
                )
            carried.append(dependency)

    def _address(self, name: str, required: bool = True) -> int:
        if hasattr(self._dll, self._prefix + name):
            return function_address(self._dll, self._prefix + name)
        if required:
            raise InputError(f"The binary of {self._description.path} lacks {self._prefix}{name}. Export it again.")
        return 0

    def instantiate(self, log: Log) -> int:
        description, resources = self._description, self._folder / "resources"
        names = (description.model_name.encode(), description.token.encode())
        callbacks = None
        arguments: tuple[object, ...]
        if description.version == 2:
            name, callbacks = "Instantiate", fmi2_callbacks(log)
            arguments = (names[0], int(self._interface == "cs"), names[1], resources.as_uri().encode(), callbacks, 0, 0)
        elif self._interface == "me":
            name = "InstantiateModelExchange"
            arguments = (*names, f"{resources}/".encode(), 0, 0, _Address(id(log)), fmi3_logger)
        else:  # with no event mode, early return or intermediate variables
            name = "InstantiateCoSimulation"
            arguments = (*names, f"{resources}/".encode(), 0, 0, 0, 0, None, None, _Address(id(log)), fmi3_logger, None)
        self._address(name)
        function = getattr(self._dll, self._prefix + name)
        function.restype = _Address
        old_key = thread_key(self._dll)
        handle = function(*arguments)
        if thread_key(self._dll) != old_key:
            release_thread_key(old_key)
        if not handle:
            raise SimulationError(description.path.name, f"{self._prefix}{name} gave no instance", log=str(log))
        self._instances[handle] = (arguments, log)
        return handle

    def free(self, handle: int) -> None:
        if not self.dead:
            getattr(self._dll, f"{self._prefix}FreeInstance")(_Address(handle))
        del self._instances[handle]

    def close(self) -> None:
        for handle in reversed(list(self._instances)):
            self.free(handle)
        if self._description.from_openmodelica:
            release_thread_key(thread_key(self._dll))
        _ctypes.dlclose(self._dll._handle)
        self._copy.unlink(missing_ok=True)
