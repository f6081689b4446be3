"""The order in which a network's components run, at a reset and in each base step."""

from collections.abc import Container, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from cosim.base.errors import InputError
from cosim.master.network import DRIVEN, Network, Signal
from cosim.master.plant import PlantComponent
from cosim.native.frames import COLLECT, ENQUEUE, RELEASE, RESET, SETTLE, START, STEP
from cosim.native.loop import ADVANCE, CLOCK, GATHER, INVOKE, SAMPLE

Coupling = Literal["gauss-seidel", "jacobi"]
Instruction = tuple[int, int, int]  # action, component, operation


class Schedule:
    """A base step runs the blocks that wait for the caller, then the plants and meters, then the other blocks.

    So after a step, sensors and controllers already stand at the new time, and the caller can observe them.
    """

    def __init__(self, network: Network, recorded: Sequence[Signal], coupling: Coupling) -> None:
        self._network = network
        _refuse_algebraic_loops(network)
        needed = network.upstream([*self._having(network.nodes, "plant"), *(signal.node for signal in recorded)])
        self.names = [name for name in network.nodes if name in needed]
        blocks, meters = (self._sorted(self._having(self.names, role)) for role in ("block", "meter"))
        plants = _sources_first({name: self._instant_feeders([name]) for name in self._having(self.names, "plant")})
        memories = self._having(self.names, "memory")
        self.late = {DRIVEN}
        for name in blocks:
            if self.late & network.feeders(name):
                self.late.add(name)
        early = self._each(SAMPLE, [name for name in blocks if name not in self.late])

        if coupling == "gauss-seidel":
            advance = []
            for number, name in enumerate(plants):
                advance += self._refresh(blocks, plants[:number], [name]) + self._in_turn([name])
        else:
            advance = self._each(GATHER, plants) + self._each(ADVANCE, plants)
        measure = self._refresh(blocks, plants, meters) + self._in_turn(meters)
        late = self._each(SAMPLE, [name for name in blocks if name in self.late])
        remember, show = self._each(GATHER, memories), self._each(ADVANCE, memories)
        self.step = [*late, *remember, *advance, *measure, *show, (CLOCK, 0, 0), *early]
        starting = _sources_first({name: network.feeders(name) for name in blocks + memories + plants})
        self.settle = self._each(INVOKE, starting, SETTLE)
        self.reset = self._each(INVOKE, plants, RESET) + self.settle
        self.start = self._each(INVOKE, plants, START) + early + self._each(INVOKE, meters, SETTLE)
        sampled = self._each(INVOKE, self._having(starting, "block"))
        follow = [
            (INVOKE, number, own.refresh)
            for number, name in enumerate(self.names)
            if isinstance(own := network.nodes[name].component, PlantComponent)
        ]
        self.refresh = [*sampled, *follow, *sampled, *self._each(INVOKE, self._having(self.names, "meter"), SETTLE)]
        self.release = self._each(INVOKE, plants, RELEASE)

    def step_with(self, grouping: Container[int]) -> list[Instruction]:
        """A base step in which these plants take their lanes together."""
        return [
            (action, number, own)
            for action, number, operation in self.step
            for own in ((ENQUEUE, COLLECT) if action == ADVANCE and number in grouping else (operation,))
        ]

    def _having(self, names: Iterable[str], role: str) -> list[str]:
        return [name for name in names if self._network.nodes[name].component.role == role]

    def _each(self, action: int, names: Sequence[str], operation: int = STEP) -> list[Instruction]:
        return [(action, self.names.index(name), operation) for name in names]

    def _in_turn(self, names: Sequence[str]) -> list[Instruction]:
        return [step for name in names for step in self._each(GATHER, [name]) + self._each(ADVANCE, [name])]

    def _instant_feeders(self, names: Sequence[str]) -> set[str]:
        """What feeds these nodes directly or through equations, and those equations."""
        direct = [feeder for name in names for feeder in self._network.feeders(name)]
        return self._network.upstream(direct, lambda node: node.is_equation)

    def _refresh(self, blocks: Sequence[str], moved: Sequence[str], readers: Sequence[str]) -> list[Instruction]:
        """Evaluates the equations between plants that have `moved` and their `readers`, which would else lag a step."""
        wanted = self._instant_feeders(readers)
        equations = [name for name in blocks if name in wanted and self._network.nodes[name].is_equation]
        return self._each(SAMPLE, [name for name in equations if self._instant_feeders([name]).intersection(moved)])

    def _sorted(self, names: Sequence[str]) -> list[str]:
        feeders = {name: self._network.feeders(name) for name in names}
        return _in_order({name: [other for other in names if other in feeders[name]] for name in names})


def _sources_first(feeders: Mapping[str, set[str]]) -> list[str]:
    """Each name after those that feed it. Within a circle, first the one that waits for the fewest."""
    feeders = {name: (own & feeders.keys()) - {name} for name, own in feeders.items()}
    behind = {name: own | {name} for name, own in feeders.items()}
    for between in feeders:
        for name in feeders:
            if between in behind[name]:
                behind[name] |= behind[between]
    waiting, order = list(feeders), []
    while waiting:
        # The members of a circle have the same nodes behind them, and whatever it feeds has more.
        order.append(min(waiting, key=lambda name: (len(behind[name]), len(feeders[name]))))
        waiting.remove(order[-1])
        for own in feeders.values():
            own.discard(order[-1])
    return order


def _in_order(predecessors: Mapping[str, Iterable[str]], inner: Container[str] = ()) -> list[str]:
    try:
        return list(TopologicalSorter(predecessors).static_order())
    except CycleError as error:
        doubts = "".join(
            f" If the inner variable {name} does not follow the inputs at once, make it an output or read a state."
            for name in error.args[1][1:]
            if name in inner
        )
        raise InputError(
            f"There is an algebraic loop: {' -> '.join(error.args[1])}. "
            f"Break it with a state in one of the models, or with a component of kind 'delay'.{doubts}"
        ) from None


def _refuse_algebraic_loops(network: Network) -> None:
    """Such a loop would be stepped with a hidden delay, and could diverge at any step size."""
    follows: dict[str, list[str]] = {}
    for signal in {wire.source.key: wire.source for wires in network.wires.values() for wire in wires}.values():
        node = network.nodes.get(signal.node)
        if node and (node.component.role == "plant" or node.component.algebraic):
            follows[".".join(signal.key)] = [
                ".".join(wire.source.key)
                for wire in network.wires[node.name]
                if node.component.follows(signal.port, wire.target)
            ]
    inner = {".".join(wire.source.key) for wires in network.wires.values() for wire in wires if wire.source.port.hidden}
    _in_order(follows, inner)
