from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import shapely
from shapely import box

from footfall.clock import SECOND_US
from footfall.tables import STAYS, VISITS
from footfall.trajectories.matching import match_shops
from support.points import START_S, plan, shuffled, spans


def stays(places, gap_s=600, users=None):
    """A stay of 500 s at each x, y and floor."""
    rows = [
        {
            "trip_id": "t",
            "user_id": users[number] if users else "u",
            "arrived_at": (START_S + number * (500 + gap_s)) * SECOND_US,
            "left_at": (START_S + number * (500 + gap_s) + 500) * SECOND_US,
        }
        | dict(zip(("x", "y", "floor"), place, strict=True))
        for number, place in enumerate(places)
    ]
    return pa.Table.from_pylist(rows, STAYS)


def matched(places, shops, max_distance_m=3):
    visits, counts = match_shops(stays(places), shops, max_distance_m, 60)
    assert visits.schema == VISITS
    return visits["shop_id"].to_pylist(), tuple(counts.values())


PAIR = plan(("b", 1, box(0, 0, 6, 6)), ("a", 1, box(6, 0, 12, 6)), ("up", 2, box(0, 0, 6, 6)))


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ((5.9, 3, 1), (["b"], (1, 0, 0))),
        ((3, 3, 2), (["up"], (1, 0, 0))),
        ((3, 9, 1), (["b"], (0, 1, 0))),
        ((3, 9.01, 1), ([], (0, 0, 1))),
        ((8, 3, 2), (["up"], (0, 1, 0))),
        ((3, 3, 3), ([], (0, 0, 1))),
        ((6, 3, 1), (["a"], (1, 0, 0))),
        ((6, 7, 1), (["a"], (0, 1, 0))),
    ],
)
def test_inside_first_then_nearest_on_the_floor_with_ties_by_id(place, expected):
    assert matched([place], PAIR) == expected


def test_a_limit_of_zero_matches_only_inside():
    assert matched([(3, 3, 1), (3, 6.1, 1)], PAIR, max_distance_m=0) == (["b"], (1, 0, 1))


def test_holes_multipolygons_and_a_shop_on_two_floors():
    ring = box(0, 0, 30, 30).difference(box(5, 5, 25, 25))
    split = shapely.MultiPolygon([box(40, 0, 45, 5), box(60, 0, 65, 5)])
    shops = plan(("ring", 1, ring), ("split", 1, split), ("split", -1, box(0, 0, 5, 5)))
    places = [(2, 2, 1), (15, 15, 1), (62, 2, 1), (52, 2, 1), (2, 2, -1)]
    assert matched(places, shops) == (["ring", "split", "split"], (3, 0, 2))


def test_a_shop_without_a_floor_is_on_every_floor_and_one_without_an_outline_is_nowhere():
    shops = plan(("any", None, box(0, 0, 6, 6)), ("abroad", 1, None))
    assert matched([(3, 3, 1), (3, 3, 4)], shops) == (["any", "any"], (2, 0, 0))


def test_no_stays_or_no_shops():
    assert matched([], PAIR) == ([], (0, 0, 0))
    assert matched([(3, 3, 1)], plan()) == ([], (0, 0, 1))


def test_stays_in_a_row_in_one_shop_are_one_visit():
    places = [(1, 1, 1), (5, 5, 1), (1, 5, 1), (9, 3, 1)]
    visits, _ = match_shops(stays(places, gap_s=60), PAIR, 3, 60)
    assert spans(visits) == [(0, 1620), (1680, 2180)]
    for apart in (stays(places, gap_s=61), stays(places, gap_s=5, users="uvwx")):
        assert len(match_shops(apart, PAIR, 3, 60)[0]) == 4


def test_equals_trying_every_shop_with_coordinates_in_the_millions_in_any_order():
    random = np.random.default_rng(0)
    origin = np.array([13_021_900.25, 4_390_400.5])
    centres = shapely.points(origin + random.uniform(0, 80, (60, 2)))
    outlines, floors = shapely.buffer(centres, 3, quad_segs=2), random.integers(1, 3, 60)
    shops = [(f"s{n:02}", floors[n], outlines[n]) for n in range(60)]
    places = [(*origin + random.uniform(0, 80, 2), random.integers(1, 3)) for _ in range(300)]
    nearest = [
        min((one.distance(shapely.Point(x, y)), name) for name, on, one in shops if on == floor)
        for x, y, floor in places
    ]
    visits, _ = match_shops(shuffled(stays(places)), shuffled(plan(*shops)), 3, 60)
    assert visits["shop_id"].to_pylist() == [name for metres, name in nearest if metres <= 3]


def test_requests_on_several_threads_keep_their_own_plans():
    def ask(name):
        return matched([(3, 3, 1)], plan((name, 1, box(0, 0, 6, 6))))[0][0]

    with ThreadPoolExecutor(4) as pool:
        assert "".join(pool.map(ask, "abcdefghijkl")) == "abcdefghijkl"
