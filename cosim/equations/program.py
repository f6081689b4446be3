"""A model's machine code, made for the processor at hand and cached."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import binding as llvm

from cosim.build.archive import open_archive
from cosim.build.description import Description
from cosim.build.digests import digest_of, file_digest
from cosim.build.sorted_equations import EQUATIONS, FORMAT
from cosim.equations.graph import UnsupportedError
from cosim.native.kernels import ROUTINES

_PACKAGE = Path(__file__).parents[1]
MAX_EQUATIONS_BYTES = 256 * 2**20


@cache
def _processor() -> tuple[str, str]:
    """As Numba sees it, so that NUMBA_CPU_NAME holds for all compiled code."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    return name or llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten() if features is None else features


def _machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = _processor()
    return llvm.Target.from_default_triple().create_target_machine(name, features, reloc="pic", codemodel="small")


@cache
def compiler_digest() -> str:
    sources = sorted([*_PACKAGE.glob("equations/*.py"), *_PACKAGE.glob("native/*.py"), _PACKAGE / "fmi/sparsity.py"])
    return digest_of([*map(file_digest, sources), _processor(), llvmlite.__version__])


@dataclass
class Program:
    layout: dict[str, Any]
    code: bytes

    @cached_property
    def addresses(self) -> Any:
        """Of each kernel, by its name. They last as long as this does."""
        builder = llvm.JITLibraryBuilder().add_object_img(self.code).add_current_process()
        for routine in ROUTINES:
            builder.export_symbol(routine)
        self._linker = llvm.create_lljit_compiler(_machine(), use_jit_link=True)
        return builder.link(self._linker, "model")


def has_equations(description: Description) -> bool:
    return EQUATIONS in description.extras


def kept_equations(description: Description) -> dict[str, Any]:
    with open_archive(description.path) as archive, suppress(KeyError, ValueError):
        if archive.getinfo(EQUATIONS).file_size > MAX_EQUATIONS_BYTES:
            raise UnsupportedError(f"more than {MAX_EQUATIONS_BYTES // 2**20} MB of equations")
        if (kept := json.loads(archive.read(EQUATIONS)))["format"] == FORMAT:
            return kept
    raise UnsupportedError("equations in a form that this release does not read")


def compile_equations(kept: dict[str, Any], inputs: list[str]) -> Program:
    from cosim.equations.emitter import module_text
    from cosim.equations.stages import Stages
    from cosim.equations.tracing import Model

    try:
        if "unsupported" in kept:
            raise UnsupportedError(kept["unsupported"])
        stages = Stages(Model(kept, inputs), kept["negated"])
        text, symbols = module_text(stages.routines, stages.slots)
        (module := llvm.parse_assembly(text)).verify()
    except UnsupportedError:
        raise
    except Exception as error:  # of whatever kind: the FMU can still run it
        raise UnsupportedError(f"equations that cannot be followed ({type(error).__name__}: {error})") from error
    return Program(json.loads(json.dumps(stages.layout | {"symbols": symbols})), _machine().emit_object(module))
