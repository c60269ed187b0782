"""Each family of features, and each candidate rule, on a case small enough to check by eye."""

from datetime import timedelta
from math import cos, log, log2, radians

import numpy as np
import pytest

from footfall.locate.candidates import Source
from footfall.locate.gps import haversine_m, sliding_shares
from footfall.locate.popularity import profile_tags
from support.payments import NOON, features_for, history_from, pairs_for, wifi

METRES_PER_DEGREE = radians(6_371_393)


def expect(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-3, abs=1e-5)


@pytest.fixture(scope="module")
def wifi_features():
    scans = {
        # In the cafe, a is 1st, 1st, 2nd and 6th; b is 2nd, 2nd, 1st, 1st; c is 3rd and 2nd.
        "cafe": [
            wifi(*"abc", connected="a"),
            wifi(*"ab", connected="b"),
            wifi(*"ba"),
            wifi(*"bcdefa"),
        ],
        "shoes": [wifi(*"ca")],
        "toys": [wifi("x")],
        "books": [wifi("y")],
    }
    rows = [{"shop_id": shop, "wifi_infos": one} for shop, some in scans.items() for one in some]
    return features_for(history_from(rows), {"wifi_infos": wifi(*"abc", connected="a")})


def test_the_four_ap_rank_families(wifi_features):
    expected = {
        "ap_rank/ap1_at_rank1_of_top5": 2 / 3,
        "ap_rank/ap1_at_rank1_of_top10": 2 / 4,
        "ap_rank/ap2_at_rank2_of_top5": 2 / 4,
        "ap_rank/ap3_at_rank3_of_top5": 1 / 2,
        "ap_rank/ap1_in_top3_of_top5": 3 / 3,
        "ap_rank/ap1_in_top3_of_top10": 3 / 4,
        "ap_rank/aps_at_rank1_of_top5": 2 / 3 + 2 / 4 + 0,
        "ap_rank/aps_at_rank2_of_top10": 1 / 4 + 2 / 4 + 1 / 2,
        "ap_rank/aps_in_top3_of_top10": 3 / 4 + 1 + 1,
    }
    expect(wifi_features["cafe"], expected)
    assert not any(v for name, v in wifi_features["toys"].items() if name.startswith("ap_rank"))


def test_shares_within_the_candidates(wifi_features):
    expect(wifi_features["cafe"], {"candidate_share/aps_in_top3_of_top10": 2.75 / (2.75 + 2)})
    expect(wifi_features["shoes"], {"candidate_share/aps_in_top3_of_top10": 2 / (2.75 + 2)})


def test_rank_weights(wifi_features):
    expected = {
        "rank_weight/in_top3": 10 * 3 / 4 + 9 + 8,
        "rank_weight/heard_share": 10 * 4 / 5 + 9 + 8 * 2 / 3,
    }
    expect(wifi_features["cafe"], expected)


def test_mean_distances_to_the_shops_history(wifi_features):
    expect(wifi_features["cafe"], {"sequence/jaccard": (0 + 1 / 3 + 1 / 3 + 1 / 2) / 4})
    expect(wifi_features["shoes"], {"sequence/jaccard": 1 / 3, "sequence/edit": 3 / 5})


def test_weighted_tf_idf(wifi_features):
    # a and b each have half of the cafe's connections and 4 of its 13 readings; 2 of the 4 shops
    # heard a, and 1 heard b.
    expected = 1 / 2 * 4 / 13 * (log2(4 / 3) + log2(4 / 2))
    expect(wifi_features["cafe"], {"popularity/weighted_tf_idf": expected})


def test_ap_counts_and_strengths(wifi_features):
    expected = {
        "ap_count/strongest_rate": 2 / 4,
        "ap_count/connected_share": log(1.05 / 2),
        "strength/strongest_excess_db": -40 - (-40 - 40 - 45 - 65) / 4,
    }
    expect(wifi_features["cafe"], expected)
    # The shoe shop heard a 5 dB weaker and c 10 dB stronger, and never b.
    expected = {"strength/gain_db": 2.5, "strength/above_max_db": 2.5, "strength/below_min_db": 5}
    expect(wifi_features["shoes"], expected)


@pytest.mark.parametrize("model", ["network", "xgboost", "lightgbm"])
def test_each_top_layer_finds_the_shop_of_an_ap(model):
    rows = [{"shop_id": ap, "wifi_infos": wifi(ap, "all")} for ap in "abc" * 20]
    found = features_for(history_from(rows, top_layer={"model": model}), {"wifi_infos": wifi("b")})
    probabilities = np.exp([found[shop]["top_layer/log_probability"] for shop in "abc"])
    assert probabilities[1] > 0.8
    assert probabilities.sum() == pytest.approx(1, abs=1e-3)


def test_readings_are_normalised_as_in_the_paper():
    top_layer = history_from([{"shop_id": "s", "wifi_infos": wifi("a")}]).top_layer
    assert top_layer.input_by_dbm[127 - 60] == pytest.approx(1.035**-60)


def fix(east_m, north_m=0.0):
    return {
        "longitude": 117 + east_m / METRES_PER_DEGREE / cos(radians(60)),
        "latitude": 60 + north_m / METRES_PER_DEGREE,
    }


@pytest.fixture(scope="module")
def gps_history():
    near = [{"shop_id": "near"} | fix(east_m) for east_m in (-1, 0, 1, 90_000)]
    return history_from(near + [{"shop_id": "far"} | fix(130, 40)] * 17)


def test_distances_to_the_median_fix_pass_over_an_absurd_one(gps_history):
    found = features_for(gps_history, fix(30, 40))
    # The paper adds degrees, and at 60° north one of longitude is half as long.
    expect(found["near"], {"gps/log_haversine_m": log(51), "gps/log_manhattan_m": log(101)})
    expect(found["far"], {"gps/log_haversine_m": log(101), "gps/has_fix": 1})


