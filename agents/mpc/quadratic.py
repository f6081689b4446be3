"""The best change to a plan, if the model were linear around it: one sparse quadratic program."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import piqp
from scipy.sparse import csc_matrix

_MAX_ITERATIONS = 50
_FEW_VARIABLES = 40
_DAMPING = 0.05  # of the steepest slope: it stands for the curvature of the dynamics
_ROUNDING = 1e-6  # what differences leave of a zero
_MANY_STATES = 8  # from here on, it pays to treat each stage as a dense block, if it is one


@dataclass(frozen=True)
class Linearised:
    """The first axis is the stage. A stage's variables are the changes of its first states, then of its actions."""

    dynamics: np.ndarray  # (stages, states, variables): of the next stage's first states
    signals: np.ndarray  # (stages, checks, variables)
    levels: np.ndarray  # (stages, peaks, variables)
    gradient: np.ndarray  # (stages, variables): of the cost
    diagonal: np.ndarray  # (stages, actions): its curvature is this, plus the factors times their transpose
    factors: np.ndarray  # (stages, actions, a few)


@dataclass(frozen=True)
class Prices:
    """What a plan pays besides its smooth cost.

    The limits are soft, and each (stages, checks): a unit beyond them costs `penalty`, or its square does. A check
    that `travels` is of the change since the stage before.
    """

    lower: np.ndarray
    upper: np.ndarray
    penalty: np.ndarray
    squared: np.ndarray
    travels: np.ndarray  # (checks,)
    paid_levels: np.ndarray  # (peaks,)
    level_prices: np.ndarray  # of each unit by which the highest level passes those
    terminal: np.ndarray  # of each unit of the states at the end

    def cost(self, signals: np.ndarray, levels: np.ndarray) -> float:
        excess = np.maximum(np.maximum(self.lower - signals, signals - self.upper), 0)
        peaks = self.level_prices @ np.maximum(levels.max(axis=0), self.paid_levels)
        return float((self.penalty * np.where(self.squared, excess**2, excess)).sum() + peaks)


def _matrix(shape: tuple[int, int], *blocks: tuple[np.ndarray, np.ndarray, np.ndarray | float]) -> Any:
    """From blocks of rows, columns and values that broadcast together. Dense if it is small."""
    parts = []
    for block in blocks:
        rows, columns, values = np.broadcast_arrays(*block)
        kept = np.abs(values) > _ROUNDING
        parts.append((rows[kept], columns[kept], values[kept]))
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    if shape[1] > _FEW_VARIABLES:
        return csc_matrix((values, (rows, columns)), shape, dtype=float)
    dense = np.zeros(shape, order="F")
    np.add.at(dense, (rows, columns), values)
    return dense


