"""The thermostats' side of the cluster: a cached routing map, and reports kept until a node has acknowledged them."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from agents.fleet.advice.routing import NOWHERE
from agents.fleet.cluster.hosts import Host
from agents.fleet.cluster.messages import MAX_ROWS, StaleMapError, UnreachableError, in_messages
from agents.fleet.model.records import ADVICE, REPORT, REQUEST, Strategy, kinds_of, plausible, recast

if TYPE_CHECKING:
    from agents.fleet.cluster.coordinator import Coordinator
    from agents.fleet.remote import Server

MAX_UNSENT = 1_000_000  # beyond these, the oldest reports are dropped
_MAX_REFRESHES = 8


class Client:
    """`coordinator` has the routing map, and `connect` turns an address in it into a host."""

    def __init__(self, coordinator: "Coordinator | Server", connect: Callable[[str], "Host | Server"]) -> None:
        self._coordinator, self._connect = coordinator, connect
        self.routes = coordinator.routes()
        self.unsent = np.zeros(0, REPORT)
        self.acknowledged = self.rejected = 0

    @classmethod
    def of(cls, host: Host) -> "Client":
        """For a cluster that is all in this process."""
        return cls(host.coordinator, lambda _: host)

    def advise(self, requests: np.ndarray, strategy: Strategy) -> np.ndarray:
        """Where the node is down or has nothing to say, the advice's strategy is LOCAL."""
        advice = np.zeros(len(requests), ADVICE)

        def ask(host: "Host | Server", node: int, places: np.ndarray) -> None:
            advice[places] = host.advise(node, requests[places], strategy)

        # A kind's first nodes are placed by reports, since homes that ask may know only the priors.
        if not np.isin(kinds_of(requests), self.routes.kinds).all():
            self._refresh()
        served = np.isin(kinds_of(requests), self.routes.kinds)
        self._deliver(requests, np.flatnonzero(plausible(requests) & served), ask)
        return advice

    def report(self, reports: np.ndarray) -> None:
        """Sends these, and any that could not be sent before."""
        good = plausible(reports)
        self.rejected += int((~good).sum())
        reports = np.concatenate([self.unsent, reports[good]])
        sent = np.zeros(len(reports), dtype=bool)

        def send(host: "Host | Server", node: int, places: np.ndarray) -> None:
            accepted = int(host.report(node, reports[places])["accepted"].sum())
            self.acknowledged += accepted
            self.rejected += len(places) - accepted
            sent[places] = True

        self._deliver(reports, np.arange(len(reports)), send)
        self.unsent = reports[~sent][-MAX_UNSENT:]

    def _deliver(
        self, rows: np.ndarray, waiting: np.ndarray, call: Callable[["Host | Server", int, np.ndarray], None]
    ) -> None:
        down: set[str] = set()
        for _ in range(_MAX_REFRESHES):
            nodes, stale = self._locate(rows[waiting]), []
            for node, places in in_messages(nodes):
                if node == NOWHERE or (host := self.routes.hosts[node]) in down:
                    continue
                try:
                    call(self._connect(self.routes.addresses[host]), node, waiting[places])
                except StaleMapError:
                    stale.append(waiting[places])
                except UnreachableError:
                    down.add(host)
            # A host that seems down may have come back at another address.
            if stale or down:
                self._refresh()
            if not stale:
                return
            waiting = np.concatenate(stale)

    def _refresh(self) -> None:
        with suppress(UnreachableError):
            self.routes = self._coordinator.routes()

    def _locate(self, rows: np.ndarray) -> np.ndarray:
        """Conditions that no node serves make the cluster expand."""
        nodes = self.routes.locate(rows)
        with suppress(UnreachableError):
            while len(new := np.flatnonzero(nodes == NOWHERE)):
                self.routes = self._coordinator.cover(recast(rows[new[:MAX_ROWS]], REQUEST))
                nodes[new] = self.routes.locate(rows[new])
                if nodes[new[0]] == NOWHERE:
                    break
        return nodes
