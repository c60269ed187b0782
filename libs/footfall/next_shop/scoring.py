"""Held-out trips as queries, and the scores of a method's predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import precision_recall_fscore_support

from ..arrays import Floats, Integers, spans
from ..evaluation.questions import Questions
from ..evaluation.scores import calibration_error, hits_at, reciprocal_ranks
from ..tables import VISITS
from .sequences import Part, Sequences

TOP_KS = (1, 3, 5, 7, 9)
_MAX_QUERIES = 20_000
_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class EvaluationSet:
    """A query for each move of one part's trips; past a limit, of its newest trips."""

    sequences: Sequences
    moves: Integers

    @classmethod
    def of(cls, sequences: Sequences, part: Part) -> Self:
        trips = sequences.trips
        moves = trips.moves[np.isin(trips.owners[trips.moves], sequences.rows(part))]
        return cls(sequences, moves[-_MAX_QUERIES:])

    @property
    def owners(self) -> Integers:
        return self.sequences.trips.owners[self.moves]

    @property
    def true_shops(self) -> Integers:
        return self.sequences.trips.shops[self.moves + 1]

    @property
    def keys(self) -> pa.Array:
        return pa.array([f"q{number:06}" for number in range(len(self.moves))], pa.string())

    def queries(self) -> pa.Table:
        """VISITS: each prefix as a trip of its own."""
        starts = self.sequences.trips.offsets[self.owners]
        lengths = self.moves + 1 - starts
        visits = self.sequences.table.take(spans(starts, lengths))
        keys = pc.take(self.keys, np.repeat(np.arange(len(lengths)), lengths))
        return pa.table([keys, *visits.select(VISITS.names[1:]).columns], schema=VISITS)

    def questions(self) -> Questions:
        shop_ids = self.sequences.table["shop_id"]
        cases = {
            "key": self.keys.to_pandas(),
            "unit": self.sequences.visitors[self.owners],
            "shop_id": shop_ids.take(self.moves + 1).to_pandas(),
            "last_shop_id": shop_ids.take(self.moves).to_pandas(),
        }
        # A day is judged by what the model knows of the mall, however many newcomers it brought.
        identified = self.queries()
        of_strangers = identified.set_column(1, "user_id", identified["trip_id"])
        return Questions(of_strangers, "trip_id", pd.DataFrame(cases), identified)


@dataclass(frozen=True)
class Predictions:
    """How a method did on each query."""

    true_shops: Integers
    ranks: Integers
    """From 1; 0 where the true shop is unknown or closed."""
    true_probabilities: Floats
    top_shops: Integers
    top_probabilities: Floats

    @classmethod
    def of(cls, chunks: Iterable[tuple[Integers, Floats]], true_shops: Integers) -> Self:
        ranks, top_shops = np.zeros((2, len(true_shops)), np.int64)
        of_true, of_top = np.zeros((2, len(true_shops)))
        for rows, probabilities in chunks:
            is_true = np.arange(probabilities.shape[1]) == true_shops[rows, None]
            is_before = np.arange(probabilities.shape[1]) < true_shops[rows, None]
            of_true[rows] = (own := (probabilities * is_true).sum(axis=1, keepdims=True))[:, 0]
            is_ahead = (probabilities > own) | ((probabilities == own) & is_before)
            ranks[rows] = np.where(of_true[rows] > 0, is_ahead.sum(axis=1) + 1, 0)
            top_shops[rows], of_top[rows] = probabilities.argmax(axis=1), probabilities.max(axis=1)
        return cls(true_shops, ranks, of_true, top_shops, of_top)

    def scores(self) -> dict[str, float]:
        scores = {}
        for k in TOP_KS:
            is_hit = hits_at(self.ranks, k)
            scores[f"accuracy_at_{k}"] = float(is_hit.mean())
            scores[f"precision_at_{k}"], scores[f"recall_at_{k}"] = self._macro_scores(is_hit)
        return scores | {
            "mrr": float(reciprocal_ranks(self.ranks).mean()),
            "log_loss": float(
                -np.log(np.maximum(self.true_probabilities, _LEAST_PROBABILITY)).mean()
            ),
            "calibration_error": calibration_error(self.top_probabilities, self.ranks == 1),
        }

    def _macro_scores(self, is_hit: np.ndarray) -> tuple[float, float]:
        """Formula 7, taking the true shop as predicted if it is a hit, and else the top shop.

        Precision and recall are averaged over the shops that are true or predicted at least once.
        """
        predicted = np.where(is_hit, self.true_shops, self.top_shops)
        precision, recall, _, _ = precision_recall_fscore_support(
            self.true_shops, predicted, average="macro", zero_division=0
        )
        return float(precision), float(recall)
