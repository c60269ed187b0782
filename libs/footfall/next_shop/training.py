"""From sequences and groups to an evaluated model and its refit on all the trips."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..arrays import Floats
from ..clock import SiteClock
from ..evaluation.outcome import Evaluation
from .blas import serial_blas
from .evaluation import evaluate, predict_by_method
from .features import Features
from .group_training import Routed, train_group_lstms, train_shared_lstm
from .lstm_training import Fit
from .model import NextShopModel
from .predictor import METHODS, Predictor, allowed_after, chunks
from .ranker import Ranker
from .ranker_training import Examples, feature_importance, out_of_fold_examples, train_ranker
from .scoring import EvaluationSet
from .sequences import Sequences
from .settings import NextShopSettings
from .sss import Groups
from .trips import Trips

_USUAL_BLEND = np.array([0.85, 0.15], np.float32)
_BLEND_PRIOR = 100
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    refitted: NextShopModel
    evaluated: NextShopModel
    evaluation: Evaluation


def train_next_shop(
    sequences: Sequences,
    groups: Groups,
    shops: pa.Table,
    clock: SiteClock,
    settings: NextShopSettings,
    seed: int,
) -> Training:
    """Trains every method, picks one on validation, scores all on the test part, and refits.

    The refit keeps the shop vectors, the exemplars, the blend and each LSTM's number of epochs.
    """
    with serial_blas():
        return _Trainer(sequences, groups, shops, clock, settings, seed).train()


@dataclass(frozen=True)
class _Trainer:
    sequences: Sequences
    groups: Groups
    shops: pa.Table
    clock: SiteClock
    settings: NextShopSettings
    seed: int

    def train(self) -> Training:
        sequences, groups = self.sequences, self.groups
        train, validation = sequences.part("train"), sequences.part("validation")
        shop_ids = sequences.shop_ids[: max(train.shops.max(), validation.shops.max()) + 1]
        lstms = self._lstms(train, shop_ids, validation, Routed.by_prefix(validation, groups))
        features, examples = self._examples(train, shop_ids)
        ranker, ranker_losses = train_ranker(examples, self.settings.ranker, self.seed)
        importance = feature_importance(ranker, examples)
        del examples

        _log.info("Scoring the methods")
        held_out = EvaluationSet.of(sequences, "validation")
        predictor = self._predictor(features, lstms, ranker, _USUAL_BLEND)
        predictor = replace(predictor, blend_weights=_fit_blend(predictor, held_out))
        model = self._model(predictor, "blend", shop_ids, train)
        scores = {
            name: predictions.scores()
            for name, predictions in predict_by_method(model, held_out).items()
        }
        # Log loss tells methods apart on far fewer queries than accuracy does.
        model = replace(model, method=min(METHODS, key=lambda name: scores[name]["log_loss"]))
        curves = {
            "lstm/training_loss": lstms[0].training_losses,
            "lstm/validation_loss": lstms[0].validation_losses,
            "ranker/training_loss": ranker_losses,
        }
        evaluation = evaluate(model, sequences, scores, curves, importance)
        return Training(self._refit(model, [fit.epochs for fit in lstms]), model, evaluation)

    def _refit(self, model: NextShopModel, epochs: list[int]) -> NextShopModel:
        trips, shop_ids = self.sequences.trips, self.sequences.shop_ids
        lstms = self._lstms(trips, shop_ids, epochs[0], epochs[1:])
        features, examples = self._examples(trips, shop_ids)
        ranker, _ = train_ranker(examples, self.settings.ranker, self.seed)
        predictor = self._predictor(features, lstms, ranker, model.predictor.blend_weights)
        return self._model(predictor, model.method, shop_ids, trips)

    def _lstms(
        self, trips: Trips, shop_ids: pa.Array, stop: Trips | int, group_stop: Routed | list[int]
    ) -> list[Fit]:
        """The LSTM for all visitors, then each group's."""
        groups, settings = self.groups, self.settings.lstm
        _log.info("Training LSTMs for %d groups on %s trips", len(groups), f"{len(trips):,}")
        shared = train_shared_lstm(trips, stop, len(shop_ids), settings, self.seed)
        routed = Routed.by_prefix(trips, groups)
        tuned = train_group_lstms(shared, routed, group_stop, len(groups), settings, self.seed)
        return [shared, *tuned]

    def _examples(self, trips: Trips, shop_ids: pa.Array) -> tuple[Features, Examples]:
        _log.info("Training the ranker on %s trips", f"{len(trips):,}")
        features = Features.of(trips, self.shops, shop_ids)
        return features, out_of_fold_examples(trips, features, self.settings.ranker, self.seed)

    def _predictor(
        self, features: Features, lstms: list[Fit], ranker: Ranker, blend_weights: Floats
    ) -> Predictor:
        shared, *tuned = (fit.network.export() for fit in lstms)
        candidates = self.settings.ranker.candidates
        return Predictor(
            features, shared, self.groups, tuple(tuned), ranker, candidates, blend_weights
        )

    def _model(
        self, predictor: Predictor, method: str, shop_ids: pa.Array, trips: Trips
    ) -> NextShopModel:
        periods = self.shops.select(["shop_id", "valid_from", "valid_to"])
        periods = periods.filter(pc.is_in(periods["shop_id"], shop_ids))
        last_day_number = int(self.clock.day_numbers(np.array([trips.arrived_us.max()]))[0])
        return NextShopModel(predictor, method, shop_ids, periods, self.clock, last_day_number)


def _fit_blend(predictor: Predictor, held_out: EvaluationSet) -> Floats:
    """The logits' weights of least log loss, held near the usual by a prior when data is thin."""
    prefixes = held_out.sequences.trips.prefixes(held_out.moves)
    shop_count = predictor.features.counts.shop_count
    parts = []
    for rows in chunks(prefixes, shop_count):
        trips = prefixes.take(rows)
        allowed = allowed_after(trips, np.ones((len(rows), shop_count), np.bool_))
        shortlist = predictor.shortlist(trips, allowed)
        is_masked = ~np.take_along_axis(allowed, shortlist.candidates, axis=1)
        is_true = shortlist.candidates == held_out.true_shops[rows, None]
        parts.append((shortlist.logits, np.where(is_masked, -np.inf, 0), is_true))
    logits, mask, is_true = map(np.concatenate, zip(*parts, strict=True))

    def loss(weights: Floats) -> float:
        likelihood = log_softmax(logits @ weights + mask, axis=1)[is_true].sum()
        return (_BLEND_PRIOR * ((weights - _USUAL_BLEND) ** 2).sum() - likelihood) / len(is_true)

    return minimize(loss, _USUAL_BLEND.astype(np.float64), bounds=[(0, 2)] * 2).x.astype(np.float32)
