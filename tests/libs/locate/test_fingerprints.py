import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from footfall.locate.fingerprints import Fingerprints
from footfall.locate.observations import Readings
from footfall.locate.scans import parse_scans
from footfall.locate.settings import HistorySettings
from support.payments import features_for, history_from, wifi

AP_NAMES = pa.array([f"{number:02d}" for number in range(70)])


def readings(sequences):
    texts = [";".join(f"{ap:02d}|{-30 - i}" for i, ap in enumerate(one)) for one in sequences]
    return Readings.of(parse_scans(pa.array(texts, pa.string())), AP_NAMES, 63)


def fingerprints(sequences, shop, **settings):
    sizes, random = (70, max(shop) + 1), np.random.default_rng(0)
    return Fingerprints.of(
        readings(sequences), np.array(shop), *sizes, HistorySettings(**settings), random
    )


def distances(queries, *past):
    first = np.zeros(1, np.int64)
    found = fingerprints(past, [0] * len(past)).sequence_distances(
        readings([queries]), first, first
    )
    return tuple(found[0])


def plain_edit_distance(a, b):
    above = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        row = [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
        above = row
    return above[-1]


# The paper prints only the distances, so these sequences are made to have its counts.
@pytest.mark.parametrize(
    ("other", "edit", "jaccard"),
    [
        pytest.param([1, 0, 2, 3, 4, 5, 6, 7, 8, 9], 2 / 20, 0, id="table 2, seq1"),
        pytest.param([1, 0, 2, 3, 4, 6, 5, 7, 8, 9], 4 / 20, 0, id="table 2, seq2"),
        pytest.param([0, 1, 3, 2, 4, 5, 6, 7, 9, 8], 4 / 20, 0, id="table 2, seq3"),
        pytest.param([0, 1, 2, 3, 5, 6, 7, 8, 9], 1 / 19, 1 / 10, id="table 3, seq1"),
        pytest.param([10, 0, 1, 2, 3, 4, 5, 6], 4 / 18, 4 / 11, id="table 3, seq2"),
        pytest.param([10, 0, 1, 2, 4, 3, 5, 6, 7], 5 / 19, 3 / 11, id="table 3, seq3"),
    ],
)
def test_the_papers_tables(other, edit, jaccard):
    assert distances(range(10), other) == pytest.approx((jaccard, edit))


SEQUENCES = st.lists(st.integers(0, 14), min_size=1, unique=True)


@given(SEQUENCES, st.lists(SEQUENCES, min_size=1, max_size=4))
@example(list(range(63)), [list(range(69, 6, -1)), list(range(1, 64))])
def test_mean_distances_equal_the_plain_ones(queries, past):
    jaccard = [1 - len({*queries} & {*one}) / len({*queries, *one}) for one in past]
    edit = [plain_edit_distance(queries, one) / (len(queries) + len(one)) for one in past]
    assert distances(queries, *past) == pytest.approx((np.mean(jaccard), np.mean(edit)))


@given(SEQUENCES, st.lists(SEQUENCES, min_size=2, max_size=16))
def test_nearest_scans_equal_a_plain_search(queries, past):
    def powed(sequence):
        values = np.zeros(70)
        values[sequence] = ((105 - 30 - np.arange(len(sequence))) / 105) ** np.e
        return values

    a, shop = powed(queries), np.arange(len(past)) % 2
    similar = np.array([1 - np.abs(a - b).sum() / (a + b).sum() for b in map(powed, past)])
    expected = [sorted([*similar[shop == one], *[0] * 5], reverse=True)[:5] for one in (0, 1)]
    found = fingerprints(past, shop).nearest(readings([queries]))["powed"][0]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_louder_phone_is_as_near_on_the_gain_free_scale():
    history = history_from([{"shop_id": "s", "wifi_infos": "a|-60;b|-70"}])
    found = features_for(history, {"wifi_infos": "a|-50;b|-60"})["s"]
    assert found["nearest_scan/gain_free"] == pytest.approx(1)
    assert found["nearest_scan/powed"] < 0.8


def test_each_pair_is_compared_with_the_first_scans_of_its_own_shop():
    past = fingerprints([[1, 2]] * 3 + [[2, 3]], [0, 0, 0, 2], max_sequences_per_shop=2)
    past.scans.ap[2, :2] = 8, 9
    row, shop = np.array([0, 0, 0, 1, 2]), np.array([0, 1, 2, 0, 0])
    found = past.sequence_distances(readings([[1, 2], [], [2]]), row, shop)
    np.testing.assert_allclose(found, [(0, 0), (1, 1), (2 / 3, 2 / 4), (1, 1), (1 / 2, 1 / 3)])


def test_no_scan_is_as_far_as_can_be():
    found = features_for(history_from([{"shop_id": "s", "wifi_infos": wifi("a")}]), {})["s"]
    assert (found["sequence/jaccard"], found["sequence/edit"]) == (1, 1)


def test_a_shops_scans_are_capped():
    capped = fingerprints([[1]] * 9 + [[2]], [0] * 9 + [1], max_scans_per_shop=3)
    assert capped.shop_offsets.tolist() == [0, 3, 4]
