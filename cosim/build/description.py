"""What an FMU says about itself, in one form for FMI 2 and FMI 3."""

import io
import itertools
import math
import re
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from cosim.base.errors import InputError, ModelWarning
from cosim.base.ports import Port, by_name
from cosim.base.units import difference
from cosim.build.archive import DESCRIPTION, open_archive

Interface = Literal["me", "cs"]
MAX_VARIABLES = 2_000_000
_OPENMODELICA = "OpenModelica"
# Signals are doubles, so the largest value of 64 bits is the last double that fits.
_WHOLE_RANGES = {
    **{f"Int{bits}": (-(2.0 ** (bits - 1)), math.nextafter(2 ** (bits - 1), 0) // 1) for bits in (8, 16, 32, 64)},
    **{f"UInt{bits}": (0.0, math.nextafter(2**bits, 0) // 1) for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("Integer", "Enumeration"), (-(2.0**31), 2.0**31 - 1)),
    "Boolean": (0.0, 1.0),
}
_REAL_TYPES = ("Real", "Float32", "Float64")


@dataclass(frozen=True)
class Variable(Port):
    """A scalar, or one element of an FMI 3 array."""

    reference: int = 0
    type: str = "Real"
    causality: str = "local"
    variability: str = "continuous"
    initial: str | None = None
    start: float | str | None = None
    nominal: float = 1.0
    element: int = 0
    array_starts: tuple[float, ...] = (0.0,)  # of the whole array, which is always set at once


@dataclass(frozen=True)
class Description:
    path: Path
    version: int
    model_name: str
    token: str
    tool: str
    interfaces: dict[Interface, Any]  # FMPy's records of the capability flags
    platforms: tuple[str, ...]
    extras: frozenset[str]  # the files in its folder `extra`
    variables: tuple[Variable, ...]
    states: tuple[Variable | None, ...]
    pattern: tuple[tuple[int, ...] | None, ...]  # for each derivative, the states that it follows; None: any
    derivative_references: tuple[int, ...]
    indicator_count: int
    clocks: tuple[tuple[float, float, float], ...]  # each input clock's reference, period and first tick
    fault_categories: tuple[str, ...]  # of its log: those for warnings and errors
    dependencies: dict[str, frozenset[str]]  # what a variable follows at once, where that is known
    default_experiment: Any

    @cached_property
    def named(self) -> dict[str, list[Variable]]:
        return by_name(self.variables)

    @cached_property
    def numeric(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.type != "String"]

    def having(self, causality: str) -> list[Variable]:
        return [variable for variable in self.numeric if variable.causality == causality]

    @property
    def shown(self) -> list[Variable]:
        """What to look at unless told: its outputs, or the states of a model that has none."""
        return self.having("output") or [state for state in self.states if state]

    @property
    def from_openmodelica(self) -> bool:
        return self.tool.startswith(_OPENMODELICA)

    @property
    def tolerance(self) -> float:
        """What its author asks for; infinite if nothing."""
        return float(getattr(self.default_experiment, "tolerance", None) or math.inf)

    @property
    def hides_model_exchange(self) -> bool:
        """It declares only co-simulation, though its binary has both interfaces."""
        return self.interfaces.get("me") is self.interfaces.get("cs")

    def saves_state(self, interface: Interface) -> bool:
        """As bytes, so that another instance can take it. OpenModelica's functions for that lose part of it."""
        flags = self.interfaces[interface]
        return bool(flags.canGetAndSetFMUstate and flags.canSerializeFMUstate) and not self.from_openmodelica

    def needs_even_steps(self, interface: str | None) -> bool:
        return self.choose(interface) == "cs" and not self.interfaces["cs"].canHandleVariableCommunicationStepSize

    def choose(self, interface: Any) -> Interface:
        """Model Exchange where there is a choice: only then can the master control errors and locate events."""
        if self.clocks and (interface == "cs" or "me" not in self.interfaces):
            raise InputError(f"{self.path.name} has input clocks, which only Model Exchange can tick. Export it so.")
        if interface is None:
            return "me" if "me" in self.interfaces else "cs"
        if interface not in self.interfaces:
            raise InputError(
                f"{self.path.name} has no interface '{interface}'. Choose from: {', '.join(self.interfaces)}."
            )
        if interface == "cs" and self.from_openmodelica:
            text = (
                "OpenModelica's co-simulation finds events only at the ends of steps, and by default takes one Euler "
                "step in each. Leave the interface out to have the error controlled."
            )
            warnings.warn(ModelWarning(self.path.name, "interface", text), stacklevel=1)
        return interface


def describe(path: Path) -> Description:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return _read(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=32)
def _read(path: Path, *_: int) -> Description:
    from fmpy import read_model_description

    with open_archive(path) as archive:
        text = archive.read(DESCRIPTION)
        platforms = {name.split("/")[1] for name in archive.namelist() if name.startswith("binaries/")} - {""}
        extras = frozenset(name for name in archive.namelist() if name.startswith("extra/"))
    if re.search(rb"""fmiVersion\s*=\s*["']1""", text[:10_000]):
        raise InputError(f"{path} is an FMI 1 FMU. Export it as FMI 2 or FMI 3.")
    try:
        model = read_model_description(_as_archive(text), validate=False)
        _restore_attributes(model, text)
        return _convert(path, model, tuple(sorted(platforms)), extras)
    except InputError:
        raise
    except Exception as error:  # FMPy raises plain Exceptions
        raise InputError(f"{path}: cannot read {DESCRIPTION} ({error}). Export the FMU again.") from None


def _as_archive(text: bytes) -> io.BytesIO:
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(DESCRIPTION, text)
    return buffer


def _restore_attributes(model: Any, text: bytes) -> None:
    """FMPy drops a variable's own relativeQuantity, the limits of an unsigned one, and a clock's period."""
    variables = {variable.name: variable for variable in model.modelVariables}
    for entry in ElementTree.fromstring(text).iterfind("ModelVariables/*"):
        for element in entry.iter():  # FMI 2 has them one level down
            if relative := element.get("relativeQuantity"):
                variables[entry.get("name")].relativeQuantity = relative in ("true", "1")
        if entry.tag.startswith("UInt"):
            variable = variables[entry.get("name")]
            variable.min, variable.max = entry.get("min"), entry.get("max")
        if entry.tag == "Clock":
            variable = variables[entry.get("name")]
            variable.intervalDecimal, variable.shiftDecimal = entry.get("intervalDecimal"), entry.get("shiftDecimal")


def _convert(path: Path, model: Any, platforms: tuple[str, ...], extras: frozenset[str]) -> Description:
    offered: dict[Interface, Any] = {"me": model.modelExchange, "cs": model.coSimulation}
    if (model.generationTool or "").startswith(_OPENMODELICA):
        # Its co-simulation is a crude solver around the Model Exchange functions, which every binary exports.
        offered["me"] = offered["me"] or offered["cs"]
    interfaces = {kind: flags for kind, flags in offered.items() if flags}
    if not interfaces:
        raise InputError(f"{path} offers neither Model Exchange nor co-simulation. Export it with one of them.")
    if sum(math.prod(source.shape or ()) for source in model.modelVariables) > MAX_VARIABLES:
        raise InputError(f"{path} has more than {MAX_VARIABLES:,} variables. Export fewer.")
    elements = {id(source): _elements(source) for source in model.modelVariables}
    states: list[Variable | None] = []
    for derivative in model.derivatives:
        state = derivative.variable.derivative
        states += elements[id(state)] if state else [None] * len(elements[id(derivative.variable)])
    indicators = sum(len(elements[id(indicator.variable)]) for indicator in model.eventIndicators)
    return Description(
        path=path,
        version=int(model.fmiVersion[0]),
        model_name=model.modelName,
        token=model.guid,
        tool=model.generationTool or "",
        interfaces=interfaces,
        platforms=platforms,
        extras=extras,
        variables=tuple(itertools.chain.from_iterable(elements.values())),
        states=tuple(states),
        pattern=_pattern(model, elements),
        derivative_references=tuple(unknown.variable.valueReference for unknown in model.derivatives),
        fault_categories=tuple(
            category.name
            for category in model.logCategories
            if re.search("warning|discard|error|fatal", f"{category.name} {category.description}", re.IGNORECASE)
        ),
        clocks=tuple(_clock(path, v) for v in model.modelVariables if v.type == "Clock" and v.causality == "input"),
        indicator_count=indicators or model.numberOfEventIndicators or 0,
        dependencies=_dependencies(model, elements),
        default_experiment=model.defaultExperiment,
    )


def _clock(path: Path, source: Any) -> tuple[float, float, float]:
    if source.intervalVariability != "constant" or not float(source.intervalDecimal or 0) > 0:
        raise InputError(
            f"{path} waits for its input clock '{source.name}', which has no constant period. "
            "Export it with the clock inside the model."
        )
    return source.valueReference, float(source.intervalDecimal), float(source.shiftDecimal or 0)


def _pattern(model: Any, elements: dict[int, list[Variable]]) -> tuple[tuple[int, ...] | None, ...]:
    numbers, first = {}, 0
    for unknown in model.derivatives:
        first += (size := len(elements[id(unknown.variable)]))
        numbers[id(unknown.variable.derivative)] = range(first - size, first)
    return tuple(
        None
        if unknown.dependencies is None or id(None) in numbers
        else tuple(number for source in unknown.dependencies for number in numbers.get(id(source), ()))
        for unknown in model.derivatives
        for _ in elements[id(unknown.variable)]
    )


def _dependencies(model: Any, elements: dict[int, list[Variable]]) -> dict[str, frozenset[str]]:
    """Of outputs and derivatives as listed, of states and inputs themselves, and the same of their aliases."""
    given = [variable for variable in model.modelVariables if variable.causality in ("input", "independent")]
    sources = {(variable.type, variable.valueReference): [variable] for variable in given}
    for unknown in (*model.derivatives, *model.outputs):
        sources[unknown.variable.type, unknown.variable.valueReference] = unknown.dependencies
    for state in filter(None, (derivative.variable.derivative for derivative in model.derivatives)):
        sources[state.type, state.valueReference] = [state]
    names = {
        key: frozenset(known.name for source in listed for known in elements[id(source)])
        for key, listed in sources.items()
        if listed is not None
    }
    return {
        variable.name: names[variable.type, variable.reference]
        for variable in itertools.chain.from_iterable(elements.values())
        if (variable.type, variable.reference) in names
    }


def _number(text: str) -> float:
    return float({"true": 1, "false": 0}.get(text, text))


def _elements(source: Any) -> list[Variable]:
    if source.type in ("Binary", "Clock") or source.clocks or (source.type == "String" and source.shape):
        return []

    def attribute(name: str) -> Any:
        return getattr(source, name, None) or getattr(source.declaredType, name, None)

    indices = list(itertools.product(*(range(1, size + 1) for size in source.shape or ())))
    starts: list[Any] = [source.start] * len(indices)
    if source.start is not None and source.type != "String":
        starts = [_number(text) for text in source.start.split()]
        starts *= len(indices) if len(starts) == 1 else 1
    low, high = float(attribute("min") or -math.inf), float(attribute("max") or math.inf)
    items = [float(item.value) for item in getattr(source.declaredType, "items", None) or ()]
    if possible := items or _WHOLE_RANGES.get(source.type):
        low, high = max(low, min(possible)), min(high, max(possible))
    unit, relative = attribute("unit") or "", source.relativeQuantity
    if relative or (relative is None and attribute("relativeQuantity")):
        unit = difference(unit)
    array_starts = tuple(start if isinstance(start, float) else 0.0 for start in starts)
    return [
        Variable(
            name=f"{source.name}[{','.join(map(str, index))}]" if index else source.name,
            unit=unit,
            # Exporters write the largest double for "no limit".
            low=low if low > -1e30 else -math.inf,
            high=high if high < 1e30 else math.inf,
            default=starts[element] if isinstance(starts[element], float) else None,
            discrete=source.type not in _REAL_TYPES,
            hidden=source.causality != "output",
            description=source.description or "",
            reference=source.valueReference,
            type=source.type,
            causality=source.causality,
            variability=source.variability,
            initial=source.initial,
            start=starts[element],
            nominal=abs(float(attribute("nominal") or 1)) or 1.0,
            element=element,
            array_starts=array_starts,
        )
        for element, index in enumerate(indices)
    ]
