"""A model on the bench: its actions can be moved, while its other inputs rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cosim.build.description import Variable
from cosim.diagnostics.roles import Inputs, ManipulatedInput, resting
from cosim.diagnostics.work import fmu_of, work_done
from cosim.simulation.plant import Plant

MIN_STEPS = 8  # however costly


@dataclass(frozen=True)
class Bench:
    options: Mapping[str, Any]  # for `Plant`
    ports: Sequence[Variable]  # every input
    inputs: Inputs
    outputs: Sequence[Variable]
    start: float

    def open(self, lanes: int, step: float, **options: Any) -> Plant:
        outputs = [port.name for port in self.outputs]
        return Plant(lanes=lanes, step=step, outputs=outputs, **{**self.options, **options})

    def with_actions(self, actions: list[ManipulatedInput]) -> "Bench":
        return replace(self, inputs=replace(self.inputs, actions=actions))

    def columns(self, action: ManipulatedInput) -> list[int]:
        names = {port.name for port in action.ports}
        return [column for column, port in enumerate(self.ports) if port.name in names]

    def at_rest(self) -> np.ndarray:
        """Start values, and the weather's means."""
        means = {found.port.name: found.mean for found in self.inputs.weather}
        return np.array([means.get(port.name, resting(port)) for port in self.ports])

    def at_random(self, steps: int, lanes: int = 1, seed: int = 0, hold: int = 1) -> np.ndarray:
        """(steps, lanes, inputs), as an untrained agent would set them, each held for `hold` steps."""
        rows, random = np.tile(self.at_rest(), (steps, lanes, 1)), np.random.default_rng(seed)
        for action in self.inputs.actions:
            margin = 0.499 * action.ports[0].discrete
            values = random.uniform(action.low - margin, action.high + margin, (steps, lanes, len(action.ports)))
            rows[..., self.columns(action)] = (values.round() if margin else values)[np.arange(steps) // hold]
        return rows

    def episode(self, step: float, rows: np.ndarray) -> np.ndarray:
        """On a new instance."""
        with self.open(rows.shape[1], step) as plant:
            return self.play(plant, rows)

    def reset(self, plant: Plant, later: float = 0.0) -> np.ndarray:
        """As in training, the actions rest until the first step: a model may not initialise with them elsewhere."""
        row = self.at_rest()
        for action in self.inputs.actions:
            row[self.columns(action)] = row[self.columns(action)].clip(action.low, action.high)
        return plant.reset(start=self.start + later, inputs=row)

    def play(self, plant: Plant, rows: np.ndarray, later: float = 0.0) -> np.ndarray:
        """The outputs from the start on: (steps + 1, lanes, outputs)."""
        return np.concatenate([self.reset(plant, later)[None], plant.run(rows)])

    def play_within(self, plant: Plant, rows: np.ndarray, max_work: float) -> np.ndarray:
        """As `play`, but it ends early once the work is spent."""
        seen = [self.reset(plant)]
        for row in rows:
            seen.append(plant.step(row))
            if len(seen) > MIN_STEPS and work_done(fmu_of(plant)) > max_work:
                break
        return np.array(seen)
