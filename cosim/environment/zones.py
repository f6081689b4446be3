"""A scenario as a PettingZoo parallel environment, with an agent and a reward for each zone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from cosim.base.errors import InputError, suggest
from cosim.base.ports import array_name
from cosim.components.meters import Discomfort
from cosim.environment.making import make_lanes
from cosim.environment.protocols import Lanes
from cosim.master.network import CONSTANT, DRIVEN, Network
from cosim.scenario.assembly import Assembly
from cosim.scenario.loading import at_fidelity, load_scenario
from cosim.scenario.schema import Scenario
from cosim.scenario.timing import Split

try:
    from pettingzoo import ParallelEnv
except ImportError:
    raise InputError("make_parallel needs PettingZoo. Install it: pip install 'building-cosim[research]'") from None

CENTRAL = "central"  # the agent of the actions that belong to no zone
_RESET_OPTIONS = ("start", "seeds", "parameters")


class ZoneEnv(ParallelEnv):
    """`parts` holds, for each measure that is taken zone by zone, its factor and the zones' own measures."""

    metadata = {"name": "cosim_zones_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(
        self, lanes: Lanes, zones: int, zoned: Sequence[str], parts: Mapping[str, tuple[float, list[str]]]
    ) -> None:
        self.lanes, self._zones = lanes, zones
        self._parts = {
            name: (factor, [lanes.term_names.index(one) for one in own]) for name, (factor, own) in parts.items()
        }
        acting, seeing = _owners(lanes.action_names, zoned), _owners(lanes.observation_names, zoned)
        numbers = {f"zone_{zone}": zone for zone in range(1, zones + 1)} | ({CENTRAL: 0} if 0 in acting else {})
        self.possible_agents, self.agents = list(numbers), list[str]()
        self._sets = {agent: np.flatnonzero(acting == zone) for agent, zone in numbers.items()}
        self._sees = {agent: np.flatnonzero(np.isin(seeing, (0, zone)) | (not zone)) for agent, zone in numbers.items()}
        self.action_names = {agent: [lanes.action_names[n] for n in own] for agent, own in self._sets.items()}
        self.observation_names = {agent: [lanes.observation_names[n] for n in own] for agent, own in self._sees.items()}
        self.action_spaces = _boxes(lanes.single_action_space, self._sets)
        self.observation_spaces = _boxes(lanes.single_observation_space, self._sees)
        self.state_space, self._state = lanes.single_observation_space, np.zeros(len(seeing), np.float32)

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def state(self) -> np.ndarray:
        return self._state.copy()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict[str, Any], ...]:
        # PettingZoo asks that unknown options pass.
        known = {key: value for key, value in (options or {}).items() if key in _RESET_OPTIONS}
        self._state, self.agents = self.lanes.reset(seed=seed, options=known)[0][0], list(self.possible_agents)
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not (agents := self.agents):
            raise InputError("No episode is running. Call reset() before step().")
        joint = np.zeros((1, len(self.lanes.action_names)))
        for agent, own in self._sets.items():
            if agent not in actions or np.size(actions[agent]) != len(own):
                raise InputError(f"step() needs from '{agent}' a value for {', '.join(self.action_names[agent])}.")
            joint[0, own] = np.ravel(actions[agent])
        observations, rewards, terminated, truncated, info = self.lanes.step(joint)
        self._state, own_rewards = observations[0], np.zeros(len(agents))
        for name, (factor, columns) in self._parts.items():
            own_rewards[: self._zones] += self.lanes.weights[name] * factor * info["terms"][0, columns]
        shared = float(rewards[0] - own_rewards.sum()) / len(agents)
        self.agents = [] if terminated[0] or truncated[0] else agents
        return (
            self._observations(),
            {agent: float(own) + shared for agent, own in zip(agents, own_rewards, strict=True)},
            dict.fromkeys(agents, bool(terminated[0])),
            dict.fromkeys(agents, bool(truncated[0])),
            {agent: {"shared_reward": shared} for agent in agents},
        )

    def _observations(self) -> dict[str, np.ndarray]:
        return {agent: self._state[own] for agent, own in self._sees.items()}

    def close(self) -> None:
        self.lanes.close()


def _owners(names: Sequence[str], zoned: Sequence[str]) -> np.ndarray:
    """The zone of each signal, from 1, and 0 for one that all share."""
    seen: Counter[str] = Counter()
    owners = np.zeros(len(names), int)
    for place, name in enumerate(names):
        if name != (array := array_name(name)) and array in zoned:
            seen[array] += 1
            owners[place] = seen[array]
    return owners


def _boxes(space: Box, columns: Mapping[str, np.ndarray]) -> dict[str, Box]:
    return {agent: Box(space.low[own], space.high[own]) for agent, own in columns.items()}


def _follows_zones(network: Network, name: str) -> bool:
    """A forecast or the sun on five facades may have as many elements as there are zones, and is still not theirs."""
    if not network.has(name):
        return False
    node = network.find(name)[0].node
    return node == DRIVEN or network.nodes[node].component.role == "plant" or network.copies[node] > 1


def _zone_measures(assembly: Assembly, name: str) -> list[dict[str, Any]]:
    """The measure's table for each of its elements."""
    network, table = assembly.network, assembly.scenario.measures[name].model_dump()
    return [
        table
        | {
            key: wire.source.port.default if wire.source.node == CONSTANT else network.name_of(wire.source)
            for key, wire in wires.items()
            if key in table
        }
        for wires in network.wires_by_copy(name)
    ]


def make_parallel(
    scenario: str | Path | Scenario,
    *,
    zoned: Sequence[str] | None = None,
    fidelity: str | None = None,
    controller: str | None = None,
    split: Split = "train",
    changes: Mapping[str, Any] | None = None,
) -> ZoneEnv:
    """`zoned` names the arrays, among actions and observations, that have an element for each zone."""
    loaded = at_fidelity(load_scenario(scenario, changes), fidelity)
    assembly = Assembly(loaded, loaded.controller(controller))
    network, actions = assembly.network, [port.name for port in assembly.actions]
    observations = [network.name_of(signal) for signal in assembly.observations]
    sizes = Counter(array_name(name) for name in dict.fromkeys(actions + observations) if array_name(name) != name)
    for name in set(zoned or ()) - sizes.keys():
        raise InputError(f"zoned: no action or observation is an array '{name}'. {suggest(name, sizes)}")
    arrays = [name for name in map(array_name, actions) if name in (sizes if zoned is None else zoned)]
    if not arrays:
        raise InputError(f"{loaded.place} has no action with an element for each zone. Use cosim.make for one agent.")
    zones = sizes[arrays[0]]
    if zoned is None:
        zoned = [name for name, size in sizes.items() if size == zones and _follows_zones(network, name)]
    for name in (name for name in zoned if sizes[name] != zones):
        raise InputError(f"zoned: '{name}' has {sizes[name]} elements, and '{arrays[0]}' has {zones}. Leave one out.")

    parts, added = {}, dict[str, Any]()
    for name, meter in assembly.meters.items():
        if network.copies[name] == zones and meter.over_episodes == "sum" and not meter.parts:
            own = {f"{name}_zone_{zone}": table for zone, table in enumerate(_zone_measures(assembly, name), 1)}
            parts[name] = 1 / zones if isinstance(meter, Discomfort) else 1.0, list(own)
            added |= own
    metered = {"measures": loaded.document.get("measures", {}) | added}
    return ZoneEnv(make_lanes(loaded, 1, controller=controller, split=split, changes=metered), zones, zoned, parts)
