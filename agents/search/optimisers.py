"""What to try next: CMA-ES where a candidate is one simulation, and successive halving where it must be trained."""

import numpy as np

from agents.search.trials import Trials
from cosim.isolation.events import Trained, emit

_SPREAD = 0.2  # of each range, at first
_SETTLED = 1e-3  # likewise; about what a key's digits tell apart
_ROUGH_SHARE, _ELITE, _LEAST_SPREAD = 0.8, 12, 0.01  # the best of the rough scores give the spread to go on with
_RUNGS = (1, 3, 9)  # a candidate's training, in ninths
_RANDOM_TRIALS = 6
_FEWEST_EPISODES = 3  # for each lane; after fewer, a rank is mostly chance


def evolve(trials: Trials, count: int, seed: int) -> None:
    """From the scenario's own values. Most candidates get a rough score, and the rest go on from the best of those."""
    from cmaes import get_warm_start_mgd
    from scipy.stats import qmc

    random, effort = np.random.default_rng(seed), trials.rough_effort
    start, rough = np.array([key.start for key in trials.keys]), int(_ROUGH_SHARE * count) * (effort < 1)
    (own,) = trials.costs([()])
    if rough < _ELITE:
        # Few candidates near the start could all lie on one plateau, so the first third spans the ranges.
        spanning = qmc.LatinHypercube(len(start), seed=random).random(count // 3)
        costs = [own, *(trials.costs(spanning.tolist()) if len(spanning) else ())]
        best = np.vstack([start, spanning])[np.argmin(costs)]
        _descend(trials, (best, _SPREAD, None), count - len(costs), 1.0, random)
        return
    tried = _descend(trials, (start, _SPREAD, None), rough, effort, random)
    best = min(tried, key=lambda pair: pair[1])[0]
    trials.costs([best.tolist()])
    _, spread, covariance = get_warm_start_mgd(tried, gamma=(_ELITE + 0.5) / rough, alpha=_LEAST_SPREAD)
    _descend(trials, (best, spread, covariance), count - rough - 2, 1.0, random)


def _descend(
    trials: Trials,
    first: tuple[np.ndarray, float, np.ndarray | None],
    count: int,
    effort: float,
    random: np.random.Generator,
) -> list[tuple[np.ndarray, float]]:
    """`first` is a mean, a spread and a covariance. Once settled, it starts elsewhere with twice the population."""
    from cmaes import CMA

    (mean, spread, covariance), size = first, len(trials.keys)
    population, bounds = 4 + int(3 * np.log(size)), np.tile([0.0, 1.0], (size, 1))
    tried: list[tuple[np.ndarray, float]] = []
    while len(tried) < count:
        optimiser = CMA(mean, spread, bounds, seed=random.integers(2**31), population_size=population, cov=covariance)
        while True:
            points = np.array([optimiser.ask() for _ in range(min(population, count - len(tried)))])
            tried += zip(points, trials.costs(points.tolist(), effort), strict=True)
            if effort == 1:
                emit(Trained(min(len(tried) / count, 0.99)))
            if len(tried) == count or np.ptp(points, axis=0).max() < _SETTLED or optimiser.should_stop():
                break
            optimiser.tell(tried[-population:])
        mean, spread, covariance, population = random.random(size), _SPREAD, None, 2 * population
    return tried


def prune(trials: Trials, count: int, seed: int) -> None:
    """Each rung trains afresh, since a rate that decays over a stage makes a short training no part of a long one."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    episodes = sum(stage.steps / stage.lanes for stage in trials.job.controller.stages) / trials.job.scenario.time.steps
    rungs = _RUNGS if episodes / _RUNGS[-1] >= _FEWEST_EPISODES else _RUNGS[1:]
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=rungs[0], reduction_factor=3),
    )
    study.enqueue_trial({key.name: key.start for key in trials.keys})
    for number in range(count):
        trial = study.ask()
        point = [trial.suggest_float(key.name, 0, 1) for key in trials.keys]
        for rung in rungs:
            (cost,) = trials.costs([point if number else ()], rung / _RUNGS[-1])
            trial.report(cost, rung)
            if rung < _RUNGS[-1] and trial.should_prune() and number:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, cost)
