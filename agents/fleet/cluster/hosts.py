"""What a process of the cluster holds: some nodes, and their reports."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from agents.fleet.advice.node import Node
from agents.fleet.advice.routing import NOWHERE, RoutingMap, best_cut
from agents.fleet.cluster.coordinator import Coordinator
from agents.fleet.cluster.messages import StaleMapError, UnreachableError, in_messages
from agents.fleet.cluster.store import Store
from agents.fleet.model.defaults import CAPACITY, CLUSTERS
from agents.fleet.model.records import ENTRY, RECEIPT, Strategy, plausible
from cosim.base.errors import InputError

if TYPE_CHECKING:
    from agents.fleet.remote import Server


class Host:
    """Keeps the map itself, unless it is given a `coordinator` elsewhere and its own `address`.

    `connect` turns another host's address into that host. A report belongs to whichever node's range it
    lies in, and stays in this store until that node's host has stored it, so a crash at any point loses none.
    """

    def __init__(
        self,
        store: Store | None = None,
        capacity: int = CAPACITY,
        clusters: int = CLUSTERS,
        coordinator: "Coordinator | Server | None" = None,
        address: str = "",
        connect: Callable[[str], "Host | Server"] | None = None,
    ) -> None:
        self._store, self._capacity, self._connect = store or Store(), capacity, connect
        self._lock = threading.RLock()
        self.coordinator = coordinator or Coordinator(self._store, self._lock, clusters)
        self.name = self._store.fact("name") or secrets.token_hex(8)
        self._store.set_fact("name", self.name)
        self._nodes: dict[int, Node] = defaultdict(Node)
        self._leaving = np.zeros(0, ENTRY)
        self._routes = self._join(address)
        entries = self._store.entries()
        if NOWHERE in self._routes.locate(entries):
            raise InputError(f"{self._store.path} is newer than the routing map. Restore the first server's own store.")
        self._place(entries)

    def _join(self, address: str) -> RoutingMap:
        """A cluster goes by the name of the host that keeps its map."""
        hosts = self.coordinator.routes().addresses if address else {self.name: ""}
        cluster = next(name for name, known in hosts.items() if not known)
        if self._store.fact("cluster") not in (None, cluster):
            raise InputError(
                f"{self._store.path} belongs to another cluster. Start it with the --join that it had before, or "
                "none if it had none, or choose another file."
            )
        self._store.set_fact("cluster", cluster)
        return self.coordinator.enrol(self.name, address)

    def advise(self, node: int, requests: np.ndarray, strategy: Strategy) -> np.ndarray:
        if not plausible(requests).all():
            raise InputError("A request holds values that no home has. Check its units.")
        with self._lock:
            return self._node_for(node, requests).advise(requests, strategy)

    def report(self, node: int, reports: np.ndarray) -> np.ndarray:
        """A receipt for each report. Those accepted are in the store by then."""
        receipts = np.zeros(len(reports), RECEIPT)
        receipts["accepted"] = accepted = plausible(reports)
        with self._lock:
            learner = self._node_for(node, reports[accepted])
            if len(fresh := learner.unknown(reports[accepted])):
                entries, retrain_early = learner.score(fresh)
                self._store.add(entries)
                self._store.remove(learner.add(entries, retrain_early))
            if len(learner.entries) > self._capacity:
                with suppress(UnreachableError):  # it splits at a later report
                    self._adopt(self.coordinator.split(node, *best_cut(learner.entries)))
        self.hand_over()
        return receipts

    def take(self, entries: np.ndarray) -> None:
        """Stores what another host hands over."""
        with self._lock:
            self._adopt(self.coordinator.routes())
            if not plausible(entries).all() or NOWHERE in self._routes.locate(entries):
                raise InputError("These reports are not from this cluster.")
            self._store.add(entries)
            self._place(entries)

    def hand_over(self) -> None:
        """Sends away what belongs to other hosts. It holds no lock meanwhile, since they may be calling this one."""
        with self._lock:
            leaving, self._leaving, routes = self._leaving, self._leaving[:0], self._routes
        down = set()
        for node, places in in_messages(routes.locate(leaving)):
            entries, host = leaving[places], routes.hosts[node]
            assert self._connect
            try:
                if host not in down:
                    self._connect(routes.addresses[host]).take(entries)
            except (UnreachableError, InputError):
                down.add(host)
            with self._lock:
                if host in down:
                    self._leaving = np.concatenate([self._leaving, entries])
                else:
                    # A further split may have sent some of them back already.
                    self._store.remove(entries[np.array(self._routes.hosts)[self._routes.locate(entries)] != self.name])

    def status(self) -> dict[str, int]:
        with self._lock:
            held = sum(len(node.entries) for node in self._nodes.values())
            return {"nodes": len(self._nodes), "reports": held, "to_hand_over": len(self._leaving)}

    def _node_for(self, node: int, rows: np.ndarray) -> Node:
        def is_here() -> bool:
            routes = self._routes
            return routes.hosts[node : node + 1] == (self.name,) and bool(routes.serves(node, rows).all())

        if not is_here():
            self._adopt(self.coordinator.routes())
            if not is_here():
                raise StaleMapError
        return self._nodes[node]

    def _adopt(self, routes: RoutingMap) -> None:
        before, self._routes = self._routes, routes
        for number in np.flatnonzero((routes.high[: len(before.high)] < before.high).any(axis=1)).tolist():
            if node := self._nodes.get(number):
                self._place(node.remove(~routes.serves(number, node.entries)))
        if len(self._leaving):
            leaving, self._leaving = self._leaving, self._leaving[:0]
            self._place(leaving)

    def _place(self, entries: np.ndarray) -> None:
        """Gives stored entries to their nodes here, or sets them aside for other hosts."""
        numbers = self._routes.locate(entries)
        for number in np.unique(numbers).tolist():
            if self._routes.hosts[number] == self.name:
                node = self._nodes[number]
                self._store.remove(node.add(node.unknown(entries[numbers == number])))
            else:
                self._leaving = np.concatenate([self._leaving, entries[numbers == number]])

    def close(self) -> None:
        with self._lock:
            self._store.close()
