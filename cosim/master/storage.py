"""The memory that compiled code works on: for each lane a row of values, and a frame for each component."""

from collections.abc import Sequence

import numpy as np

from cosim.base.durations import whole_multiple
from cosim.base.ports import Port
from cosim.master.network import CONSTANT, Network, Signal
from cosim.native.frames import FRAME, WIRE
from cosim.native.loop import LANE
from cosim.native.memory import row_addresses


class Storage:
    def __init__(
        self, network: Network, names: Sequence[str], recorded: Sequence[Signal], lanes: int, base_step: float
    ) -> None:
        read = {
            signal.key: signal
            for signal in [*recorded, *(wire.source for name in names for wire in network.wires[name])]
        }
        signals = network.driven + [signal for signal in read.values() if signal.node == CONSTANT]
        self.outputs: dict[str, list[Port]] = {}
        first_columns = []
        for name in names:
            whole = network.nodes[name].component.elementwise
            outputs = [signal for signal in network.outputs[name] if whole or signal.key in read]
            self.outputs[name] = [signal.port for signal in outputs]
            first_columns.append(len(signals))
            signals += outputs
        self.columns = {signal.key: column for column, signal in enumerate(signals)}
        self.start_values = np.array([signal.port.default or 0.0 for signal in signals])
        self.values = np.zeros((lanes, len(signals)))

        self.frames = np.zeros((lanes, len(names)), FRAME)
        self.lanes = np.zeros(lanes, LANE)
        self.lanes["frames"], self.lanes["values"] = row_addresses(self.frames), row_addresses(self.values)
        self._kept: list[np.ndarray] = []
        self.states: dict[str, np.ndarray] = {}
        self.input_sums: dict[str, np.ndarray] = {}
        for name, frames, first_column in zip(names, self.frames.T, first_columns, strict=True):
            node, copies = network.nodes[name], network.copies[name]
            component = node.component
            averaged = component.role in ("plant", "memory")
            wires = [
                (self.columns[wire.source.key], averaged, wire.held, wire.scale, wire.offset)
                for wire in network.wires[name]
            ]
            self._kept.append(np.array(wires, WIRE))
            frames["wires"] = self._kept[-1].ctypes.data
            inputs, self.input_sums[name] = np.zeros((2, lanes, len(wires)))
            frames["inputs"], frames["input_sums"] = row_addresses(inputs), row_addresses(self.input_sums[name])
            frames["lane"], frames["copies"] = np.arange(lanes), copies
            frames["period"] = max(1, whole_multiple(node.period or base_step, base_step, f"The period of '{name}'"))
            frames["input_count"] = len(wires) // copies
            frames["outputs"] = row_addresses(self.values) + 8 * first_column
            shared = component.elementwise and component.role == "meter"
            frames["output_count"] = 0 if shared else len(self.outputs[name]) // copies

    def allocate_state(self, name: str, frames: np.ndarray, count: int) -> None:
        self.states[name] = np.zeros((len(frames), count * int(frames["copies"][0])))
        frames["state"], frames["state_count"] = row_addresses(self.states[name]), count

    def by_lane(self) -> dict[str, np.ndarray]:
        """All of it that changes as lanes run."""
        arrays = {field: self.lanes[field] for field in ("start", "time", "tick")} | {"values": self.values}
        arrays |= {field: self.frames[field] for field in ("seed", "draws")}
        arrays |= {f"state of {name}": state for name, state in self.states.items()}
        return arrays | {f"inputs of {name}": sums for name, sums in self.input_sums.items()}

    def columns_of(self, signals: Sequence[Signal]) -> np.ndarray:
        return np.array([self.columns[signal.key] for signal in signals], dtype=np.int64)
