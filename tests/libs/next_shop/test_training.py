from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
import torch

from footfall.next_shop.predictor import METHODS
from footfall.next_shop.scoring import Predictions
from footfall.next_shop.settings import NextShopSettings
from footfall.records import pack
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


def test_methods_that_see_the_direction_beat_those_that_dont(ring_training):
    evaluation = ring_training.evaluation
    accuracy = {name: evaluation.metrics[f"test/{name}/accuracy_at_1"] for name in METHODS}
    assert accuracy["popularity"] < 0.2 < accuracy["markov"] < 0.6
    assert min(accuracy[name] for name in METHODS[2:]) > 0.7
    losses = {name: evaluation.metrics[f"validation/{name}/log_loss"] for name in METHODS}
    assert evaluation.chosen == ring_training.refitted.method == min(losses, key=losses.get)


def test_the_evaluation_describes_the_test_trips(ring_training):
    evaluation = ring_training.evaluation
    cases, tables = evaluation.cases, evaluation.tables
    assert "".join(cases["shop_id"]) == "".join(trip[1:] for trip in ring_trips(400)[360:])
    assert cases["by_prefix_length"].tolist() == [1, 2, 3, 4] * 40
    assert cases["time"].iloc[0] == START + timedelta(minutes=360)
    assert cases["unit"].nunique() == 40
    assert "".join(cases["last_shop_id"]) == "".join(trip[:-1] for trip in ring_trips(400)[360:])
    assert tables["groups"]["trips"].sum() == 300
    assert tables["importance"]["share"].sum() == pytest.approx(1)
    assert tables["importance"].groupby("family")["share"].sum()["place"] == 0


@pytest.mark.parametrize("method", METHODS)
def test_the_served_answers_are_the_evaluated_ones(ring_training, method):
    evaluation = ring_training.evaluation
    answers = ring_training.evaluated.predict(evaluation.queries, 12, method=method).to_pandas()
    cases = evaluation.cases.merge(
        answers, left_on=["key", "shop_id"], right_on=["trip_id", "shop_id"]
    )
    assert cases["rank"].tolist() == evaluation.cases[f"rank_{method}"].tolist()


def test_the_test_trips_later_shops_reach_nothing_but_the_refit(ring_training):
    trips = ring_trips(400)
    changed = train_on(visits_of(trips[:360] + [trip[:2] + "XYZ" for trip in trips[360:]]))
    # The predictor holds the vectors, the scale, the exemplars, the counts and every weight.
    assert pack(changed.evaluated.predictor) == pack(ring_training.evaluated.predictor)
    assert changed.evaluated.shop_ids == ring_training.evaluated.shop_ids
    assert changed.evaluation.chosen == ring_training.evaluation.chosen
    answers = ["top_shop_id", "top_probability", "by_group"]
    early, original = (
        training.evaluation.cases.query("by_prefix_length <= 2")[answers].to_numpy()
        for training in (changed, ring_training)
    )
    np.testing.assert_array_equal(early[:, [0, 2]], original[:, [0, 2]])
    np.testing.assert_allclose(early[:, 1].astype(float), original[:, 1].astype(float), rtol=1e-5)
    assert not changed.evaluation.cases.query("by_prefix_length > 1")["rank_blend"].any()
    assert changed.refitted.predict(visits_of(["abX"]), 1)["shop_id"].to_pylist() == ["Y"]


def test_only_the_seed_changes_the_result(ring_training):
    visits, threads = visits_of(ring_trips(400)), torch.get_num_threads()
    torch.set_num_threads(threads + 1)
    again = train_on(shuffled(pa.concat_tables([visits, visits])))
    torch.set_num_threads(threads)
    assert again.evaluation.metrics == ring_training.evaluation.metrics
    assert pack(again.refitted.predictor) == pack(ring_training.refitted.predictor)
    few = visits_of(ring_trips(20))
    assert train_on(few, seed=1).evaluation.metrics != train_on(few).evaluation.metrics


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "trips", [["ab"] * 5, ["ab", "ba", "aba"] * 4, ["ab", "cd", "ef", "gh", "ij"]]
)
def test_very_little_data_gives_a_model(ring_training, trips):
    visits = visits_of(trips)
    visits = visits.set_column(4, "left_at", pa.nulls(len(visits), visits["left_at"].type))
    training = train_on(visits, shops_of({"shop_id": "a"}, {"shop_id": "far"}), NextShopSettings())
    metrics = training.evaluation.metrics
    assert metrics.keys() == ring_training.evaluation.metrics.keys()
    assert np.isfinite(list(metrics.values())).all()
    answers = training.refitted.predict(visits_of(["a"]), 20)
    assert set(answers["shop_id"].to_pylist()) == set("".join(trips)) - {"a"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_trips_that_all_begin_at_one_moment_give_a_model():
    rows = [
        visit(f"t{n}", shop, at, user=f"u{n % 3}") for n in range(9) for at, shop in enumerate("ab")
    ]
    model = train_on(table_of(rows)).refitted
    assert model.predict(visits_of(["a"]), 1)["shop_id"].to_pylist() == ["b"]


def test_scores_equal_plain_counting():
    random = np.random.default_rng(0)
    probabilities, true = random.dirichlet(np.ones(8), 60), random.integers(9, size=60)
    scores = Predictions.of([(np.arange(60), probabilities)], true).scores()
    ranked = np.argsort(-probabilities)
    is_hit = (ranked[:, :3] == true[:, None]).any(axis=1)
    predicted = np.where(is_hit, true, ranked[:, 0])
    assert scores["accuracy_at_3"] == is_hit.mean()
    for name, shops in (("precision", predicted), ("recall", true)):
        shares = [is_hit[shops == shop].mean() for shop in set(shops)]
        assert scores[f"{name}_at_3"] == pytest.approx(sum(shares) / len({*true, *predicted}))
    assert scores["mrr"] == pytest.approx(
        (1 / (1 + np.nonzero(ranked == true[:, None])[1])).sum() / 60
    )


def test_on_thin_data_the_shop_next_door_is_proposed_though_no_one_has_made_that_move():
    along = [{"shop_id": f"s{shop}", "x": 10.0 * shop, "y": 0.0} for shop in range(200)]
    trips = [[f"s{shop}", f"s{shop + 1}"] for shop in range(0, 200, 2)]
    settings = NextShopSettings(ranker={"members": 1})
    model = train_on(visits_of(trips), shops_of(*along), settings).refitted
    answers = model.predict(visits_of([["s101"]]), 4)
    assert "s102" in answers["shop_id"].to_pylist()
