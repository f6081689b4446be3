"""The analysis of a job: how long its agent takes to warm up, and what the building pays for it meanwhile."""

from contextlib import closing
from statistics import fmean

import numpy as np
from pydantic import PositiveInt

from agents.setpoint.buildings import simulation_key
from agents.setpoint.warmup import WINDOW, catching_up, warm_up
from cosim.base.durations import DAY
from cosim.base.errors import InputError
from cosim.base.settings import Duration
from cosim.environment.lanes import LaneEnv
from cosim.runs.work import Analysis, Outcome
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario

_COUNTERS = ["electric_energy", "unmet_energy", "cooling_energy"]
_FIXED_SETPOINTS = 12
_WEEK = 7 * DAY

_fixed_runs: dict[str, tuple[np.ndarray, np.ndarray]] = {}  # a run's jobs share them


class WarmUp(Analysis):
    """The paper's measures, the time to catch up with the best fixed set point, and the `early` weeks' comfort."""

    def __init__(self, window: PositiveInt = WINDOW, early: Duration = 21 * DAY) -> None:
        self._window, self._early = window, early

    def analyse(self, outcome: Outcome) -> dict[str, float]:
        scenario = outcome.job.scenario
        trajectory = outcome.evaluation.columns(*_COUNTERS, *(action.name for action in scenario.task.actions))
        if len(scenario.task.actions) != 1 or not set(_COUNTERS) <= set(trajectory):
            raise InputError(f"'warm_up' needs one action, and a plant with the outputs {', '.join(_COUNTERS)}.")
        time = scenario.time
        gains = np.diff(trajectory[_COUNTERS].to_numpy().reshape(-1, time.steps + 1, len(_COUNTERS)), axis=1)
        fixed_setpoints, fixed_gains = _fixed(scenario)
        costs, fixed_costs = gains[..., :2].sum(axis=-1), fixed_gains[..., :2].sum(axis=-1)

        early = max(1, min(time.steps, round(self._early / time.step)))
        best = fixed_costs[..., :early].sum(axis=(1, 2)).argmin()
        energy, unmet, served = gains[:, :early].sum(axis=(0, 1))
        setpoints = trajectory.groupby("episode")[scenario.task.actions[0].name].head(early)
        figures = {
            "excursion": (setpoints - fixed_setpoints[best]).abs().mean(),
            "highest_setpoint": setpoints.max(),
            "early_unmet": 100 * unmet / (unmet + served),
            "excess_energy": 100 * (energy / fixed_gains[best, :, :early, 0].sum() - 1),
        }
        excesses = costs - fixed_costs[fixed_costs.sum(axis=(1, 2)).argmin()]
        figures |= _means([catching_up(excess, max(1, round(_WEEK / time.step))) for excess in excesses])
        if "choices" in outcome.tables:
            rewards = outcome.tables["choices"].groupby("episode")["predicted_change"]
            figures |= _means([warm_up(values.to_numpy(float), self._window) for _, values in rewards])
        return figures


def _means(episodes: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(episode[name] for episode in episodes) for name in episodes[0]}


def _fixed(scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    """Set points over the action's range, and what the counters gain under each: (set points, episodes, steps, 3)."""
    key = simulation_key(scenario)
    if key not in _fixed_runs:
        starts, steps = scenario.time.test_starts(), scenario.time.steps
        recording = load_scenario(scenario, {"task.record": _COUNTERS})
        with closing(LaneEnv(recording, _FIXED_SETPOINTS * len(starts), split="test")) as env:
            (action,) = env.assembly.actions
            setpoints = np.linspace(action.low, action.high, _FIXED_SETPOINTS)
            env.reset(seed=0, options={"start": np.tile(starts, _FIXED_SETPOINTS)})
            first = env.traced.copy()
            counted = env.system.run(steps, np.repeat(setpoints, len(starts))[:, None])[..., -len(_COUNTERS) :]
        gains = np.diff(counted, axis=0, prepend=first[None]).swapaxes(0, 1)
        _fixed_runs[key] = setpoints, gains.reshape(_FIXED_SETPOINTS, len(starts), steps, -1)
    return _fixed_runs[key]
