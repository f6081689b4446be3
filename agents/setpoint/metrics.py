"""How long an agent takes to warm up, and what the building pays for it meanwhile."""

from contextlib import closing
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from cosim.durations import DAY
from cosim.environment.lanes import LaneEnv
from cosim.errors import InputError
from cosim.scenario.loading import load_scenario
from cosim.scenario.schema import Scenario
from cosim.settings import Duration

_COUNTERS = ["electric_energy", "unmet_energy", "cooling_energy"]
_FIXED_SETPOINTS = 12

_fixed_runs: dict[str, np.ndarray] = {}  # a run's jobs share them


def warm_up(rewards: np.ndarray, window: int) -> dict[str, float]:
    """ReLBOT's measures. Warm-up ends with the first window whose variance is no more than the mean of all windows."""
    window = min(window, len(rewards))
    variances = sliding_window_view(rewards, window).var(axis=1)
    steps = window + int(np.argmax(variances <= variances.mean() * (1 + 1e-12)))
    return {"warmup_steps": steps, "warmup_variance": rewards[:steps].var(), "mean_variance": variances.mean()}


class WarmUp:
    """The paper's measures of the critic's predictions, and what occupants would feel in the `early` weeks."""

    def __init__(self, window: PositiveInt = 24, early: Duration = 21 * DAY) -> None:
        self._window, self._early = window, early

    def analyse(self, outcome: Any) -> dict[str, float]:
        scenario, trajectory = outcome.job.scenario, outcome.evaluation.trajectory
        if len(scenario.task.actions) != 1 or not set(_COUNTERS) <= set(trajectory):
            raise InputError(f"'warm_up' needs one action, and a plant with the outputs {', '.join(_COUNTERS)}.")
        steps = max(1, min(scenario.time.steps, round(self._early / scenario.time.step)))
        episodes = trajectory.groupby("episode")
        energy, unmet, served = (episodes[_COUNTERS].nth(steps).sum() - episodes[_COUNTERS].nth(0).sum()).to_numpy()
        setpoints = episodes[scenario.task.actions[0].name].head(steps)
        best_setpoint, best_energy = _best_fixed(scenario, steps)
        figures = {
            "excursion": (setpoints - best_setpoint).abs().mean(),
            "highest_setpoint": setpoints.max(),
            "early_unmet": 100 * unmet / (unmet + served),
            "excess_energy": 100 * (energy / best_energy - 1),
        }
        if "choices" in outcome.tables:
            for prefix, column in {"": "predicted_reward", "raw_": "predicted_change"}.items():
                rewards = outcome.tables["choices"].groupby("episode")[column]
                each = [warm_up(values.to_numpy(float), self._window) for _, values in rewards]
                figures |= {prefix + name: np.mean([episode[name] for episode in each]) for name in each[0]}
        return figures


def _best_fixed(scenario: Scenario, steps: int) -> np.ndarray:
    """The set point that, in hindsight, had the least energy plus unmet load; and its energy."""
    key = repr([scenario.plants, scenario.components, scenario.time, scenario.task.actions, scenario.folders, steps])
    if key not in _fixed_runs:
        starts = scenario.time.test_starts()
        recording = load_scenario(scenario, {"task.record": _COUNTERS})
        with closing(LaneEnv(recording, _FIXED_SETPOINTS * len(starts), split="test")) as env:
            (action,) = env.assembly.actions
            setpoints = np.linspace(action.low, action.high, _FIXED_SETPOINTS)
            env.reset(seed=0, options={"start": np.tile(starts, _FIXED_SETPOINTS)})
            first = env.traced.copy()
            env.system.run(steps, np.repeat(setpoints, len(starts))[:, None])
            energy, unmet, _ = (env.traced - first).reshape(_FIXED_SETPOINTS, len(starts), -1).sum(axis=1).T
        _fixed_runs[key] = np.column_stack([setpoints, energy])[(energy + unmet).argmin()]
    return _fixed_runs[key]
