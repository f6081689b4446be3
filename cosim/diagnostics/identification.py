"""Trying a model out, to find its time scale, what is worth controlling and what controls it."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cosim.base.durations import DAY
from cosim.base.errors import InputError
from cosim.base.ports import array_name
from cosim.base.step_response import rise_time
from cosim.base.units import temperature_unit
from cosim.build.description import Description, Variable, describe
from cosim.diagnostics.bench import Bench
from cosim.diagnostics.response import Response, respond
from cosim.diagnostics.roles import ManipulatedInput, factor, from_celsius, sort_inputs, temperature_scale
from cosim.diagnostics.rounding import digits, round_down, round_step
from cosim.diagnostics.work import fmu_of, reset_work, work_done
from cosim.fmi.component import Fmu
from cosim.models import resolve_model
from cosim.simulation.plant import Plant

Finding = tuple[bool, str]  # whether a check passes, and what was seen
MAX_TRIAL_WORK = 0.8  # for one episode of a check
MAX_REPEATED_WORK = 2.5  # for all those of a check that repeats them
MAX_OUTPUTS = 200
BUILDING_STEP = 900.0
_EPISODE_STEPS, _MAX_EPISODE_STEPS = 200, 1000
_LONGEST_EPISODE = 20 * DAY
_GROWING_TIMES = np.append(0, np.geomspace(1e-3, 30 * DAY, 95))
_ROOM = re.compile("zon|room|roo|indoor|inside|air|house|operative", re.I)
_NOT_ROOM = re.compile("sup|ret|mix|wal|mass|wat|rad|out|amb|set|inlet|tank|coil", re.I)
_NARROWINGS = (0.1, 0.5, 0.5, 0.5)  # shares of the range, cut off in turn
_NOTICEABLE = 0.5  # K
_AUTHORITY = 30.0  # K: what a heater or cooler of unknown size is sized to achieve


@dataclass(frozen=True)
class Target:
    """The output, or array of outputs, to control."""

    name: str
    places: list[int]  # among the bench's outputs
    room_scale: str | None  # its temperature unit, if it looks like a room's temperature


@dataclass(frozen=True)
class Identified:
    label: str
    bench: Bench
    response: Response
    target: Target
    step: float
    steps: int  # in an episode
    timing_source: str
    even: bool  # it takes only steps of one length

    @property
    def episode(self) -> float:
        return digits(self.step * self.steps, 12)

    def open(self, lanes: int = 1, **options: Any) -> Plant:
        return self.bench.open(lanes, self.step, **options)

    @cached_property
    def fmu(self) -> Fmu:
        """Closed: it tells the interface and the solver's settings."""
        with self.open() as plant:
            return fmu_of(plant)

    @cached_property
    def usual_outputs(self) -> np.ndarray:
        """Of the first random episode on a new instance, which is cut short if the model is costly."""
        with self.open() as plant:
            return self.bench.play_within(plant, self.random_episode(steps=self.steps), MAX_TRIAL_WORK)

    @property
    def trial_steps(self) -> int:
        return len(self.usual_outputs) - 1

    def random_episode(self, seed: int = 0, lanes: int = 1, steps: int | None = None) -> np.ndarray:
        return self.bench.at_random(self.steps, lanes, seed, hold=4)[: steps or self.trial_steps]

    def affordable_episodes(self, plant: Plant, most: int) -> int:
        """How often to repeat the episode that `plant` has just played."""
        work = work_done(fmu_of(plant)) + plant.lanes * reset_work(fmu_of(plant))
        return int(np.clip(MAX_REPEATED_WORK / work, 1, most))


