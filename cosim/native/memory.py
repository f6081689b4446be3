"""Raw memory and C calls for compiled code, and the few helpers that Python needs to lay memory out."""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

Record = Any  # one element of a structured array; compiled code sees it as a C struct
Pointer = Any  # a typed address that compiled code can index

_WORD = ir.IntType(64)


def layout(words: str = "", reals: str = "") -> np.dtype:
    """A struct of 64-bit integers (counts, flags and addresses) and doubles, from their names."""
    return np.dtype([(name, "i8") for name in words.split()] + [(name, "f8") for name in reals.split()], align=True)


def row_addresses(array: np.ndarray) -> np.ndarray:
    return array.ctypes.data + array.strides[0] * np.arange(len(array))


def view(address: int, count: int, dtype: Any = np.float64) -> np.ndarray:
    """The array at an address."""
    return np.frombuffer((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(int(address)), dtype)


def function_address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0


def _operation(result: Any, emit: Callable[..., Any]) -> Any:
    """A compiled function of one argument, whose LLVM code is `emit(builder, value, result type)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], context.get_value_type(result))

    def operation(_: Any, value: Any) -> Any:
        return result(value), generate

    return intrinsic(operation)


def _viewer(kind: Any) -> Any:
    return _operation(kind, lambda builder, address, pointer: builder.inttoptr(address, pointer))


def record_at(dtype: np.dtype) -> Any:
    """A compiled function that sees an address as a record of this layout."""
    return _viewer(numba.from_dtype(dtype))


reals = _viewer(numba.types.CPointer(numba.float64))
complexes = _viewer(numba.types.CPointer(numba.complex128))
words = _viewer(numba.types.CPointer(numba.int64))
floats32 = _viewer(numba.types.CPointer(numba.float32))
integers32 = _viewer(numba.types.CPointer(numba.int32))
integers16 = _viewer(numba.types.CPointer(numba.int16))
integers8 = _viewer(numba.types.CPointer(numba.int8))
address_of = _operation(numba.int64, lambda builder, pointer, word: builder.ptrtoint(pointer, word))


def _caller(result: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [builder.extract_value(values[1], index) for index in range(len(signature.args[1]))]
        prototype = ir.FunctionType(context.get_value_type(result), [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), arguments)

    def caller(_: Any, function: Any, arguments: Any) -> Any:
        return result(function, arguments), generate

    return intrinsic(caller)


# call(address, (arguments...)): integers go as 64 bits, which every 64-bit C convention reads as narrower ones.
call = _caller(numba.int32)
call_for_address = _caller(numba.int64)

allocate = numba.types.ExternalFunction("malloc", numba.int64(numba.int64))
free = numba.types.ExternalFunction("free", numba.void(numba.int64))

atomic_read = _operation(
    numba.int64,
    lambda builder, address, word: builder.load_atomic(builder.inttoptr(address, word.as_pointer()), "seq_cst", 8),
)


@intrinsic
def atomic_replace(_: Any, address: Any, expected: Any, new: Any) -> Any:
    """Writes `new` if the word at `address` is `expected`, and says whether it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.inttoptr(values[0], _WORD.as_pointer())
        return builder.extract_value(builder.cmpxchg(word, values[1], values[2], "seq_cst", "seq_cst"), 1)

    return numba.boolean(numba.int64, numba.int64, numba.int64), generate
