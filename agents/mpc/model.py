"""A scenario as a controller may know it: its plants and measures, cut off from all that comes from outside."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cosim.base.durations import HOUR
from cosim.base.errors import InputError
from cosim.base.ports import Port
from cosim.base.scaling import ActionRange
from cosim.components.meters import Discomfort, Meter, TrackingError
from cosim.components.series import Forecast
from cosim.components.signals import Noise
from cosim.environment.protocols import Lanes
from cosim.master.component import Component, Forecasting
from cosim.master.network import CONSTANT, DRIVEN, Network, Node, Signal, Wire
from cosim.native.frames import component_kernel
from cosim.native.memory import Pointer, Record
from cosim.scenario.assembly import component_nodes, plant_node
from cosim.scenario.loading import at_fidelity, load_scenario


@component_kernel
def _relay(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    for index in range(frame.output_count):
        outputs[index] = inputs[index]
    return 0


class _Relay(Component):
    """Stands in for a source, and passes on what the caller forecasts for it."""

    kernel = _relay

    def __init__(self, node: str, signals: Sequence[Signal]) -> None:
        self.inputs = [Port(f"forecast {number} of {node}") for number in range(len(signals))]
        self.outputs = [signal.port for signal in signals]


class Model:
    """`sources` are the signals of the real system that the model takes from a forecast.

    `costs` are the weighted meters that add up step by step, and `bands` those that keep a signal within limits.
    """

    def __init__(
        self, env: Lanes, fidelity: str | None = None, changes: Mapping[str, Any] | None = None, foresight: bool = False
    ) -> None:
        self.env, self.real = env, env.assembly.network
        self.scenario = at_fidelity(load_scenario(env.scenario, changes), fidelity)
        self.step, self.actions = env.scenario.time.step, env.assembly.actions
        self.range = ActionRange.of(self.actions)
        if not self.actions or any(port.discrete for port in self.actions):
            raise InputError("a plan needs actions that vary smoothly. List such inputs under task.actions.")
        self._looking_back = {name: meter for name, meter in env.assembly.meters.items() if _looks_back(meter)}
        self.left_out = [name for name in self._looking_back if env.weights.get(name)]
        meters, weights = env.assembly.meters, self.weights
        counted = [name for name in meters if weights[name] and name not in self._looking_back]
        self.bands = [name for name in counted if isinstance(meters[name], Discomfort | TrackingError)]
        self.costs = [name for name in counted if name not in self.bands]
        self._foresight, self._inner = foresight, set[str]()
        self._relayed: dict[str, set[str]] = {}
        for name in (*self.scenario.plants, *self.bands, *self.costs):
            self._include(name)
        self.sources = [
            signal
            for name, ports in self._relayed.items()
            for signal in self.real.outputs[name]
            if signal.port.name in ports
        ]

    @property
    def weights(self) -> dict[str, float]:
        """The reward's. A sum that looks back hands its weight down, so that its other parts still count."""
        weights = dict(self.env.weights)
        waiting = [(self._looking_back[name], weights[name]) for name in self.left_out]
        for meter, weight in waiting:
            for part, factor in meter.parts:
                if part.name in self._looking_back:
                    waiting.append((part, weight * factor))
                elif part.name in weights:
                    weights[part.name] += weight * factor
        return weights

    def require_bands(self) -> None:
        if not self.bands:
            raise InputError(
                "there is no band to protect. Give a measure of kind 'discomfort' a weight under [reward]."
            )

    def _is_source(self, name: str) -> bool:
        """A plain function of other sources is not one, but is computed from their forecasts."""
        behind, component = self.real.upstream([name]), self.real.nodes[name].component
        if any(node in self.scenario.plants or DRIVEN in self.real.feeders(node) for node in behind):
            return False
        own_course = isinstance(component, Forecasting | Forecast) or _remembers(component)
        return self._foresight or own_course or behind == {name}

    def _include(self, name: str) -> None:
        component = self.real.nodes[name].component
        if component.role in ("block", "memory") and _remembers(component):
            raise InputError(
                f"a plan cannot pass through '{name}', which has a state. Make the plant's inputs the actions."
            )
        self._inner.add(name)
        for source in (wire.source for wire in self.real.wires[name]):
            if source.node in (CONSTANT, DRIVEN, *self._inner):
                continue
            if self._is_source(source.node):
                self._relayed.setdefault(source.node, set()).add(source.port.name)
            else:
                self._include(source.node)

    def network(self) -> Network:
        """A new network, driven by the actions and then by the sources. Noise takes its mean."""
        nodes = [plant_node(self.scenario, name, plant) for name, plant in self.scenario.plants.items()]
        for node in component_nodes(self.scenario, self.env.controller):
            if node.name in self._inner:
                quiet = {"deviation": 0.0} if isinstance(node.component, Noise) else {}
                nodes.append(replace(node, inputs={**node.inputs, **quiet}, period=node.period or node.usual_period))
        driven = list(self.actions)
        for name in self._relayed:
            signals = [signal for signal in self.sources if signal.node == name]
            nodes.append(Node(name, relay := _Relay(name, signals)))
            driven += [
                replace(port, low=signal.port.low, high=signal.port.high)
                for port, signal in zip(relay.inputs, signals, strict=True)
            ]
        return Network(nodes, driven)

    def band_wires(self, network: Network) -> list[tuple[str, float, Sequence[Wire]]]:
        """For each element of each band: its measure, its factor, and the wires of signal, limits and weight."""
        elements: list[tuple[str, float, Sequence[Wire]]] = []
        for name in self.bands:
            copies, tracks = network.copies[name], isinstance(network.nodes[name].component, TrackingError)
            factor = self.step if tracks else self.step / HOUR / copies
            roles = ("signal", "setpoint", "setpoint", "scale") if tracks else ("signal", "lower", "upper", "weight")
            elements += [(name, factor, [wires[role] for role in roles]) for wires in network.wires_by_copy(name)]
        return elements

    def is_squared(self, name: str) -> bool:
        tracks = isinstance(self.real.nodes[name].component, TrackingError)
        return tracks and bool(self.real.wires_by_copy(name)[0]["squared"].source.port.default)


def _looks_back(meter: Meter) -> bool:
    return meter.looks_back or any(weight and _looks_back(part) for part, weight in meter.parts)


def _remembers(component: Component) -> bool:
    return not isinstance(component, Noise) and bool(
        component.state_count or component.in_python or component.role == "memory"
    )
