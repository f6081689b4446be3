"""What a thermostat does from minute to minute: probe, transit and sustain, by the plan that it is given."""

import math

from agents.fleet.home.household import Household
from agents.fleet.model.priors import FADING_HOURS, GAINS, LASTING, SUN
from agents.fleet.model.records import PLAN
from cosim.base.durations import DAY, HOUR
from cosim.base.ports import Port
from cosim.master.component import Component
from cosim.native.compiler import compiled
from cosim.native.frames import SETTLE, component_kernel
from cosim.native.memory import Pointer, Record

STAGES = 3  # cooling has one fewer
MIN_RUN = 5 / 60  # hours that any stage, or rest, lasts at least
_SWING = 0.8  # K from the edge of the range at which a run ends, whatever the plan
_ARRIVED = 0.1  # K inside the range
_PATIENCE = 0.25  # hours in which the running stage must promise to regain the range
_MAX_PROBE = 0.5  # hours
_SETTLED = 2.0  # hours of rest after which the air follows the fabric
_PROBED = -1.0
_ROUNDING = 1e-6

ACTIONS = ["probing", *(f"{operation}_{part}" for operation in ("transit", "sustain") for part in PLAN.names or ())]
_INPUTS = (
    Port("indoor_temperature", "degC"),
    Port("electric_power", "W"),
    *Household.outputs,
    Port("outdoor_temperature", "degC"),
    Port("global_horizontal", "W/m2"),
    *map(Port, ACTIONS),
)
(_INDOOR, _POWER, _AT_HOME, _LOWER, _UPPER, _COOLING, _TARGET, _START, _OUTDOOR, _SUN, _PROBING) = range(11)
_TRANSIT_PLAN, _SUSTAIN_PLAN = 11, 14

# All are running totals, but for what this period's probe has timed.
_BY_STAGE = ("run_hours", "lift_hours", "sustain_hours", "probe_rate", "probe_power")
_RUN, _LIFT, _SUSTAIN_RUN, _RATE, _PROBE_POWER = (1 + STAGES * place for place in range(len(_BY_STAGE)))
_SINGLE = ("degree_hours", "rest_drift", "rest_drive", "held_hours", "missed", "shortfall")
_DEGREE_HOURS, _REST_DRIFT, _REST_DRIVE, _HELD, _MISSED, _SHORTFALL = (
    _PROBE_POWER + STAGES + place for place in range(len(_SINGLE))
)

_STAGE, _SINCE, _LAST, _PHASE, _PROBE_START, _PROBE_DRIFT, _PROBE_HOURS = range(7)
_WAITING, _TRANSIT, _SUSTAIN, _DONE = range(4)


@compiled
def _guard(stage: float, clearance: float, derivative: float, step: float) -> float:
    """A stage more before the room leaves its range, and one fewer once it is well inside."""
    if clearance + derivative * step < 0 and clearance + derivative * _PATIENCE < 0:
        return stage + 1
    if clearance > 2 * _SWING:
        return 0.0
    return stage - 1 if clearance + derivative * step > _SWING else stage


@compiled
def _sustain(inputs: Pointer, state: Pointer, clearance: float, derivative: float, step: float) -> float:
    """Cycles of `duration` at the planned stage and `time` at the one below, within the guard's limits."""
    planned, time, duration = inputs[_SUSTAIN_PLAN], inputs[_SUSTAIN_PLAN + 1], inputs[_SUSTAIN_PLAN + 2]
    stage, since = state[_STAGE], state[_SINCE] + step / 2
    guarded = _guard(stage, clearance, derivative, step)
    if guarded != stage:
        return guarded
    if stage >= planned and clearance > 2 * _ARRIVED and (stage > planned or since >= duration):
        return stage - 1
    if stage < planned and clearance < _SWING / 2 and duration > 0 and (stage < planned - 1 or since >= time):
        return stage + 1
    return stage


@compiled
def _probe(
    inputs: Pointer, outputs: Pointer, state: Pointer, before: int, level: float, derivative: float, step: float
) -> None:
    """Times the first kelvin of a period's first run from rest. It starts no run of its own, and so costs nothing."""
    hours = state[_PROBE_HOURS]
    if hours > 0:
        moved = level - state[_PROBE_START] - state[_PROBE_DRIFT] * hours
        outputs[_RATE + before - 1], outputs[_PROBE_POWER + before - 1] = moved / hours, inputs[_POWER] / 1000
        goes_on = moved < 1 and hours <= _MAX_PROBE and state[_STAGE] == before
        state[_PROBE_HOURS] = hours + step if goes_on else _PROBED
    elif hours != _PROBED and state[_STAGE] and not before:
        state[_PROBE_START], state[_PROBE_DRIFT], state[_PROBE_HOURS] = level, derivative, step


