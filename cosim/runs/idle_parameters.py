"""Whether a parameter of an FMU that we did not build moves anything: a short episode with its value, and without."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np

from cosim.base.errors import InputError, ModelWarning, SimulationError
from cosim.build.description import describe
from cosim.environment.lanes import LaneEnv
from cosim.runs.checking import Parameter
from cosim.scenario.assembly import resolved
from cosim.scenario.schema import Controller, Scenario

MAX_TRIAL_BASE_STEPS = 200  # in one episode
MAX_TRIAL_STEPS = 4000  # in all


def idle_among(scenario: Scenario, parameters: Sequence[Parameter]) -> dict[Parameter, ModelWarning]:
    models = {name: resolved(scenario, scenario.plants[name]) for name in {plant for plant, _ in parameters}}
    defaults: dict[Parameter, Any] = {}
    for plant, name in parameters:
        starts = [variable.start for variable in describe(models[plant].path).named[name]]
        given = np.ravel(scenario.plants[plant].parameters[name])
        if None not in starts and np.any(given != np.array(starts)):
            defaults[plant, name] = starts[0] if len(starts) == 1 else [starts]
    if not defaults:
        return {}

    trial = _Trial(scenario, defaults)
    # Random actions reach more of the model than a controller does, but some systems are whole only with one.
    if not trial.run(Controller()):
        for controller in scenario.controllers.values():
            trial.run(controller)
    idle = (
        f"moved no output in a trial of {trial.steps * scenario.time.step:g} s, against its default. Unless it acts "
        "only later or in other conditions, the FMU was compiled with it fixed: export it again with your value."
    )
    found = {
        (plant, name): ModelWarning(models[plant].label, f"parameter {name}", f"the parameter '{name}' {idle}")
        for plant, name in trial.suspects.keys() & trial.tried
    }
    if trial.steps_left <= 0 and (untried := [key for key in trial.suspects if key not in trial.tried]):
        text = f"{len(untried)} parameters, from '{untried[0][1]}' on, were too many to try for their effect."
        found[untried[0]] = ModelWarning(models[untried[0][0]].label, "untried parameters", text)
    return found


class _Trial:
    """`suspects` are the parameters that have moved nothing yet, with their defaults."""

    def __init__(self, scenario: Scenario, defaults: Mapping[Parameter, Any]) -> None:
        time = scenario.time
        self._scenario, self.suspects, self.steps_left = scenario, dict(defaults), MAX_TRIAL_STEPS
        self.tried: set[Parameter] = set()
        self.steps = min(time.steps, max(1, MAX_TRIAL_BASE_STEPS // time.ticks))

    def run(self, controller: Controller) -> bool:
        """Whether the system ran. In one lane, since the lanes of such an FMU may share its parameters."""
        if not self.suspects or self.steps_left <= 0:
            return False
        with (
            suppress(InputError, SimulationError),
            closing(LaneEnv(self._scenario, 1, controller, "test", trace=True, threads=1, grid="coarse")) as env,
        ):
            as_given = list(self._episode(env, {}))
            for (plant, name), default in list(self.suspects.items()):
                if self.steps_left > 0:
                    self.tried.add((plant, name))
                    if self._differs(self._episode(env, {f"{plant}.{name}": default}), as_given):
                        del self.suspects[plant, name]
            return True
        return False

    @staticmethod
    def _differs(rows: Iterator[bytes], as_given: list[bytes]) -> bool:
        """Stops at the first difference, which most parameters make within a step."""
        try:
            return any(row != other for row, other in zip(rows, as_given, strict=True))
        except (InputError, SimulationError):
            return True

    def _episode(self, env: LaneEnv, parameters: Mapping[str, Any]) -> Iterator[bytes]:
        ports, random = env.assembly.actions, np.random.default_rng(0)
        actions = random.uniform([port.low for port in ports], [port.high for port in ports], (self.steps, len(ports)))
        env.reset(seed=0, options={"start": self._scenario.time.test_starts()[:1], "parameters": parameters})
        for action in np.where([port.discrete for port in ports], actions.round(), actions):
            self.steps_left -= 1
            env.step(action[None])
            yield env.system.record.tobytes()
