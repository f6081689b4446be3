"""From the dependencies that an FMU declares to what the stiff solvers need: colours, and an order of elimination."""

from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace

import numpy as np

from cosim.native.jacobian import lay_out_work, work_size
from cosim.native.linear import SPARSITY

Pattern = tuple[tuple[int, ...] | None, ...]  # for each derivative the states that it follows; None: any


def _colours(rows: Sequence[set[int]], columns: Sequence[set[int]]) -> list[list[int]]:
    """Groups of states that share no row: the longest columns first, each into the first group that has room."""
    groups: list[tuple[list[int], set[int]]] = []
    for state in sorted(range(len(rows)), key=lambda state: -len(columns[state])):
        if columns[state]:
            if not (group := next((group for group in groups if group[1].isdisjoint(columns[state])), None)):
                groups.append(group := ([], set()))
            group[0].append(state)
            group[1].update(columns[state])
    return [states for states, _ in groups]


def _eliminate(rows: Sequence[set[int]], columns: Sequence[set[int]]) -> tuple[list[int], list[set[int]]]:
    """An order that fills in little, by Markowitz's rule, and each row's entries once it is filled in."""
    filled = [row | {state} for state, row in enumerate(rows)]
    rows, columns = ([line - {state} for state, line in enumerate(lines)] for lines in (rows, columns))
    costs = np.array([len(row) * len(column) for row, column in zip(rows, columns, strict=True)], dtype=float)
    order: list[int] = []
    while len(order) < len(rows):
        pivot, left = int(costs.argmin()), np.flatnonzero(np.isfinite(costs))
        if costs[pivot] == (len(left) - 1) ** 2:  # the rest is full
            return order + left.tolist(), filled
        for state in columns[pivot]:
            filled[state] |= rows[pivot]
            rows[state] |= rows[pivot]
            rows[state] -= {pivot, state}
        for state in rows[pivot]:
            columns[state] |= columns[pivot]
            columns[state] -= {pivot, state}
        for state in rows[pivot] | columns[pivot]:
            costs[state] = len(rows[state]) * len(columns[state])
        costs[pivot] = np.inf
        order.append(pivot)
    return order, filled


def _firsts(lines: Sequence[Sequence[int] | set[int]]) -> np.ndarray:
    return np.cumsum([0, *map(len, lines)])


class Sparsity:
    """Keeps alive the SPARSITY record at `address`. The references serve for directional derivatives."""

    def __init__(self, pattern: Pattern, states: tuple[int, ...] = (), derivatives: tuple[int, ...] = ()) -> None:
        size = len(pattern)
        rows = [set(range(size) if row is None else row) for row in pattern]
        columns: list[set[int]] = [set() for _ in rows]
        for derivative, row in enumerate(rows):
            for state in row:
                columns[state].add(derivative)
        colours, (order, filled) = _colours(rows, columns), _eliminate(rows, columns)
        stages = np.argsort(order).tolist()
        entries, firsts = [sorted(row, key=stages.__getitem__) for row in filled], _firsts(filled)
        places = [{state: place for place, state in enumerate(row, firsts[own])} for own, row in enumerate(entries)]
        self.entry_count, self.places = int(firsts[-1]), places  # of each row, by state
        lists = {
            "order": order,
            "firsts": firsts,
            "diagonals": [places[state][state] for state in range(size)],
            "ends": firsts[1:],
            "columns": [state for row in entries for state in row],
            "is_read": [bool(column) for column in columns],
            "colour_firsts": _firsts(colours),
            "coloured": [state for colour in colours for state in colour],
            "column_firsts": _firsts(columns),
            "rows": [row for column in columns for row in column],
            "places": [places[row][state] for state, column in enumerate(columns) for row in column],
        }
        self.lists: dict[str, np.ndarray] = {name: np.array(values, np.int64) for name, values in lists.items()}
        self.lists["state_references"] = np.array(states, np.uint32)
        self.lists["derivative_references"] = np.array(derivatives, np.uint32)
        self.record = record = np.zeros(1, SPARSITY)
        for name, array in self.lists.items():
            record[name] = array.ctypes.data
        record["size"], record["entry_count"] = size, firsts[-1]
        record["colour_count"], record["reference_count"] = len(colours), len(states)
        self.address: int = record.ctypes.data


sparsity_of = lru_cache(maxsize=32)(Sparsity)


def work_words(sparsity: Sparsity) -> int:
    return work_size.py_func(len(sparsity.places), sparsity.entry_count) // 8  # type: ignore[attr-defined]


def place_work(work: np.ndarray, address: int, sparsity: Sparsity) -> None:
    """Writes the addresses at the head of a lane's work, for when that begins at `address`."""
    head = SimpleNamespace()
    lay_out_work.py_func(head, address, len(sparsity.places), sparsity.entry_count)  # type: ignore[attr-defined]
    work[: len(vars(head))].view(np.int64)[:] = [*vars(head).values()]
