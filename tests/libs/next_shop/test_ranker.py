from collections import Counter
from datetime import date
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

from footfall.next_shop import counts as counting
from footfall.next_shop import sparse_sums
from footfall.next_shop.counts import RELATIONS, count_trips
from footfall.next_shop.features import Features
from footfall.next_shop.histories import Histories
from footfall.next_shop.ranker_training import _sample_negatives, out_of_fold_examples
from footfall.next_shop.settings import RankerSettings
from footfall.next_shop.trend import Trend
from footfall.next_shop.trips import NO_VISITOR, Trips
from support.trips import RECOGNISER, paths_of, shop_lists, shops_of

SHOPS = np.arange(6)
SHOP_IDS = pa.array(list("abcdef"))


def timed(lists, visitors=None):
    """A visit of one minute every ten."""
    paths = paths_of(lists)
    visits = np.arange(len(paths.shops))
    trips = Trips(paths.offsets, paths.shops, visits * 600_000_000, np.full(len(visits), 60.0))
    return RECOGNISER.trips(trips, np.array(visitors or [NO_VISITOR] * len(lists), np.uint64))


def features_of(trips, *shops):
    return Features.of(trips, Histories.of(trips), shops_of(*shops), SHOP_IDS)


def plain_pairs(lists):
    sums = Counter()
    for shops in lists:
        for (i, a), (j, b) in combinations(enumerate(shops), 2):
            sums["next", a, b] += j - i == 1
            sums["after_next", a, b] += j - i == 2
            sums["later", a, b] += 1 / (j - i)
            sums["earlier", b, a] += 1 / (j - i)
            for pair in ((a, b), (b, a)):
                sums["either_way", *pair] += j - i == 1
                sums["together", *pair] += 1 / len(shops)
    return np.array([[[sums[name, a, b] for b in SHOPS] for a in SHOPS] for name in RELATIONS])


@pytest.mark.parametrize("dense_cells", [0, 1000])
@given(lists=shop_lists, left_out=shop_lists)
def test_counts_less_a_fold_equal_plain_counting(dense_cells, lists, left_out):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse_sums, "_DENSE_CELLS", dense_cells)
        patch.setattr(counting, "_PAIRS_AT_ONCE", 40)
        counts = count_trips(paths_of(lists + left_out), 6)
        counts = counts.plus(count_trips(paths_of(left_out), 6), sign=-1)
        expected = plain_pairs(lists)
        pairs = counts.of_pairs(SHOPS[:, None], SHOPS, *RELATIONS)
        np.testing.assert_allclose(pairs, expected, atol=1e-4)
        np.testing.assert_array_equal(counts.pairs.rows(SHOPS[::-1], 6), expected[0, ::-1])
        runs = Counter(run for s in lists for run in zip(s, s[1:], s[2:], strict=False))
        triples = counts.of_triples(*np.ix_(SHOPS, SHOPS, SHOPS))
        assert {run: count for run, count in np.ndenumerate(triples) if count} == runs
        returns = Counter(shop for s in lists for at, shop in enumerate(s) if shop in s[:at])
        assert counts.of_shops.returns.tolist() == [returns[shop] for shop in SHOPS]


def test_the_trend_halves_with_age_and_never_looks_ahead():
    trips = paths_of([[0, 1]] + [[2, 3]] * 14 + [[4, 5]] * 85)
    trend = Trend.before(trips, 15, 6)
    assert trend.visits[:, 0] == pytest.approx([0.5 ** (15 / 4), 0.5])
    assert trend.moves.at(np.array([1, 4 * 6 + 5]))[0] == pytest.approx([0.5, 0])
    assert not trend.visits[:, 4:].any()


def test_features_of_a_case_worked_by_hand():
    features = features_of(
        timed([[0, 1, 2], [0, 1, 2], [3, 1, 0]]),
        {"shop_id": "a", "x": 13_000_000.0, "y": 0.0, "floor": 1, "category": "food"},
        {"shop_id": "b", "x": 13_000_012.0, "y": 0.0, "floor": 1, "category": "food"},
        {"shop_id": "c", "x": 13_000_099.0, "y": 9.0, "floor": 1, "category": "food"},
        {"shop_id": "c", "x": 13_000_012.0, "y": 0.0, "floor": 3, "valid_from": date(2026, 1, 1)},
    )
    ((_, names, values),) = features.blocks(timed([[0, 1]]), np.array([[0, 2, 5]]))
    found = dict(zip(names, values[:, 0], strict=True))
    popularity = np.array([1.5, 2.5, 0.5]) / 9
    expected = {
        "popularity/overall": np.log(popularity),
        "moves/count": np.log1p([1, 2, 0]),
        "moves/either_way": np.log((np.array([3, 2, 0]) + 0.7) / (3 * popularity + 0.7)),
        "second_order/after_both": np.log(
            (np.array([0, 2, 0]) + 0.7) / (2 * (popularity + np.array([1, 2, 0])) / 4 + 0.7)
        ),
        "explored/around_current": 3 / 7,
        "explored/around_candidate": [3 / 4, 2 / 3, 0],
        "visited/recency": [1 / 2, 0, 0],
        "visited/just_before": [1, 0, 0],
        "place/distance": np.log([13, 5, np.nan]),
        "place/floors_up": [0, 2, np.nan],
        "category/share_of_trip": [1, 0, 0],
        "pace/elapsed": np.log(601),
        "pace/last_walk": np.log(541),
        "dwell/last_time_there": [np.log(61), np.nan, np.nan],
    }
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-5, err_msg=name)


def test_an_example_is_described_without_its_own_trip():
    trips = timed([[0, 1]] * 9 + [[2, 3]])
    examples = out_of_fold_examples(trips, features_of(trips), RankerSettings(), 0)
    seen = np.expm1(examples.values[examples.names.index("moves/count"), :, 0])
    np.testing.assert_allclose(seen, [8] * 9 + [0], atol=1e-5)


def test_sampled_negatives_weigh_as_much_as_all_the_negatives():
    draws, weights = 20_000, np.arange(1, 31, dtype=np.float32) ** 2
    current, true = np.full(draws, 29), np.full(draws, 3)
    candidates, corrections = _sample_negatives(
        np.tile(weights, (draws, 1)), current, true, 8, np.random.default_rng(0)
    )
    assert (candidates[:, 0] == 3).all()
    totals = np.bincount(candidates[:, 1:].ravel(), np.exp(corrections[:, 1:]).ravel(), 30) / draws
    assert totals[3] == totals[29] == 0
    np.testing.assert_allclose(totals[8:29], 1, atol=0.08)
