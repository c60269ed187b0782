"""Scores every method on the test trips, through the same code that serves it."""

import numpy as np
import pandas as pd

from ..evaluation.outcome import Evaluation
from .model import NextShopModel
from .predictor import BASELINE, METHODS
from .scoring import EvaluationSet, Predictions
from .sequences import PARTS, Sequences
from .sss import Groups

_TYPICAL_SHOPS = 5
_LONG_PREFIX = 10


def predict_by_method(model: NextShopModel, held_out: EvaluationSet) -> dict[str, Predictions]:
    queries = model.queries_of(held_out.queries())
    return {
        name: Predictions.of(model.probability_chunks(queries, name), held_out.true_shops)
        for name in METHODS
    }


def evaluate(
    model: NextShopModel,
    sequences: Sequences,
    validation_scores: dict[str, dict[str, float]],
    curves: dict[str, list[float]],
    importance: dict[str, float],
) -> Evaluation:
    held_out = EvaluationSet.of(sequences, "test")
    predictions = predict_by_method(model, held_out)
    scores = {
        "validation": validation_scores,
        "test": {m: predictions[m].scores() for m in METHODS},
    }
    metrics = {
        f"{part}/{method}/{name}": value
        for part, methods in scores.items()
        for method, named in methods.items()
        for name, value in named.items()
    }
    sizes = {f"{part}_trips": len(sequences.rows(part)) for part in PARTS} | {
        "visits": len(sequences.table),
        "shops": len(sequences.shop_ids),
        "groups": len(model.predictor.groups),
        "test_questions": len(held_out.moves),
    }
    questions = held_out.questions()
    shares = [(name, name.split("/")[0], share) for name, share in importance.items()]
    return Evaluation(
        chosen=model.method,
        baseline=BASELINE,
        queries=questions.queries,
        cases=questions.cases.join(_outcomes(model, held_out, predictions)),
        metrics=metrics | {f"data/{name}": float(size) for name, size in sizes.items()},
        curves=curves,
        tables={
            "importance": pd.DataFrame(shares, columns=["feature", "family", "share"]),
            "groups": describe_groups(model.predictor.groups, sequences),
        },
    )


def _outcomes(
    model: NextShopModel, held_out: EvaluationSet, predictions: dict[str, Predictions]
) -> pd.DataFrame:
    sequences, chosen = held_out.sequences, predictions[model.method]
    trips = sequences.trips
    prefixes = trips.prefixes(held_out.moves)
    return pd.DataFrame(
        {
            "time": sequences.table["arrived_at"].take(trips.offsets[held_out.owners]).to_pandas(),
            "top_shop_id": sequences.shop_ids.take(chosen.top_shops).to_pandas(),
            "top_probability": chosen.top_probabilities,
            **{f"rank_{method}": predictions[method].ranks for method in METHODS},
            "by_prefix_length": np.minimum(prefixes.lengths, _LONG_PREFIX),
            "by_group": model.predictor.groups.route(prefixes) + 1,
        }
    )


def describe_groups(groups: Groups, sequences: Sequences) -> pd.DataFrame:
    """The training trips of each group. A typical shop has the most visits beyond its share."""
    train, shop_ids = sequences.part("train"), sequences.shop_ids
    routes, visitors = groups.route(train), sequences.visitors[sequences.rows("train")]
    shares = np.bincount(train.shops) / len(train.shops)
    rows = []
    for group in range(len(groups)):
        visits = np.bincount(train.shops[routes[train.owners] == group], minlength=len(shares))
        surplus = visits - shares * visits.sum() * (len(groups) > 1)
        typical = np.argsort(-surplus, kind="stable")[:_TYPICAL_SHOPS]
        exemplar = groups.exemplars.take(np.array([group])).shops
        rows.append(
            {
                "group": group + 1,
                "trips": np.count_nonzero(routes == group),
                "visitors": len(np.unique(visitors[routes == group])),
                "exemplar": shop_ids.take(exemplar).to_pylist(),
                "typical_shops": shop_ids.take(typical[surplus[typical] > 0]).to_pylist(),
            }
        )
    return pd.DataFrame(rows)
