"""The scenario's `constraints` as numbers, for a job that tunes or trains."""

import math
from dataclasses import replace
from functools import partial

from cosim.base.errors import InputError, SimulationError
from cosim.results.jobs import Job
from cosim.runs.sharing import once
from cosim.runs.validation import validate
from cosim.scenario.loading import load_scenario


def baseline_of(job: Job) -> Job | None:
    """The job whose measures limit this one's, if any does. All seeds share it."""
    if (name := job.limited_by) is None:
        return None
    if job.scenario.controllers[name].stages:
        raise InputError(
            f"{job.scenario.place}: constraints: the baseline '{name}' learns, so it has no one value. "
            "Give a number, or name a controller with no stages in report.baseline."
        )
    return replace(job, name=name, seed=0)


def limits_of(job: Job, threads: int | None, in_training: bool = False) -> dict[str, float]:
    """The most of each measure in a mean episode of validation or, `in_training`, of the training periods."""
    given = job.scenario.constraints
    limits = {name: limit for name, limit in given.items() if limit != "baseline"}
    if baseline := baseline_of(job):
        in_training &= bool(job.scenario.time.validation)  # else they are the same episodes
        found = once(f"limits {in_training} {baseline.basis}", partial(_measures, baseline, threads, in_training))
        limits |= {name: found[name] for name in given.keys() - limits.keys()}
    return {name: limits[name] for name in given if name in limits}


def _measures(job: Job, threads: int | None, in_training: bool) -> dict[str, float]:
    part = job.controller.tuner
    changes = part.maker("tuners", job.scenario.folders)().tune(job, threads)[0] if part else {}
    if in_training:
        changes |= {"time.validation": [], "time.score_on": "test"}
    found = validate(replace(job, scenario=load_scenario(job.scenario, changes)), None, threads).iloc[0].to_dict()
    if not math.isfinite(found["reward"]):
        raise SimulationError(f"The baseline '{job.name}'", "its plant failed on the days that set the constraints")
    return found
