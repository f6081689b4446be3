"""Mending what OpenModelica's runtime does outside the FMI standard, in each loaded copy of it."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

_OLDEST_KNOWN_LAYOUT = (1, 26)
_LIBC = ctypes.CDLL(None)


class _Place(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("line", ctypes.c_int), ("rest", ctypes.c_int * 4))


_Int = ctypes.c_int
_Printer = ctypes.CFUNCTYPE(None, _Int, _Int, _Place, _Int, ctypes.c_char_p, _Int, ctypes.c_void_p)


_Terminator = ctypes.CFUNCTYPE(None, _Place, ctypes.c_char_p, ctypes.c_void_p)


def _has(dll: ctypes.CDLL, tool: str, symbol: str) -> bool:
    version = re.search(r"(\d+)\.(\d+)", tool)
    return bool(version and tuple(map(int, version.groups())) >= _OLDEST_KNOWN_LAYOUT and hasattr(dll, symbol))


def _replace(dll: ctypes.CDLL, tool: str, pointer: str, function: Any) -> object:
    if _has(dll, tool, pointer):
        ctypes.c_void_p.in_dll(dll, pointer).value = ctypes.cast(function, ctypes.c_void_p).value
    return function


def _located(place: _Place, text: bytes) -> bytes:
    where = f"{Path(place.file.decode(errors='replace')).name}:{place.line}: " if place.file and place.line else ""
    return where.encode() + text.replace(b"\n", b" ")


def capture_messages(dll: ctypes.CDLL, tool: str, keep: Callable[[bytes], None]) -> object:
    """The runtime prints failed assertions and never tells the logger. Returns what must be kept alive."""

    def print_message(kind: int, stream: int, place: _Place, indent: int, text: bytes, *_: int) -> None:
        keep(_located(place, text))

    return _replace(dll, tool, "messageFunction", _Printer(print_message))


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
    total, block = 0, pool and ctypes.c_size_t.from_address(pool).value
    while block:
        _, used, _, block = (ctypes.c_size_t * 4).from_address(block)
        total += used
    return total
