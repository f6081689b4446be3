"""The routing provider. Every change of the map goes through it, so that all hosts agree."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from agents.fleet.advice.routing import RoutingMap
from agents.fleet.cluster.messages import MapMessage, StaleMapError
from agents.fleet.cluster.store import Store
from agents.fleet.model.records import plausible


class Coordinator:
    def __init__(self, store: Store, lock: AbstractContextManager, clusters: int) -> None:
        self._store, self._lock, self._clusters = store, lock, clusters
        stored = store.fact("routes")
        self._routes = MapMessage.model_validate_json(stored).routes() if stored else RoutingMap()

    def routes(self) -> RoutingMap:
        return self._routes

    def cover(self, requests: np.ndarray) -> RoutingMap:
        return self._change(lambda routes: routes.covering(requests[plausible(requests)], self._clusters))

    def split(self, node: int, axis: int, at: float) -> RoutingMap:
        if node >= len(self._routes.hosts):
            raise StaleMapError
        return self._change(lambda routes: routes.split(node, axis, at))

    def enrol(self, name: str, address: str) -> RoutingMap:
        return self._change(lambda routes: routes.with_host(name, address))

    def _change(self, change: Callable[[RoutingMap], RoutingMap]) -> RoutingMap:
        with self._lock:
            if (routes := change(self._routes)) is not self._routes:
                self._store.set_fact("routes", MapMessage.of(routes).model_dump_json())
                self._routes = routes
            return routes
