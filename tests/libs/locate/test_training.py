import pickle
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from mlflow.utils.validation import _validate_metric_name

from footfall.clock import microseconds
from footfall.locate.learners import LEARNERS, fit_learner
from footfall.locate.methods import right_ranks
from footfall.locate.preparation import prepare
from footfall.locate.scoring import metric_name
from footfall.locate.training import train, train_locate, training_set_of
from footfall.records import pack
from support.payments import (
    CLOCK,
    KEY,
    NOON,
    payments_of,
    replaced,
    scans_of,
    shops_of,
    simulated_payments,
    simulated_training,
    site_of,
    wifi,
)

METHODS = ("knn", "random_forest", "xgboost", "lightgbm", "ensemble", "stack", "ranker")
SCORES = ("accuracy_at_1", "accuracy_at_3", "auc", "coverage", "calibration_error")


def test_every_method_is_reported_and_the_best_on_validation_is_chosen():
    evaluation = simulated_training().evaluation
    metrics = evaluation.metrics
    prefixes = [f"{part}/{method}" for part in ("validation", "test") for method in METHODS]
    prefixes += ["mall/m_1", "mall/m_2", "signal/with_wifi", "signal/without_wifi"]
    assert {f"{prefix}/{score}" for prefix in prefixes for score in SCORES} <= set(metrics)
    assert evaluation.chosen == min(METHODS, key=lambda m: metrics[f"validation/{m}/log_loss"])
    assert metrics[f"test/{evaluation.chosen}/accuracy_at_1"] > 0.9
    assert metrics[f"test/{evaluation.chosen}/calibration_error"] < 0.06
    assert 0.7 < metrics["test/knn/accuracy_at_1"] < metrics["test/stack/accuracy_at_1"]
    assert evaluation.tables["importance"].share.sum() == pytest.approx(1)
    assert metrics["coverage/union"] == metrics["test/knn/coverage"] > metrics["coverage/connected"]
    first_test_day = CLOCK.day_numbers(microseconds(evaluation.queries["time_stamp"])).min()
    assert simulated_training().evaluated.last_day < first_test_day


def test_the_refitted_history_takes_in_the_newest_day():
    training = simulated_training()
    payment_counts = [
        sum(model.history(mall_id).popularity.payments.sum() for mall_id in model.mall_files)
        for model in (training.evaluated, training.refitted)
    ]
    assert payment_counts == [1000, 1200]


@pytest.mark.parametrize(("days", "kind"), [(6, "dates"), (1, "sessions")])
def test_with_shuffled_labels_nothing_beats_popularity(days, kind):
    payments, shops = simulated_payments(days, 900 // days, mall_count=1)
    labels = np.random.default_rng(0).permutation(payments["shop_id"].to_numpy())
    site = site_of(shops, candidates={"top_layer": 3}, split={"max_training_rows": 300})
    ceiling = pd.Series(labels).value_counts(normalize=True).max() + 0.05
    prepared = prepare(replaced(payments, shop_id=labels), site, KEY, {})
    assert prepared.kind == kind
    metrics = train(prepared, site).evaluation.metrics
    assert max(metrics[f"test/{method}/accuracy_at_1"] for method in METHODS) < ceiling

    # A row in its own history would be found by some feature, or by a model of them all.
    training_set = training_set_of(prepared, site)
    training, features = training_set.examples, training_set.examples.pairs.features
    assert (
        max((right_ranks(one, training) == 1).mean() for one in [*features.T, *-features.T])
        < ceiling
    )
    is_even = training.pairs.groups.row % 2 == 0
    ranker = fit_learner("ranker", replace(training_set, examples=training.keep(is_even))).learner
    odd = training.keep(~is_even)
    assert (right_ranks(ranker.scores(odd.pairs), odd) == 1).mean() < ceiling


@pytest.fixture(scope="module")
def small():
    """240 payments in two malls, their site, and the training on them."""
    payments, shops = simulated_payments(days=4, per_day=60)
    site = site_of(shops)
    return payments, site, train_locate(payments, site, KEY)


def test_the_test_rows_inform_nothing_in_the_evaluated_model(small):
    payments, site, training = small
    labels = payments["shop_id"].to_pylist()
    payments = replaced(payments, shop_id=labels[:180] + labels[:60])
    first, second = training.evaluated, train_locate(payments, site, KEY).evaluated
    assert all(len(learner.trees_file) for name, learner in first.learners.items() if name != "knn")
    assert (first.method, first.combiners) == (second.method, second.combiners)
    assert all(pack(first.learners[name]) == pack(second.learners[name]) for name in LEARNERS)
    assert all(read() == second.mall_files[mall]() for mall, read in first.mall_files.items())


def test_results_depend_on_neither_row_order_nor_key_nor_where_tasks_run(small):
    def map_elsewhere(task, items, label):
        sent = pickle.loads(pickle.dumps(task))
        return [pickle.loads(pickle.dumps(sent(item))) for item in reversed(items)][::-1]

    payments, site, training = small
    shuffled = payments.take(np.random.default_rng(0).permutation(len(payments)))
    site = replace(site, shops=site.shops[::-1])
    evaluation = train(prepare(shuffled, site, b"another", {}), site, map_elsewhere).evaluation
    assert evaluation.metrics == training.evaluation.metrics


def test_odd_malls_do_not_fail_the_others():
    def mall(mall_id, shop_ids, days):
        return [
            {"mall_id": mall_id, "shop_id": shop_id, "wifi_infos": wifi(f"ap of {shop_id}")}
            | {"time_stamp": NOON + timedelta(days=day)}
            for shop_id in shop_ids
            for day in days
        ]

    odd = mall("一 shop/../", ["only"], range(6)) + mall("dozen", "ab", range(6))
    odd += mall("new", "cd", [5]) + mall("gone", "e", [0])
    payments, shops = simulated_payments(per_day=100, mall_count=1)
    training = train_locate(pa.concat_tables([payments, payments_of(odd)]), site_of(shops), KEY)
    predictions = training.refitted.predict(scans_of(odd), 1, KEY)
    assert predictions["shop_id"].to_pylist() == [row["shop_id"] for row in odd]
    assert training.evaluation.metrics["mall/m_1/accuracy_at_1"] > 0.9
    for name, value in training.evaluation.metrics.items():
        _validate_metric_name(name)
        assert np.isfinite(value)


@pytest.mark.parametrize(("shop_ids", "count"), [("a", 12), ("ab", 12), ("abc", 30), ("a", 200)])
@pytest.mark.parametrize("has_wifi", [True, False])
def test_a_very_small_site_trains(shop_ids, count, has_wifi):
    rows = [
        {"shop_id": shop_id, "wifi_infos": wifi(shop_id, "all") if has_wifi else None}
        for shop_id in (shop_ids * count)[:count]
    ]
    site = site_of(shops_of(), bottom_layer={"keep_all_methods": True, "max_rounds": 10})
    model = train_locate(payments_of(rows), site, KEY).refitted
    for method in METHODS:
        (answer,) = model.predict(scans_of(rows[-1:]), 1, KEY, method).to_pylist()
        assert 0 < answer["probability"] <= 1
    if has_wifi:
        assert model.predict(scans_of(rows), 1, KEY)["shop_id"] == payments_of(rows)["shop_id"]


def test_malls_whose_ids_differ_keep_different_metrics():
    assert len({metric_name(mall_id) for mall_id in ("a b", "a/b", "a_b", "万达", "恒隆", "")}) == 6
