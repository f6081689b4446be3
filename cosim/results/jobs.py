"""The jobs of a run: every controller at every fidelity, point of the sweep and seed."""

import hashlib
import itertools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cosim.base.errors import InputError
from cosim.scenario.loading import at_fidelity, fidelity_of, load_scenario
from cosim.scenario.schema import Controller, Scenario, Stage

MAX_JOBS = 100_000


@dataclass(frozen=True)
class Job:
    scenario: Scenario  # at the job's fidelity and point
    name: str  # of the controller
    fidelity: str
    seed: int
    point: dict[str, Any]
    point_number: int  # from 1; 0 without a sweep

    @property
    def key(self) -> str:
        """Names the job's files."""
        suits_a_file = re.fullmatch(r"[\w.=+-]{1,79}", self.fidelity)
        fidelity = self.fidelity if suits_a_file else f"mixed{zlib.crc32(self.fidelity.encode()):x}"
        return f"{self.name}_{fidelity}_seed{self.seed}" + (f"_point{self.point_number}" if self.point_number else "")

    @property
    def controller(self) -> Controller:
        return self.scenario.controllers[self.name]

    @property
    def variant(self) -> tuple[str, str, int]:
        """Equal for jobs that differ only in their seeds."""
        return self.name, self.fidelity, self.point_number

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.controller.stages)

    @property
    def limited_by(self) -> str | None:
        """The baseline, if a constraint on this controller comes from it."""
        baseline = self.scenario.baseline
        return baseline if baseline != self.name and "baseline" in self.scenario.constraints.values() else None

    @property
    def basis(self) -> str:
        """Equal for jobs whose results differ only by their seeds. Other controllers count if something names them."""
        facts = self.scenario.model_dump(exclude={"variables", "seed", "seeds", "sweep", "description"})
        controllers = facts.pop("controllers")
        waiting = [self.name, *_texts([facts["plants"], facts["components"], facts["analyses"]])]
        if self.controller.stages or self.controller.tuner:
            waiting.append(self.limited_by or self.name)
        else:
            del facts["constraints"]
        used = {}
        while waiting:
            if (name := waiting.pop()) in controllers and name not in used:
                used[name] = controllers[name]
                waiting += _texts(used[name])
        return hashlib.sha256(repr([self.name, facts, used]).encode()).hexdigest()

    def scenarios(self) -> list[Scenario]:
        """Its own, and that of each stage."""
        return [self.scenario, *(self.stage_setting(stage)[0] for stage in self.controller.stages)]

    def stage_setting(self, stage: Stage) -> tuple[Scenario, Controller]:
        """The scenario and the controller as they are during a stage."""
        scenario = at_fidelity(load_scenario(self.scenario, stage.set), stage.fidelity)
        controller = scenario.controllers[self.name]
        wrappers = controller.wrappers if stage.wrappers is None else stage.wrappers
        return scenario, controller.model_copy(
            update={"wrappers": wrappers, "reward": controller.reward | stage.reward}
        )


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key != "kind"]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def twins_among(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    """For the key of each job that has to run, the later ones that would only repeat it at another point."""
    bases = {variant: job.basis for variant, job in {job.variant: job for job in jobs}.items()}
    alike: dict[tuple[str, str, int], list[Job]] = {}
    for job in jobs:
        alike.setdefault((bases[job.variant], job.fidelity, job.seed), []).append(job)
    return {first.key: others for first, *others in alike.values()}


def plan(scenario: Scenario, fidelities: Sequence[str | None]) -> list[Job]:
    if not scenario.controllers:
        raise InputError(f"{scenario.place} has no controllers to run. Add a table [controllers.NAME].")
    too_many = InputError(f"{scenario.place}: a run holds 1 to {MAX_JOBS:,} jobs. Change the sweep or the seeds.")
    points = math.prod(map(len, scenario.sweep.values()))
    if not 0 < points * len(fidelities) * len(scenario.controllers) * scenario.seeds <= MAX_JOBS:
        raise too_many
    # Without the sweep, which would otherwise be copied for each of its own points.
    base = load_scenario(scenario, {"sweep": False} if scenario.sweep else {})
    jobs: dict[str, Job] = {}
    numbers: dict[str, int] = {}
    for changes in _combinations(scenario):
        # Seeds are repeats of one point, however they are given.
        point = {key: value for key, value in changes.items() if key not in ("seed", "seeds")}
        number = numbers.setdefault(repr(point), len(numbers) + 1) if point else 0
        for fidelity in fidelities:
            variant = at_fidelity(load_scenario(base, changes), fidelity)
            label = fidelity_of(variant)
            for name, seed in itertools.product(variant.controllers, range(variant.seed, variant.seed + variant.seeds)):
                job = Job(variant, name, label, seed, point, number)
                first = jobs.setdefault(job.key.casefold(), job)  # some disks ignore case
                if (first.name, first.fidelity) != (name, label):
                    raise InputError(
                        f"{scenario.place}: '{first.name}' at {first.fidelity} and '{name}' at {label} would share "
                        f"the files named {job.key}. Rename one of them."
                    )
            if len(jobs) > MAX_JOBS:
                raise too_many
    return list(jobs.values())


def _combinations(scenario: Scenario) -> Iterator[dict[str, Any]]:
    if "fidelities" in scenario.sweep:
        raise InputError(f"{scenario.place}: `fidelities` is a sweep of its own. Move it to the top of the file.")
    for values in itertools.product(*scenario.sweep.values()):
        changes = dict(zip(scenario.sweep, values, strict=True))
        together = changes.pop("variables", {})
        if not isinstance(together, dict):
            raise InputError(f"{scenario.place}: sweep.variables takes tables, each with values that go together.")
        yield changes | {f"variables.{name}": value for name, value in together.items()}
