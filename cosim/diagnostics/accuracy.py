"""The checks that results hold when the model is solved more finely."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cosim.base.errors import SimulationError
from cosim.diagnostics.identification import Finding, Identified
from cosim.diagnostics.rounding import as_duration, digits, round_step
from cosim.diagnostics.work import evaluation_work
from cosim.fmi.plant import MIN_TOLERANCE

MAX_DRIFT = 0.01  # of an output's range
MAX_FINER_WORK = 4.0
_MIN_SHORTENING, _MAX_SHORTENING = 10, 1000
_EVALUATIONS_PER_SOLVER_STEP = 6


def _drift(identified: Identified, found: np.ndarray, finer: np.ndarray) -> Finding:
    """Over the steps that both reached."""
    found, finer = found[: len(finer), 0], finer[: len(found), 0]
    ranges = np.maximum(np.ptp(finer, axis=0), 1e-3 * np.abs(finer).max(axis=0))
    # A switch that falls just either side of a sample is no fault, so the worst few samples are left out.
    shares = np.percentile(np.abs(found - finer), 95, axis=0, method="lower") / np.maximum(ranges, 1e-300)
    seen = (
        f"{identified.bench.outputs[shares.argmax()].name} moves most, by {digits(100 * shares.max()):g} % of its range"
    )
    return bool(shares.max() <= MAX_DRIFT), seen if shares.any() else "identical"


def halving_the_step_changes_little(identified: Identified) -> Finding:
    if identified.even:
        return True, "not tried: the FMU takes one length of step only"
    rows = np.repeat(identified.random_episode(), 2, axis=0)
    holds, seen = _drift(identified, identified.usual_outputs, identified.bench.episode(identified.step / 2, rows)[::2])
    return holds, seen if holds else f"{seen}. Try a shorter --step"


def _solved_with(identified: Identified, option: str, value: Any) -> np.ndarray:
    with identified.open(**{option: value}) as plant:
        return identified.bench.play_within(plant, identified.random_episode(), MAX_FINER_WORK)


def _holds_down_to(identified: Identified, option: str, values: Sequence[float]) -> Finding:
    """`values` grow ever finer. The cure is the first of them that agrees with the last."""
    shown = as_duration if option == "max_step" else "{:g}".format
    finest = _solved_with(identified, option, values[-1])
    holds, seen = _drift(identified, identified.usual_outputs, finest)
    seen = f"at {shown(values[-1])}, {seen}"
    if holds:
        return True, seen
    enough = (value for value in values[:-1] if _drift(identified, _solved_with(identified, option, value), finest)[0])
    cure = shown(next(enough, values[-1]))
    return (
        False,
        f"{seen}. Add --{option.replace('_', '-')} {cure} here and to `cosim init`, or set the plant's {option}",
    )


def shorter_solver_steps_change_little(identified: Identified) -> Finding:
    """The solver may stride over a pulse that raises no event, or give a dead time too few points to interpolate."""
    fmu = identified.fmu
    if fmu.interface == "cs":
        return True, "not tried: a co-simulation FMU chooses its own steps"
    longest = min(fmu.max_step, identified.step)
    work = identified.trial_steps * identified.step / longest * _EVALUATIONS_PER_SOLVER_STEP * evaluation_work(fmu)
    most = np.clip(MAX_FINER_WORK / 2 / work, _MIN_SHORTENING, _MAX_SHORTENING)
    lengths = [round_step(longest / times) for times in (3, 10, 30, 100, 300, 1000) if times <= most]
    return _holds_down_to(identified, "max_step", lengths)


def a_tighter_tolerance_changes_little(identified: Identified) -> Finding:
    """A state far smaller than its nominal value escapes the error control."""
    usual = identified.fmu.tolerance
    powers = (2, 4, 6) if identified.trial_steps == identified.steps else (2,)
    tolerances = list(dict.fromkeys(digits(max(usual / 10**power, MIN_TOLERANCE)) for power in powers))
    while True:
        try:
            return _holds_down_to(identified, "tolerance", tolerances)
        except SimulationError:  # a sound model may have too much rounding noise for it
            unmet = tolerances.pop()
            if not tolerances:
                return True, f"not tried: the model cannot be solved to {unmet:g}"
