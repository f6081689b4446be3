"""Mending what OpenModelica's runtime does outside the FMI standard, in each loaded copy of it."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cosim.fmi.binaries import Binary, jump_code, overwrite
from cosim.native.memory import Record, function_address, view
from cosim.native.runtime import DATA, INFO, MODEL_DATA, RUNTIME, THREAD_DATA

_LIBC = ctypes.CDLL(None)
_FIRST_WITH_THREAD_DATA = (1, 16)
# For each version whose memory we know: RUNTIME, and where MODEL_DATA has each count. A test compares with its headers.
LAYOUTS = {
    (1, 26): (
        np.array([(174, 272, 288, 232, 696, 192, 80, 160, 256, 1)], RUNTIME),
        {"states": 376, "texts": 416, "indicators": 504, "relations": 512, "delays": 528, "transports": 536}
        | {"objects": 544, "state_sets": 576},
    ),
    (1, 27): (
        np.array([(192, 296, 312, 256, 824, 216, 88, 168, 264, 4)], RUNTIME),
        {"states": 376, "texts": 416, "indicators": 512, "relations": 520, "delays": 536, "transports": 544}
        | {"objects": 552, "state_sets": 584},
    ),
}
# The runtime's own statics that differ from one instance to the next.
RUNTIME_STATICS = ("mmc_thread_data_key", "fmu2_thread_data_key", "memory_pools")
_NO_NAME = ctypes.create_string_buffer(b"?")
_NO_NAMES = np.full(2**14, ctypes.addressof(_NO_NAME))
_NO_EQUATION = np.array([0, 0, 0, _NO_NAMES.ctypes.data])  # an EQUATION_INFO
_WARNING, _RETURN = 2, b"\xc3"
_VIOLATION = re.compile(rb'The following assertion has been violated.*?--> "(.*)"', re.DOTALL)


class _Place(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("line", ctypes.c_int), ("rest", ctypes.c_int * 4))


_Int = ctypes.c_int
_Printer = ctypes.CFUNCTYPE(None, _Int, _Int, _Place, _Int, ctypes.c_char_p, _Int, ctypes.c_void_p)


_Terminator = ctypes.CFUNCTYPE(None, _Place, ctypes.c_char_p, ctypes.c_void_p)


def _version(tool: str) -> tuple[int, ...]:
    version = re.search(r"(\d+)\.(\d+)", tool)
    return tuple(map(int, version.groups())) if version else ()


def is_known(tool: str) -> bool:
    return _version(tool) in LAYOUTS


def _has(dll: ctypes.CDLL, tool: str, symbol: str) -> bool:
    return is_known(tool) and hasattr(dll, symbol)


def _replace(dll: ctypes.CDLL, tool: str, pointer: str, function: Any) -> object:
    if _has(dll, tool, pointer):
        ctypes.c_void_p.in_dll(dll, pointer).value = ctypes.cast(function, ctypes.c_void_p).value
    return function


def _located(place: _Place, text: bytes) -> bytes:
    where = f"{Path(place.file.decode(errors='replace')).name}:{place.line}: " if place.file and place.line else ""
    return where.encode() + text


def capture_messages(dll: ctypes.CDLL, tool: str, keep: Callable[[bytes, bool], None]) -> object:
    """The runtime prints failed assertions and never tells the logger. Returns what must be kept alive.

    `keep` is also told whether the message is a warning of the model's own, rather than of the runtime's solvers.
    """

    def print_message(kind: int, stream: int, place: _Place, indent: int, text: bytes, *_: int) -> None:
        violation = _VIOLATION.match(text) if kind == _WARNING else None
        keep(_located(place, violation[1] if violation else text), kind == _WARNING and bool(violation or place.line))

    return _replace(dll, tool, "messageFunction", _Printer(print_message))


def mend_assertions(dll: ctypes.CDLL, tool: str) -> None:
    """Each new instance installs handlers that say nothing, and jump past the nonlinear solver that could back off."""
    for pointer in ("omc_assert", "omc_assert_warning"):
        if hasattr(dll, f"{pointer}_simulation"):
            _replace(dll, tool, pointer, getattr(dll, f"{pointer}_simulation"))


def mend_equation_names(binary: Binary, tool: str) -> None:
    """To say that an iteration met NaN, the runtime looks up the variable's name through a dangling pointer."""
    if _has(binary.dll, tool, "modelInfoGetEquation"):
        copy_no_names = jump_code(function_address(_LIBC, "memcpy"), _NO_EQUATION.ctypes.data, _NO_EQUATION.nbytes)
        overwrite(function_address(binary.dll, "modelInfoGetEquation"), copy_no_names)


