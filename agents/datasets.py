"""A controller's whole transitions as a Minari data set, for offline RL."""

import warnings
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box

from cosim.base.errors import InputError
from cosim.base.scaling import ActionRange
from cosim.environment.lanes import LaneEnv
from cosim.environment.making import wrap
from cosim.environment.protocols import Lanes, Starting, offers
from cosim.master.network import CONSTANT, Network
from cosim.runs.saved import as_trained
from cosim.scenario.assembly import Assembly
from cosim.scenario.loading import at_fidelity, load_scenario
from cosim.scenario.schema import Controller, Scenario

try:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path
except ImportError:
    raise InputError("Data sets need Minari. Install it: pip install 'building-cosim[research]'") from None

_LANES = 256  # episodes that run at once


def collect(
    source: str | Path | Scenario,
    controller: str,
    dataset_id: str,
    *,
    episodes: int = 16,
    seed: int | None = None,
    split: Literal["train", "validation", "test"] = "train",
    jobs: str = "*",
    fidelity: str | None = None,
    changes: Mapping[str, Any] | None = None,
) -> "minari.MinariDataset":
    """`source` is a scenario, or a run's folder for a controller that was trained or tuned; `jobs` chooses in it."""
    _refuse_unusable(dataset_id)
    if not isinstance(episodes, int) or episodes < 1:
        raise InputError(f"episodes must be a whole number from 1 up, not {episodes!r}.")
    is_run = not isinstance(source, Scenario) and Path(source, "run.json").expanduser().is_file()
    scenario = at_fidelity(load_scenario(as_trained(str(source), jobs) if is_run else source, changes), fidelity)
    chosen = scenario.controller(controller)
    if chosen.stages or chosen.tuner:
        raise InputError(f"'{controller}' has yet to be trained or tuned. Run the scenario, and name the run's folder.")
    seed = (scenario.sweep["seed"][0] if is_run else scenario.seed) if seed is None else seed
    terms, ports = list(scenario.measures), Assembly(scenario, Controller()).actions if not chosen.agent else []
    applied = _left_to_a_case(Assembly(scenario, chosen).network)
    # A loop may move many times within a step. Meters give its mean.
    meters = {
        f"mean_action_{number}": {
            "kind": "integral",
            "signal": applied.get(port.name, port.name),
            "scale": 1 / scenario.time.step,
        }
        for number, port in enumerate(ports)
    }
    scenario = load_scenario(scenario, {"measures": scenario.document.get("measures", {}) | meters})
    lanes = LaneEnv(scenario, min(episodes, _LANES), chosen, split, grid="test")
    with closing(wrap(lanes, chosen.wrappers, scenario, seed)) as env:
        if env.action_names and not chosen.agent:
            raise InputError(f"Nothing in '{controller}' sets '{env.action_names[0]}'. Give it an `agent`.")
        names = [port.name for port in ports] or env.action_names
        if not (names and env.observation_names):
            raise InputError("A data set needs actions and observations. List them under [task].")
        space = Box(*np.array(ActionRange.of(ports), np.float32)) if ports else env.single_action_space
        buffers: list[EpisodeBuffer] = []
        while len(buffers) < episodes:
            buffers += _episodes(env, seed, not buffers, space, terms, list(meters))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that it has no author and no registered environment
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                buffers[:episodes],
                algorithm_name=controller,
                action_space=space,
                observation_space=env.single_observation_space,
                description=f"{scenario.name}: {chosen.description or controller}",
                data_format="arrow",
            )
        columns = {"observation_names": env.observation_names, "action_names": names, "term_names": terms}
        dataset.storage.update_metadata(columns | {"step_seconds": scenario.time.step, "split": split})
    return dataset


def _left_to_a_case(network: Network) -> dict[str, str]:
    """For each point that a test case's own controller keeps, the output that shows what it commands."""
    return {
        point.name: f"{name}.{point.name.removesuffix('_u')}_y"
        for name, node in network.nodes.items()
        for wire in network.wires[name]
        if (point := node.component.switches.get(wire.target.name))
        and wire.source.node == CONSTANT
        and not wire.source.port.default
    }


def _refuse_unusable(dataset_id: str) -> None:
    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise InputError(f"'{dataset_id}' is no name for a data set. Write it as office/pi-v0.") from None
    if (path := get_dataset_path(dataset_id)).exists():
        raise InputError(f"The data set '{dataset_id}' exists, in {path}. Raise its version, or delete it.")


def _episodes(
    env: Lanes, seed: int, is_first: bool, space: Box, terms: list[str], means: list[str]
) -> list[EpisodeBuffer]:
    """One in each lane, warm-up included."""
    seen, part = [env.reset(seed=seed if is_first else None)[0]], env.controller.agent
    agent = part.maker("agents", env.scenario.folders)(env=env, seed=seed) if part else None
    if offers(agent, Starting):
        agent.start(env)
    measured, averaged = ([env.term_names.index(name) for name in names] for names in (terms, means))
    steps, gains = [], [np.zeros((env.num_envs, len(terms)))]  # Minari has an info for the reset too
    for _ in range(env.scenario.time.steps):
        actions = np.asarray(agent.act(seen[-1])) if agent is not None else np.zeros((env.num_envs, 0))
        observations, rewards, terminated, truncated, info = env.step(actions)
        taken = np.clip(info["terms"][:, averaged] if means else actions, space.low, space.high).astype(np.float32)
        steps.append((taken, rewards, terminated, truncated))
        seen.append(observations)
        gains.append(info["terms"][:, measured])
    columns = [np.stack(column, axis=1) for column in (seen, *zip(*steps, strict=True), gains)]
    names = ("observations", "actions", "rewards", "terminations", "truncations")
    return [
        EpisodeBuffer(**dict(zip(names, lane, strict=True)), infos={"terms": own})
        for *lane, own in zip(*columns, strict=True)
    ]
