"""Whether an FMU's equations can stand in for it: compiled and checked once on each machine, and then cached."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cosim.base.errors import InputError
from cosim.base.files import write_whole
from cosim.base.paths import user_cache
from cosim.build.description import Description
from cosim.build.digests import digest_of
from cosim.equations.graph import UnsupportedError
from cosim.equations.machine_code import WIDTH, Code, cached_code, compiler_digest, lock_for
from cosim.equations.program import Program, compile_equations, has_equations, kept_equations
from cosim.fmi.component import Fmu
from cosim.fmi.openmodelica import is_known
from cosim.master.plant import PlantRequest
from cosim.native.kernels import PACK_ROUTINES, ROUTINES

_MAX_LOADED = 64


@dataclass(frozen=True)
class Verdict:
    program: Program | None = None
    reason: str = ""
    is_mismatch: bool = False

    def __str__(self) -> str:
        return self.reason


_loaded: dict[Path, Verdict] = {}


def _place(sha256: str) -> Path:
    return user_cache() / "equations" / f"{digest_of([sha256, compiler_digest()])[:24]}.json"


def _stored(place: Path) -> Verdict | None:
    with suppress(OSError, ValueError, KeyError):
        facts = json.loads(place.read_bytes())
        program = facts["layout"] and Program(facts["layout"], Code(place.with_suffix(".o").read_bytes(), ROUTINES))
        return Verdict(program, facts["reason"], facts["is_mismatch"])
    return None


def _store(place: Path, verdict: Verdict) -> None:
    with suppress(InputError):  # a read-only cache costs time, not the result
        if verdict.program:
            write_whole(place.with_suffix(".o"), verdict.program.code.content)
        layout = verdict.program and verdict.program.layout
        write_whole(place, json.dumps({"layout": layout, "reason": verdict.reason, "is_mismatch": verdict.is_mismatch}))


def _inputs(description: Description) -> list[str]:
    return [variable.name for variable in description.having("input")]


def widened(description: Description, sha256: str, program: Program) -> Program:
    """Its kernels for a pack, which only a plant with many lanes needs."""

    def compile_wide() -> bytes:
        return compile_equations(kept_equations(description), _inputs(description), program).code.content

    program.wide = program.wide or Program(program.layout, cached_code(_place(sha256).with_suffix(f".{WIDTH}.o"), compile_wide, PACK_ROUTINES))
    return program.wide


def unchecked_verdict(description: Description, sha256: str) -> Verdict:
    """Runs none of the model's code."""
    if not (has_equations(description) and is_known(description.tool)):
        return Verdict(reason="it was not built by this release of cosim, so it does not carry its equations")
    try:
        return _stored(_place(sha256)) or Verdict(compile_equations(kept_equations(description), _inputs(description)))
    except UnsupportedError as error:
        return Verdict(reason=f"it has {error}")


def verdict_on(plant: Fmu, compiled: Callable[[PlantRequest, Program], Fmu]) -> Verdict:
    if plant.interface == "cs":
        return Verdict(reason="its co-simulation interface was asked for")
    if not has_equations(plant.description):
        return unchecked_verdict(plant.description, "")
    if not (verdict := _loaded.get(place := _place(plant.model.sha256)) or _stored(place)):
        from cosim.equations.check import UncheckedError, checked

        with lock_for(place):
            if not (verdict := _stored(place)):
                verdict = unchecked_verdict(plant.description, plant.model.sha256)
                try:
                    verdict = checked(plant, verdict.program, compiled) if verdict.program else verdict
                except UncheckedError as error:  # with other parameters it may be
                    return Verdict(reason=f"its equations could not be checked, since {error}")
                _store(place, verdict)
    if len(_loaded) >= _MAX_LOADED:
        _loaded.clear()
    return _loaded.setdefault(place, verdict)