def test_haversine_over_a_quarter_of_the_earth():
    assert haversine_m(np.array(0.0), np.array(0.0), 90.0, 45.0) == pytest.approx(10_008_161, abs=1)


@pytest.mark.parametrize(
    "absurd",
    [{}, fix(5000), {"longitude": 0, "latitude": 0}, {"longitude": np.inf, "latitude": 60}],
)
def test_a_missing_or_absurd_fix_is_far_from_every_shop(gps_history, absurd):
    expected = {"gps/log_haversine_m": log(4001), "gps/has_fix": 0, "gps_knn/share_of_15": 0}
    expect(features_for(gps_history, absurd)["near"], expected)


def test_sliding_shares_of_the_nearest_fixes(gps_history):
    expected = {"gps_knn/share_of_15": 3 / 15, "gps_knn/share_of_85": 3 / 20}
    expect(features_for(gps_history, fix(0))["near"], expected)


def test_the_papers_table_4():
    counts = np.array([[8, 14, 18, 28], [2, 5, 10, 16], [0, 1, 3, 4], [0, 0, 4, 7]])
    rings = np.diff(counts, prepend=0).T
    nearest = np.concatenate([np.repeat(np.arange(4), ring) for ring in rings])
    shares = sliding_shares(np.tile(nearest, (4, 1)), np.arange(4), 55, (10, 20, 35, 55))
    assert shares.round(3).tolist() == [
        [0.800, 0.700, 0.514, 0.509],
        [0.200, 0.250, 0.286, 0.291],
        [0.000, 0.050, 0.086, 0.073],
        [0.000, 0.000, 0.114, 0.127],
    ]


def test_densities_equal_a_plain_sum():
    random = np.random.default_rng(0)
    places_m, ages = random.normal(0, 8, (80, 2)), random.integers(1, 9, 80)
    rows = [
        {"shop_id": "ab"[i % 2], "time_stamp": NOON - timedelta(days=int(age))} | fix(*place)
        for i, (place, age) in enumerate(zip(places_m, ages, strict=True))
    ]
    distances_m = np.hypot(*places_m.T)
    weights = 1 / (1 + (distances_m / 3) ** 2) ** 2
    recent = weights / (1 + (ages / 3) ** 2)
    expected = {
        "gps_density/share_3m": log((weights[::2].sum() + 0.01) / (weights.sum() + 0.1)),
        "gps_density/recent_share_3m": log((recent[::2].sum() + 0.01) / (recent.sum() + 0.1)),
        "gps_density/log_nearest_m": log(distances_m[::2].min() + 0.1),
    }
    expect(features_for(history_from(rows), fix(0))["a"], expected)


def test_hour_share_category_share_and_the_users_past():
    def paid(shop_id, minutes, user_id):
        time = NOON + timedelta(minutes=minutes)
        return {"shop_id": shop_id, "time_stamp": time, "user_id": user_id}

    rows = [paid("tea", 0, "u1"), paid("tea", 59, "u1"), paid("tea", 60, "u2")]
    rows += [paid("juice", -1, "u1"), paid("toys", 0, "u3")]
    history = history_from(rows, {"tea": "drinks", "juice": "drinks", "toys": "children"})
    found = features_for(history, paid(None, 40, "u1"))
    expected = {
        "popularity/hour_share": 2 / 3,
        "popularity/category_share": 3 / 4,
        "trade/log_share": log(3 / (5 / 3)),
        "user/log_payments": log(3),
        "user/share": 2 / 3,
        "user/shop_repeat_share": 1 / (3 + 1),
    }
    expect(found["tea"], expected)
    expect(found["juice"], {"popularity/hour_share": 0, "popularity/category_share": 1 / 4})
    expect(found["toys"], {"popularity/category_share": 1, "user/has_paid_here": 0})


def test_shops_with_like_days_share_a_tag_numbered_from_the_morning():
    profiles = np.zeros((4, 48))
    profiles[[0, 2], 38], profiles[[1, 3], 24], profiles[2:, 30] = 1, 1, 0.1
    assert profile_tags(profiles, 2, np.random.default_rng(0)).tolist() == [1, 0, 1, 0]
    assert profile_tags(profiles[:1], 15, np.random.default_rng(0)).tolist() == [0]


def test_the_five_candidate_rules():
    # Shop n heard the AP n times, at -50 - n dBm, and lies 10 n m east.
    rows = [
        {"shop_id": f"s{n}", "user_id": f"u{n}", "wifi_infos": f"ap|{-50 - n}|{n == 4}"}
        | fix(10 * n)
        for n in range(1, 8)
        for _ in range(n)
    ]
    queries = {"user_id": "u2", "wifi_infos": "ap|-60|true"} | fix(41)
    pairs = pairs_for(history_from(rows), queries, top_layer=2)
    proposed = {s.name: " ".join(pairs.shop_id[pairs.sources & np.uint8(s) > 0]) for s in Source}
    assert len(proposed.pop("TOP_LAYER").split()) == 2
    assert "s7" in proposed.pop("NEIGHBOURS")
    assert proposed == {
        "MOST_HEARD": "s5 s6 s7",
        "STRONGEST_HEARD": "s1 s2 s3",
        "CONNECTED": "s4",
        "NEAREST_MEDIAN": "s3 s4 s5",
        "PAST_SHOPS": "s2",
    }


def test_equal_fixes_are_shared_fairly_among_the_nearest():
    history = history_from([{"shop_id": shop_id} | fix(0) for shop_id in "ab" for _ in range(300)])
    assert features_for(history, fix(0))["b"]["gps_knn/share_of_85"] == pytest.approx(0.5, abs=0.1)
