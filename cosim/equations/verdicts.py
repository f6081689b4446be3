"""Whether an FMU's equations can stand in for it: compiled and checked once on each machine, and then cached."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass

from cosim.build.description import Description
from cosim.equations.graph import UnsupportedError
from cosim.equations.machine_code import cache_place, cached
from cosim.equations.program import Program, compile_equations, has_equations, kept_equations
from cosim.fmi.component import Fmu
from cosim.fmi.openmodelica import is_known
from cosim.master.plant import PlantRequest

_MAX_LOADED, _SLOW_EQUATIONS = 64, 1500


@dataclass(frozen=True)
class Verdict:
    program: Program | None = None
    reason: str = ""
    is_mismatch: bool = False

    def dumps(self) -> bytes:
        return (
            self.program.dumps()
            if self.program
            else json.dumps({"reason": self.reason, "is_mismatch": self.is_mismatch}).encode()
        )

    @classmethod
    def loads(cls, content: bytes) -> "Verdict":
        return cls(**json.loads(content)) if content.startswith(b"{") else cls(Program.loads(content))


_loaded: dict[str, Verdict] = {}


def _compiled(description: Description, tangents: bool = False, symbols: list[str] | None = None) -> Program:
    inputs = [variable.name for variable in description.having("input")]
    if len((kept := kept_equations(description)).get("equations", ())) > _SLOW_EQUATIONS:
        print(f"Compiling the equations of {description.model_name}; later runs use the cache.", file=sys.stderr)
    return compile_equations(kept, inputs, tangents, symbols)


def variant_of(plant: Fmu, program: Program, tangents: bool = False, wide: bool = False) -> Program:
    """With tangents, or for a pack. Each is compiled only when a plant needs it."""
    tangents, symbols = tangents or program.has_tangents, program.layout["symbols"] if wide else None
    if (name := f"{plant.model.sha256} {tangents} {wide}") not in program.variants:
        content = cached(name, lambda: _compiled(plant.description, tangents, symbols).dumps())
        program.variants[name] = Program.loads(content)
    return program.variants[name]


def unchecked_verdict(description: Description, sha256: str) -> Verdict:
    """Runs none of the model's code."""
    if not (has_equations(description) and is_known(description.tool)):
        return Verdict(reason="it was not built by this release of cosim, so it does not carry its equations")
    if (place := cache_place(sha256)).exists():
        return Verdict.loads(place.read_bytes())

    def compile_them() -> bytes:
        try:
            return Verdict(_compiled(description)).dumps()
        except UnsupportedError as error:
            return Verdict(reason=f"it has {error}").dumps()

    return Verdict.loads(cached(f"{sha256} unchecked", compile_them))


def verdict_on(plant: Fmu, compiled: Callable[[PlantRequest, Program], Fmu]) -> Verdict:
    if plant.interface == "cs":
        return Verdict(reason="its co-simulation interface was asked for")
    if not has_equations(plant.description):
        return unchecked_verdict(plant.description, "")
    from cosim.equations.check import UncheckedError, checked

    def judge() -> bytes:
        verdict = unchecked_verdict(plant.description, sha256)
        return (checked(plant, verdict.program, compiled) if verdict.program else verdict).dumps()

    if (sha256 := plant.model.sha256) not in _loaded:
        if len(_loaded) >= _MAX_LOADED:
            _loaded.clear()
        try:
            _loaded[sha256] = Verdict.loads(cached(sha256, judge))
        except UncheckedError as error:  # with other parameters they may be
            return Verdict(reason=f"its equations could not be checked, since {error}")
    return _loaded[sha256]
