"""A donor: another building's log, and a critic that was trained on it offline."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from agents.setpoint.critic import Critic
from agents.setpoint.experience import LOW_LOAD, Efficiency, load_change
from cosim.base.errors import InputError
from cosim.data import Table
from cosim.learned.fitting import MIN_TRANSITIONS
from cosim.learned.logs import even_grids, refuse_still

_UPDATES, _BATCH, _RATE, _DECAY = 2000, 128, 5e-3, 0.2
_SIZE_FREE_UNITS = ("degC", "degF", "K", "1", "%", "W/m2")


@dataclass(frozen=True)
class Samples:
    """A row for each step of a log: its sensors, its load and the change in it, the move, and the change in COP."""

    sensors: np.ndarray
    loads: np.ndarray
    load_changes: np.ndarray
    moves: np.ndarray
    changes: np.ndarray


@dataclass(frozen=True)
class Donor:
    """`known` marks the sensors that the log had; `mean` and `deviation` scale them."""

    critic: Critic
    known: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def samples_of(log: Table, sensors: Sequence[str], setpoint: str, efficiency: Efficiency, step: float) -> Samples:
    """A sensor that the log lacks is zero throughout."""
    for name in (setpoint, *efficiency.signals):
        if name not in log.names:
            raise InputError(
                f"there is no column '{name}'. A donor's log needs {', '.join(efficiency.signals)} and {setpoint}."
            )
    refuse_still(setpoint, log.column(setpoint))
    grids = even_grids(log, step)
    times = np.concatenate([[], *grids])
    rows, earlier = (np.searchsorted(log.times, times + shift, side="right") - 1 for shift in (1e-3, -1e-3))
    moves = np.diff(log.column(setpoint)[np.maximum(earlier, 0)])  # between the set points that led to each row
    load, *others = (log.column(name)[rows] for name in efficiency.signals)
    loads = np.minimum(load[:-1], load[1:])
    # No step spans a gap, and what led to the first row after one is unknown.
    opens = np.isin(times, [grid[0] for grid in grids])
    kept = (loads > LOW_LOAD * log.column(efficiency.load).mean()) & ~opens[:-1] & ~opens[1:]
    if (count := np.count_nonzero(moves[kept])) < MIN_TRANSITIONS:
        raise InputError(
            f"'{setpoint}' moves only {count} times under load, too seldom to learn from. "
            f"Log a period with at least {MIN_TRANSITIONS} moves."
        )
    columns, rows = dict(zip(log.names, log.values.T, strict=True)), rows[:-1][kept]
    readings = np.array([columns[name][rows] if name in columns else 0.0 * rows for name in sensors])
    changes = np.diff(efficiency.cop(load, *others))
    return Samples(readings.T, loads[kept], load_change(load[:-1], load[1:])[kept], moves[kept], changes[kept])


def resized(samples: Samples, units: Sequence[str], size_ratio: float | None) -> Samples:
    """Flows and powers as the target would show them. Without the ratio they would mislead, and are left out."""
    factors = np.where(np.isin(units, _SIZE_FREE_UNITS), 1.0, size_ratio or 0.0)
    return replace(samples, sensors=samples.sensors * factors)


_donors: dict[tuple[object, ...], Donor] = {}


def train_donor(samples: Samples, hidden: int, move_unit: float, seed: int) -> Donor:
    """Once for the same content, since a run's jobs share their donors."""
    key = hashlib.sha256(np.column_stack(list(vars(samples).values())).tobytes()).digest(), hidden, move_unit, seed
    if key not in _donors:
        _donors[key] = _train(samples, hidden, move_unit, seed)
    return _donors[key]


def _train(samples: Samples, hidden: int, move_unit: float, seed: int) -> Donor:
    known, mean = np.ptp(samples.sensors, axis=0) > 0, samples.sensors.mean(axis=0)
    deviation = np.where(known, samples.sensors.std(axis=0), np.inf)
    columns = [(samples.sensors - mean) / deviation, samples.load_changes, samples.moves / move_unit]
    features, changes = np.column_stack(columns).astype(np.float32), samples.changes.astype(np.float32)
    random = np.random.default_rng([seed, 1])
    critic = Critic(features.shape[1], hidden, random)
    critic.layers[0][np.flatnonzero(~known)] = 0  # so that sensors which only the target has start with no weight
    batches = random.choice(len(changes), (_UPDATES, _BATCH), p=samples.loads / samples.loads.sum())
    for rate, rows in zip(np.linspace(_RATE, 0, _UPDATES, endpoint=False).tolist(), batches, strict=True):
        critic.update(features[rows], changes[rows], rate)
        critic.weights *= 1 - rate * _DECAY
    return Donor(critic, known, mean, deviation)
