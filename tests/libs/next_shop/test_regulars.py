"""What the model makes of visitors who come back, and of those who have just come in."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.next_shop.counts import count_trips
from footfall.next_shop.features import Features
from footfall.next_shop.habits import Habits
from footfall.next_shop.histories import MAX_PAST_VISITS, Histories
from footfall.next_shop.places import Places
from footfall.next_shop.ranker_training import out_of_fold_examples
from footfall.next_shop.settings import HistorySettings, RankerSettings
from footfall.next_shop.trips import Trips
from footfall.privacy.stored import count_in_file, history_hashes
from footfall.privacy.visitors import Visitors
from footfall.records import pack
from footfall.tables import TRIP_STARTS
from support.trips import (
    KEY,
    RECOGNISER,
    SMALL,
    START,
    paths_of,
    shops_of,
    table_of,
    train_on,
    visit,
)

HOUR_US, DAY_MINUTES, DAYS = 3_600_000_000, 24 * 60, 12
SHOPS = list("abcdefghij")
WEST, EAST = {"x": 0.0, "y": 0.0, "floor": 1}, {"x": 300.0, "y": 0.0, "floor": 1}


def trips_of(visitors, lists):
    """A trip each day, and a visit each hour."""
    paths = paths_of(lists)
    steps = np.arange(len(paths.shops)) - paths.offsets[paths.owners]
    times_us = (24 * paths.owners + steps) * HOUR_US
    trips = Trips(paths.offsets, paths.shops, times_us, np.ones(len(steps)))
    return RECOGNISER.trips(trips, np.array(visitors, np.uint64))


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.lists(st.integers(0, 5), min_size=1, max_size=5)),
        min_size=1,
        max_size=12,
    )
)
def test_habits_equal_plain_counting_of_what_was_earlier(made):
    trips = trips_of(*zip(*made, strict=True))
    habits = Habits(Histories.of(trips).recall(trips), 6)
    site = count_trips(trips, 6).of_shops, Places.of(shops_of(), pa.array(list("abcdef")))
    found = dict(habits.features(np.tile(np.arange(6), (len(made), 1)), *site))
    for row, (visitor, shops) in enumerate(made):
        # Visitor 0 is nobody in particular.
        earlier = [trip for other, trip in made[:row] if other == visitor != 0]
        visits = [(trip, at) for trip in (*earlier, shops) for at in range(len(trip))]
        favourites, moves = np.zeros((2, 6))
        for ago, (trip, at) in enumerate(reversed(visits)):
            if trip[at] != shops[-1]:
                favourites[trip[at]] += ago >= len(shops)
                moves[trip[at]] += 0.5 ** (ago / 60) * (at > 0 and trip[at - 1] == shops[-1])
        np.testing.assert_allclose(found["favourites/earlier"][row], np.log1p(4 * favourites))
        np.testing.assert_allclose(found["own_moves/next"][row], np.log1p(4 * moves))
        seen = {trip[at] for trip, at in visits}
        assert found["recency/never"][row].tolist() == [shop not in seen for shop in range(6)]


def test_a_visitors_later_trips_reach_no_feature_of_their_earlier_ones():
    def described(later):
        trips = trips_of([1, 2] * 10, [[0, 1], [2, 3]] * 5 + [later, [2, 3]] * 5)
        features = Features.of(trips, Histories.of(trips), shops_of(), pa.array(list("abcdef")))
        examples = out_of_fold_examples(trips, features, RankerSettings(), 0)
        return examples.values[:, :10, 0]

    np.testing.assert_allclose(described([0, 1]), described([0, 4]), atol=1e-5)


def test_a_model_keeps_the_newest_visits_of_those_who_come_most():
    visitors, lists = [7, 8, 9] + [5] * 200 + [7], [[0]] * 3 + [[1, 2]] * 199 + [[3, 4], [5]]
    kept = Histories.of(trips_of(visitors, lists)).of_most_regular(3)
    assert kept.users.tolist() == [5, 7, 9]
    assert np.diff(kept.offsets).tolist() == [MAX_PAST_VISITS, 2, 1]
    assert kept.shops[-5:].tolist() == [3, 4, 0, 5, 0]


def mall_of_regulars():
    """Regular `r3` goes from `a` to `d`, and on to any shop. Strangers show the first shops.

    From the west they begin at `b`; from the east at `c` in the morning, and else at `e`.
    """
    random, visits, starts = np.random.default_rng(0), [], []
    for day in range(DAYS):
        for number in range(1, 10):
            others = [shop for shop in SHOPS[1:] if shop != SHOPS[number]]
            shops = "a", SHOPS[number], random.choice(others)
            for step, shop in enumerate(shops):
                minute = day * DAY_MINUTES + 40 * number + 10 * step
                visits.append(visit(f"{day}", shop, minute, user=f"r{number}"))
        for number, (door, hour, first) in enumerate(
            [(WEST, 0, "b"), (WEST, 8, "b"), (EAST, 0, "c"), (EAST, 8, "e")] * 3
        ):
            minute = day * DAY_MINUTES + 60 * hour
            visits.append(row := visit(f"{day}-{number}", first, minute))
            starts.append(row | door | {"time": row["arrived_at"]})
            if number < 4:
                visits.append(visit(row["trip_id"], random.choice(SHOPS[5:]), minute + 10))
    return table_of(visits), pa.Table.from_pylist(starts, TRIP_STARTS)


@pytest.fixture(scope="module")
def training():
    visits, starts = mall_of_regulars()
    long_ago = [
        visit(f"{day}", shop, -day * DAY_MINUTES + 10 * step, user="away")
        for day in range(1, 9)
        for step, shop in enumerate("ahc")
    ]
    return train_on(visits, trip_starts=starts, earlier_visits=table_of(long_ago))


def at_the_first_shop(*users):
    return table_of([visit("today", "a", DAYS * DAY_MINUTES, user=user) for user in users])


def test_each_regular_gets_their_own_next_shop_but_only_with_the_key(training):
    visits = at_the_first_shop(*(f"r{number}" for number in range(1, 10)))
    known, *unknown = (
        training.refitted.predict(visits, 1, user_key=key)["shop_id"].to_pylist()
        for key in (KEY, None, b"another")
    )
    assert known == SHOPS[1:]
    stranger = training.refitted.predict(at_the_first_shop("new"), 1, user_key=KEY)
    assert unknown == [stranger["shop_id"].to_pylist() * 9] * 2


def test_a_history_reaches_back_before_the_window(training):
    answers = training.refitted.predict(at_the_first_shop("away"), 1, user_key=KEY)
    assert answers["shop_id"].to_pylist() == ["h"]


def test_another_trip_in_the_request_is_no_history(training):
    yesterday = table_of([visit("y", shop, 10 * at, user="new") for at, shop in enumerate("aj")])
    alone, together = (
        training.refitted.predict(pa.concat_tables(rows), 9, user_key=KEY)[:9]
        for rows in ([at_the_first_shop("new")], [at_the_first_shop("new"), yesterday])
    )
    assert alone["shop_id"] == together["shop_id"]
    np.testing.assert_allclose(alone["probability"], together["probability"], rtol=1e-4)


def test_the_evaluation_tells_returning_visitors_from_new_ones(training):
    cases = training.evaluation.cases
    queries = training.evaluation.queries.to_pandas()
    is_regular = queries.groupby("trip_id")["shop_id"].first()[cases["key"]].to_numpy() == "a"
    assert cases["by_visitor"].tolist() == np.where(is_regular, "Returning", "New").tolist()
    assert 0 < is_regular.mean() < 1
    assert (cases.query("last_shop_id == 'a'")["rank_blend"] == 1).all()
    assert (cases.query("last_shop_id == 'a'")["rank_as_stranger"] == 1).mean() < 0.5


@pytest.mark.parametrize(
    ("user", "door", "hour", "expected"),
    [("new", WEST, 0, "b"), ("new", EAST, 0, "c"), ("new", EAST, 8, "e"), ("r4", {}, 0, "a")],
)
def test_the_first_shop_follows_the_history_the_entrance_and_the_hour(
    training, user, door, hour, expected
):
    time = START + timedelta(days=DAYS, hours=hour)
    start = {"trip_id": "t", "user_id": user, "time": time} | door
    trips = pa.Table.from_pylist([start], TRIP_STARTS)
    answers = training.refitted.predict(table_of([]), 1, trips, user_key=KEY)
    assert answers["shop_id"].to_pylist() == [expected]


def test_an_audit_finds_a_history_that_shows_no_id(training):
    content = pack(training.refitted.predictor)
    for ids, count in ((["r3", "u-0-7"], 2), (["nobody"], 0)):
        assert count_in_file(content, Visitors.of(ids, KEY), history_hashes(ids, KEY)) == count
    assert b"u-0-7" not in content


def test_nobody_is_remembered_where_nobody_returns_or_the_site_says_so(ring_training):
    forgetful = SMALL.model_copy(update={"histories": HistorySettings(max_visitors=0)})
    for each in (ring_training, train_on(mall_of_regulars()[0][:90], settings=forgetful)):
        model = each.refitted
        assert (len(model.predictor.features.histories.users), model.key_check) == (0, None)