@compiled
def _follow_schedule(inputs: Pointer, state: Pointer, until: float, clearance: float) -> None:
    """Moves on through the phases of a period. `until` is the time left before the interval at home."""
    if until >= 0 and state[_PHASE] == _DONE:
        state[_PHASE] = _WAITING
    if state[_PHASE] == _WAITING and until <= inputs[_TRANSIT_PLAN + 1]:
        state[_PHASE] = _TRANSIT
    over = until < 0 and not inputs[_AT_HOME]
    if state[_PHASE] == _TRANSIT and (clearance >= _ARRIVED or over):
        state[_PHASE] = _SUSTAIN
    if over:
        state[_PHASE] = _DONE


@compiled
def _watch_drift(inputs: Pointer, outputs: Pointer, state: Pointer, warming: float, step: float) -> None:
    """Adds up the room's lead over the felt outdoors, and how far it has followed them at rest."""
    lead = inputs[_INDOOR] - (inputs[_OUTDOOR] + GAINS + SUN * inputs[_SUN])
    outputs[_DEGREE_HOURS] += lead * step
    if not state[_STAGE] and state[_SINCE] >= _SETTLED:
        outputs[_REST_DRIFT] += (-warming if lead > 0 else warming) * step
        outputs[_REST_DRIVE] += abs(lead) * step


@compiled
def _count_run(outputs: Pointer, state: Pointer, until: float, step: float) -> None:
    """A run towards the interval counts for what will be left of it when the interval starts."""
    place, phase = int(state[_STAGE]) - 1, state[_PHASE]
    outputs[_RUN + place] += step
    outputs[_SUSTAIN_RUN + place] += step * (phase == _SUSTAIN)
    if until > 0 and phase != _WAITING:
        outputs[_LIFT + place] += step * (LASTING + (1 - LASTING) * math.exp((step / 2 - until) / FADING_HOURS))


@component_kernel
def _thermostat(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    if frame.operation == SETTLE:
        state[_SINCE] = MIN_RUN
        return 0
    # With this sign, more is always what the equipment brings.
    sign = -1.0 if inputs[_COOLING] else 1.0
    step, hour = frame.step / HOUR, frame.time % DAY / HOUR + _ROUNDING
    level = sign * inputs[_INDOOR]
    derivative = sign * (inputs[_INDOOR] - state[_LAST]) / step if frame.elapsed else 0.0
    clearance, until = level - sign * inputs[_TARGET], inputs[_START] - hour
    _follow_schedule(inputs, state, until, clearance)
    _watch_drift(inputs, outputs, state, sign * derivative, step)

    stage, phase = state[_STAGE], state[_PHASE]
    in_force = level - sign * inputs[_UPPER if inputs[_COOLING] else _LOWER]
    before = int(stage)
    if phase == _SUSTAIN:
        stage = _sustain(inputs, state, clearance, derivative, step)
    else:
        stage = _guard(stage, in_force, derivative, step)
    if phase == _TRANSIT:
        overdue = inputs[_TRANSIT_PLAN + 1] - until >= inputs[_TRANSIT_PLAN + 2] - step / 2
        stage = max(stage, inputs[_TRANSIT_PLAN] + (overdue and until > 0))
    stage = min(max(math.floor(stage + 0.5), 0.0), STAGES - inputs[_COOLING])
    if stage != state[_STAGE] and state[_SINCE] >= MIN_RUN - _ROUNDING:
        state[_STAGE], state[_SINCE] = stage, 0.0
    state[_SINCE] += step
    state[_LAST] = inputs[_INDOOR]
    if hour % 12 < step:
        state[_PROBE_HOURS] = 0.0
        for place in range(_RATE, _PROBE_POWER + STAGES):
            outputs[place] = 0.0
    if inputs[_PROBING]:
        _probe(inputs, outputs, state, before, level, derivative, step)

    outputs[0] = sign * state[_STAGE]
    if state[_STAGE]:
        _count_run(outputs, state, until, step)
    if -step < until <= 0:
        outputs[_SHORTFALL] += _ARRIVED - clearance
    outputs[_HELD] += step * (phase == _SUSTAIN)
    outputs[_MISSED] += max(-clearance, 0.0) * step * inputs[_AT_HOME]
    return 0


class StagedThermostat(Component):
    """Sets a stage, negative to cool, and keeps the totals that a learner needs. Its inputs are found by name.

    A transit starts `time` hours before the interval at home, at `stage`, and goes a stage up after `duration`.
    """

    kernel = _thermostat
    state_count = 7
    inputs = _INPUTS
    outputs = (
        Port("", "1"),
        *(Port(f"{name}[{stage}]") for name in _BY_STAGE for stage in range(1, STAGES + 1)),
        *(Port(name) for name in _SINGLE),
    )
