"""Scores every method on the test trips, through the same code that serves it."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..evaluation.outcome import Evaluation
from .model import NextShopModel
from .predictor import METHODS
from .scoring import Exam, Marks
from .sequences import PARTS, Sequences
from .sss import Groups

_TYPICAL_SHOPS = 5
_LONG_PREFIX = 10


def mark_methods(model: NextShopModel, exam: Exam) -> dict[str, Marks]:
    questions = model.questions(exam.queries())
    return {name: Marks.of(model.answer(questions, name), exam.true_shops) for name in METHODS}


def evaluate(
    model: NextShopModel,
    sequences: Sequences,
    validation_scores: dict[str, dict[str, float]],
    curves: dict[str, list[float]],
    importance: dict[str, float],
) -> Evaluation:
    exam = Exam.of(sequences, "test")
    marks = mark_methods(model, exam)
    scores = {"validation": validation_scores, "test": {m: marks[m].scores() for m in METHODS}}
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
        "test_questions": len(exam.moves),
    }
    seen = sequences.table.filter(pc.not_equal(sequences.table["part"], "test"))
    shares = [(name, name.split("/")[0], share) for name, share in importance.items()]
    return Evaluation(
        chosen=model.method,
        baseline="markov",
        trained_until=pc.max(seen["arrived_at"]).as_py(),
        queries=exam.queries(),
        cases=_cases(model, exam, marks),
        metrics=metrics | {f"data/{name}": float(size) for name, size in sizes.items()},
        curves=curves,
        tables={
            "importance": pd.DataFrame(shares, columns=["feature", "family", "share"]),
            "groups": describe_groups(model.predictor.groups, sequences),
        },
    )


def _cases(model: NextShopModel, exam: Exam, marks: dict[str, Marks]) -> pd.DataFrame:
    sequences, chosen = exam.sequences, marks[model.method]
    trips = sequences.trips
    prefixes = trips.prefixes(exam.moves)
    return pd.DataFrame(
        {
            "key": exam.keys.to_pandas(),
            "time": sequences.table["arrived_at"].take(trips.offsets[exam.owners]).to_pandas(),
            "unit": sequences.visitors[exam.owners],
            "shop_id": sequences.shop_ids.take(exam.true_shops).to_pandas(),
            "top_shop_id": sequences.shop_ids.take(chosen.top_shops).to_pandas(),
            "top_probability": chosen.top_probabilities,
            **{f"rank_{method}": marks[method].ranks for method in METHODS},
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
