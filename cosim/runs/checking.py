"""Finding a scenario's faults before anything trains, and with them all that the run depends on."""

from collections.abc import Sequence
from functools import partial

from cosim.results.inputs import Inputs
from cosim.results.jobs import Job
from cosim.runs.executors import LocalExecutor, dispatch


def check(jobs: Sequence[Job], executors: Sequence[LocalExecutor]) -> Inputs:
    """All settings come first, so that a misspelt one is named before any FMU is compiled."""
    variants = list({(job.name, job.fidelity, job.point_number): job for job in jobs}.values())
    inputs = Inputs()
    for name, with_agent in (("check_settings", True), ("check_systems", False)):
        distinct = list({_check_key(job, with_agent): job for job in variants}.values())
        found: dict[str, Inputs] = {}
        dispatch(distinct, executors, partial(_check_one, name, found))
        for job in distinct:
            inputs.add(found[job.key])
    return inputs


def _check_one(name: str, found: dict[str, Inputs], executor: LocalExecutor, job: Job) -> None:
    found[job.key] = executor.check(name, job)


def _check_key(job: Job, with_agent: bool) -> str:
    """What a check depends on. A sweep over one agent's settings leaves the systems and the others as they are."""
    learning = {"agent": True, "stages": {"__all__": {"steps", "agent", "carry"}}}
    controller = job.controller.model_dump(exclude=None if with_agent else learning)  # type: ignore[arg-type]
    shared = job.scenario.model_dump(exclude={"controllers", "variables", "seed", "seeds"})
    return repr([job.name, bool(job.controller.agent), controller, shared])
