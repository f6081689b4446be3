"""Loading a copy of an FMU's binary that shares no state with any other: not its statics, nor those of libc."""

import _ctypes
import ctypes
import mmap
import os
import re
import secrets
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from cosim.base.errors import InputError
from cosim.build.toolchain import fetched_library
from cosim.native.memory import function_address, view

_LIBC = ctypes.CDLL(None, use_errno=True)
_Address = ctypes.c_size_t
_Open = ctypes.CFUNCTYPE(_Address, _Address, _Address, use_errno=True)
_Close = ctypes.CFUNCTYPE(ctypes.c_int, _Address, use_errno=True)
_fopen, _fclose, _fileno = _Open(("fopen", _LIBC)), _Close(("fclose", _LIBC)), _Close(("fileno", _LIBC))
# A compiler's own libraries are safe to share, and some cannot be loaded many times.
_COMPILER_LIBRARY = re.compile(r"lib(c|m|dl|pthread|gcc_s|stdc\+\+|gfortran|quadmath|gomp)[.-]")
_RANDOM_NUMBERS = ("rand", "random", "drand48", "lrand48")
_LOADED, _WRITABLE = 1, 2


def _data_segments(content: bytes) -> Iterator[tuple[int, int]]:
    """The start, and the length in words, of each part of an ELF file that holds its statics and imports."""
    (table,), (size, count) = struct.unpack_from("<Q", content, 32), struct.unpack_from("<HH", content, 54)
    for header in range(table, table + size * count, size):
        kind, flags, _, start, _, _, length = struct.unpack_from("<IIQQQQQ", content, header)
        if kind == _LOADED and flags & _WRITABLE:
            yield start - start % 8, (start % 8 + length + 7) // 8


def jump_code(function: int, second: int | None, third: int) -> bytes:
    """Machine code that goes on to `function` with these as its second, unless None, and third arguments."""
    moves = [(b"\x48\xbe", second), (b"\x48\xba", third), (b"\x48\xb8", function)]  # to rsi, rdx and rax
    return b"".join(move + struct.pack("<Q", value) for move, value in moves if value is not None) + b"\xff\xe0"


def overwrite(address: int, content: bytes) -> bool:
    """Within code, or a library's read-only pages. Says whether the system allowed it."""
    start, everything = address - address % mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    if _LIBC.mprotect(_Address(start), _Address(address + len(content) - start), everything):
        return False
    ctypes.memmove(address, content, len(content))
    return True


