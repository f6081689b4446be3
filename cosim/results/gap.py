"""How much of the way from the best baseline to the oracle each controller gets."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from cosim.scenario.schema import Controller

GAP_CLOSED = "gap_closed"
BASELINE, ORACLE = "baseline", "oracle"
_ROUNDING = 1e-9

Record = dict[str, Any]  # of a finished job


def role_of(controller: Controller) -> str:
    return BASELINE if controller.agent is None else ORACLE if controller.agent.kind == ORACLE else "agent"


def cases_of(jobs: Iterable[Record]) -> list[list[Record]]:
    """Jobs whose rewards compare: at one fidelity and point of the sweep, and so with the same weights."""
    cases: dict[str, list[Record]] = {}
    for job in jobs:
        cases.setdefault(repr([job["fidelity"], job["point"], job.get("case")]), []).append(job)
    return list(cases.values())


def best_of(case: Sequence[Record], role: str) -> tuple[str, dict[int, float]]:
    """The controller in that role with the highest mean reward, and its reward for each seed."""
    rewards: dict[str, dict[int, float]] = {}
    for job in case:
        if job.get("role") == role and (reward := job["figures"].get("reward")) is not None:
            rewards.setdefault(job["controller"], {})[job["seed"]] = reward
    return max(rewards.items(), key=lambda item: fmean(item[1].values()), default=("", {}))


def add_gap_closed(jobs: Iterable[Record]) -> None:
    """A job's lead over the baseline at its own seed, over the mean gap. So its mean is the share of the means."""
    for case in cases_of(jobs):
        (_, base), (_, oracle) = best_of(case, BASELINE), best_of(case, ORACLE)
        if not (seeds := sorted(base.keys() & oracle.keys())):
            continue
        gap = fmean(oracle[seed] - base[seed] for seed in seeds)
        for job in case if gap > _ROUNDING * abs(fmean(base.values())) else ():
            if job["seed"] in seeds and (reward := job["figures"].get("reward")) is not None:
                job["figures"] = _after_reward(job["figures"], (reward - base[job["seed"]]) / gap)


def _after_reward(figures: dict[str, float], share: float) -> dict[str, float]:
    before = list(figures)[: list(figures).index("reward") + 1]
    return {name: figures[name] for name in before} | {GAP_CLOSED: share} | figures
