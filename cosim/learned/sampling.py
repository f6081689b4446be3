"""Transitions from a simulated plant, under actions that wander over their range."""

from contextlib import closing

import numpy as np

from cosim.base.durations import DAY
from cosim.base.scaling import ActionRange
from cosim.learned.transitions import Recorder, Transitions
from cosim.master.system import System
from cosim.scenario.assembly import Assembly

_MAX_LANES = 256
_STEPS_TO_SETTLE = 96


def sample(assembly: Assembly, plant: str, count: int) -> Transitions:
    """About `count` transitions, from episodes in the training periods."""
    time, random = assembly.scenario.time, np.random.default_rng(0)
    steps = round(time.length / _period(assembly, plant))
    lanes = min(_MAX_LANES, -(-count // steps))
    starts = [
        assembly.random_starts("train", (np.arange(lanes) + random.random(lanes)) / lanes)
        for _ in range(-(-count // (steps * lanes)))
    ]
    return _record(assembly, plant, starts, min(steps, count), random)


def simulate_log(assembly: Assembly, plant: str, start: float, end: float) -> Transitions:
    """One unbroken episode, with some time before `start` for the plant to settle."""
    period = _period(assembly, plant)
    start -= period * min(_STEPS_TO_SETTLE, DAY // period)
    return _record(assembly, plant, [np.array([start])], round((end - start) / period), np.random.default_rng(0))


def _period(assembly: Assembly, plant: str) -> float:
    return assembly.scenario.plants[plant].period or assembly.scenario.time.tick


def _record(
    assembly: Assembly, plant: str, starts: list[np.ndarray], steps: int, random: np.random.Generator
) -> Transitions:
    time, network, lanes = assembly.scenario.time, assembly.network, len(starts[0])
    period = _period(assembly, plant)
    outputs = [signal for signal in network.outputs[plant] if not signal.port.hidden]
    actions = ActionRange.of(assembly.actions)
    hold, ticks = max(1, round(time.step / period)), round(period / assembly.base_step)
    with closing(System(network, outputs, lanes, assembly.base_step, ticks, time.coupling)) as system:
        recorder = Recorder(system, plant)
        for start in starts:
            system.reset(start=start, seeds=random.integers(2**53, size=lanes))
            recorder.begin()
            shares = _wander(-(-steps // hold), lanes, len(actions.low), random)
            for step in range(steps):
                system.drive[:] = actions.at_share(shares[step // hold])
                system.step()
                recorder.add()
        return recorder.transitions()


def _wander(steps: int, lanes: int, actions: int, random: np.random.Generator) -> np.ndarray:
    """Shares of each action's range: a slow level that all actions share, and quicker moves of their own."""

    def held(values: np.ndarray, mean_steps: float) -> np.ndarray:
        changes = random.random(values.shape) < 1 / mean_steps
        rows = np.maximum.accumulate(changes * np.arange(steps)[:, None, None], axis=0)
        return np.take_along_axis(values, rows, axis=0)

    level = held(random.uniform(-0.1, 1.1, (steps, lanes, 1)), 12)
    shares = np.clip(level + held(random.normal(0, 0.2, (steps, lanes, actions)), 3), 0, 1)
    # Some lanes stay low, as an economical controller does.
    return shares * np.linspace(1, 0.1, lanes)[random.permutation(lanes), None] ** (np.arange(lanes) % 2)[:, None]
