"""The checks of `cosim check`. Each gives whether the model passes, and what was seen."""

import ctypes
import mmap
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cosim.diagnostics.response import NOISE
from cosim.diagnostics.rig import play
from cosim.diagnostics.survey import Survey

Finding = tuple[bool, str]
_SAME = 1e-9  # of an output's size
_HALVING_SHARE = 0.01  # of an output's range
_LEAK_BYTES = 200  # a step: 2 GB over a long training of ten million steps
_LEAST_GROWTH = 2**20
_SECONDS = 1.5
_LANES = 4
MAX_TRIED_INPUTS = 256


def _random_episode(survey: Survey, seed: int = 0, lanes: int = 1) -> np.ndarray:
    return survey.rig.at_random(survey.steps, lanes, seed, hold=4)


def _compare(survey: Survey, found: np.ndarray, expected: np.ndarray) -> Finding:
    errors = np.abs(found - expected).max(axis=(0, 1))
    shares = errors / np.maximum(np.abs(expected).max(axis=(0, 1)), 1e-300)
    if shares.max() <= _SAME:
        return True, "identical" if not errors.any() else "equal but for rounding"
    return False, f"{survey.rig.outputs[shares.argmax()].name} differs by {errors[shares.argmax()]:.3g}"


def runs(survey: Survey) -> Finding:
    with survey.rig.open(1, survey.step) as plant:
        for episode in (0, 1, 13):
            play(plant, _random_episode(survey, episode), survey.start + episode * survey.episode)
    return True, f"3 episodes of {survey.steps} steps of {survey.step:g} s, with random actions"


def reset_is_fresh(survey: Survey) -> Finding:
    rows = _random_episode(survey)
    with survey.rig.open(1, survey.step) as plant:
        fresh = play(plant, rows, survey.start)
        play(plant, _random_episode(survey, 1), survey.start + survey.episode)
        return _compare(survey, play(plant, rows, survey.start), fresh)


def lanes_are_independent(survey: Survey) -> Finding:
    rig, rows = survey.rig, _random_episode(survey, lanes=_LANES)
    alone = [rig.episode(survey.step, rows[:, [lane]], survey.start) for lane in range(_LANES)]
    # Two threads of two lanes, a step at a time: lanes take turns in one library, and also run at once.
    with rig.open(_LANES, survey.step, threads=2) as plant:
        together = [plant.reset(start=survey.start, inputs=rows[0]), *map(plant.step, rows)]
    return _compare(survey, np.array(together), np.concatenate(alone, axis=1))


def actions_move_outputs(survey: Survey) -> Finding:
    """Each is tried while the others move at random, since one may matter only when another is on."""
    rig = survey.rig
    tried = [(column, lever) for lever in rig.inputs.levers for column in rig.columns(lever)][:MAX_TRIED_INPUTS]
    if not tried:
        return False, "there is no input for an agent to set"
    idle = []
    with rig.open(1, survey.step, tolerance=NOISE / 100) as plant:
        for column, lever in tried:
            ends = []
            for limit in (lever.low, lever.high):
                rows = _random_episode(survey)
                rows[..., column] = limit
                ends.append(play(plant, rows, survey.start))
            if not (np.abs(ends[1] - ends[0]) > NOISE * np.abs(ends[0]).max(axis=(0, 1))).any():
                idle.append(rig.ports[column].name)
    if idle:
        return False, f"no output follows {', '.join(idle[:6])}{', ...' * (len(idle) > 6)}"
    return True, ", ".join(lever.name for lever in rig.inputs.levers[:6]) + ", ..." * (len(rig.inputs.levers) > 6)


def halving_the_step_changes_little(survey: Survey) -> Finding:
    if survey.even:
        return True, "not tried: the FMU takes one length of step only"
    rig, rows = survey.rig, _random_episode(survey)
    whole = rig.episode(survey.step, rows, survey.start)[:, 0]
    halved = rig.episode(survey.step / 2, np.repeat(rows, 2, axis=0), survey.start)[::2, 0]
    ranges = np.maximum(np.ptp(halved, axis=0), 1e-3 * np.abs(halved).max(axis=0))
    # A switch that falls just either side of a sample is no fault, so the worst few samples are left out.
    shares = np.percentile(np.abs(whole - halved), 95, axis=0) / np.maximum(ranges, 1e-300)
    seen = f"{rig.outputs[shares.argmax()].name} moves most, by {100 * shares.max():.2g} % of its range"
    return bool(shares.max() <= _HALVING_SHARE), seen if shares.any() else "identical"


def _resident_bytes() -> int:
    ctypes.CDLL(None).malloc_trim(0)  # or a leak would hide in memory that the heap holds in reserve
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def _keep_playing(play_once: Callable[[], object], most: int) -> tuple[int, float]:
    """How many times it played within the time allowed, and the seconds that took."""
    count, began = 0, time.perf_counter()
    while count < most and (not count or time.perf_counter() - began < _SECONDS):
        play_once()
        count += 1
    return count, time.perf_counter() - began


def memory_is_flat(survey: Survey) -> Finding:
    rows = survey.rig.at_random(survey.steps)
    with survey.rig.open(1, survey.step) as plant:
        for _ in range(2):
            play(plant, rows, survey.start)
        before = _resident_bytes()
        episodes, _ = _keep_playing(lambda: play(plant, rows, survey.start), 200)
        growth, steps = max(0, _resident_bytes() - before), episodes * survey.steps
    flat = growth < max(_LEAST_GROWTH, _LEAK_BYTES * steps)
    return flat, f"it grew by {growth / 1e6:.1f} MB in {steps:,} steps and {episodes} resets"


def speed(survey: Survey) -> Finding:
    rows = survey.rig.at_random(survey.steps, _LANES)
    with survey.rig.open(_LANES, survey.step) as plant:
        episodes, seconds = _keep_playing(lambda: play(plant, rows, survey.start), 20)
    rate = episodes * survey.steps * _LANES / seconds
    return True, f"{float(f'{rate:.2g}'):,.0f} steps a second in {_LANES} lanes; a million take {1e6 / rate:,.0f} s"


CHECKS: dict[str, Callable[[Survey], Finding]] = {
    "It runs": runs,
    "Reset equals a fresh instance": reset_is_fresh,
    "Lanes are independent": lanes_are_independent,
    "Each action moves some output": actions_move_outputs,
    "Results hold when the step is halved": halving_the_step_changes_little,
    "Memory is flat": memory_is_flat,
    "Speed": speed,
}