class Binary:
    """`dll` is the copy. The libraries that the FMU carries beside it are copied too, under new names."""

    def __init__(self, original: Path, fmu: Path) -> None:
        self._fmu, self._folder = fmu, original.parent
        self._carried = {file.name for file in original.parent.glob("*.so*") if not _COMPILER_LIBRARY.match(file.name)}
        self._names: dict[str, str] = {}
        self._loaded: list[ctypes.CDLL] = []
        self._data: list[np.ndarray] = []
        self.open_files: dict[int, tuple[int, os.stat_result]] = {}
        segments = self._copy(original.name)
        self.dll = self._load(original.name)
        for name, own in segments.items():
            dll = self.dll if name == original.name else self._load(name)
            base = _Address.from_address(dll._handle).value  # a handle is a link_map, which starts with it
            self._data += [view(base + start, length, np.uint64) for start, length in own]
        self.draws_random_numbers = any(map(self._imports, _RANDOM_NUMBERS))
        self._give_own_strtok()
        self._watch_files()

    def _copy(self, name: str) -> dict[str, list[tuple[int, int]]]:
        """Beside the original, for what it looks for there. A name of equal length can be replaced in place."""
        self._names[name] = secrets.token_hex(len(name))[: len(name)]
        content = (self._folder / name).read_bytes()
        segments: dict[str, list[tuple[int, int]]] = {}
        for other in self._carried:
            if (mention := b"\0%s\0" % os.fsencode(other)) in content:
                segments |= {} if other in self._names else self._copy(other)
                content = content.replace(
                    mention, b"\0%s\0" % self._names[other].encode().ljust(len(mention) - 2, b"\0")
                )
        try:
            (self._folder / self._names[name]).write_bytes(content)
            return segments | {name: list(_data_segments(content))}
        except struct.error:
            raise InputError(f"Cannot load the binary of {self._fmu}: {name} is no library. Export it again.") from None
        except OSError as error:
            raise InputError(f"Cannot copy the binary of {self._fmu} into {self._folder}: {error.strerror}.") from None

    def _load(self, name: str, needed_by: tuple[str, ...] = ()) -> ctypes.CDLL:
        file = self._folder / self._names.get(name, name)
        tried = {name, file.name, *needed_by}
        while True:
            try:
                self._loaded.append(ctypes.CDLL(str(file)))
                return self._loaded[-1]
            except OSError as error:
                cause = str(error).replace(str(file), name)
            if not (missing := re.match(r"(\S+): cannot open shared object file", cause)):
                raise InputError(f"Cannot load the binary of {self._fmu}: {cause}. Export it again.")
            needed = self._folder / missing[1]
            needed = needed if needed.exists() or missing[1] in tried else fetched_library(missing[1]) or needed
            if missing[1] in tried or not needed.exists():
                raise InputError(
                    f"{self._fmu} needs the shared library {missing[1]}, which is not on this machine. "
                    "Install it, or add its folder to LD_LIBRARY_PATH."
                )
            tried.add(missing[1])
            self._load(str(needed), tuple(tried))

    def symbols(self, pattern: bytes) -> list[str]:
        """Those of the FMU's own library that match."""
        names = {name.decode() for name in re.findall(pattern, Path(self.dll._name).read_bytes())}
        return [name for name in names if hasattr(self.dll, name)]

    def _imports(self, name: str) -> list[int]:
        """Where the loader has written the address of a function of libc."""
        address = function_address(_LIBC, name)
        return [
            data.ctypes.data + 8 * place for data in self._data for place in np.flatnonzero(data == address).tolist()
        ]

    def _rebind(self, name: str, replacement: int) -> None:
        for place in self._imports(name):
            overwrite(place, struct.pack("<Q", replacement))

    def _give_own_strtok(self) -> None:
        """Table readers use it, and it keeps its place in one variable for the whole process."""
        if self._imports("strtok"):
            self._place, self._strtok = _Address(), np.frombuffer(mmap.mmap(-1, mmap.PAGESIZE), np.uint8)
            code = jump_code(function_address(_LIBC, "strtok_r"), None, ctypes.addressof(self._place))
            if overwrite(self._strtok.ctypes.data, code):
                self._rebind("strtok", self._strtok.ctypes.data)

    def _watch_files(self) -> None:
        files = self.open_files

        def open_file(path: int, mode: int) -> int:
            if file := _fopen(path, mode):
                files[file] = (descriptor := _fileno(file), os.fstat(descriptor))
            return file

        def close_file(file: int) -> int:
            files.pop(file, None)
            return _fclose(file)

        self._watchers = dict.fromkeys(("fopen", "fopen64"), _Open(open_file)) | {"fclose": _Close(close_file)}
        for name, watcher in self._watchers.items():
            self._rebind(name, ctypes.cast(watcher, ctypes.c_void_p).value or 0)

    def statics(self, leaving_out: Iterable[str] = ()) -> list[int]:
        """A checksum of the statics, without the variables of these names."""
        left_out = [function_address(self.dll, name) for name in leaving_out if hasattr(self.dll, name)]
        sums = []
        for data in self._data:
            places = [place for address in left_out if 0 <= (place := (address - data.ctypes.data) // 8) < len(data)]
            sums.append(zlib.crc32((np.delete(data, places) if places else data).data))
        return sums

    def close(self) -> None:
        self._data.clear()
        while self._loaded:
            _ctypes.dlclose(self._loaded.pop()._handle)
        for file, (descriptor, status) in self.open_files.items():
            with suppress(OSError):  # other code may have closed it for the FMU
                if os.path.samestat(os.fstat(descriptor), status):
                    _fclose(file)
        for name in self._names.values():
            (self._folder / name).unlink(missing_ok=True)
