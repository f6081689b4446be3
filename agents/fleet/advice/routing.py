"""Tier one: which node serves which homes and conditions."""

from dataclasses import dataclass, field, replace

import numpy as np

from agents.fleet.model.efforts import conditions_of
from agents.fleet.model.records import kinds_of

# For the active ECU, the passive ECU and the weather. Like homes belong together, whatever the weather.
WEIGHTS = np.array([1.0, 1.0, 0.02])
NOWHERE = -1
_AXES = [0, 1, 3]
_PADDING = 0.25  # a range grows by this much more than it must, where there is room, so that it seldom has to
_POINTS_PER_CLUSTER = 30
_CHUNK = 2048


def points_of(rows: np.ndarray) -> np.ndarray:
    # Rounded, since a range may end exactly at a point, and machines' logarithms differ in the last bit.
    return conditions_of(rows)[:, _AXES].round(9)


@dataclass(frozen=True)
class RoutingMap:
    """Node n serves operations of `kinds[n]` from `low[n]` up to, but without, `high[n]`. It is kept by `hosts[n]`.

    No two nodes of a kind overlap, and ranges only grow or split, so whatever had a node still has one.
    """

    version: int = 0
    kinds: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))
    low: np.ndarray = field(default_factory=lambda: np.zeros((0, len(WEIGHTS))))
    high: np.ndarray = field(default_factory=lambda: np.zeros((0, len(WEIGHTS))))
    hosts: tuple[str, ...] = ()
    addresses: dict[str, str] = field(default_factory=dict)  # of each host; empty for the one that keeps the map

    def locate(self, rows: np.ndarray) -> np.ndarray:
        """The node of each request or report, or NOWHERE."""
        points, kinds, found = points_of(rows), kinds_of(rows), np.full(len(rows), NOWHERE)
        for kind in np.intersect1d(kinds, self.kinds):
            nodes, places = np.flatnonzero(self.kinds == kind), np.flatnonzero(kinds == kind)
            for chunk in np.split(places, range(_CHUNK, len(places), _CHUNK)):
                inside = np.ones((len(chunk), len(nodes)), dtype=bool)
                for values, low, high in zip(points[chunk].T, self.low[nodes].T, self.high[nodes].T, strict=True):
                    inside &= (low <= values[:, None]) & (values[:, None] < high)
                found[chunk] = np.where(inside.any(axis=1), nodes[inside.argmax(axis=1)], NOWHERE)
        return found

    def serves(self, node: int, rows: np.ndarray) -> np.ndarray:
        return (kinds_of(rows) == self.kinds[node]) & _inside(points_of(rows), self.low[node], self.high[node])

    def with_host(self, name: str, address: str) -> "RoutingMap":
        if self.addresses.get(name) == address:
            return self
        return replace(self, version=self.version + 1, addresses=self.addresses | {name: address})

    def covering(self, rows: np.ndarray, clusters: int) -> "RoutingMap":
        """A map that serves these rows too. The first of a kind are shared among up to `clusters` nodes by k-means."""
        rows = rows[self.locate(rows) == NOWHERE]
        routes = replace(self, version=self.version + 1, low=self.low.copy(), high=self.high.copy())
        for kind in np.unique(kinds_of(rows)):
            points = points_of(rows[kinds_of(rows) == kind])
            if kind not in routes.kinds:
                centres = k_means(points, min(clusters, max(len(points) // _POINTS_PER_CLUSTER, 1)))
                for centre in np.unique(centres, axis=0):
                    routes = routes._with_node(kind, centre, np.nextafter(centre, np.inf))
                # From the centres outwards, so that the ranges meet about halfway.
                points = points[np.argsort(_distances(points, centres).min(axis=1), kind="stable")]
            for point in points:
                if not routes._stretch_to(kind, point):
                    routes = routes._with_node(kind, point, np.nextafter(point, np.inf))
        return routes if len(rows) else self

    def _stretch_to(self, kind: int, point: np.ndarray) -> bool:
        """Grows the nearest node that can reach the point without overlapping another."""
        nodes = np.flatnonzero(self.kinds == kind)
        lows, highs = self.low[nodes], self.high[nodes]
        if _inside(point, lows, highs).any():
            return True
        for nearest in np.argsort(_distances(point[None], (lows + highs) / 2)[0], kind="stable"):
            for padding in (_PADDING, 0.0):
                low = np.where(point < lows[nearest], point - padding, lows[nearest])
                high = np.where(point >= highs[nearest], np.nextafter(point + padding, np.inf), highs[nearest])
                if ((low < highs) & (lows < high)).all(axis=1).sum() == 1:
                    self.low[nodes[nearest]], self.high[nodes[nearest]] = low, high
                    return True
        return False

    def split(self, node: int, axis: int, at: float) -> "RoutingMap":
        """The part of a node from `at` upwards becomes a new node."""
        if not self.low[node, axis] < at < self.high[node, axis]:
            return self
        routes = replace(self._with_node(self.kinds[node], self.low[node], self.high[node]), version=self.version + 1)
        routes.high[node, axis] = routes.low[-1, axis] = at
        return routes

    def _with_node(self, kind: int, low: np.ndarray, high: np.ndarray) -> "RoutingMap":
        idlest = min(self.addresses, key=self.hosts.count)
        return replace(
            self,
            kinds=np.append(self.kinds, kind),
            low=np.vstack([self.low, low]),
            high=np.vstack([self.high, high]),
            hosts=(*self.hosts, idlest),
        )


def _inside(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.all((low <= points) & (points < high), axis=1)


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.sqrt((points[:, None] - centres) ** 2 @ WEIGHTS)


def k_means(points: np.ndarray, count: int) -> np.ndarray:
    """Centres by Lloyd's rounds, from equal slices along the widest axis, so that no chance is involved."""
    order = np.argsort(points[:, np.argmax(points.var(axis=0) * WEIGHTS)], kind="stable")
    centres = np.array([points[part].mean(axis=0) for part in np.array_split(order, count)])
    for _ in range(20):
        nearest = _distances(points, centres).argmin(axis=1)
        centres = np.array([points[nearest == cluster].mean(axis=0) for cluster in np.unique(nearest)])
    return centres


def best_cut(rows: np.ndarray) -> tuple[int, float]:
    """The axis along which the rows differ most, and the value that halves them."""
    points = points_of(rows)
    axis = int(np.argmax(points.var(axis=0) * WEIGHTS))
    values = points[:, axis]
    above_least = values[values > values.min()]
    return axis, float(max(np.median(values), above_least.min() if len(above_least) else -np.inf))
