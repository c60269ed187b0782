import json
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from footfall.errors import FootfallError
from footfall.next_shop import predictor
from footfall.next_shop.model import NextShopModel
from footfall.next_shop.predictor import METHODS
from footfall.shop_filter import ShopFilter
from footfall.tables import NEXT_SHOP_PREDICTIONS, TRIP_STARTS
from support.trips import (
    START,
    ring_trips,
    shops_of,
    shuffled,
    table_of,
    train_on,
    visit,
    visits_of,
)

DAY_MINUTES = 24 * 60
QUERIES = visits_of([trip[: 1 + n % 5] for n, trip in enumerate(ring_trips(25, seed=1))])


@pytest.fixture
def model(ring_training):
    return ring_training.refitted


def shops_after(model, trip, top_k=1, start_minute=0):
    return "".join(model.predict(visits_of([trip], start_minute), top_k)["shop_id"].to_pylist())


def assert_same_answers(left, right):
    assert left.drop_columns("probability") == right.drop_columns("probability")
    np.testing.assert_allclose(left["probability"], right["probability"], rtol=1e-4)


def test_the_direction_of_the_walk_decides(model):
    assert [shops_after(model, trip) for trip in ("abc", "edc")] == ["d", "b"]
    assert set(shops_after(model, "c", 2)) == {"b", "d"}


@pytest.mark.parametrize("method", METHODS)
def test_every_other_shop_is_ranked_and_the_probabilities_add_up(model, method):
    answers = model.predict(visits_of(["abc"]), 100, method=method)
    assert answers.schema == NEXT_SHOP_PREDICTIONS
    assert sorted(answers["shop_id"].to_pylist()) == list("abdefghijkl")
    assert answers["rank"].to_pylist() == list(range(1, 12))
    assert (np.diff(answers["probability"]) <= 0).all()
    assert np.sum(answers["probability"]) == pytest.approx(1, abs=1e-5)


def test_a_trip_is_answered_alike_alone_and_in_any_batch(model, monkeypatch):
    together = model.predict(QUERIES, 3)
    alone = [QUERIES.filter(pc.field("trip_id") == key) for key in QUERIES["trip_id"].unique()]
    assert_same_answers(pa.concat_tables(model.predict(trip, 3) for trip in alone), together)
    assert model.predict(shuffled(pa.concat_tables([QUERIES, QUERIES])), 3) == together
    monkeypatch.setattr(predictor, "_CHUNK_CELLS", 1000)
    assert_same_answers(model.predict(QUERIES, 3), together)


def test_no_visits_give_no_rows(model):
    assert model.predict(table_of([]), 3) == NEXT_SHOP_PREDICTIONS.empty_table()


def test_unknown_shops_are_passed_over_and_flagged_when_last(model):
    answers = model.predict(visits_of(["ab?c", "abc?", "?"]), 1).to_pydict()
    assert answers["is_fallback"] == [False, True, True]
    assert answers["shop_id"][0] == "d"


def test_an_unknown_last_shop_may_be_a_detour_or_the_next_one_renamed(model):
    answers = model.predict(visits_of(["abc?", "?"]), 100).to_pandas()
    assert answers.groupby("trip_id").probability.sum().tolist() == pytest.approx([1, 1])
    chances = answers[answers.trip_id == "t0000"].set_index("shop_id").probability
    assert len(chances) == 12
    assert 0.15 < chances["e"] < chances["d"] <= 0.51


@pytest.fixture(scope="module")
def mostly_from_e():
    return train_on(visits_of(["ea", "eb", "ca", "eb"] * 5)).refitted


@pytest.mark.parametrize("known", [[], ["abc"]])
def test_a_trip_with_no_visit_gets_the_usual_first_shop(mostly_from_e, known):
    model = mostly_from_e
    later = START + timedelta(hours=1)
    starts = [{"trip_id": key, "user_id": f"u-{key}", "time": later} for key in ("t0000", "z")]
    trips = pa.Table.from_pylist(starts, TRIP_STARTS)
    answers = model.predict(visits_of(known), 1, trips).to_pydict()
    assert answers["is_fallback"] == [not known, True]
    assert answers["shop_id"][1] == "e"


