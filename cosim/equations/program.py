"""From the equations that an FMU carries to kernels."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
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
    has_tangents: bool = False
    variants: dict[str, "Program"] = field(default_factory=dict)

    def dumps(self) -> bytes:
        return json.dumps([self.layout, self.code.names, self.has_tangents]).encode() + b"\n" + self.code.content

    @classmethod
    def loads(cls, content: bytes) -> "Program":
        head, _, code = content.partition(b"\n")
        layout, names, has_tangents = json.loads(head)
        return cls(layout, Code(code, names), has_tangents)


def has_equations(description: Description) -> bool:
    return EQUATIONS in description.extras


def kept_equations(description: Description) -> dict[str, Any]:
    with open_archive(description.path) as archive, suppress(KeyError, ValueError):
        if archive.getinfo(EQUATIONS).file_size > MAX_EQUATIONS_BYTES:
            raise UnsupportedError(f"more than {MAX_EQUATIONS_BYTES // 2**20} MB of equations")
        if (kept := json.loads(archive.read(EQUATIONS)))["format"] == FORMAT:
            return kept
    raise UnsupportedError("equations in a form that this release does not read")


def compile_equations(kept: dict[str, Any], inputs: list[str], tangents: bool = False, symbols: Any = None) -> Program:
    """For one lane; or for a pack, given the `symbols` of the program for one."""
    from cosim.equations.emitter import Module
    from cosim.equations.stages import Stages
    from cosim.equations.tracing import Model

    names, width, symbols = (ROUTINES, 1, []) if symbols is None else (PACK_ROUTINES, WIDTH, symbols)
    try:
        if "unsupported" in kept:
            raise UnsupportedError(kept["unsupported"])
        stages = Stages(Model(kept, inputs), kept["negated"], tangents)
        text = Module(stages.slots, symbols, width).text({name: stages.routines[name] for name in names})
        return Program.loads(
            Program(stages.layout | {"symbols": symbols}, Code(object_code(text), names), tangents).dumps()
        )
    except UnsupportedError:
        raise
    except Exception as error:  # of whatever kind: the FMU can still run it
        raise UnsupportedError(f"equations that cannot be followed ({type(error).__name__}: {error})") from error
