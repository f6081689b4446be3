"""Keeping training away from the test periods' data, which forecasts and repeating files would show it."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from cosim.base.durations import DAY
from cosim.base.errors import InputError
from cosim.components.random_days import RandomDays
from cosim.components.series import Forecast, Series
from cosim.data import Table
from cosim.master.network import Network
from cosim.scenario.timing import Timing

Interval = tuple[float, float]


def unseen_periods(time: Timing, network: Network, readers: Iterable[str]) -> np.ndarray:
    """(periods, 2): where a training episode may lie, so that none of `readers` gets a test period's data."""
    sights = list(_sights(time, network, readers))
    # No action follows an episode's last observation, so where there is no other room, it alone may look across.
    for unused in (0.0, time.step):
        periods: list[Interval] = list(time.train)
        for sight in sights:
            _, table, reach = sight
            reach = max(reach - unused, 0.0)
            periods = [part for period in periods for part in _unseen_parts(time, period, table, reach)]
            if not periods:
                break
        if periods:
            return np.array(periods)
    name, table, _ = sight
    if isinstance(network.nodes[name].component, Forecast):
        cause = f"the forecast '{name}' shows a test period to every training episode"
        raise InputError(f"{cause}. Lengthen time.train, move it away from time.test, or forecast less far ahead.")
    raise InputError(
        f"'{name}' repeats after {(table.cycle[1] if table.cycle else table.period or 0) / DAY:g} days, so every "
        "training episode would meet a test period's data. Give it a longer file, choose other periods, "
        "or set timetable = true if it is meant to repeat."
    )


def refuse_seen_validation(time: Timing, network: Network, readers: Iterable[str]) -> None:
    """Validation episodes are fixed, so one from which a test period's data can be seen cannot just be skipped."""
    for name, table, reach in _sights(time, network, readers):
        for start in time.end_to_end(time.validation):
            if not any(_unseen_parts(time, (start, start + time.length), table, max(reach - time.step, 0.0))):
                raise InputError(
                    f"'{name}' shows a test period's data to the validation episode that starts on day "
                    f"{start / DAY:g}, by looking ahead or by repeating. Move time.validation away from time.test."
                )


def _sights(time: Timing, network: Network, readers: Iterable[str]) -> Iterator[tuple[str, Table, float]]:
    """Each series of data, then each forecast of one, with how far it looks ahead."""
    used = network.upstream(readers, lambda node: not isinstance(node.component, RandomDays))
    nodes = [node for name, node in network.nodes.items() if name in used]
    for node in sorted(nodes, key=lambda node: isinstance(node.component, Forecast)):
        source, lead = node.component, 0.0
        if isinstance(source, Forecast):
            lead, source = source.reach, network.nodes[network.wires[node.name][0].source.node].component
        # A single day can only be a profile.
        if isinstance(source, Series) and not source.is_timetable and (source.table.period or 0) > DAY:
            yield node.name, source.table, lead + source.reach + (node.period or time.tick)


def _unseen_parts(time: Timing, period: Interval, table: Table, reach: float) -> Iterator[Interval]:
    """Each holds an episode, and starts a whole number of steps into `period`."""
    first, last = period
    seen = sorted(own for test in time.test for own in table.recurrences(*test, first, last + reach))
    for start, end in (*seen, (math.inf, math.inf)):
        if (until := min(start - reach, last)) - first > time.length - 1e-9 * time.step:
            yield first, until
        if end < math.inf:
            first += time.step * max(0, math.ceil((end - first) / time.step - 1e-9))
