import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from agents.fleet.advice.routing import NOWHERE, RoutingMap, best_cut
from agents.fleet.cluster.messages import MapMessage

EMPTY = RoutingMap().with_host("a", "").with_host("b", "http://127.0.0.1:1")


def overlaps(routes):
    meet = ((routes.low[:, None] < routes.high) & (routes.low < routes.high[:, None])).all(axis=2)
    return (meet & (routes.kinds[:, None] == routes.kinds)).sum() - len(routes.kinds)


@given(
    seed=st.integers(0, 1000), clusters=st.integers(1, 5), batches=st.lists(st.integers(1, 90), min_size=1, max_size=5)
)
def test_ranges_never_overlap_and_never_lose_a_request(made_up_reports, seed, clusters, batches):
    routes, seen = EMPTY, []
    for number, size in enumerate(batches):
        rows = made_up_reports(size, 1, seed + number)
        rows["active_ecu"] = np.round(rows["active_ecu"] * (1 + number), 1)
        rows["cooling"] = np.arange(size) % 7 == 0
        seen.append(rows)
        routes = routes.covering(rows, clusters)
        node = routes.locate(rows)[-1]
        routes = routes.split(node, *best_cut(rows[routes.locate(rows) == node]))
        assert overlaps(routes) == 0
        assert NOWHERE not in routes.locate(np.concatenate(seen))


def test_k_means_gives_each_kind_of_home_its_node(made_up_reports):
    rows = made_up_reports(90, 1)
    group = np.repeat([0, 1, 2], [20, 30, 40])
    rows["active_ecu"] = rows["active_ecu"] ** 0.1 * np.array([0.1, 0.6, 4])[group]
    routes = EMPTY.covering(rows, 3)
    assert len(set(zip(group, routes.locate(rows), strict=True))) == len(routes.hosts) == 3
    assert set(routes.hosts) == {"a", "b"}


def test_new_conditions_stretch_the_nearest_node_and_only_when_they_come(made_up_reports):
    rows = made_up_reports(60, 1)
    rows["active_ecu"] = np.repeat([0.1, 4], 30)
    routes = EMPTY.covering(rows, 2)
    assert routes.covering(rows, 2) is routes
    colder = rows[[0, -1]]
    colder["outdoor"] = -30
    assert (routes.locate(colder) == NOWHERE).all()
    wider = routes.covering(colder, 2)
    assert wider.version > routes.version
    assert (wider.locate(colder) == routes.locate(rows[[0, -1]])).all()
    assert (routes.locate(colder) == NOWHERE).all()


def test_a_map_survives_json_exactly(made_up_reports):
    routes = EMPTY.covering(made_up_reports(70, 1), 2)
    copy = MapMessage.model_validate_json(MapMessage.of(routes).model_dump_json()).routes()
    assert (copy.low == routes.low).all()
    assert (copy.high == routes.high).all()
    assert (copy.hosts, copy.addresses, copy.version) == (routes.hosts, routes.addresses, routes.version)
