"""The FMU is the judge: its compiled equations must give every variable as it does, at drawn points and over a run."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from typing import Any

import numpy as np

from cosim.base.durations import DAY
from cosim.base.errors import InputError, SimulationError
from cosim.base.ports import Port
from cosim.equations.externals import TABLES
from cosim.equations.program import Program
from cosim.equations.verdicts import Verdict
from cosim.fmi.component import Fmu
from cosim.fmi.openmodelica import RUNTIME_STATICS
from cosim.master.network import DRIVEN, Network, Node, Signal
from cosim.master.plant import PlantRequest
from cosim.master.system import System

Start = tuple[float, np.ndarray]  # a time, and the inputs
_POINTS, _MOVE = 8, 0.003  # of a state's size
_TOLERANCE = 1e-7
# The run's steps grow until it is long enough, or has cost so many evaluations times variables.
_FIRST_SHARE, _GROWTH, _MAX_WORK, _SPAN_WITH_OWN_C = 1e-5, 4.0, 2e6, 1.0
# Of the most that a variable reaches at the points, and of how far a state moves in the run.
_POINT_SHARE, _LEAST_GAP, _RUN_SHARE = 1e-6, 1e-8, 0.02


class UncheckedError(Exception):
    pass


def _system(plant: Fmu, shown: list[Any]) -> System:
    plant.on_trial = True
    node = Node("plant", plant, {port.name: f"{DRIVEN}.{port.name}" for port in plant.inputs})
    network = Network([node], [Port(port.name) for port in plant.inputs])
    return System(network, [Signal("plant", variable) for variable in shown], 1, _SPAN_WITH_OWN_C, threads=1)


def _drawn_inputs(plant: Fmu, random: np.random.Generator, are_free: bool) -> Iterator[np.ndarray]:
    """First the start values. A user's C code is not shown others, since it may do anything with them."""
    usual = np.array([port.default or 0.0 for port in plant.inputs])
    reach = np.maximum(0.02 * np.abs(usual), 1.0)
    low, high = (np.array([getattr(port, side) for port in plant.inputs]) for side in ("low", "high"))
    is_bounded = high - low < 1e6
    low, high = (
        np.where(is_bounded, low, np.maximum(low, usual)),
        np.where(is_bounded, high, np.minimum(high, usual + reach)),
    )
    yield usual
    while True:
        yield low + (high - low) * random.random(len(usual)) if are_free else usual


def checked(plant: Fmu, program: Program, compiled: Callable[[PlantRequest, Program], Fmu]) -> Verdict:
    parameters = {name: value for name, value in plant.parameters.items() if np.ndim(value) == 0}
    request = PlantRequest("plant", lambda: plant.model, parameters, None, min(plant.tolerance, _TOLERANCE))
    experiment = plant.description.default_experiment
    start, stop = (float(getattr(experiment, name, None) or 0) for name in ("startTime", "stopTime"))
    own_c = [symbol for symbol in program.layout["symbols"] if not symbol.startswith(TABLES)]
    span = _SPAN_WITH_OWN_C if own_c else stop - start if stop - start > 1 else DAY  # omc's default stop is 1 s
    moving = {(kind, reference) for kind, reference, *_ in program.layout["variables"]}
    numeric = {(own.type.replace("Enumeration", "Integer"), own.reference): own for own in plant.description.numeric}
    shown = [variable for key, variable in numeric.items() if key in moving]
    with warnings.catch_warnings(action="ignore"), ExitStack() as opened:
        try:
            theirs = opened.enter_context(closing(_system(judge := Fmu(request), shown)))
            assert judge.hosts
            binary = judge.hosts.libraries[0].binary
            for symbol in [symbol for symbol in program.layout["symbols"] if not hasattr(binary.dll, symbol)][:1]:
                return Verdict(reason=f"it has the external function {symbol}, which its library does not export")
            ours = opened.enter_context(closing(_system(suspect := compiled(request, program), shown)))
            inputs = _drawn_inputs(judge, random := np.random.default_rng(0), not own_c)
            times = [start, *(start + span * random.random(_POINTS - 1))]
            fault, starts = _at_points(theirs, ours, zip(times, inputs, strict=False), random)
            fault = fault or _over_run(theirs, ours, starts, span)
            if own_c and _remembers(suspect, ours, start, next(inputs)):
                return Verdict(reason=f"it has C code that remembers something between calls, such as {own_c[0]}")
        except InputError as error:
            raise UncheckedError(error) from None
    return Verdict(reason=f"its compiled equations {fault}", is_mismatch=True) if fault else Verdict(program)


