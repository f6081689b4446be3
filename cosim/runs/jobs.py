"""The jobs of a run: every controller at every fidelity, point of the sweep and seed."""

import itertools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cosim.errors import InputError
from cosim.scenario.loading import at_fidelity, fidelity_of, load_scenario
from cosim.scenario.schema import Controller, Scenario, Stage

MOST_JOBS = 100_000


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
        fidelity = self.fidelity if len(self.fidelity) < 80 else f"mixed{zlib.crc32(self.fidelity.encode()):x}"
        return f"{self.name}_{fidelity}_seed{self.seed}" + (f"_point{self.point_number}" if self.point_number else "")

    @property
    def controller(self) -> Controller:
        return self.scenario.controllers[self.name]

    def stage_setting(self, stage: Stage) -> tuple[Scenario, Controller]:
        """The scenario and the controller as they are during a stage."""
        scenario = at_fidelity(load_scenario(self.scenario, stage.set), stage.fidelity)
        controller = scenario.controllers[self.name]
        wrappers = controller.wrappers if stage.wrappers is None else stage.wrappers
        return scenario, controller.model_copy(
            update={"wrappers": wrappers, "reward": controller.reward | stage.reward}
        )


def plan(scenario: Scenario, fidelities: Sequence[str | None]) -> list[Job]:
    if not scenario.controllers:
        raise InputError(f"{scenario.place} has no controllers to run. Add a table [controllers.NAME].")
    points = math.prod(map(len, scenario.sweep.values()))
    if not 0 < points * len(fidelities) * len(scenario.controllers) * scenario.seeds <= MOST_JOBS:
        raise InputError(f"{scenario.place}: a run holds 1 to {MOST_JOBS:,} jobs. Change the sweep or the seeds.")
    jobs = {}
    for number, values in enumerate(itertools.product(*scenario.sweep.values()), bool(scenario.sweep)):
        point = dict(zip(scenario.sweep, values, strict=True))
        together = point.pop("variables", {})
        if not isinstance(together, dict):
            raise InputError(f"{scenario.place}: sweep.variables takes tables, each with values that go together.")
        point |= {f"variables.{name}": value for name, value in together.items()}
        for fidelity in fidelities:
            variant = at_fidelity(load_scenario(scenario, point), fidelity)
            label = fidelity_of(variant)
            for name, seed in itertools.product(variant.controllers, range(variant.seed, variant.seed + variant.seeds)):
                job = Job(variant, name, label, seed, point, number)
                jobs[job.key] = job
    return list(jobs.values())
