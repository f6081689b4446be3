"""Finding a scenario's faults before anything trains, and with them all that the run depends on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from cosim.base.errors import ModelWarning, SimulationError
from cosim.isolation.remote import deferred
from cosim.plants import load_manifest
from cosim.results.inputs import Inputs
from cosim.results.jobs import Job
from cosim.runs.executors import LocalExecutor, dispatch
from cosim.scenario.loading import model_of
from cosim.scenario.schema import LEARNED, PlantSpec, Scenario

MAX_VALUES_TRIED = 3  # of one parameter, in a sweep
_IDLE_AMONG = deferred("cosim.runs.idle_parameters:idle_among")

Parameter = tuple[str, str]  # the plant's name, and its own
_Setting = tuple[Parameter, str, str]  # with the plant's model and fidelity, and the value


def check(jobs: Sequence[Job], executors: Sequence[LocalExecutor]) -> Inputs:
    """All settings come first, so that a misspelt one is named before any FMU is compiled."""
    inputs = Inputs()
    for name, with_agent in (("check_settings", True), ("check_systems", False)):
        distinct = list({_check_key(job, with_agent): job for job in _variants(jobs)}.values())
        for found in dispatch(distinct, executors, lambda executor, job: executor.check(name, job)):  # noqa: B023
            inputs.add(found)
    return inputs


def _variants(jobs: Sequence[Job]) -> list[Job]:
    return list({job.variant: job for job in jobs}.values())


def _check_key(job: Job, with_agent: bool) -> str:
    """What a check depends on. A sweep over one agent's settings leaves the systems and the others as they are."""
    learning = {"agent": True, "stages": {"__all__": {"steps", "agent", "carry"}}}
    controller = job.controller.model_dump(exclude=None if with_agent else learning)  # type: ignore[arg-type]
    shared = job.scenario.model_dump(exclude={"controllers", "variables", "seed", "seeds"})
    return repr([job.name, bool(job.controller.agent), controller, shared])


def try_parameters(jobs: Sequence[Job], executor: LocalExecutor) -> dict[str, list[ModelWarning]]:
    """For each job's key, a warning for each of its parameters that moves nothing, as one may that was compiled in."""
    tried: dict[tuple[Parameter, str], set[str]] = defaultdict(set)
    idle: dict[_Setting, ModelWarning] = {}
    by_variant: dict[tuple[str, str, int], list[ModelWarning]] = {}
    for job in _variants(jobs):
        stages = [stage for stage in job.controller.stages if stage.set or stage.fidelity]
        by_variant[job.variant] = []
        for scenario in (job.scenario, *(job.stage_setting(stage)[0] for stage in stages)):
            settings, new = list(_settings(scenario)), {}
            for parameter, model, value in settings:
                if value not in (values := tried[parameter, model]) and len(values) < MAX_VALUES_TRIED:
                    values.add(value)
                    new[parameter] = parameter, model, value
            if new:
                # What random actions do to the model, a warning or a crash, says nothing about the jobs.
                with suppress(SimulationError):
                    found = executor.worker().call(_IDLE_AMONG, scenario, list(new), on_event=lambda _: None)
                    idle |= {new[parameter]: warning for parameter, warning in found.items()}
            by_variant[job.variant] += [idle[setting] for setting in settings if setting in idle]
    return {job.key: by_variant[job.variant] for job in jobs}


def _settings(scenario: Scenario) -> Iterator[_Setting]:
    for name, plant in scenario.plants.items():
        if plant.parameters and _comes_compiled(scenario, plant):
            for parameter, value in plant.parameters.items():
                yield (name, parameter), f"{plant.model} {plant.fidelity}", repr(value)


def _comes_compiled(scenario: Scenario, plant: PlantSpec) -> bool:
    model = model_of(scenario, plant)
    if isinstance(model, str) or plant.fidelity == LEARNED or plant.model_name:
        return False
    if model.suffix.lower() == ".toml":
        manifest = load_manifest(model)
        return manifest.fidelity(plant.fidelity or manifest.default_fidelity).fmu is not None
    return model.suffix.lower() == ".fmu"
