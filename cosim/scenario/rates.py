"""How often the parts of a scenario run, where they give no `period`.

Plants, meters and feedback take each base step. The rest holds for `time.tick`, so that new weather does not restart a
stiff solver all the time, and an agent sees the same whatever the base step.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Literal

import numpy as np

from cosim.build.description import Description
from cosim.components.series import Forecast, Series
from cosim.fmi.plant import FmuPlant
from cosim.master.network import DRIVEN, Network, Node, Signal, Wire
from cosim.scenario.timing import Timing

Grid = Literal["test", "train", "coarse"]  # what a system is for; "coarse" takes no step shorter than `time.tick`

# Sampling errs in the first order of the step, and metering only in the second.
FEEDBACK_STEP, _TRAINING_METERING_STEP = 10.0, 300.0
# Shares of a tick, since a short control step tells of a quick plant. Neither goes below the step of feedback.
_METERING_SHARE, _TRAINING_FEEDBACK_SHARE = 1 / 30, 1 / 8
_SHORTEST_BASE_STEP = 5.0  # that a stated period may call for


def base_step(time: Timing, plants: Sequence[Node], others: Sequence[Node], grid: Grid) -> float:
    """The longest that divides every period, and that is short enough for `grid` unless each plant has a period."""
    if time.base_step:
        return time.base_step
    if grid == "coarse" or all(node.period for node in plants):
        longest = time.tick
    elif any(node.component.is_feedback and not node.period for node in others):
        longest = FEEDBACK_STEP if grid == "test" else max(_TRAINING_FEEDBACK_SHARE * time.tick, FEEDBACK_STEP)
    elif grid == "test":
        longest = max(_METERING_SHARE * time.tick, FEEDBACK_STEP)
    else:
        longest = _TRAINING_METERING_STEP
    fewest = math.ceil(time.tick / longest - 1e-9)
    periods = np.array([node.period for node in (*plants, *others) if node.period])
    steps = [time.tick / count for count in range(fewest, max(fewest, int(time.tick / _SHORTEST_BASE_STEP)) + 1)]
    return next((step for step in steps if _are_multiples(periods, step)), steps[0])


def paced_plant(node: Node, time: Timing, step: float) -> Node:
    plant = node.component
    if node.period or not isinstance(plant, FmuPlant) or bears_step(plant.description, plant.interface, step):
        return node
    return replace(node, period=time.tick)


def bears_step(description: Description, interface: str, step: float) -> bool:
    """A co-simulation FMU may work only in even steps, or in multiples of the one that it states."""
    if interface != "cs":
        return True
    stated = getattr(description.interfaces["cs"], "fixedInternalStepSize", None)
    if not description.from_openmodelica:  # which makes one up
        stated = stated or getattr(description.default_experiment, "stepSize", None)
    return not description.needs_even_steps("cs") and _are_multiples(np.array(step), float(stated or 0) or step)


def pace(network: Network, time: Timing, step: float) -> None:
    """Gives a period to each block that has none, and to each meter that need not take every base `step`."""
    free = {name for name, node in network.nodes.items() if not node.period}
    quick, read_at_once = _in_loops(network, free), _read_at_once(network)
    for name, node in network.nodes.items():
        component, usual = node.component, node.usual_period or time.tick
        if name not in free or component.role in ("plant", "meter") or (node.is_equation and name in read_at_once):
            continue
        if name in quick or _jumps_within(node, time, usual):
            component.usual_period = usual
        network.nodes[name] = replace(node, period=step if component.usual_period else usual, usual_period=usual)
    for name, node in network.nodes.items():
        if node.component.role == "meter" and not node.period:
            behind = [network.nodes[other] for other in network.upstream([name], lambda other: not other.period)]
            periods = [other.period or step for other in behind if other.period or other.component.role == "plant"]
            if periods and step < time.tick and _are_multiples(np.array(periods), time.tick):
                network.nodes[name] = replace(node, period=time.tick)


def with_smooth_series(network: Network, step: float) -> Network:
    """A copy in which plants and feedback follow a series within its period, since a quick loop would chase its stairs.

    Only where there is such a loop, whose commands restart the solver at each base `step` in any case.
    """
    nodes = network.nodes.values()
    readers = [node.name for node in nodes if node.component.is_feedback and node.period == step]
    if not readers:
        return network
    smooth = copy(network)
    smooth.nodes, smooth.wires = dict(network.nodes), dict(network.wires)
    smooth.outputs, smooth.copies = dict(network.outputs), dict(network.copies)

    def followed(signal: Signal) -> Signal:
        node = network.nodes.get(signal.node)
        if not node or not isinstance(series := node.component, Series):
            return signal
        if not node.period or node.period == step or node.period != node.usual_period:
            return signal
        if series.table.held[series.column_of(signal.port)] and _are_multiples(series.table.times, node.period):
            return signal
        name, present = " ".join(signal.key), Forecast([0.0])
        present.name = name
        present.link([(series, signal.port)])
        smooth.nodes[name], smooth.wires[name] = Node(name, present), [Wire(signal, present.inputs[0])]
        smooth.outputs[name], smooth.copies[name] = [Signal(name, replace(signal.port, name=f"{name}[1]"))], 1
        return smooth.outputs[name][0]

    for name in readers + [node.name for node in nodes if node.component.role == "plant" and not node.period]:
        smooth.wires[name] = [replace(wire, source=followed(wire.source)) for wire in network.wires[name]]
    return smooth


def _read_at_once(network: Network) -> set[str]:
    readers = {
        name
        for name, node in network.nodes.items()
        if node.component.role in ("plant", "meter") or node.component.is_feedback
    }
    return network.upstream(readers, lambda node: node.name in readers or node.is_equation)


def _in_loops(network: Network, free: set[str]) -> set[str]:
    """Feedback, and what carries a plant's outputs or feedback's commands on their way."""
    components = {name: node.component for name, node in network.nodes.items()}
    feedback = {name for name, component in components.items() if component.is_feedback}
    carriers = {name for name in free if components[name].is_carrier}
    plants = {name for name, component in components.items() if component.role == "plant"}
    readers = feedback | plants | {name for name, component in components.items() if component.role == "meter"}
    quick = feedback & free
    for name in carriers & network.upstream(readers, lambda node: node.name in readers | carriers):
        behind = network.upstream([name], lambda node: node.name in carriers)
        # An action that is added to a measurement holds, as the action does.
        relays = any(DRIVEN in network.feeders(other) for other in behind & carriers)
        if behind & feedback & free or (behind & (plants | feedback) and not relays):
            quick.add(name)
    return quick


def _jumps_within(node: Node, time: Timing, period: float) -> bool:
    """The mean of a comfort limit or of a set point across its jump is neither of its values."""
    if not isinstance(node.component, Series) or not all((table := node.component.table).held):
        return False
    jumps = table.times[(table.values != np.roll(table.values, 1, axis=0)).any(axis=1)]
    starts = [start for start, _ in (*time.train, *time.validation, *time.test)]
    return bool(len(jumps)) and not _are_multiples(np.array([*jumps, table.period, *starts]), period)


def _are_multiples(lengths: np.ndarray, step: float) -> bool:
    return np.allclose(lengths / step, np.round(lengths / step), rtol=1e-9, atol=0)
