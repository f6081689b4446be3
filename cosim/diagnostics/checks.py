"""The checks of `cosim check`. Each gives whether the model passes, and what was seen."""

import time
from collections.abc import Callable

import numpy as np

from cosim.diagnostics import accuracy, leaks
from cosim.diagnostics.bench import MIN_STEPS
from cosim.diagnostics.identification import MAX_REPEATED_WORK, Finding, Identified
from cosim.diagnostics.response import NOISE, fine_tolerance
from cosim.diagnostics.rounding import digits
from cosim.diagnostics.work import fmu_of, reset_work, work_done
from cosim.simulation.plant import Plant

_SAME = 1e-9  # of an output's size
_LANES = 4
MAX_TRIED_INPUTS = 256
MAX_ACTIONS_WORK = 15.0


def _compare(identified: Identified, found: np.ndarray, expected: np.ndarray) -> Finding:
    errors = np.abs(found - expected).max(axis=(0, 1))
    shares = errors / np.maximum(np.abs(expected).max(axis=(0, 1)), 1e-300)
    if shares.max() <= _SAME:
        return True, "identical" if not errors.any() else "equal but for rounding"
    return False, f"{identified.bench.outputs[shares.argmax()].name} differs by {errors[shares.argmax()]:.3g}"


def runs(identified: Identified) -> Finding:
    with identified.open() as plant:
        for episode in (0, 1, 13):
            identified.bench.play(plant, identified.random_episode(episode), episode * identified.episode)
    return True, f"3 episodes of {identified.trial_steps} steps of {identified.step:g} s, with random actions"


def reset_is_fresh(identified: Identified) -> Finding:
    rows = identified.random_episode()
    with identified.open() as plant:
        fresh = identified.bench.play(plant, rows)
        identified.bench.play(plant, identified.random_episode(1), identified.episode)
        return _compare(identified, identified.bench.play(plant, rows), fresh)


def lanes_are_independent(identified: Identified) -> Finding:
    bench, rows = identified.bench, identified.random_episode(lanes=_LANES)
    alone = [bench.episode(identified.step, rows[:, [lane]]) for lane in range(_LANES)]
    # Two threads of two lanes, a step at a time: lanes take turns in one library, and also run at once.
    with identified.open(_LANES, threads=2) as plant:
        together = [identified.bench.reset(plant), *map(plant.step, rows)]
    return _compare(identified, np.array(together), np.concatenate(alone, axis=1))


def _listed(names: list[str]) -> str:
    return ", ".join(names[:6]) + ", ..." * (len(names) > 6)


def _moves_an_output(identified: Identified, plant: Plant, rows: np.ndarray, max_work: float) -> bool | None:
    """Whether the two lanes ever differ. None if the work ran out first."""
    sizes = np.abs(identified.bench.reset(plant)[0])
    for count, row in enumerate(rows):
        if count >= MIN_STEPS and work_done(fmu_of(plant)) > max_work:
            return None
        low, high = plant.step(row)
        sizes = np.maximum(sizes, np.abs(low))
        if (np.abs(high - low) > NOISE * sizes).any():
            return True
    return False


def actions_move_outputs(identified: Identified) -> Finding:
    """Each is tried while the others move at random, since one may matter only when another is on."""
    bench = identified.bench
    tried = [(column, action) for action in bench.inputs.actions for column in bench.columns(action)][:MAX_TRIED_INPUTS]
    if not tried:
        return False, "there is no input for an agent to set"
    moves: dict[str, bool | None] = dict.fromkeys(bench.ports[column].name for column, _ in tried)
    work_left = MAX_ACTIONS_WORK
    with identified.open(2, tolerance=fine_tolerance(bench)) as plant:
        for number, (column, action) in enumerate(tried):
            if work_left <= 0:
                break
            rows = identified.random_episode(steps=identified.steps).repeat(2, axis=1)
            rows[..., column] = action.low, action.high
            share = work_left / min(len(tried) - number, 4)
            moves[bench.ports[column].name] = _moves_an_output(identified, plant, rows, share)
            work_left -= work_done(fmu_of(plant)) + 2 * reset_work(fmu_of(plant))
    if idle := [name for name, moved in moves.items() if moved is False]:
        return False, f"no output follows {_listed(idle)}"
    if unknown := [name for name, moved in moves.items() if moved is None]:
        return True, f"{len(moves) - len(unknown)} do; the model is too costly to tell for {_listed(unknown)}"
    return True, _listed([action.name for action in bench.inputs.actions])


def speed(identified: Identified) -> Finding:
    """The only figure that comes from a clock."""
    rows = identified.bench.at_random(identified.steps, _LANES)
    with identified.open(_LANES) as plant:
        rows = rows[: len(identified.bench.play_within(plant, rows, MAX_REPEATED_WORK)) - 1]
        steps, seconds = len(rows) * _LANES, []
        for _ in range(identified.affordable_episodes(plant, 20)):
            identified.bench.reset(plant)
            began = time.perf_counter()
            plant.run(rows)
            seconds.append(time.perf_counter() - began)
        counts = {name: f"{digits(lanes.sum() / steps):g}" for name, lanes in plant.statistics.items()}
        counted = "{steps} solver steps, {evaluations} evaluations, {jacobians} Jacobians and {events} events"
        cost = f". A step takes {counted.format(**counts)}" if fmu_of(plant).interface == "me" else ""
    rate = steps / np.mean(seconds)
    return True, f"{digits(rate):,.0f} steps a second in {_LANES} lanes; a million take {1e6 / rate:,.0f} s{cost}"


CHECKS: dict[str, Callable[[Identified], Finding]] = {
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


def names() -> list[str]:
    return list(CHECKS)


def run(identified: Identified, name: str) -> Finding:
    return CHECKS[name](identified)