class QuadraticProgram:
    """Finds the change of each action, (stages, actions). The curvature's factors have variables of their own, so that
    many actions which share a cost do not make it dense."""

    def __init__(self, model: Linearised, prices: Prices) -> None:
        stages, states, width = model.dynamics.shape
        factors = model.factors[..., model.factors.any(axis=(0, 1))]
        edges = np.cumsum([states, width - states, factors.shape[2], model.signals.shape[1]])
        numbers = np.arange(stages * edges[-1]).reshape(stages, -1)
        firsts, actions, shared, slacks = np.split(numbers, edges[:-1], axis=1)
        peaks, variables = numbers.size + np.arange(len(prices.paid_levels)), numbers[:, :width]
        self._model, self._prices, self._variables, self._actions = model, prices, variables, actions
        gradient, size = model.gradient.copy(), numbers.size + len(peaks)
        gradient[-1] += prices.terminal @ model.dynamics[-1]
        sizes = np.abs(gradient).max(), model.diagonal.max(), 1e-4 * prices.penalty.max(initial=0)
        of_peaks = np.abs(prices.level_prices @ model.levels).max() / stages
        self._scale = scale = 1 / (max(*sizes, of_peaks, np.square(factors).max(initial=0)) or 1)
        penalty = scale * prices.penalty + 2 * _ROUNDING  # never free, or the slack would have no one value

        linear, self._low, self._high = np.zeros(size), np.full(size, -np.inf), np.full(size, np.inf)
        linear[variables], linear[slacks] = scale * gradient, np.where(prices.squared, 0, penalty)
        linear[peaks] = scale * prices.level_prices + 2 * _ROUNDING
        self._low[slacks], self._low[peaks], self._low[actions], self._high[actions] = 0, prices.paid_levels, -1, 1
        squares = np.zeros(size)
        squares[actions], squares[shared] = scale * model.diagonal + _DAMPING, 1
        squares[slacks] = 2 * penalty * prices.squared
        quadratic = _matrix((size, size), (np.arange(size), np.arange(size), squares))

        rows = np.arange(stages * (states + shared.shape[1])).reshape(stages, -1)
        self._state_rows = rows[:, :states]
        equalities = _matrix(
            (rows.size, size),
            (rows, np.hstack([firsts, shared]), -1.0),
            (rows[1:, :states, None], variables[:-1, None], model.dynamics[:-1]),
            (rows[:, None, states:], actions[..., None], np.sqrt(scale) * factors),
        )
        equal = np.zeros(rows.size)
        self._closed = closed = np.isfinite([prices.lower, prices.upper]).swapaxes(0, 1)  # an open side has no row
        rows, signs = closed.cumsum().reshape(closed.shape) - 1, np.array([-1.0, 1.0])[:, None] * closed
        level_rows = closed.sum() + np.arange(stages * len(peaks)).reshape(stages, -1)
        checks, travels = signs[..., None] * model.signals[:, None], prices.travels
        earlier = -signs[1:, :, travels, None] * model.signals[:-1, None, travels]
        room = np.zeros(closed.sum() + level_rows.size)
        limits = _matrix(
            (len(room), size),
            (rows[..., None], variables[:, None, None], checks),
            (rows[1:, :, travels, None], variables[:-1, None, None], earlier),
            (rows, slacks[:, None], -1.0 * closed),
            (level_rows[..., None], variables[:, None], model.levels),
            (level_rows, peaks, -1.0),
        )
        self._solver: Any = piqp.DenseSolver() if size <= _FEW_VARIABLES else piqp.SparseSolver()
        settings = self._solver.settings
        settings.eps_abs = settings.eps_duality_gap_abs = 1e-5
        settings.eps_rel = settings.eps_duality_gap_rel = 1e-6
        settings.max_iter = _MAX_ITERATIONS
        if states > _MANY_STATES and size > _FEW_VARIABLES and equalities.nnz > model.dynamics.size / 4:
            settings.kkt_solver = piqp.KKTSolver.sparse_multistage
        self._solver.setup(quadratic, linear, equalities, equal, limits, None, room, self._low, self._high)

    def solve(
        self, signals: np.ndarray, levels: np.ndarray, lowest: np.ndarray, highest: np.ndarray
    ) -> np.ndarray | None:
        """`signals` and `levels` are those without any change. None if it fails; a nearly finished search will do."""
        room = np.stack([signals - self._prices.lower, self._prices.upper - signals], axis=1)[self._closed]
        self._low[self._actions], self._high[self._actions] = lowest, np.maximum(highest, lowest + _ROUNDING)
        self._solver.update(h_u=np.append(room, -levels), x_l=self._low, x_u=self._high)
        status, result = self._solver.solve(), self._solver.result
        nearly = status == piqp.PIQP_MAX_ITER_REACHED and result.info.primal_res < 1e-3
        return result.x[self._actions] if status == piqp.PIQP_SOLVED or nearly else None

    def expected_cost(self) -> float:
        """By the last solution: the change of the smooth and the terminal cost, plus all that `Prices.cost` counts."""
        return self._solver.result.info.primal_obj / self._scale

    def expected_changes(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the signals and the levels, by the last solution."""
        changes = self._solver.result.x[self._variables][..., None]
        signals, levels = (self._model.signals @ changes)[..., 0], (self._model.levels @ changes)[..., 0]
        signals[1:] -= signals[:-1] * self._prices.travels
        return signals, levels

    def limit_prices(self) -> np.ndarray:
        """(stages, checks): by the last solution, what it costs to keep each unit of its limits."""
        sides = np.zeros(self._closed.shape)
        sides[self._closed] = self._solver.result.z_u[: self._closed.sum()]
        return sides.sum(axis=1) / self._scale

    def state_prices(self) -> np.ndarray:
        """(stages, states): by the last solution, what a unit of a stage's first states adds to the cost from there."""
        return self._solver.result.y[self._state_rows] / self._scale
