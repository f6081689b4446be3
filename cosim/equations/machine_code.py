"""Machine code for the processor at hand: making it from LLVM's text, caching it, and loading it."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import binding as llvm

from cosim.base.errors import InputError
from cosim.base.files import write_whole
from cosim.base.paths import is_writable, user_cache
from cosim.build.digests import digest_of, file_digest

_PACKAGE = Path(__file__).parents[1]
# As Numba sees it, so that NUMBA_CPU_NAME holds for all compiled code.
_NAME = numba.config.CPU_NAME or llvm.get_host_cpu_name()
_FEATURES = llvm.get_host_cpu_features().flatten() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
WIDTH = 8 if "+avx512f" in _FEATURES else 4  # lanes in a pack


def _machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(_NAME, _FEATURES, reloc="pic", codemodel="small")


@cache
def _compiler_digest() -> str:
    sources = sorted([*_PACKAGE.glob("equations/*.py"), *_PACKAGE.glob("native/*.py"), _PACKAGE / "fmi/sparsity.py"])
    return digest_of([*map(file_digest, sources), _NAME, _FEATURES, llvmlite.__version__])


def cache_place(name: str) -> Path:
    return user_cache() / "equations" / digest_of([name, _compiler_digest()])[:24]


def object_code(text: str, optimise: bool = False) -> bytes:
    """A model's graph is folded and shared already, so optimising it would only cost time."""
    machine, module = _machine(), llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if optimise:
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
        passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


@dataclass
class Code:
    content: bytes
    names: Sequence[str]

    @cached_property
    def addresses(self) -> Any:
        """Of each function, by its name. They last as long as this does."""
        builder = llvm.JITLibraryBuilder().add_object_img(self.content).add_current_process()
        for name in self.names:
            builder.export_symbol(name)
        self._linker = llvm.create_lljit_compiler(_machine(), use_jit_link=True)
        return builder.link(self._linker, "model")


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """Under a lock, so that workers wait for one compilation."""
    if (place := cache_place(name)).exists():
        return place.read_bytes()
    from filelock import FileLock

    with FileLock(place.with_suffix(".lock")) if is_writable(place.parent) else nullcontext():
        if place.exists():
            return place.read_bytes()
        content = make()
        with suppress(InputError):  # a read-only cache costs time, not the result
            write_whole(place, content)
    return content
