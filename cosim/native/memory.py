"""Raw memory and C calls for compiled code, and the few helpers that Python needs to lay memory out."""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

Record = Any  # one element of a structured array; compiled code sees it as a C struct
Uniform = int  # in a pack, a function runs once for each value that its lanes give such a parameter
Pointer = Any  # a typed address that compiled code can index

_WORD = ir.IntType(64)
# For memory that compiled code allocates or frees too.
LIBC = ctypes.CDLL(None)
LIBC.realloc.argtypes, LIBC.free.argtypes = (ctypes.c_size_t,) * 2, (ctypes.c_size_t,)
LIBC.calloc.restype = LIBC.realloc.restype = ctypes.c_size_t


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


@intrinsic
def call(_: Any, function: Any, arguments: Any) -> Any:
    """call(address, (arguments...)). Integers go as 64 bits, which every 64-bit C convention reads as narrower ones."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        prototype = ir.FunctionType(ir.IntType(32), [argument.type for argument in given])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), given)

    return numba.int32(function, arguments), generate


_GUARDED_CALL = "cosim_guarded_call"
_JUMP_BUFFER = ir.ArrayType(_WORD, 32)
JUMPED = -1


def _define_guarded_call(module: ir.Module) -> ir.Function:
    """A function of its own, never inlined, since nothing may stay in a register across `setjmp`."""
    status = ir.IntType(32)
    function = ir.Function(module, ir.FunctionType(status, [_WORD] * 6), _GUARDED_CALL)
    function.linkage = "internal"
    function.attributes.add("noinline")
    set_jump = ir.Function(module, ir.FunctionType(status, [_WORD]), "_setjmp")
    set_jump.attributes.add("returns_twice")
    builder = ir.IRBuilder(function.append_basic_block())
    buffer = builder.ptrtoint(builder.alloca(_JUMP_BUFFER), _WORD)
    for slot in function.args[:2]:
        builder.store(buffer, builder.inttoptr(slot, _WORD.as_pointer()))
    with builder.if_then(builder.icmp_signed("!=", builder.call(set_jump, [buffer]), status(0))):
        builder.ret(status(JUMPED))
    target = builder.inttoptr(function.args[2], ir.FunctionType(status, [_WORD] * 3).as_pointer())
    builder.ret(builder.call(target, function.args[3:]))
    return function


@intrinsic
def guarded_call(_: Any, slot: Any, other_slot: Any, function: Any, first: Any, second: Any, third: Any) -> Any:
    """Calls `function` with a `jmp_buf` in both slots. Returns its status, or JUMPED if it jumped there."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.module.globals.get(_GUARDED_CALL) or _define_guarded_call(builder.module), values)

    return numba.int32(*[numba.int64] * 6), generate


reallocate = numba.types.ExternalFunction("realloc", numba.int64(numba.int64, numba.int64))
allocate = numba.types.ExternalFunction("calloc", numba.int64(numba.int64, numba.int64))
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
