"""Mending what OpenModelica's runtime does outside the FMI standard, in each loaded copy of it."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path

_OLDEST_KNOWN_LAYOUT = (1, 26)
_LIBC = ctypes.CDLL(None)


class _Place(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("line", ctypes.c_int), ("rest", ctypes.c_int * 4))


_Int = ctypes.c_int
_Printer = ctypes.CFUNCTYPE(None, _Int, _Int, _Place, _Int, ctypes.c_char_p, _Int, ctypes.c_void_p)


def capture_messages(dll: ctypes.CDLL, tool: str, keep: Callable[[bytes], None]) -> object:
    """The runtime prints failed assertions and never tells the logger. Returns what must be kept alive."""
    version = re.search(r"(\d+)\.(\d+)", tool)
    if not (version and tuple(map(int, version.groups())) >= _OLDEST_KNOWN_LAYOUT and hasattr(dll, "messageFunction")):
        return None

    def print_message(kind: int, stream: int, place: _Place, indent: int, text: bytes, *_: int) -> None:
        where = f"{Path(place.file.decode(errors='replace')).name}:{place.line}: " if place.file and place.line else ""
        keep(where.encode() + text.replace(b"\n", b" "))

    printer = _Printer(print_message)
    ctypes.c_void_p.in_dll(dll, "messageFunction").value = ctypes.cast(printer, ctypes.c_void_p).value
    return printer


def thread_key(dll: ctypes.CDLL) -> int:
    """Each new instance replaces this key with a new one, of which a process has 1,024. Zero until there is one."""
    return ctypes.c_uint.in_dll(dll, "mmc_thread_data_key").value if hasattr(dll, "mmc_thread_data_key") else 0


def release_thread_key(key: int) -> None:
    if key:
        _LIBC.pthread_key_delete(key)
