"""Scores every method on the test trips, through the same code that serves it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..arrays import Flags, Floats, Integers
from ..evaluation.outcome import MIN_VISITORS, Evaluation
from .model import NextShopModel
from .predictor import BASELINE, METHODS
from .scoring import EvaluationSet, Predictions
from .sequences import PARTS, Sequences
from .site import END_OF_TIME_US, Site
from .sss import Groups
from .trips import Recogniser

_TYPICAL_SHOPS, _COMMON_MOVES = 5, 3
_LONG_PREFIX = 10


def predict_by_method(
    model: NextShopModel,
    held_out: EvaluationSet,
    user_key: bytes | None,
    methods: Sequence[str] = METHODS,
) -> dict[str, Predictions]:
    queries = model.queries_of(held_out.queries(), user_key)
    asked = pc.index_in(queries.keys["trip_id"], held_out.keys).to_numpy()

    def chunks_as_asked(method: str) -> Iterator[tuple[Integers, Floats]]:
        return ((asked[rows], each) for rows, each in model.probability_chunks(queries, method))

    return {name: Predictions.of(chunks_as_asked(name), held_out.true_shops) for name in methods}


def evaluate(
    model: NextShopModel,
    sequences: Sequences,
    site: Site,
    validation_scores: dict[str, dict[str, float]],
    curves: dict[str, list[float]],
    importance: dict[str, float],
) -> Evaluation:
    held_out, recogniser = EvaluationSet.of(sequences, "test"), site.recogniser
    predictions = predict_by_method(model, held_out, recogniser.key)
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
    is_returning = _is_returning(model, held_out, recogniser)
    metrics["data/returning_share"] = float(is_returning.mean())
    outcomes = _outcomes(model, held_out, predictions)
    outcomes["by_visitor"] = np.where(is_returning, "Returning", "New")
    questions = held_out.questions()
    if model.key_check:
        outcomes, questions = (
            outcomes.assign(**_ranks_for_gate(model, held_out, site)),
            questions.as_in_production,
        )
    shares = [(name, name.split("/")[0], share) for name, share in importance.items()]
    return Evaluation(
        chosen=model.method,
        baseline=BASELINE,
        queries=questions.queries,
        cases=questions.cases.join(outcomes),
        metrics=metrics | {f"data/{name}": float(size) for name, size in sizes.items()},
        curves=curves,
        tables={
            "importance": pd.DataFrame(shares, columns=["feature", "family", "share"]),
            "groups": describe_groups(model.predictor.groups, sequences),
        },
    )


def _ranks_for_gate(
    model: NextShopModel, held_out: EvaluationSet, site: Site
) -> dict[str, Integers]:
    """A champion knows what visitors did until last night, so its rival must too.

    A trip still sees only earlier ones. These ranks reach no metric and choose no method.
    """
    histories = site.histories_before(END_OF_TIME_US, model.shop_ids)
    features = replace(model.predictor.features, histories=histories)
    fresh = replace(model, predictor=replace(model.predictor, features=features))
    return {
        name: predict_by_method(fresh, held_out, key, [model.method])[model.method].ranks
        for name, key in (("rank_as_stranger", None), ("rank_as_served", site.recogniser.key))
    }


def _is_returning(model: NextShopModel, held_out: EvaluationSet, recogniser: Recogniser) -> Flags:
    """Whether the model remembers an earlier trip of each query's visitor."""
    sequences, owners = held_out.sequences, held_out.owners
    hours = recogniser.local_hours(sequences.trips.arrived_us[sequences.trips.offsets[owners]])
    visitors = recogniser.hashes(sequences.user_ids.take(owners))
    return model.predictor.features.histories.earlier(visitors, hours)[1] > 0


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
    """The training trips of each group, by what enough of its visitors share.

    A typical shop has the most visits beyond its share. An exemplar is one real visitor's route.
    """
    train, shop_ids = sequences.part("train"), sequences.shop_ids.to_numpy(zero_copy_only=False)
    routes, visitors = groups.route(train), sequences.visitors[sequences.rows("train")]
    visits = pd.DataFrame(
        {"group": routes[train.owners], "visitor": visitors[train.owners], "shop": train.shops}
    )
    moves = visits.iloc[train.moves].assign(next_shop=train.shops[train.moves + 1])
    shares = visits["shop"].value_counts(normalize=True) * (len(groups) > 1)
    rows = []
    for group in range(len(groups)):
        its_visits, its_moves = (each[each["group"] == group] for each in (visits, moves))
        shared = _shared(its_visits, "shop").index
        surplus = (its_visits["shop"].value_counts() - shares * len(its_visits))[shared]
        typical = surplus[surplus > 0].nlargest(_TYPICAL_SHOPS).index
        common = _shared(its_moves, ["shop", "next_shop"]).nlargest(_COMMON_MOVES).index
        rows.append(
            {
                "group": group + 1,
                "trips": np.count_nonzero(routes == group),
                "visitors": its_visits["visitor"].nunique(),
                "typical_shops": shop_ids[typical].tolist(),
                "common_moves": [shop_ids[list(move)].tolist() for move in common],
            }
        )
    return pd.DataFrame(rows)


def _shared(rows: pd.DataFrame, by: str | list[str]) -> pd.Series:
    """The number of visitors of each, where they are enough to be shown."""
    visitors = rows.groupby(by)["visitor"].nunique()
    return visitors[visitors >= MIN_VISITORS]
