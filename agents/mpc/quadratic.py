"""The best change to a plan, if the model were linear around it: one sparse quadratic program."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import piqp
from scipy.sparse import csc_matrix

_MAX_ITERATIONS = 50
_FEW_VARIABLES = 40
_DAMPING = 1e-3  # picks the smallest of equally good changes
_ROUNDING = 1e-7  # what differences leave of a zero
_MANY_STATES = 8  # from here on, it pays to treat each stage as a dense block


@dataclass(frozen=True)
class Linearised:
    """The first axis is the stage. A stage's variables are the changes of its first states, then of its actions."""

    dynamics: np.ndarray  # (stages, states, variables): of the next stage's first states
    signals: np.ndarray  # (stages, checks, variables)
    gradient: np.ndarray  # (stages, variables): of the cost
    curvature: np.ndarray  # (stages, actions, actions)


@dataclass(frozen=True)
class Limits:
    """Soft limits, each (stages, checks). A unit beyond them costs `penalty`, or its square does."""

    lower: np.ndarray
    upper: np.ndarray
    penalty: np.ndarray
    squared: np.ndarray

    def cost(self, signals: np.ndarray) -> np.ndarray:
        excess = np.maximum(np.maximum(self.lower - signals, signals - self.upper), 0)
        return (self.penalty * np.where(self.squared, excess**2, excess)).sum(axis=(-2, -1))


def _matrix(shape: tuple[int, int], *blocks: tuple[np.ndarray, np.ndarray, np.ndarray | float]) -> Any:
    """From blocks of rows, columns and values that broadcast together. Dense if it is small."""
    if shape[1] <= _FEW_VARIABLES:
        dense = np.zeros(shape, order="F")
        for rows, columns, values in blocks if shape[0] else ():
            np.add.at(dense, (rows, columns), values)
        return dense
    parts = zip(*(np.broadcast_arrays(*block) for block in blocks), strict=True)
    rows, columns, values = (np.concatenate([array.ravel() for array in part]) for part in parts)
    kept = np.abs(values) > _ROUNDING
    return csc_matrix((values[kept], (rows[kept], columns[kept])), shape, dtype=float)


class QuadraticProgram:
    """Finds the change of each action, (stages, actions), between `lowest` and `highest`."""

    def __init__(self, model: Linearised, limits: Limits, lowest: np.ndarray, highest: np.ndarray) -> None:
        stages, states, width = model.dynamics.shape
        numbers = np.arange(stages * (width + model.signals.shape[1])).reshape(stages, -1)
        variables, actions, slacks, size = (
            numbers[:, :width],
            numbers[:, states:width],
            numbers[:, width:],
            numbers.size,
        )
        self._model, self._limits, self._variables, self._actions = model, limits, variables, actions
        sizes = (np.abs(model.gradient).max(), np.abs(model.curvature).max(), 1e-4 * limits.penalty.max(initial=0))
        self._scale = scale = 1 / (max(sizes) or 1)
        penalty = scale * limits.penalty + 1e-6  # never free, or the slack would have no one value

        linear, low, high = np.zeros(size), np.full(size, -np.inf), np.full(size, np.inf)
        linear[variables], linear[slacks] = scale * model.gradient, np.where(limits.squared, 0, penalty)
        low[actions], high[actions], low[slacks] = lowest, highest, 0
        quadratic = _matrix(
            (size, size),
            (actions[:, :, None], actions[:, None, :], scale * model.curvature),
            (actions, actions, _DAMPING),
            (slacks, slacks, 2 * penalty * limits.squared),
        )
        rows = np.arange(stages * states).reshape(stages, states)
        dynamics = _matrix(
            (rows.size, size),
            (rows, numbers[:, :states], -1.0),
            (rows[1:, :, None], variables[:-1, None], model.dynamics[:-1]),
        )
        self._closed = closed = np.isfinite([limits.lower, limits.upper])  # an open side has no row
        rows, signs = closed.cumsum().reshape(closed.shape) - 1, np.array([-1.0, 1.0])[:, None, None] * closed
        bands = _matrix(
            (int(closed.sum()), size),
            (rows[..., None], variables[:, None], signs[..., None] * model.signals),
            (rows, slacks, -1.0 * closed),
        )
        self._solver: Any = piqp.DenseSolver() if size <= _FEW_VARIABLES else piqp.SparseSolver()
        settings = self._solver.settings
        settings.eps_abs = settings.eps_duality_gap_abs = 1e-5
        settings.eps_rel = settings.eps_duality_gap_rel = 1e-6
        settings.max_iter = _MAX_ITERATIONS
        if states > _MANY_STATES and size > _FEW_VARIABLES:
            settings.kkt_solver = piqp.KKTSolver.sparse_multistage
        equal, room = np.zeros(stages * states), np.zeros(closed.sum())
        self._solver.setup(quadratic, linear, dynamics, equal, bands, None, room, low, high)

    def solve(self, signals: np.ndarray) -> np.ndarray | None:
        """`signals` are those without any change. None if the solver fails; a nearly finished search will do."""
        self._solver.update(h_u=np.stack([signals - self._limits.lower, self._limits.upper - signals])[self._closed])
        status, result = self._solver.solve(), self._solver.result
        nearly = status == piqp.PIQP_MAX_ITER_REACHED and result.info.primal_res < 1e-3
        return result.x[self._actions] if status == piqp.PIQP_SOLVED or nearly else None

    def expected_cost(self) -> float:
        """By the last solution: the change of the smooth cost, plus all that the limits cost."""
        return self._solver.result.info.primal_obj / self._scale

    def expected_change(self) -> np.ndarray:
        """Of the signals, by the last solution."""
        return (self._model.signals @ self._solver.result.x[self._variables][..., None])[..., 0]