def identify(
    model: str, source: Mapping[str, Any], solving: Mapping[str, Any], step: float | None = None
) -> Identified:
    """`source` holds options of `resolve_model`, and `solving` further ones of `Plant`."""
    resolved = resolve_model(model, **source)
    description = describe(resolved.path)
    outputs = description.having("output") or _inner_variables(description)
    if not outputs:
        raise InputError(f"{resolved.label} has no outputs, states or other variables. Declare an output.")
    ports = description.having("input")
    even = description.needs_even_steps(solving.get("interface"))
    start, timing = _stated_timing(description, even, step)
    bench = Bench({"model": model, **source, **solving}, ports, sort_inputs(ports), _watched(outputs), start)

    times = timing[0] * np.arange(timing[1] + 1) if timing else _GROWING_TIMES
    respond_to = partial(respond, times=times, even=bool(timing))
    response = respond_to(bench)
    target = _choose_target(bench, response)
    for improved in (_unmasked, _with_better_limits):
        bench, response = improved(bench, response, target, respond_to)
    if timing:
        why = "The step is the one asked for" if step else "From the model's default experiment"
        why = why if step or _stated(description, "stepSize") or not even else "The FMU does not state its fixed step"
    else:
        timing, why = _own_timing(bench, response, target)
    response = response.until(timing[0] * timing[1])
    return Identified(resolved.label, bench, response, target, *timing, why, even)


def _watched(outputs: list[Variable]) -> list[Variable]:
    """Of too many, those that may be rooms' temperatures come first."""
    if len(outputs) <= MAX_OUTPUTS:
        return outputs
    return sorted(outputs, key=lambda port: not (temperature_unit(port.unit) and _ROOM.search(port.name)))[:MAX_OUTPUTS]


def _inner_variables(description: Description) -> list[Variable]:
    """For a model that declares no outputs: what may be its rooms' temperatures, and its states."""
    moving = [port for port in description.having("local") if port.variability in ("continuous", "discrete")]
    rooms = [port for port in moving if temperature_unit(port.unit) and _ROOM.search(port.name)]
    return list(dict.fromkeys([*sorted(rooms, key=lambda port: len(port.name))[:8], *description.shown])) or moving


def _stated(description: Description, key: str) -> float:
    experiment = description.default_experiment
    if not experiment:
        return 0.0
    # Modelica tools write one second for a model that says nothing, and OpenModelica adds a step.
    silent = description.from_openmodelica or (not experiment.stepSize and "me" in description.interfaces)
    if silent and float(experiment.stopTime or 1) == 1:
        return 0.0
    return max(0.0, float(getattr(experiment, key) or 0))


def _stated_timing(description: Description, even: bool, step: float | None) -> tuple[float, tuple[float, int] | None]:
    """The start, and the step and steps of an episode unless the model leaves them open."""
    start, stated_step = _stated(description, "startTime"), _stated(description, "stepSize")
    length = max(0.0, _stated(description, "stopTime") - start)
    if not step and even:
        step = stated_step or (round_step(length / _EPISODE_STEPS) if length else 60.0)
    if not step and (length or stated_step):
        step = min(BUILDING_STEP, round_step(length / _EPISODE_STEPS)) if length else stated_step
        # A co-simulation FMU may work only in multiples of its stated step.
        if stated_step and description.choose(None) == "cs":
            step = digits(stated_step * max(1, round(step / stated_step)), 12)
    if not step:
        return start, None
    steps = round(length / step) if 0 < length / step <= _MAX_EPISODE_STEPS / 2 else _usual_steps(step)
    return start, (step, max(2, min(steps, int(_LONGEST_EPISODE / step))))


def _usual_steps(step: float) -> int:
    """Whole days, where those are not too many steps."""
    days = max(1, round(_EPISODE_STEPS * step / DAY))
    return round(days * DAY / step) if DAY / step <= _MAX_EPISODE_STEPS and DAY % step == 0 else _EPISODE_STEPS


def _own_timing(bench: Bench, response: Response, target: Target) -> tuple[tuple[float, int], str]:
    changes = [response.rest - response.rest[0]] if not response.effects.any() else response.change.swapaxes(0, 1)
    curves = np.abs(np.concatenate([change[:, target.places] for change in changes], axis=1))
    times, curve = response.times, curves[:, curves.max(axis=0).argmax()]
    constant = times[times.searchsorted(rise_time(times, curve / curve.max()))] if curve.any() else 0.0
    if response.costly and target.room_scale:
        step, why = BUILDING_STEP, "The usual step for a large building model"
    elif constant <= times[1]:
        step, why = BUILDING_STEP if bench.inputs.weather else 1.0, "The model shows no time scale of its own"
    else:
        step = min(BUILDING_STEP, round_step(constant / 10))
        why = f"From the response of {target.name}, which takes about {digits(constant):g} s"
    return (step, _usual_steps(step)), why


