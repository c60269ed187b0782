from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from footfall.errors import FootfallError
from footfall.next_shop.node2vec import move_graph, random_walks, shop_vectors
from footfall.next_shop.sequences import make_sequences
from footfall.next_shop.settings import SequenceSettings
from support.trips import lists_of, paths_of, ring_trips, shuffled, table_of, visit, visits_of

SETTINGS = SequenceSettings()
FILLER = visits_of(["xy"] * 5, start_minute=10_000)


def first_trip(rows):
    sequences = make_sequences(pa.concat_tables([table_of(rows), FILLER]), SETTINGS)
    trip = sequences.trips.take(np.array([0]))
    return "".join(sequences.shop_ids.take(trip.shops).to_pylist()), trip


def test_one_day_is_split_by_when_trips_start():
    sequences = make_sequences(visits_of(ring_trips(100)), SETTINGS)
    parts = [sequences.rows(part).tolist() for part in ("train", "validation", "test")]
    assert parts == [list(range(75)), list(range(75, 90)), list(range(90, 100))]
    assert sequences.table["trip_id"].unique().to_pylist() == [f"t{n:04}" for n in range(100)]


def test_held_out_parts_are_capped():
    sequences = make_sequences(visits_of(ring_trips(100)), SequenceSettings(max_held_out_trips=4))
    assert len(sequences.rows("train")) == 92


def test_shuffled_and_doubled_rows_change_nothing():
    visits = visits_of(ring_trips(30))
    doubled = shuffled(pa.concat_tables([visits, visits]))
    assert make_sequences(doubled, SETTINGS).table == make_sequences(visits, SETTINGS).table


def test_visits_at_one_instant_are_ordered_by_end_then_shop():
    rows = [
        visit("t", "a", 0, None),
        visit("t", "b", 0, 9),
        visit("t", "d", 0, 0),
        visit("t", "c", 0, 0),
    ]
    shops, trip = first_trip(rows)
    assert shops == "cdba"
    np.testing.assert_array_equal(trip.dwell_s, [0, 0, 540, np.nan])


def test_a_repeat_is_one_visit_to_its_latest_end():
    rows = [
        visit("t", "a", 0, 30),
        visit("t", "a", 10, 5),
        visit("t", "b", 40),
        visit("t", "a", 50),
    ]
    shops, trip = first_trip(rows)
    assert (shops, trip.dwell_s.tolist()) == ("aba", [1800, 300, 300])


def test_visitors_who_share_a_trip_id_have_a_trip_each():
    rows = [visit("1", shop, minute, user="pq"[minute % 2]) for minute, shop in enumerate("abcd")]
    assert first_trip(rows)[0] == "ac"


def test_a_long_trip_is_cut_without_losing_a_move():
    shops = [f"s{number}" for number in range(1000)]
    sequences = make_sequences(visits_of([shops]), SETTINGS)
    moves = [move for piece in lists_of(sequences.trips) for move in pairwise(piece)]
    assert moves == list(pairwise(range(1000)))
    assert sequences.trips.lengths.max() == 64


@pytest.mark.parametrize("trips", [[], ["a"] * 50, ["aa"] * 50, ["ab"] * 4])
def test_too_few_moves_are_refused(trips):
    with pytest.raises(FootfallError, match="at least 5 trips that visit two shops"):
        make_sequences(visits_of(trips), SETTINGS)


def test_too_many_shops_are_refused():
    with pytest.raises(FootfallError, match="10,001 shops"):
        make_sequences(visits_of([[str(shop) for shop in range(10_001)]]), SETTINGS)


@pytest.mark.parametrize(("p", "q", "odds"), [(1, 1, [1, 1, 2]), (4, 0.5, [0.25, 1, 4])])
def test_walks_follow_the_weights_and_node2vecs_bias(p, q, odds):
    # Coming from 0 to 1, shop 2 is beside 0, and shop 3 leads away on an edge of weight 2.
    graph = move_graph(paths_of([[0, 1, 2, 0], [1, 3, 1]]))
    settings, random = (
        SequenceSettings(return_parameter=p, in_out_parameter=q),
        np.random.default_rng(0),
    )
    walks = np.vstack([random_walks(graph, settings, random) for _ in range(8)])
    onward = walks[:, 2:][(walks[:, :-2] == 0) & (walks[:, 1:-1] == 1)]
    shares = np.bincount(onward)[[0, 2, 3]] / len(onward)
    np.testing.assert_allclose(shares, np.divide(odds, sum(odds)), atol=0.05)


def test_shops_that_share_trips_get_near_vectors():
    random = np.random.default_rng(0)
    trips = [(random.permutation(10)[:4] + 10 * (n % 3)).tolist() for n in range(150)]
    vectors = shop_vectors(paths_of(trips), SETTINGS, 0)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    assert (distances.argsort(axis=1)[:, 1:4] // 10 == np.arange(30)[:, None] // 10).all()
