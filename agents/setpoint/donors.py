"""A donor: another building's log, and a critic that was trained on it offline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from agents.setpoint.critic import Critic
from agents.setpoint.experience import LOW_LOAD, Efficiency, load_change
from cosim.data import Table
from cosim.errors import InputError
from cosim.learned.fitting import FEWEST_TRANSITIONS
from cosim.learned.logs import even_grids, refuse_still

_UPDATES, _BATCH, _RATE, _DECAY = 2000, 128, 5e-3, 0.2
_SIZE_FREE_UNITS = ("degC", "degF", "K", "1", "%", "W/m2")


@dataclass(frozen=True)
class Lessons:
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


def lessons_of(log: Table, sensors: Sequence[str], setpoint: str, efficiency: Efficiency, step: float) -> Lessons:
    """A sensor that the log lacks is zero throughout."""
    for name in (setpoint, *efficiency.signals):
        if name not in log.names:
            raise InputError(
                f"there is no column '{name}'. A donor's log needs {', '.join(efficiency.signals)} and {setpoint}."
            )
    refuse_still(setpoint, log.column(setpoint))
    parts = []
    for grid in even_grids(log, step):
        rows, earlier = (np.searchsorted(log.times, grid + shift, side="right") - 1 for shift in (1e-3, -1e-3))
        setpoints = log.column(setpoint)[np.maximum(earlier, 0)]  # those that led to each row
        load, *others = (log.column(name)[rows] for name in efficiency.signals)
        readings = [log.column(name)[rows[:-1]] if name in log.names else 0 * grid[1:] for name in sensors]
        loads = np.minimum(load[:-1], load[1:])
        columns = [loads, load_change(load[:-1], load[1:]), np.diff(setpoints), np.diff(efficiency.cop(load, *others))]
        is_loaded = loads > LOW_LOAD * load.mean()
        is_loaded[0] = False  # what led to the first row is unknown
        parts.append(np.column_stack([*readings, *columns])[is_loaded])
    table = np.vstack([np.empty((0, len(sensors) + 4)), *parts])
    if (moves := np.count_nonzero(table[:, -2])) < FEWEST_TRANSITIONS:
        raise InputError(
            f"'{setpoint}' moves only {moves} times under load, too seldom to learn from. "
            f"Log a period with at least {FEWEST_TRANSITIONS} moves."
        )
    return Lessons(table[:, :-4], *table[:, -4:].T)


def resized(lessons: Lessons, units: Sequence[str], size_ratio: float | None) -> Lessons:
    """Flows and powers as the target would show them. Without the ratio they would mislead, and are left out."""
    factors = np.where(np.isin(units, _SIZE_FREE_UNITS), 1.0, size_ratio or 0.0)
    return replace(lessons, sensors=lessons.sensors * factors)


def train_donor(lessons: Lessons, hidden: int, move_unit: float, seed: int) -> Donor:
    known, mean = np.ptp(lessons.sensors, axis=0) > 0, lessons.sensors.mean(axis=0)
    deviation = np.where(known, lessons.sensors.std(axis=0), np.inf)
    columns = [(lessons.sensors - mean) / deviation, lessons.load_changes, lessons.moves / move_unit]
    features, changes = np.column_stack(columns).astype(np.float32), lessons.changes.astype(np.float32)
    random = np.random.default_rng([seed, 1])
    critic = Critic(features.shape[1], hidden, random)
    critic.layers[0][np.flatnonzero(~known)] = 0  # so that sensors which only the target has start with no say
    # Rows are drawn by their load, since that is where the energy is.
    batches = random.choice(len(changes), (_UPDATES, _BATCH), p=lessons.loads / lessons.loads.sum())
    for rate, rows in zip(np.linspace(_RATE, 0, _UPDATES, endpoint=False).tolist(), batches, strict=True):
        critic.update(features[rows], changes[rows], rate)
        critic.weights *= 1 - rate * _DECAY
    return Donor(critic, known, mean, deviation)
