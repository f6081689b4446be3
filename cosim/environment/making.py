"""Putting an environment together: lanes, then a controller's wrappers, then an adapter."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gymnasium.vector import VectorEnv

from cosim.base.errors import within
from cosim.environment.adapters import AutoReset, IsolatedLanes, SingleEnv
from cosim.environment.lanes import LaneEnv
from cosim.scenario.loading import at_fidelity, load_scenario
from cosim.scenario.schema import Part, Scenario
from cosim.scenario.timing import Split


def wrap(env: VectorEnv, wrappers: Sequence[Part], scenario: Scenario, seed: int) -> Any:
    try:
        for part in wrappers:
            with within(f"{scenario.place}: wrapper '{part.kind}'"):
                env = part.maker("wrappers", scenario.folders)(env=env, seed=seed)
    except BaseException:
        env.close()
        raise
    return env


def make_lanes(
    scenario: str | Path | Scenario,
    lanes: int,
    *,
    fidelity: str | None = None,
    controller: str | None = None,
    split: Split = "train",
    changes: Mapping[str, Any] | None = None,
    threads: int | None = None,
    isolate: bool = False,
) -> Any:
    """The lanes with no adapter. `controller` names the one whose components and wrappers to include."""
    loaded = at_fidelity(load_scenario(scenario, changes), fidelity)
    if isolate:
        return IsolatedLanes(make_lanes, loaded, lanes, controller=controller, split=split, threads=threads)
    chosen = loaded.controller(controller)
    return wrap(LaneEnv(loaded, lanes, chosen, split, threads=threads), chosen.wrappers, loaded, loaded.seed)


def make(scenario: str | Path | Scenario, **options: Any) -> SingleEnv:
    return SingleEnv(make_lanes(scenario, 1, **options))


def make_vec(scenario: str | Path | Scenario, num_envs: int = 1, **options: Any) -> AutoReset:
    return AutoReset(make_lanes(scenario, num_envs, **options))