def test_a_visit_that_has_not_ended_is_answered(model):
    visits = table_of([visit("t", shop, 10 * at, None) for at, shop in enumerate("abc")])
    assert model.predict(visits, 1)["shop_id"].to_pylist() == ["d"]


def test_a_trip_of_thousands_of_visits_is_read_from_its_end(model):
    trip = "abcdefghijkl" * 400
    assert model.predict(visits_of([trip]), 5) == model.predict(visits_of([trip])[-64:], 5)


def test_a_closed_shop_is_never_predicted(model):
    shops = shops_of(
        {"shop_id": "d", "valid_to": date(2026, 3, 3)},
        {"shop_id": "e", "valid_to": date(2026, 3, 1)},
        {"shop_id": "f", "valid_from": date(2026, 3, 4)},
    )
    model = replace(model, periods=shops)
    missing = [
        set("abdefghijkl") - set(shops_after(model, "abc", 12, days * DAY_MINUTES))
        for days in (-9, 1, 2)
    ]
    assert missing == [{"e", "f"}, {"e", "f"}, {"d", "e"}]


@pytest.mark.parametrize("still_open", ["", "c", "h"])
def test_with_nearly_all_shops_closed_the_answer_is_what_is_left(model, still_open):
    closed = set("abcdefghijkl") - set(still_open)
    periods = shops_of(*({"shop_id": shop, "valid_to": date(2020, 1, 1)} for shop in closed))
    assert shops_after(replace(model, periods=periods), "abc", 5) == still_open


@pytest.mark.parametrize(
    ("filters", "allowed"),
    [
        ({"shop_filter": ShopFilter(only_shops=("h", "a", "j", "unknown"))}, "ahj"),
        ({"shop_filter": ShopFilter(only_shops=())}, ""),
        ({"shop_filter": ShopFilter(exclude_shops=("d", "b"))}, "aefghijkl"),
        ({"exclude_visited": True}, "defghijkl"),
        ({"shop_filter": ShopFilter(tuple("adek"), ("d",)), "exclude_visited": True}, "ek"),
    ],
)
def test_filters_apply_before_the_cut_and_keep_the_probabilities(model, filters, allowed):
    whole = model.predict(visits_of(["abc"]), 100).to_pandas()
    expected = whole[whole["shop_id"].isin(list(allowed))][:2]
    found = model.predict(visits_of(["abc"]), 2, **filters).to_pandas()
    assert found["rank"].tolist() == [1, 2][: len(allowed)]
    for name in ("shop_id", "probability"):
        assert found[name].tolist() == expected[name].tolist()


def test_a_shop_counts_as_visited_however_long_ago_in_the_trip(model):
    answers = model.predict(visits_of(["k" + "ab" * 50, "c"]), 12, exclude_visited=True).to_pandas()
    named = answers.groupby("trip_id")["shop_id"].agg(lambda shops: "".join(sorted(shops)))
    assert named.tolist() == ["cdefghijl", "abdefghijkl"]


def test_mistaken_requests_are_named(model):
    with pytest.raises(FootfallError, match="did you mean 'markov'"):
        model.predict(QUERIES, 1, method="markof")
    with pytest.raises(FootfallError, match="top_k"):
        model.predict(QUERIES, 0)
    with pytest.raises(FootfallError, match="no trip_id"):
        model.predict(table_of([visit(None, "a", 0)]), 1)


def test_a_saved_model_answers_alike_and_names_no_visitor(model, tmp_path):
    model.save(tmp_path)
    loaded = NextShopModel.load(tmp_path)
    for method in METHODS:
        assert loaded.predict(QUERIES, 5, method=method) == model.predict(QUERIES, 5, method=method)
    assert not any(b"u-t0" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FootfallError, match="format version 99"):
        NextShopModel.load(tmp_path)


def test_serving_imports_no_training_library():
    code = "import sys, footfall.next_shop.model; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "gensim", "sklearn", "hmmlearn"} & set(imported)