def _room_scale(port: Variable, first: float) -> str | None:
    """A bare number that starts near 293 is taken for kelvin. One near 20 could be anything."""
    if _NOT_ROOM.search(port.name):
        return None
    scale = temperature_scale(port, first) or (None if port.unit or port.discrete else "K")
    return scale if scale and from_celsius(5, scale) <= first <= from_celsius(35, scale) else None


def _choose_target(bench: Bench, response: Response) -> Target:
    def merit(place: int) -> tuple[Any, ...]:
        port, first = bench.outputs[place], response.rest[0, place]
        room = bool(_room_scale(port, first))
        return (
            response.effects[:, place].any(),
            room,
            room and bool(_ROOM.search(port.name)),
            bool(temperature_scale(port, first)),
            not port.discrete,
            not (factor(port.unit, "W") or factor(port.unit, "J")),
            np.ptp(response.rest[:, place]) > 0,
        )

    best = max(range(len(bench.outputs)), key=merit)
    name, scale = array_name(bench.outputs[best].name), _room_scale(bench.outputs[best], response.rest[0, best])
    places = [place for place, port in enumerate(bench.outputs) if array_name(port.name) == name]
    # Only rooms are taken to be alike. Any other array may hold quite different things.
    return Target(name, places, scale) if scale else Target(bench.outputs[best].name, [best], None)


def _unmasked(
    bench: Bench, response: Response, target: Target, respond_to: Callable[[Bench], Response]
) -> tuple[Bench, Response]:
    """If nothing heats a room, what cools it may be to blame: a tap that is half open drains all the heat."""
    effects, actions = response.effects[:, target.places], bench.inputs.actions
    cools = effects.min(axis=1) < -_NOTICEABLE
    if not target.room_scale or response.costly or (effects > _NOTICEABLE).any() or cools.all() or not cools.any():
        return bench, response
    other = bench.with_actions(
        [replace(action, masks=bool(masks)) for action, masks in zip(actions, cools, strict=True)]
    )
    tried = respond_to(other)
    return (other, tried) if (tried.effects[:, target.places] > _NOTICEABLE).any() else (bench, response)


def _with_better_limits(
    bench: Bench, response: Response, target: Target, respond_to: Callable[[Bench], Response]
) -> tuple[Bench, Response]:
    """Guessed limits widen until they matter, and narrow until the model bears them."""
    wider = bench.with_actions(
        [_resized(action, response, number, target) for number, action in enumerate(bench.inputs.actions)]
    )
    if wider != bench and (tried := respond_to(wider)).failures <= response.failures:
        bench, response = wider, tried
    for share in _NARROWINGS[: 1 if response.costly else None]:
        actions = [_narrowed(action, response, number, share) for number, action in enumerate(bench.inputs.actions)]
        if actions != bench.inputs.actions:
            bench = bench.with_actions(actions)
            response = respond_to(bench)
    return bench, response


def _narrowed(action: ManipulatedInput, response: Response, number: int, share: float) -> ManipulatedInput:
    """As when pipes freeze with the heating off."""
    if not action.guessed or action.ports[0].discrete:
        return action
    raise_low, lower_high = response.fatal_limits(number)
    cut = digits(share * (action.high - action.low), 1)
    return replace(action, low=digits(action.low + cut * raise_low, 6), high=digits(action.high - cut * lower_high, 6))


def _resized(action: ManipulatedInput, response: Response, number: int, target: Target) -> ManipulatedInput:
    """Guessed limits become wide enough to heat or cool a room."""
    port, effect = action.ports[0], np.abs(response.effects[number, target.places]).max()
    if not (action.guessed and target.room_scale and effect) or port.discrete or action.is_temperature:
        return action
    if effect > (_AUTHORITY / 2 if factor(port.unit, "W") else _NOTICEABLE):
        return action
    size = round_down(max(-action.low, action.high) * 1.5 * _AUTHORITY / effect)
    low, high = (math.copysign(size, limit) if limit else 0.0 for limit in (min(action.low, 0), max(action.high, 0)))
    return replace(action, low=max(low, port.low), high=min(high, port.high))
