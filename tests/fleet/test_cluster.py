"""Hosts, stores and clients, with no network between them."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from agents.fleet.cluster.client import Client
from agents.fleet.cluster.hosts import Host
from agents.fleet.cluster.messages import UnreachableError
from agents.fleet.cluster.store import FORMAT, Store
from agents.fleet.model.records import Strategy, keys_of
from cosim.base.errors import InputError


class Pair:
    """Two hosts, of which the second can be cut off."""

    def __init__(self, capacity, clusters=1):
        self.stores, self.second_is_up = [Store(), Store()], True
        self.first = Host(self.stores[0], capacity, clusters, connect=self.connect)
        self.second = Host(
            self.stores[1], capacity, coordinator=self.first.coordinator, address="second", connect=self.connect
        )

    def connect(self, address):
        if address and not self.second_is_up:
            raise UnreachableError
        return self.second if address else self.first

    def client(self):
        return Client(self.first.coordinator, self.connect)

    def keys(self):
        return sorted(np.concatenate([keys_of(store.entries()) for store in self.stores]))


@pytest.mark.parametrize(
    "fault",
    [
        {"stage": 4},
        {"duration": -1},
        {"outdoor": 290},
        {"time": np.nan},
        {"stage": 3, "cooling": 1},
        {"time": 0, "duration": 0},
    ],
)
def test_implausible_reports_are_rejected(made_up_reports, fault):
    host, reports = Host(), made_up_reports(5, 1)
    host.coordinator.cover(reports)
    for name, value in fault.items():
        reports[name][2] = value
    assert host.report(0, reports)["accepted"].tolist() == [1, 1, 0, 1, 1]
    assert host.status()["reports"] == 4


def test_a_client_counts_what_was_rejected(made_up_reports):
    client, reports = Client.of(Host()), made_up_reports(5, 1)
    reports["indoor"][2] = 293
    client.report(reports)
    assert (client.acknowledged, client.rejected, len(client.unsent)) == (4, 1, 0)


def test_the_first_nodes_are_placed_by_reports_and_an_early_client_finds_them(made_up_reports):
    host, reports = Host(), made_up_reports(80, 1)
    early = Client.of(host)
    assert not early.advise(reports[:1], Strategy.HYBRID)["strategy"].any()
    Client.of(host).report(reports)
    assert early.advise(reports, Strategy.HYBRID)["strategy"].all()
    assert len(early.routes.hosts) >= 2


def test_a_report_sent_twice_counts_once(made_up_reports):
    host, reports = Host(), made_up_reports(5, 2)
    for _ in range(2):
        Client.of(host).report(np.tile(reports, 2))
    assert host.status()["reports"] == 10


def test_full_nodes_split_across_hosts_and_a_stale_client_catches_up(made_up_reports, error_of):
    pair, reports = Pair(capacity=150), made_up_reports(60, 8)
    writer = pair.client()
    pair.first.coordinator.cover(reports)
    reader = pair.client()
    for batch in np.split(reports, 8):
        writer.report(batch)
    assert pair.keys() == sorted(keys_of(reports))
    assert min(host.status()["nodes"] for host in (pair.first, pair.second)) >= 2
    assert len(reader.routes.hosts) == 1
    assert error_of(reader.advise(reports, Strategy.HYBRID), reports) < 0.04
    assert reader.routes is pair.first.coordinator.routes()
    pair.first.coordinator.routes = lambda: pytest.fail("a fresh map must not be fetched again")
    reader.advise(reports, Strategy.HYBRID)


def test_nothing_is_lost_while_a_host_is_down(made_up_reports):
    pair, reports = Pair(capacity=150), made_up_reports(40, 6)
    client, pair.second_is_up = pair.client(), False
    client.report(reports[:200])
    assert pair.first.status()["to_hand_over"] == 100
    client.report(reports[200:])
    assert len(pair.keys()) == client.acknowledged == len(reports) - len(client.unsent) < len(reports)
    assert set(client.advise(reports, Strategy.GRADLEARN)["strategy"]) == {Strategy.LOCAL, Strategy.GRADLEARN}
    pair.second_is_up = True
    client.report(reports[:40])
    assert pair.keys() == sorted(keys_of(reports))
    assert Strategy.LOCAL not in client.advise(reports, Strategy.GRADLEARN)["strategy"]


def test_a_reopened_store_gives_the_same_advice(made_up_reports, tmp_path):
    reports = made_up_reports(30, 5)
    with closing(Host(Store(tmp_path / "fleet.db"), capacity=100)) as host:
        Client.of(host).report(reports)
        advice = Client.of(host).advise(reports, Strategy.GRADLEARN)
        with pytest.raises(InputError, match="another server is using it"):
            Store(tmp_path / "fleet.db")
    with closing(Host(Store(tmp_path / "fleet.db"))) as host:
        assert (Client.of(host).advise(reports, Strategy.GRADLEARN) == advice).all()
    with closing(Store(tmp_path / "fleet.db")) as store, pytest.raises(InputError, match="another cluster"):
        Host(store, coordinator=Host().coordinator, address="elsewhere")


def test_other_files_are_refused_and_left_alone(tmp_path):
    text, foreign, newer, cut = (tmp_path / name for name in ("notes.txt", "foreign.db", "newer.db", "cut.db"))
    text.write_text("Some notes of mine, long enough to be taken for a header. " * 5)
    Store(newer).close()
    Store(cut).close()
    commands = {foreign: "CREATE TABLE mine (x)", newer: f"PRAGMA user_version = {FORMAT + 1}"}
    for path, command in (commands | {cut: "ALTER TABLE reports DROP COLUMN probed"}).items():
        with closing(sqlite3.connect(path)) as database:
            database.execute(command)
    messages = {text: "not a database", foreign: "another program", newer: "later release", cut: "column: probed"}
    for path, message in messages.items():
        before = path.read_bytes()
        with pytest.raises(InputError, match=message):
            Store(path)
        assert path.read_bytes() == before
