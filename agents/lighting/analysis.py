"""What a lighting job adds to the summary: its reward, its regret and how soon it converged."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from agents.lighting.convergence import Threshold, reward_curve, share_near, steps_to_converge
from agents.lighting.dimmer import SLOPES, Dimmer
from agents.lighting.reference import best_fixed_slopes
from cosim.base.durations import HOUR
from cosim.base.errors import InputError
from cosim.runs.work import Analysis, Outcome
from cosim.scenario.assembly import Assembly

BINS, PROBABILITIES = "lighting_bins", "lighting_probabilities"


class LightingAnalysis(Analysis):
    """Judges the component `dimmer` against the best fixed slope. A controller without it is left out.

    A run that has not converged counts its whole length in `steps_to_converge`, and 0 in `converged`. With
    `time.repeats`, the figures are means over the runs.
    """

    def __init__(
        self,
        dimmer: str = "dimming",
        threshold: Threshold = 0.9,
        reference_steps: Annotated[int, Field(ge=1)] = 1_300_000,
    ) -> None:
        self._name, self._threshold, self._reference_steps = dimmer, threshold, reference_steps

    def analyse(self, outcome: Outcome) -> dict[str, float]:
        job, name = outcome.job, self._name
        node = Assembly(job.scenario, job.controller).network.nodes.get(name)
        if node is None or not isinstance(dimmer := node.component, Dimmer):
            return {}
        recorded = [f"{name}_{part}" for part in ("rewards", "cycles", "probability")]
        by_slope = [f"{name}_probability[{n + 1}]" for n in range(len(dimmer.slopes))]
        trajectory = outcome.evaluation.columns(*recorded, *by_slope, "ener_tot", "sensitivity")
        time, runs = job.scenario.time, len(outcome.evaluation.episodes)
        steps = time.ticks * np.arange(1, time.steps + 1)

        def edges(signal: str) -> np.ndarray:
            if signal not in trajectory:
                wanted = ", ".join(f'"{each}"' for each in recorded)
                raise InputError(f"{job.scenario.place}: the lighting analysis needs {wanted} in task.record.")
            return trajectory[signal].to_numpy().reshape(runs, -1).T

        curves = {"reward": reward_curve(edges(f"{name}_rewards"), edges(f"{name}_cycles"))}
        if "ener_tot" in trajectory:
            curves["power"] = np.diff(edges("ener_tot"), axis=0) * 1000 * HOUR / time.step
        if "sensitivity" in trajectory:
            curves["sensitivity"] = np.diff(edges("sensitivity"), axis=0) / time.ticks
        figures: dict[str, float] = {key: curves[key].mean() for key in ("reward", "sensitivity") if key in curves}

        # Regret is against the finest set, so that a coarse one pays for the slopes that it lacks.
        slopes = dimmer.slopes.tolist()
        best, best_own = best_fixed_slopes(job, name, [sorted({*SLOPES, *slopes}), slopes], self._reference_steps)
        figures |= {"regret": best.reward - figures["reward"], "best_slope": best_own.slope}
        if dimmer.learner:
            probabilities = np.stack([edges(signal)[1:] for signal in by_slope], axis=-1)
            curves["share"] = share_near(probabilities, slopes.index(best_own.slope))
            times = np.array([steps_to_converge(pd.Series(run, steps), self._threshold) for run in curves["share"].T])
            figures |= {"steps_to_converge": times.clip(max=steps[-1]).mean(), "converged": np.isfinite(times).mean()}
            outcome.tables[PROBABILITIES] = _long({"probability": probabilities[-1].T}, "slope", dimmer.slopes)
        outcome.tables[BINS] = _long(curves, "step", steps)
        return figures


def _long(tables: dict[str, np.ndarray], index_name: str, index: np.ndarray) -> pd.DataFrame:
    """Tables of (index, runs) as columns, one run after the other."""
    runs = next(iter(tables.values())).shape[1]
    columns = {"episode": np.repeat(np.arange(runs), len(index)), index_name: np.tile(index, runs)}
    return pd.DataFrame(columns | {name: table.T.ravel() for name, table in tables.items()})