def mend_linear_systems(binary: Binary, tool: str) -> None:
    """Where a linear system's unknowns are parameters, their limits are read from far beyond the array of variables.

    No solver uses those limits, so the functions that copy them return at once.
    """
    for name in binary.symbols(rb"initializeStaticLSData\d+") if is_known(tool) else ():
        overwrite(function_address(binary.dll, name), _RETURN)


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def thread_data(tool: str, handle: int) -> int:
    return _word(handle + THREAD_DATA) if _FIRST_WITH_THREAD_DATA <= _version(tool) <= max(LAYOUTS) else 0


def runtime_fields(dll: ctypes.CDLL, tool: str, handle: int, states: int, indicators: int) -> dict[str, int]:
    """The fields of an INSTANCE that come from the runtime's own memory, of which an unknown version gives none."""
    if _has(dll, tool, "mmc_thread_data_key"):
        runtime, offsets = LAYOUTS[_version(tool)]  # type: ignore[index]
        counts = {name: _word(_word(_word(handle + DATA) + MODEL_DATA) + offset) for name, offset in offsets.items()}
        if (counts["states"], counts["indicators"]) == (states, indicators):
            return {
                "runtime": runtime.ctypes.data,
                "thread_key": function_address(dll, "mmc_thread_data_key"),
                "indicator_count": indicators + counts["relations"],
                "delay_count": counts["delays"],
                "keeps_history": any(counts[name] for name in ("delays", "transports", "state_sets")),
                "restarts_to_settle": counts["objects"] > 0,
                # Text that the model makes while it runs lives in the pool, which then cannot be emptied.
                "pool": 0 if counts["texts"] else pool_of(dll, tool),
            }
    return {"restarts_to_settle": True}


def _objects_pointer(runtime: int, handle: int) -> np.ndarray:
    return view(_word(_word(handle + DATA) + INFO) + int(view(runtime, 1, RUNTIME)["objects"][0]), 1, np.int64)


def external_objects(instance: Record) -> int:
    """The address of the instance's array of them."""
    return int(_objects_pointer(int(instance["runtime"]), int(instance["handle"]))[0])


def spare_unmade_objects(tool: str, runtime: int, handle: int) -> None:
    """Before a reset or a free, which would hand null to the destructors of an instance that has not initialised."""
    if runtime and (pointer := _objects_pointer(runtime, handle))[0]:
        count = _word(_word(_word(handle + DATA) + MODEL_DATA) + LAYOUTS[_version(tool)][1]["objects"])  # type: ignore[index]
        if count and not view(pointer[0], count, np.int64).any():
            pointer[0] = 0


def catch_terminate(dll: ctypes.CDLL, tool: str, notice: Callable[[bytes], None]) -> object:
    """Modelica's terminate() would jump through a null pointer. Returns what must be kept alive."""

    def terminate(place: _Place, text: bytes, argument: int) -> None:
        notice(_located(place, ctypes.string_at(argument) if text == b"%s" else text))

    return _replace(dll, tool, "omc_terminate", _Terminator(terminate))


def thread_key(dll: ctypes.CDLL) -> int:
    """Each new instance replaces this key with a new one, of which a process has 1,024. Zero until there is one."""
    return ctypes.c_uint.in_dll(dll, "mmc_thread_data_key").value if hasattr(dll, "mmc_thread_data_key") else 0


def release_thread_key(key: int) -> None:
    if key:
        _LIBC.pthread_key_delete(key)


def pool_of(dll: ctypes.CDLL, tool: str) -> int:
    """The address of the pointer to the newest block of the runtime's memory pool, or 0 if it is not known."""
    return ctypes.addressof(ctypes.c_size_t.in_dll(dll, "memory_pools")) if _has(dll, tool, "memory_pools") else 0


def pool_bytes(pool: int) -> int:
    total, block = 0, pool and _word(pool)
    while block:
        _, used, _, block = (ctypes.c_size_t * 4).from_address(block)
        total += used
    return total
