import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from footfall.errors import FootfallError
from footfall.locate.model import SHOP_COLUMNS, LocateModel
from footfall.privacy.pseudonyms import key_check_of
from footfall.records import pack
from footfall.shop_filter import ShopFilter
from footfall.tables import LOCATE_PREDICTIONS
from support.payments import (
    KEY,
    NOON,
    history_from,
    replaced,
    scans_of,
    shops_of,
    simulated_training,
    wifi,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    simulated_training().evaluated.save(folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return LocateModel.load(folder)


@pytest.fixture(scope="module")
def queries():
    return simulated_training().evaluation.queries


def with_shops(model, *shops):
    return replace(model, shops=shops_of(shops).select(SHOP_COLUMNS))


def test_the_saved_model_answers_as_the_evaluation_did(model, queries):
    cases = simulated_training().evaluation.cases.set_index("key")
    for method in model.combiners:
        predictions = model.predict(queries, 100, KEY, method).to_pandas()
        right = predictions[predictions.shop_id == cases.shop_id[predictions.row_id].to_numpy()]
        ranks = right.set_index("row_id")["rank"].reindex(cases.index, fill_value=0)
        assert ranks.tolist() == cases[f"rank_{method}"].tolist()
    top = model.predict(queries, 1, KEY).to_pandas()
    assert top.shop_id.tolist() == cases.top_shop_id.tolist()
    assert top.probability.tolist() == pytest.approx(cases.top_probability.tolist(), rel=1e-9)


@pytest.mark.parametrize("method", ["ranker", "stack"])
def test_a_row_alone_gets_the_answer_that_it_gets_in_any_batch(model, queries, method):
    batch = queries.take(np.random.default_rng(0).integers(len(queries), size=2500))
    together = model.predict(batch, 3, KEY, method)
    assert together.schema == LOCATE_PREDICTIONS
    assert together["row_id"].to_pylist() == np.repeat(batch["row_id"], 3).tolist()
    alone = [model.predict(batch[row : row + 1], 3, KEY, method) for row in range(2480, 2500)]
    alone, together = pa.concat_tables(alone).to_pandas(), together[-60:].to_pandas()
    pd.testing.assert_frame_equal(alone, together, rtol=1e-9)


def test_no_rows_give_no_answers(model, queries):
    assert model.predict(queries[:0], 3, KEY) == LOCATE_PREDICTIONS.empty_table()


def test_a_row_with_anything_missing_gets_an_answer(model, queries):
    whole = queries.to_pylist()[0]
    no_fix = {"longitude": None, "latitude": None}
    changes = [{"wifi_infos": None}, no_fix, {"user_id": None}, {"user_id": "new"}]
    changes += [{"wifi_infos": wifi("unseen")}, {"wifi_infos": wifi("unseen")} | no_fix]
    predictions = model.predict(
        scans_of([whole | change for change in changes]), 5, KEY
    ).to_pandas()
    assert predictions.groupby("row_id").is_fallback.all().tolist() == [False] * 5 + [True]
    assert predictions.groupby("row_id").probability.sum().between(0.1, 1).all()


def test_an_unknown_mall_is_found_by_wifi_then_by_fix_and_marked(model, queries):
    nothing = [None] * len(queries)
    named = model.predict(queries, 1, KEY)
    for mall_id in (None, "", "elsewhere"):
        found = model.predict(replaced(queries, mall_id=[mall_id] * len(queries)), 1, KEY)
        assert found["shop_id"] == named["shop_id"]
        assert all(found["is_fallback"].to_pylist())
    by_fix = model.predict(replaced(queries, mall_id=nothing, wifi_infos=nothing), 1, KEY)
    is_second = np.array([shop_id.startswith("s_2_") for shop_id in by_fix["shop_id"].to_pylist()])
    assert (is_second == (queries["mall_id"].to_numpy() == "m_2")).mean() > 0.98
    anywhere = model.predict(scans_of([{}]), 100, KEY)["shop_id"].to_pylist()
    assert set(anywhere) == {s for mall in model.mall_files for s in model.history(mall).shop_ids}


BLIND = ("wifi_infos", "longitude", "latitude")


@pytest.mark.parametrize(
    ("hidden", "least_accuracy"),
    [
        (BLIND, 0.19),
        ((*BLIND, "user_id"), 0.13),
        ((*BLIND, "mall_id"), 0.15),
        (("wifi_infos", "mall_id"), 0.6),
    ],
)
def test_a_fallback_is_a_distribution_and_as_often_right_as_it_says(
    model, queries, hidden, least_accuracy
):
    queries = replaced(queries, **dict.fromkeys(hidden, [None] * len(queries)))
    # However little a method leaves to its candidates.
    doubting = replace(model.combiners[model.method], shift=-30)
    for each in replace(model, combiners={model.method: doubting}), model:
        answers = each.predict(queries, 100, KEY).to_pandas()
        assert answers.is_fallback.all()
        np.testing.assert_allclose(answers.groupby("row_id").probability.sum(), 1)
    top = answers[answers["rank"] == 1]
    accuracy = (top.shop_id.to_numpy() == simulated_training().evaluation.cases.shop_id).mean()
    assert accuracy >= least_accuracy
    assert top.probability.mean() == pytest.approx(accuracy, abs=0.05)
    alone = [model.predict(queries[row : row + 1], 1, KEY)["probability"][0] for row in (0, 199)]
    assert [each.as_py() for each in alone] == pytest.approx(
        top.probability.iloc[[0, 199]].tolist()
    )


def test_a_model_without_users_needs_no_key_and_falls_back_on_trade(model):
    history = history_from([{"shop_id": shop_id} for shop_id in "aaab"])
    anonymous = replace(model, mall_files={"m": partial(pack, history)}, _histories={}, _priors={})
    assert (anonymous.key_check, model.key_check) == (None, key_check_of(KEY))
    answers = anonymous.predict(scans_of([{"user_id": "new"}]), 5, None)
    assert answers["probability"].to_pylist() == pytest.approx([0.7, 0.3], abs=0.02)


def test_a_one_mall_site_may_leave_the_mall_out(model, queries):
    model = replace(with_shops(model), mall_files={"m_1": model.mall_files["m_1"]})
    rows = [queries.to_pylist()[0] | {"mall_id": mall_id} for mall_id in ("m_1", None, "other")]
    predictions = model.predict(scans_of(rows), 1, KEY)
    assert len(predictions["shop_id"].unique()) == 1
    assert predictions["is_fallback"].to_pylist() == [False, False, True]


def test_a_listed_mall_with_no_payments_answers_with_its_own_shops(model):
    shops = [{"shop_id": shop_id, "mall_id": "quiet"} for shop_id in "abc"]
    model = with_shops(model, shops[0] | {"valid_to": date(2017, 1, 1)}, *shops[1:])
    predictions = model.predict(scans_of([{"mall_id": "quiet"}]), 5, KEY).drop_columns("row_id")
    assert [tuple(row.values()) for row in predictions.to_pylist()] == [
        (1, "b", 0.5, True, 0.2),
        (2, "c", 0.5, True, 0.2),
    ]


@pytest.mark.parametrize(
    ("last_open_day", "asked_day", "is_open"), [(6, 6, True), (6, 7, False), (4, 2, False)]
)
def test_a_closed_shop_is_never_predicted(model, queries, last_open_day, asked_day, is_open):
    row = queries.to_pylist()[0] | {"time_stamp": NOON + timedelta(days=asked_day - 1)}
    shop_id = model.predict(scans_of([row]), 1, KEY)["shop_id"][0].as_py()
    model = with_shops(model, {"shop_id": shop_id, "valid_to": date(2018, 1, last_open_day)})
    predictions = model.predict(scans_of([row]), 100, KEY)["shop_id"].to_pylist()
    assert len(predictions) >= 10
    assert (shop_id in predictions) == is_open
    fallback = model.predict(scans_of([{"time_stamp": row["time_stamp"]}]), 100, KEY).to_pydict()
    assert (shop_id in fallback["shop_id"]) == is_open
    assert sum(fallback["probability"]) == pytest.approx(1)


def test_when_every_known_shop_has_closed_the_new_ones_answer(model, queries):
    closed = [
        {"shop_id": shop_id, "mall_id": "m_1", "valid_to": date(2017, 1, 1)}
        for shop_id in model.history("m_1").shop_ids.tolist()
    ]
    assert not with_shops(model, *closed).predict(queries[:1], 3, KEY)
    model = with_shops(model, *closed, {"shop_id": "new", "mall_id": "m_1"})
    assert model.predict(queries[:1], 3, KEY)["shop_id"].to_pylist() == ["new"]


@pytest.mark.parametrize("hidden", [(), ("mall_id",), (*BLIND, "mall_id")])
def test_a_filter_applies_before_the_cut_and_keeps_the_probabilities(model, queries, hidden):
    queries = replaced(queries[:20], **dict.fromkeys(hidden, [None] * 20))
    whole = model.predict(queries, 100, KEY).to_pandas()
    excluded = tuple(whole.shop_id[:3])
    expected = whole[~whole.shop_id.isin(excluded)].groupby("row_id").head(2)
    expected = expected.assign(rank=np.tile(np.int32([1, 2]), 20)).reset_index(drop=True)
    filtered = model.predict(queries, 2, KEY, shop_filter=ShopFilter(exclude_shops=excluded))
    pd.testing.assert_frame_equal(filtered.to_pandas(), expected)
    assert not model.predict(queries, 2, KEY, shop_filter=ShopFilter(only_shops=()))


def test_allowed_shops_that_are_no_candidates_follow_with_what_is_left_over(model, queries):
    row = queries[:1]
    candidates = model.predict(row, 100, KEY).to_pandas()
    in_mall = model.history(row["mall_id"][0].as_py()).shop_ids.tolist()
    closed, *others = sorted(set(in_mall) - set(candidates.shop_id))
    model = with_shops(model, {"shop_id": closed, "valid_to": date(2017, 1, 1)})

    def only(*shop_ids):
        return model.predict(row, 100, KEY, shop_filter=ShopFilter(shop_ids)).to_pandas()

    everything = only(*in_mall, "s_2_001")
    pd.testing.assert_frame_equal(everything[: len(candidates)], candidates)
    added = everything[len(candidates) :]
    assert sorted(added.shop_id) == others
    assert 0 < added.probability.sum() <= 1 - candidates.probability.sum() + 1e-12
    last = added[-1:].assign(rank=np.int32(1)).reset_index(drop=True)
    pd.testing.assert_frame_equal(only(closed, last.shop_id[0]), last)


def test_a_filter_applies_to_a_mall_with_no_payments(model):
    model = with_shops(model, *({"shop_id": shop_id, "mall_id": "quiet"} for shop_id in "ab"))
    answer = model.predict(scans_of([{"mall_id": "quiet"}]), 1, KEY, None, ShopFilter(("b",)))
    assert answer.select(["rank", "shop_id", "probability"]).to_pylist() == [
        {"rank": 1, "shop_id": "b", "probability": 0.5}
    ]


def test_without_the_right_key_every_user_is_unseen(model, queries):
    strangers = model.predict(replaced(queries, user_id=[None] * len(queries)), 3, KEY)
    assert model.predict(queries, 3, None) == strangers
    assert model.predict(queries, 3, b"wrong" * 30) == strangers
    assert model.predict(queries, 3, KEY) != strangers


def test_the_files_hold_no_user_id(folder):
    for path in folder.iterdir():
        for encoding in ("utf-8", "utf-32-le"):
            assert "u_100".encode(encoding) not in path.read_bytes()


def test_a_loaded_model_outlives_its_folder(folder, queries, tmp_path):
    model = LocateModel.load(shutil.copytree(folder, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy")
    assert len(model.predict(queries, 1, KEY)) == len(queries)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "locate.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FootfallError, match="format version 99"):
        LocateModel.load(tmp_path)


def test_a_method_that_was_not_kept_names_the_setting(queries):
    with pytest.raises(FootfallError, match="keep_all_methods"):
        simulated_training().refitted.predict(queries, 1, KEY, "random_forest")


def test_the_model_imports_no_training_library():
    heavy = {"sklearn", "xgboost", "lightgbm", "torch", "pyspark"}
    code = f"import sys, footfall.locate.model; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
