"""What makes a comparison unfair though every job ran: a hunting loop, a failing baseline and a beaten oracle."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from cosim.base.durations import HOUR
from cosim.base.errors import ModelWarning
from cosim.report.comparison import Comparison, Group
from cosim.report.limits import limits_of
from cosim.report.units import shown_unit
from cosim.report.wording import duration, number
from cosim.results.gap import BASELINE, best_of
from cosim.results.reading import columns_of

_LOOP_LIMITS = {"pid": ("low", "high"), "ramp": ("below", "above")}  # a thermostat is meant to cycle
_SWING = 0.2  # of the loop's range
_SWINGS_IN_A_ROW = 6
_HUNTING_SHARE = 0.05
_FAR_KELVIN = 1.0
_FAILING_SHARE = 0.1


def faults(comparison: Comparison) -> list[ModelWarning]:
    """Each once, for the first case that shows it."""
    found: dict[tuple[str, str], ModelWarning] = {}
    for group in (group for groups in comparison.cases.values() for group in groups):
        is_baseline = group.label == comparison.baseline and len(comparison.colours) > 1
        own = *(_failure(group) if is_baseline else ()), *_hunting(group), *_beaten(group, comparison)
        for subject, text in own:
            place = f"in the case '{group.case}', " * bool(group.case)
            found.setdefault((group.label, subject), ModelWarning(group.label, subject, place + text))
    return list(found.values())


def _failure(group: Group) -> Iterator[tuple[str, str]]:
    if not (limits := limits_of(group)) or not limits.is_comfort:
        return
    far = shown_unit("K", "us" if limits.unit == "degF" else "si").of(_FAR_KELVIN)
    timing = group.scenario.time
    steps = len(timing.test_starts()) * (timing.steps - timing.warmup_steps)
    share = sum((excess > far).mean(1).sum() for _, _, excess in limits.course()) / steps
    if share > _FAILING_SHARE:
        unit = shown_unit("K", group.system)
        text = (
            f"the baseline fails. Its temperatures are more than {number(unit.of(_FAR_KELVIN), 2)} {unit.text} outside "
            f"their limits for {100 * share:.0f} % of the test, so a saving against it means little. Check that the "
            "plant can heat or cool as the season needs, and the baseline's set points."
        )
        yield "failure", text


def _beaten(group: Group, comparison: Comparison) -> Iterator[tuple[str, str]]:
    if not group.is_oracle:
        return
    name, rewards = best_of([job for own in comparison.beside(group) for job in own.jobs], BASELINE)
    if rewards and fmean(rewards.values()) > group.mean("reward").value:
        text = (
            f"the oracle earns less than '{name}', so there is no gap_closed, and planners may look worse than they "
            "are. They store heat for the days after an episode, which earns nothing in its figures. Lengthen "
            "time.warmup and time.episode beyond the plant's slowest response."
        )
        yield "beaten", text


def _hunting(group: Group) -> Iterator[tuple[str, str]]:
    scenario, controller = group.scenario, group.scenario.controller(group.controller)
    if controller.agent:  # its moves would pass for the loop's
        return
    timing = scenario.time
    # Slower swings may well follow the load or the set point.
    longest = max(2, int(min(HOUR, timing.episode / 40) / timing.step))
    for name, part in (scenario.components | controller.components).items():
        if part.kind not in _LOOP_LIMITS or not (columns := columns_of(name, group.signals["columns"])):
            continue
        low, high = _LOOP_LIMITS[part.kind]
        ends: tuple[Any, Any] = part.settings.get(low, 0), part.settings.get(high, 1)
        stated = abs(ends[1] - ends[0]) if all(isinstance(end, int | float) for end in ends) else None
        hunted, steps = np.zeros(len(columns)), 0
        for _, _, rows in group.steps(columns):
            hunted += [hunting_steps(command, _SWING * (stated or np.ptp(rows)), longest) for command in rows.T]
            steps += len(rows)
        if (share := hunted.max() / steps) > _HUNTING_SHARE:
            text = (
                f"the loop '{name}' hunts. It swings to and fro by over {100 * _SWING:.0f} % of its range for "
                f"{100 * share:.0f} % of the test, seen every {duration(timing.step)}, so its figures show its tuning "
                "more than its method. Lower its gains, or sample it more often."
            )
            yield name, text


def hunting_steps(command: np.ndarray, least_swing: float, longest: int) -> int:
    """How many steps lie in long runs of swings, each large and over within `longest` steps."""
    moves = np.diff(command)
    moving = np.flatnonzero(moves)
    turns = moving[1:][np.diff(np.sign(moves[moving])) != 0]
    swift = (np.abs(np.diff(command[turns])) > least_swing) & (np.diff(turns) <= longest)
    firsts, ends = np.flatnonzero(np.diff(swift, prepend=False, append=False)).reshape(-1, 2).T
    sustained = ends - firsts >= _SWINGS_IN_A_ROW
    return int((turns[ends[sustained]] - turns[firsts[sustained]]).sum())
