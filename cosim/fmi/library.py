"""A private copy of an FMU's shared library, and the instances made from it."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cosim.base.errors import InputError, SimulationError
from cosim.build.description import Description, Interface
from cosim.fmi import openmodelica
from cosim.fmi.binaries import Binary
from cosim.fmi.messages import Log, fmi2_callbacks, fmi3_logger
from cosim.fmi.transfers import accessor_names
from cosim.native.memory import function_address

_Address = ctypes.c_void_p
_SPARE_POOL_BYTES, _POOL_BYTES_PER_LANE = 2**20, 2**16
_SPARE_FILES = 8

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
        self, description: Description, interface: Interface, folder: Path, keep: Callable[[bytes, bool], None]
    ) -> None:
        """`keep` takes messages that come with no word of their instance."""
        self._description, self._interface, self._folder = description, interface, folder
        self.version, self._prefix = description.version, f"fmi{description.version}"
        self.binary = Binary(binary_of(description, interface, folder), description.path)
        self._dll, self._fresh_statics = self.binary.dll, self.binary.statics()
        self._instances: dict[int, object] = {}  # with what each needs kept alive
        self.lanes: set[int] = set()
        self.keep, self.shared = keep, 0  # the instance that its lanes share, if they do
        self._pool = self._instance_bytes = 0
        self._dead = np.zeros(1, np.int64)
        self._terminating = terminating = np.zeros(1, np.int64)
        self._accessors = np.array([self._address(name, False) for name in accessor_names(description.version)])
        self.fields = {
            field: self._address(name)
            for field, names in _FUNCTIONS[interface].items()
            if (name := names[description.version - 2])
        } | {"accessors": self._accessors.ctypes.data, "library_is_dead": self._dead.ctypes.data}
        self.fields["terminating"] = terminating.ctypes.data
        if interface == "me" and description.interfaces["me"].providesDirectionalDerivative:
            self.fields["get_directional"] = self._address("GetDirectionalDerivative", False)
        if description.clocks:
            self.fields["set_clock"] = self._address("SetClock")
        if description.from_openmodelica:

            def notice(message: bytes) -> None:
                keep(message, False)
                terminating[0] = True

            self._printer = openmodelica.capture_messages(self._dll, description.tool, keep)
            self._terminator = openmodelica.catch_terminate(self._dll, description.tool, notice)
            openmodelica.mend_equation_names(self.binary, description.tool)
            openmodelica.mend_linear_systems(self.binary, description.tool)
            self._pool = openmodelica.pool_of(self._dll, description.tool)
            # Its first instance owns the runtime's thread data, and behaves unlike the others.
            first, sizes = self.instantiate(Log(), "first"), (len(description.states), description.indicator_count)
            self.fields |= openmodelica.runtime_fields(self._dll, description.tool, first, *sizes)
            self._instance_bytes = openmodelica.pool_bytes(self._pool)

    @property
    def dead(self) -> bool:
        return bool(self._dead[0])

    @property
    def is_worn(self) -> bool:
        """Whether new episodes need a new copy. Only unloading frees what resets leave behind."""
        spare_bytes = _SPARE_POOL_BYTES + (_POOL_BYTES_PER_LANE + self._instance_bytes) * len(self._instances)
        leaked_files = len(self.binary.open_files) > _SPARE_FILES + len(self._instances)
        return self.dead or leaked_files or openmodelica.pool_bytes(self._pool) > spare_bytes

    @property
    def is_as_loaded(self) -> bool:
        return not self.binary.open_files and self.binary.statics() == self._fresh_statics

    def _address(self, name: str, required: bool = True) -> int:
        if hasattr(self._dll, self._prefix + name):
            return function_address(self._dll, self._prefix + name)
        if required:
            raise InputError(f"The binary of {self._description.path} lacks {self._prefix}{name}. Export it again.")
        return 0

    def instantiate(self, log: Log, role: str) -> int:
        description, resources = self._description, self._folder / "resources"
        names = (f"{description.model_name}_{role}".encode(), description.token.encode())
        callbacks = None
        arguments: tuple[object, ...]
        if description.version == 2:
            name, callbacks = "Instantiate", fmi2_callbacks(log)
            arguments = (names[0], int(self._interface == "cs"), names[1], resources.as_uri().encode(), callbacks, 0, 0)
        elif self._interface == "me":
            name = "InstantiateModelExchange"
            arguments = (*names, f"{resources}/".encode(), 0, 1, _Address(id(log)), fmi3_logger)
        else:  # with no event mode, early return or intermediate variables
            name = "InstantiateCoSimulation"
            arguments = (*names, f"{resources}/".encode(), 0, 1, 0, 0, None, None, _Address(id(log)), fmi3_logger, None)
        self._address(name)
        function = getattr(self._dll, self._prefix + name)
        function.restype = _Address
        old_key = openmodelica.thread_key(self._dll)
        handle = function(*arguments)
        if openmodelica.thread_key(self._dll) != old_key:
            openmodelica.release_thread_key(old_key)
        if not handle:
            raise SimulationError(description.path.name, f"{self._prefix}{name} gave no instance", log=str(log))
        self._instances[handle] = (arguments, log)
        if description.from_openmodelica:
            openmodelica.mend_assertions(self._dll, description.tool)
        elif categories := description.fault_categories:
            texts = (ctypes.c_char_p * len(categories))(*map(str.encode, categories))
            self.call("SetDebugLogging", handle, 1, ctypes.c_size_t(len(texts)), texts)
        return handle

    def call(self, name: str, handle: int, *arguments: object) -> int | None:
        """Its status, or None if it cannot be called."""
        can_call = not self.dead and self._address(name, False)
        return getattr(self._dll, self._prefix + name)(_Address(handle), *arguments) if can_call else None

    def terminate(self, handle: int) -> None:
        """Some FMUs write their results only now."""
        self.call("Terminate", handle)

    def spare_unmade_objects(self, handle: int) -> None:
        openmodelica.spare_unmade_objects(self._description.tool, self.fields.get("runtime", 0), handle)

    def free(self, handle: int) -> None:
        self.spare_unmade_objects(handle)
        self.call("FreeInstance", handle)
        del self._instances[handle]

    def close(self) -> None:
        for handle in reversed(list(self._instances)):
            self.free(handle)
        if self._description.from_openmodelica:
            openmodelica.release_thread_key(openmodelica.thread_key(self._dll))
        self.binary.close()
