"""Bayesian optimisation over a box of gains, then Nelder-Mead from its best point."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from agents.tuning.costs import Cost
from agents.tuning.gains import Gains
from cosim.base.errors import SimulationError

_KAPPAS = (0.0, 1.0, 2.0, 4.0)  # in deviations; a round tries the minimum of each lower confidence bound
_POOL = 2048
_MAX_FITTED = 64  # points that choose the kernel's scales, at a cost that grows with their cube
_SPACING = 0.01  # of the box; candidates nearer than this to a known one teach little
_SIMPLEX = 0.04


@dataclass(frozen=True)
class Box:
    """Gains within `factor` of `centre`, on a logarithmic scale from 0 to 1. A gain of zero stays zero."""

    centre: Gains
    factor: float

    @property
    def free(self) -> np.ndarray:
        return np.flatnonzero(self.centre)

    def gains(self, points: np.ndarray) -> np.ndarray:
        gains = np.tile(self.centre, (len(points), 1))
        gains[:, self.free] *= self.factor ** (2 * points - 1)
        return gains

    def point(self, gains: Gains) -> np.ndarray:
        ratios = np.maximum(np.take(gains, self.free) / np.take(self.centre, self.free), 1 / self.factor)
        return np.minimum((np.log(ratios) / np.log(self.factor) + 1) / 2, 1)


class _Trials:
    """Every candidate so far. One whose simulation failed costs infinitely much."""

    def __init__(self, cost: Cost, box: Box) -> None:
        self._cost, self._box = cost, box
        self.points, self.terms = np.empty((0, len(box.free))), np.empty((0, len(cost.names)))
        self.phases: list[str] = []

    def add(self, points: np.ndarray, phase: str) -> None:
        self.points = np.vstack([self.points, points])
        self.terms = np.vstack([self.terms, self._cost.terms(self._box.gains(points))])
        self.phases += [phase] * len(points)

    @property
    def costs(self) -> np.ndarray:
        costs = self.terms @ self._cost.weights
        return np.where(np.isfinite(costs), costs, np.inf)

    def cost_at(self, point: np.ndarray) -> float:
        if not (self.points == point).all(axis=1).any():
            self.add(point[None], "Nelder-Mead")
        return self.costs[(self.points == point).all(axis=1).argmax()]

    def table(self) -> pd.DataFrame:
        gains = dict(zip(Gains._fields, self._box.gains(self.points).T, strict=True))
        return pd.DataFrame(
            {"trial": np.arange(len(self.points)) + 1, "phase": self.phases, **gains, "cost": self.costs}
        )


def search(cost: Cost, box: Box, start: Gains, trials: int, seed: int) -> tuple[Gains, pd.DataFrame]:
    """The best gains, and a row for each trial. A fifth of the trials spread out, and each method gets two fifths."""
    random, tried = np.random.default_rng(seed), _Trials(cost, box)
    spread = qmc.Halton(len(box.free), seed=random).random(trials // 5)
    tried.add(np.vstack([box.point(start), spread]), "spread")
    if not np.isfinite(tried.terms).all(axis=1).any():
        raise SimulationError("The loop", f"all of the first {len(tried.points)} candidates made the simulation fail")
    cost.balance(tried.terms)
    while len(tried.points) + len(_KAPPAS) <= trials * 0.6 + 1:
        tried.add(_proposals(tried.points, tried.costs, random), "Bayesian")
    best = tried.points[tried.costs.argmin()]
    simplex = np.vstack([best, best + _SIMPLEX * np.diag(np.where(best > 0.5, -1, 1))])
    options = {"initial_simplex": simplex, "maxfev": trials - len(tried.points) + 1, "xatol": 1e-3, "fatol": np.inf}
    with np.errstate(invalid="ignore"):  # it subtracts the infinite costs of failures
        minimize(tried.cost_at, best, method="Nelder-Mead", bounds=[(0, 1)] * len(best), options=options)
    return Gains(*box.gains(tried.points)[tried.costs.argmin()].tolist()), tried.table()


def _proposals(points: np.ndarray, costs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    # Unstable loops cost thousands of times the best, and a logarithm keeps them from flattening the valley.
    excess = np.minimum(costs, costs[np.isfinite(costs)].max()) - costs.min()
    scores = np.log(excess + (np.quantile(excess, 0.25) or 1.0))
    kernel = ConstantKernel(1, (0.1, 10)) * RBF([0.2] * points.shape[1], (0.04, 1)) + WhiteKernel(0.01, (1e-4, 0.3))
    some = slice(None, None, -(-len(points) // _MAX_FITTED))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a length scale at its bound
        kernel = GaussianProcessRegressor(kernel, normalize_y=True).fit(points[some], scores[some]).kernel_
    model = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(points, scores)
    pool = random.random((_POOL, points.shape[1]))
    mean, deviation = model.predict(pool, return_std=True)
    nearest, chosen = cdist(pool, points).min(axis=1), []
    for kappa in _KAPPAS:
        chosen.append(pool[np.where(nearest < _SPACING, np.inf, mean - kappa * deviation).argmin()])
        nearest = np.minimum(nearest, np.linalg.norm(pool - chosen[-1], axis=1))
    return np.array(chosen)
