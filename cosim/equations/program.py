"""From the equations that an FMU carries to kernels."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cosim.build.archive import open_archive
from cosim.build.description import Description
from cosim.build.sorted_equations import EQUATIONS, FORMAT
from cosim.equations.graph import UnsupportedError
from cosim.equations.machine_code import WIDTH, Code, object_code
from cosim.native.kernels import PACK_ROUTINES, ROUTINES

MAX_EQUATIONS_BYTES = 256 * 2**20


@dataclass
class Program:
    layout: dict[str, Any]
    code: Code
    wide: "Program | None" = None


def has_equations(description: Description) -> bool:
    return EQUATIONS in description.extras


def kept_equations(description: Description) -> dict[str, Any]:
    with open_archive(description.path) as archive, suppress(KeyError, ValueError):
        if archive.getinfo(EQUATIONS).file_size > MAX_EQUATIONS_BYTES:
            raise UnsupportedError(f"more than {MAX_EQUATIONS_BYTES // 2**20} MB of equations")
        if (kept := json.loads(archive.read(EQUATIONS)))["format"] == FORMAT:
            return kept
    raise UnsupportedError("equations in a form that this release does not read")


def compile_equations(kept: dict[str, Any], inputs: list[str], narrow: Program | None = None) -> Program:
    """For one lane; or for a pack, given the program for one."""
    from cosim.equations.emitter import Module
    from cosim.equations.stages import Stages
    from cosim.equations.tracing import Model

    names, symbols = (PACK_ROUTINES, narrow.layout["symbols"]) if narrow else (ROUTINES, [])
    try:
        if "unsupported" in kept:
            raise UnsupportedError(kept["unsupported"])
        stages = Stages(Model(kept, inputs), kept["negated"])
        text = Module(stages.slots, symbols, WIDTH if narrow else 1).text({name: stages.routines[name] for name in names})
        return Program(json.loads(json.dumps(stages.layout | {"symbols": symbols})), Code(object_code(text), names))
    except UnsupportedError:
        raise
    except Exception as error:  # of whatever kind: the FMU can still run it
        raise UnsupportedError(f"equations that cannot be followed ({type(error).__name__}: {error})") from error