def _remembers(plant: Fmu, system: System, start: float, drive: np.ndarray) -> bool:
    """Kernels call C code less often than the FMU does, and for several lanes in one library."""
    assert plant.hosts
    binary = plant.hosts.libraries[0].binary
    before = binary.statics(RUNTIME_STATICS)
    with suppress(SimulationError):
        system.reset(start=start + system.base_step / 2, drive=drive)
        system.step()
    return binary.draws_random_numbers or binary.statics(RUNTIME_STATICS) != before


def _at_points(theirs: System, ours: System, points: Iterator[Start], random: Any) -> tuple[str, list[Start]]:
    """What is wrong, if anything, and the points at which the FMU starts. One that it refuses proves nothing."""
    pairs, starts, refusal = [], [], None
    shown: list[Any] = [signal.port for signal in theirs.recorded]
    for time, drive in points:
        given: dict[str, float] = {}
        try:
            expected = theirs.reset(start=time, drive=drive)[0].copy()
        except SimulationError as error:
            refusal = refusal or error
            continue
        starts.append((time, drive))
        states = theirs.read_states("plant")[0]
        states += _MOVE * (np.abs(states) + 0.01) * random.random(len(states))
        moved = dict(zip((f"plant.{name}" for name in theirs.plants["plant"].state_names), states, strict=True))
        with suppress(SimulationError):
            expected, given = theirs.reset(start=time, drive=drive, states=moved)[0].copy(), moved
        try:
            pairs.append((expected, ours.reset(start=time, drive=drive, states=given)[0].copy()))
        except SimulationError as error:
            return f"fail where the FMU does not: {error}", starts
    if not pairs:
        raise UncheckedError(refusal)
    expected, found = np.array(pairs).swapaxes(0, 1)
    allowed = _POINT_SHARE * np.abs(expected).max(axis=0) + _LEAST_GAP * np.array([own.nominal for own in shown])
    return _worst([own.name for own in shown], expected, found, allowed), starts


def _over_run(theirs: System, ours: System, starts: list[Start], span: float) -> str:
    (time, first), judge = starts[0], theirs.plants["plant"]
    ends = time + span * _GROWTH ** np.arange(np.ceil(np.log(_FIRST_SHARE) / np.log(_GROWTH)), 1)
    courses = []
    for system in (theirs, ours):
        system.reset(start=time, drive=first)
    for end, (_, drive) in zip(ends, cycle(starts)):
        try:
            for system in (theirs, ours):
                system.run(1, drive, np.array([end]))
        except SimulationError as error:
            if system is ours:
                return f"fail where the FMU does not: {error}"
            break
        courses.append([system.read_states("plant")[0] for system in (theirs, ours)])
        if judge.statistics["evaluations"][0] * max(len(theirs.recorded), 100) > _MAX_WORK:
            break
    if not courses:
        return ""
    expected, found = np.array(courses).swapaxes(0, 1)
    allowed = _RUN_SHARE * np.ptp(expected, axis=0) + 1e3 * _TOLERANCE * (np.abs(expected).max(axis=0) + 1)
    return _worst(list(judge.state_names), expected, found, allowed)


def _worst(names: list[str], expected: np.ndarray, found: np.ndarray, allowed: np.ndarray) -> str:
    if not (excess := np.abs(found - expected) / allowed).size or excess.max() <= 1:
        return ""
    row, column = np.unravel_index(excess.argmax(), excess.shape)
    return f"give {names[column]} = {found[row, column]:.9g} where the FMU gives {expected[row, column]:.9g}"
