"""The checks of `cosim check`. Each gives whether the model passes, and what was seen."""

import time
from collections.abc import Callable

import numpy as np

from cosim.diagnostics import accuracy, leaks
from cosim.diagnostics.response import NOISE, fine_tolerance
from cosim.diagnostics.rig import MIN_STEPS
from cosim.diagnostics.rounding import digits
from cosim.diagnostics.survey import MAX_REPEATED_WORK, Finding, Survey
from cosim.diagnostics.work import fmu_of, reset_work, work_done
from cosim.simulation.plant import Plant

_SAME = 1e-9  # of an output's size
_LANES = 4
MAX_TRIED_INPUTS = 256
MAX_ACTIONS_WORK = 15.0


def _compare(survey: Survey, found: np.ndarray, expected: np.ndarray) -> Finding:
    errors = np.abs(found - expected).max(axis=(0, 1))
    shares = errors / np.maximum(np.abs(expected).max(axis=(0, 1)), 1e-300)
    if shares.max() <= _SAME:
        return True, "identical" if not errors.any() else "equal but for rounding"
    return False, f"{survey.rig.outputs[shares.argmax()].name} differs by {errors[shares.argmax()]:.3g}"


def runs(survey: Survey) -> Finding:
    with survey.rig.open(1, survey.step) as plant:
        for episode in (0, 1, 13):
            survey.rig.play(plant, survey.random_episode(episode), survey.start + episode * survey.episode)
    return True, f"3 episodes of {survey.trial_steps} steps of {survey.step:g} s, with random actions"


def reset_is_fresh(survey: Survey) -> Finding:
    rows = survey.random_episode()
    with survey.rig.open(1, survey.step) as plant:
        fresh = survey.rig.play(plant, rows, survey.start)
        survey.rig.play(plant, survey.random_episode(1), survey.start + survey.episode)
        return _compare(survey, survey.rig.play(plant, rows, survey.start), fresh)


def lanes_are_independent(survey: Survey) -> Finding:
    rig, rows = survey.rig, survey.random_episode(lanes=_LANES)
    alone = [rig.episode(survey.step, rows[:, [lane]], survey.start) for lane in range(_LANES)]
    # Two threads of two lanes, a step at a time: lanes take turns in one library, and also run at once.
    with rig.open(_LANES, survey.step, threads=2) as plant:
        together = [survey.rig.reset(plant, survey.start), *map(plant.step, rows)]
    return _compare(survey, np.array(together), np.concatenate(alone, axis=1))


def _listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + ", ..." * (len(names) > 6)


def _moves_an_output(survey: Survey, plant: Plant, rows: np.ndarray, max_work: float) -> bool | None:
    """Whether the two lanes ever differ. None if the work ran out first."""
    sizes = np.abs(survey.rig.reset(plant, survey.start)[0])
    for count, row in enumerate(rows):
        if count >= MIN_STEPS and work_done(fmu_of(plant)) > max_work:
            return None
        low, high = plant.step(row)
        sizes = np.maximum(sizes, np.abs(low))
        if (np.abs(high - low) > NOISE * sizes).any():
            return True
    return False


def actions_move_outputs(survey: Survey) -> Finding:
    """Each is tried while the others move at random, since one may matter only when another is on."""
    rig = survey.rig
    tried = [(column, lever) for lever in rig.inputs.levers for column in rig.columns(lever)][:MAX_TRIED_INPUTS]
    if not tried:
        return False, "there is no input for an agent to set"
    moves: dict[str, bool | None] = dict.fromkeys(rig.ports[column].name for column, _ in tried)
    work_left = MAX_ACTIONS_WORK
    with rig.open(2, survey.step, tolerance=fine_tolerance(rig)) as plant:
        for number, (column, lever) in enumerate(tried):
            if work_left <= 0:
                break
            rows = survey.random_episode(steps=survey.steps).repeat(2, axis=1)
            rows[..., column] = lever.low, lever.high
            share = work_left / min(len(tried) - number, 4)
            moves[rig.ports[column].name] = _moves_an_output(survey, plant, rows, share)
            work_left -= work_done(fmu_of(plant)) + 2 * reset_work(fmu_of(plant))
    if idle := [name for name, moved in moves.items() if moved is False]:
        return False, f"no output follows {_listed(idle)}"
    if unknown := [name for name, moved in moves.items() if moved is None]:
        return True, f"{len(moves) - len(unknown)} do; the model is too costly to tell for {_listed(unknown)}"
    return True, _listed([lever.name for lever in rig.inputs.levers])


def speed(survey: Survey) -> Finding:
    """The only figure that comes from a clock."""
    rows = survey.rig.at_random(survey.steps, _LANES)
    with survey.rig.open(_LANES, survey.step) as plant:
        rows = rows[: len(survey.rig.play_within(plant, rows, survey.start, MAX_REPEATED_WORK)) - 1]
        steps, seconds = len(rows) * _LANES, []
        for _ in range(survey.affordable_episodes(plant, 20)):
            survey.rig.reset(plant, survey.start)
            began = time.perf_counter()
            plant.run(rows)
            seconds.append(time.perf_counter() - began)
        counts = {name: f"{digits(lanes.sum() / steps):g}" for name, lanes in plant.statistics.items()}
        counted = "{steps} solver steps, {evaluations} evaluations, {jacobians} Jacobians and {events} events"
        cost = f". A step takes {counted.format(**counts)}" if fmu_of(plant).interface == "me" else ""
    rate = steps / np.mean(seconds)
    return True, f"{digits(rate):,.0f} steps a second in {_LANES} lanes; a million take {1e6 / rate:,.0f} s{cost}"


CHECKS: dict[str, Callable[[Survey], Finding]] = {
    "It runs": runs,
    "Reset equals a fresh instance": reset_is_fresh,
    "Lanes are independent": lanes_are_independent,
    "Each action moves some output": actions_move_outputs,
    "Results hold when the step is halved": accuracy.halving_the_step_changes_little,
    "Results hold with shorter solver steps": accuracy.shorter_solver_steps_change_little,
    "Results hold with a tighter tolerance": accuracy.a_tighter_tolerance_changes_little,
    "Memory is flat": leaks.memory_is_flat,
    "Files are closed": leaks.files_are_closed,
    "Speed": speed,
}
