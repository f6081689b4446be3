"""Compiling functions to machine code, once per machine."""

import ctypes
import fcntl
import hashlib
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

from cosim.base.paths import is_writable, user_cache
from cosim.base.scratch import scratch_root

# No reference counting, since nothing here allocates; no exceptions, since C callers could not see them.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_FIXED = (numba, np)  # modules that no edit of ours or of a plug-in changes
_COMPILING = threading.Lock()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    dispatcher = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    # Numba would compile it again for each constant that it is called with.
    typed = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, named: typed(tuple(map(numba.types.unliteral, arguments)), named)
    return dispatcher


@cache
def _source_digest(file: str) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest() if Path(file).is_file() else b""


def _ingredients(value: Any, seen: set[int]) -> Iterator[bytes]:
    """The source of each function that compiled code can reach from `value`, and each constant that those read."""
    value = getattr(value, "py_func", None) or getattr(value, "_defn", value)  # of a dispatcher or an intrinsic
    if isinstance(value, FunctionType) and id(value) not in seen:
        seen.add(id(value))
        yield _source_digest(value.__code__.co_filename)
        codes = [value.__code__]
        for code in codes:
            codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        names = [name for code in codes for name in code.co_names]
        read = [value.__globals__[name] for name in names if name in value.__globals__]
        read += [
            vars(own).get(name) for own in read if isinstance(own, ModuleType) and own not in _FIXED for name in names
        ]
        for other in (*read, *(cell.cell_contents for cell in value.__closure__ or ())):
            yield from _ingredients(other, seen)
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, int | float | complex | str | tuple | np.generic | numba.types.Type):
        yield repr(value).encode()


@contextmanager
def _held_cache(folder: Path, name: str) -> Iterator[Path]:
    """The folder for the kernel `name`, under a lock so that workers wait for one compilation."""
    # Numba does not even read from a folder that it cannot write, so such a cache lends a copy.
    if not (is_writable(folder) and all(map(is_writable, folder.glob("*/")))):
        with TemporaryDirectory(prefix="cosim-kernels-", dir=scratch_root()) as scratch:
            for file in folder.glob(f"*/*.{name}-*"):
                (copy := scratch / file.relative_to(folder)).parent.mkdir(exist_ok=True)
                with suppress(OSError):
                    shutil.copyfile(file, copy)
            yield Path(scratch)
        return
    with (folder / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


class Kernel:
    """A C function, compiled or loaded from the disk cache when its address is first needed."""

    notice = ""  # for one that takes long to compile

    def __init__(self, function: Callable[..., int], signature: Any) -> None:
        self.function, self.signature = function, signature

    @property
    def folder(self) -> Path:
        # Numba notices edits to a function's own file only, not to the functions and constants that it reads.
        digest = hashlib.sha256(repr(self.signature).encode() + _source_digest(__file__))
        for ingredient in _ingredients(self.function, set()):
            digest.update(ingredient)
        return user_cache() / "kernels" / digest.hexdigest()[:16]

    @cached_property
    def address(self) -> int:
        with _COMPILING, _held_cache(self.folder, self.function.__name__) as folder:
            usual_folder = numba.config.CACHE_DIR
            numba.config.CACHE_DIR = str(folder)
            try:
                # Numba's own loading first imports all that compiling needs, which takes half a second.
                self._code = FunctionCache(self.function)._load_overload(self.signature, cpu_target.target_context)
                if self._code:
                    return self._code.library.get_pointer_to_function(self._code.fndesc.llvm_cfunc_wrapper_name)
                if self.notice:
                    print(self.notice, file=sys.stderr)
                self._code = numba.cfunc(self.signature, cache=True, **_OPTIONS)(self.function)
                return self._code.address
            finally:
                numba.config.CACHE_DIR = usual_folder

    @cached_property
    def call(self) -> Callable[[int], int]:
        """The kernel as a Python function of one address. It releases the GIL."""
        return ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_size_t)(self.address)


def kernel(*arguments: Any) -> Callable[[Callable[..., int]], Kernel]:
    return lambda function: Kernel(function, numba.int32(*arguments))
