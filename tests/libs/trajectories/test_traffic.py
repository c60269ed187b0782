import pyarrow as pa

from footfall.clock import SECOND_US, SiteClock
from footfall.tables import SHOP_FLOWS, SHOP_TRAFFIC, VISITS
from footfall.trajectories.traffic import shop_flows, shop_traffic
from support.points import START_S, shuffled

CLOCK = SiteClock("Asia/Kolkata")


def at(minute):
    return None if minute is None else (START_S + 60 * minute) * SECOND_US


DAY = pa.Table.from_pylist(
    [
        dict(zip(VISITS.names, (trip, user, shop, at(arrived), at(left)), strict=True))
        for trip, user, shop, arrived, left in [
            ("1", "ann", "a", 0, 10),
            ("1", "ann", "a", 12, 42),
            ("1", "ann", "b", 45, None),
            ("2", "ann", "a", 100, 100),
            ("2", "ann", "b", 110, 115),
            ("2", "bo", "a", 5, None),
            ("2", "bo", "b", 50, None),
            ("2", "bo", "c", 120, 121),
        ]
    ],
    VISITS,
)


def values(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def test_traffic_counts_a_visit_in_the_local_hour_of_its_arrival():
    traffic = shop_traffic(shuffled(DAY), CLOCK)
    assert traffic.schema == SHOP_TRAFFIC
    assert values(traffic) == [
        ("a", 15, 2, 3, 1200, 2400),
        ("a", 17, 1, 1, 0, 0),
        ("b", 16, 2, 2, None, None),
        ("b", 17, 1, 1, 300, 300),
        ("c", 17, 1, 1, 60, 60),
    ]


def test_flows_stay_within_a_trip_and_skip_repeats():
    for visits in (shuffled(DAY), pa.concat_tables([DAY, DAY])):
        assert values(shop_flows(visits)) == [("a", "b", 2, 3), ("b", "c", 1, 1)]


def test_no_visits_or_one():
    assert shop_traffic(VISITS.empty_table(), CLOCK) == SHOP_TRAFFIC.empty_table()
    assert shop_flows(VISITS.empty_table()) == shop_flows(DAY[:1]) == SHOP_FLOWS.empty_table()
