"""A scenario as a test case: a client may overwrite what its baseline commands, and its measures are the KPIs."""

from dataclasses import replace

import numpy as np

from cosim.base.durations import whole_multiple
from cosim.base.errors import InputError
from cosim.base.ports import Port, array_name
from cosim.components.series import Series
from cosim.master.component import Component
from cosim.master.system import System
from cosim.native.frames import component_kernel
from cosim.native.memory import Pointer, Record
from cosim.scenario.assembly import Assembly
from cosim.scenario.loading import load_scenario
from cosim.scenario.rates import with_smooth_series
from cosim.scenario.schema import Action, Controller, Part, Scenario
from cosim.service.emulator import KPIS, Emulator, Period


@component_kernel
def _overwrite(frame: Record, inputs: Pointer, outputs: Pointer, state: Pointer) -> int:
    outputs[0] = inputs[1] if inputs[2] else inputs[0]
    return 0


class Overwrite(Component):
    kernel = _overwrite
    elementwise = algebraic = is_carrier = True
    inputs = (Port("own", like="given"), Port("given"), Port("activate"))
    outputs = (Port("", like="given"),)


def _overwritable(scenario: Scenario) -> tuple[Scenario, Controller]:
    """With an `Overwrite` between each command of the baseline and the plant."""
    baseline = scenario.controllers.get(scenario.baseline, Controller())
    own, shared, actions = dict(baseline.components), dict(scenario.components), []
    for action in scenario.task.actions:
        if (name := action.name) not in own:
            raise InputError(
                f"{scenario.place}: its baseline must command '{name}' while no client does. "
                f"Give the first controller a component of that name."
            )
        own[f"{name}_own"] = own.pop(name)
        wiring = {"own": f"{name}_own", "given": f"{name}_u", "activate": f"{name}_activate"}
        shared[name] = Part.model_validate({"kind": f"{__name__}:Overwrite", **wiring})
        like = action.like or name
        actions += [
            action.model_copy(update={"name": f"{name}_u", "like": like}),
            Action(name=f"{name}_activate", like=like, low=0, high=1),
        ]
    return scenario.model_copy(update={"components": shared}), Controller(components=own, actions=actions)


def _point(name: str, ending: str = "") -> str:
    """`airflow_u[2]` as `airflow_2_u`: clients go by the ending."""
    stem, index = array_name(name), name.removeprefix(array_name(name))
    stem, _, ending = (stem, "", ending) if ending else stem.rpartition("_")
    return "_".join([stem, *filter(None, index.strip("[]").split(",")), ending])


class ScenarioEmulator(Emulator):
    def __init__(self, name: str) -> None:
        scenario = load_scenario(name)
        assembly, time = Assembly(*_overwritable(scenario)), scenario.time
        network, self._seed = assembly.network, scenario.seed
        commands = [signal for action in scenario.task.actions for signal in network.outputs[action.name]]
        outputs = [signal for plant in scenario.plants for signal in network.outputs[plant] if not signal.port.hidden]
        measured = {network.name_of(signal): signal for signal in (*outputs, *assembly.observations)}
        recorded = [*measured.values(), *commands, *(network.outputs[meter][0] for meter in assembly.meters)]
        self.name, self.step, step = scenario.name, time.step, assembly.base_step
        self.system = System(with_smooth_series(network, step), recorded, 1, step, 1, time.coupling, threads=1)
        self.inputs = [
            replace(port, name=_point(port.name), unit="" if "_activate" in port.name else port.unit)
            for port in assembly.actions
        ]
        self.measurements = [replace(signal.port, name=_point(name, "y")) for name, signal in measured.items()]
        self.in_force = {_point(own.port.name, "u"): number for number, own in enumerate(commands, len(measured))}
        self.forecasts = {
            network.name_of(signal): (series.table, column)
            for name in scenario.components
            if isinstance(series := network.nodes[name].component, Series)
            for signal, column in zip(network.outputs[name], series.table.names, strict=True)
        }
        self.periods = {
            f"test_{number}": Period(start + time.warmup, time.warmup, end)
            for number, (start, end) in enumerate(time.test, 1)
        }
        self.first = Period(time.test[0][0], 0.0, np.inf)
        self._totals = {
            meter: number for number, meter in enumerate(assembly.meters, 1 + len(measured) + len(commands))
        }
        self._told_of_warmup = [
            f"{name}.warmup" for name, meter in assembly.meters.items() if "warmup" in [p.name for p in meter.inputs]
        ]

    def start(self, time: float, warmup: float) -> None:
        self.system.drive[:] = [port.resting for port in self.inputs]
        self.system.reset(None, time, self._seed, dict.fromkeys(self._told_of_warmup, warmup), self.system.drive)

    def samples(self, length: float) -> int:
        return whole_multiple(length, self.system.base_step, "The step or warm-up")

    def kpis(self, rows: np.ndarray, price: str | None) -> dict[str, float | None]:
        return dict.fromkeys(KPIS) | {name: rows[-1, column] - rows[0, column] for name, column in self._totals.items()}
