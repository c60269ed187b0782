"""From sequences and groups to an evaluated model and its refit on all the trips."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..arrays import Floats, Integers
from ..evaluation.outcome import Evaluation
from ..privacy.pseudonyms import key_check_of
from .blas import serial_blas
from .evaluation import evaluate, predict_by_method
from .features import Features
from .first_shop import FirstShops
from .group_training import Routed, train_group_lstms, train_shared_lstm
from .lstm_training import Fit
from .model import NextShopModel
from .predictor import METHODS, Predictor, allowed_after, chunks
from .ranker import Ranker
from .ranker_training import Examples, feature_importance, out_of_fold_examples, train_ranker
from .scoring import EvaluationSet
from .sequences import Sequences
from .settings import NextShopSettings
from .site import END_OF_TIME_US, Site
from .sss import Groups
from .trips import Trips, VisitorTrips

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
    site: Site,
    settings: NextShopSettings,
    seed: int,
) -> Training:
    """Trains every method, picks one on validation, scores all on the test part, and refits.

    The refit keeps the shop vectors, the exemplars, the blend and each LSTM's number of epochs.
    """
    with serial_blas():
        return _Trainer(sequences, groups, site, settings, seed).train()


@dataclass(frozen=True)
class _Trainer:
    sequences: Sequences
    groups: Groups
    site: Site
    settings: NextShopSettings
    seed: int

    def train(self) -> Training:
        sequences, groups, recogniser = self.sequences, self.groups, self.site.recogniser
        train, validation = self._trips.take(sequences.rows("train")), sequences.part("validation")
        shop_ids = sequences.shop_ids[: max(train.shops.max(), validation.shops.max()) + 1]
        lstms = self._lstms(train, shop_ids, validation, Routed.by_prefix(validation, groups))
        features, first_shops = self._features(train, shop_ids, int(validation.arrived_us[0]))
        examples = self._examples(train, features)
        ranker, ranker_losses = train_ranker(examples, self.settings.ranker, self.seed)
        importance = feature_importance(ranker, examples)
        del examples

        _log.info("Scoring the methods")
        held_out = EvaluationSet.of(sequences, "validation")
        predictor = self._predictor(features, first_shops, lstms, ranker, _USUAL_BLEND)
        predictor = replace(
            predictor, blend_weights=_fit_blend(predictor, self._trips, held_out.moves)
        )
        model = self._model(predictor, "blend", shop_ids, train)
        scores = {
            name: predictions.scores()
            for name, predictions in predict_by_method(model, held_out, recogniser.key).items()
        }
        # Log loss tells methods apart on far fewer queries than accuracy does.
        model = replace(model, method=min(METHODS, key=lambda name: scores[name]["log_loss"]))
        curves = {
            "lstm/training_loss": lstms[0].training_losses,
            "lstm/validation_loss": lstms[0].validation_losses,
            "ranker/training_loss": ranker_losses,
        }
        evaluation = evaluate(model, sequences, self.site, scores, curves, importance)
        return Training(self._refit(model, [fit.epochs for fit in lstms]), model, evaluation)

    def _refit(self, model: NextShopModel, epochs: list[int]) -> NextShopModel:
        trips, shop_ids = self._trips, self.sequences.shop_ids
        lstms = self._lstms(trips, shop_ids, epochs[0], epochs[1:])
        features, first_shops = self._features(trips, shop_ids, END_OF_TIME_US)
        ranker, _ = train_ranker(self._examples(trips, features), self.settings.ranker, self.seed)
        blend_weights = model.predictor.blend_weights
        predictor = self._predictor(features, first_shops, lstms, ranker, blend_weights)
        return self._model(predictor, model.method, shop_ids, trips)

    @cached_property
    def _trips(self) -> VisitorTrips:
        recogniser = self.site.recogniser
        return recogniser.trips(self.sequences.trips, recogniser.hashes(self.sequences.user_ids))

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

    def _features(
        self, trips: VisitorTrips, shop_ids: pa.Array, end_us: int
    ) -> tuple[Features, FirstShops]:
        """Histories and first shops come from all the site's visits before `end_us`."""
        every_trip, arrivals = self.site.trips_before(end_us, shop_ids)
        histories = self.site.histories_before(end_us, shop_ids)
        # Where nobody has come back, the ranker can't learn what a history says.
        if not (histories.has_regulars and self.settings.histories.max_visitors):
            histories = histories.of_most_regular(0)
        features = Features.of(trips, histories, self.site.shops, shop_ids)
        firsts = every_trip.shops[every_trip.offsets[:-1]]
        return features, FirstShops.fit(arrivals, firsts, histories, features.places, self.seed)

    def _examples(self, trips: VisitorTrips, features: Features) -> Examples:
        _log.info("Training the ranker on %s trips", f"{len(trips):,}")
        return out_of_fold_examples(trips, features, self.settings.ranker, self.seed)

    def _predictor(
        self,
        features: Features,
        first_shops: FirstShops,
        lstms: list[Fit],
        ranker: Ranker,
        blend_weights: Floats,
    ) -> Predictor:
        shared, *tuned = (fit.network.export() for fit in lstms)
        histories = features.histories.of_most_regular(self.settings.histories.max_visitors)
        return Predictor(
            replace(features, histories=histories),
            shared,
            self.groups,
            tuple(tuned),
            ranker,
            self.settings.ranker.candidates,
            blend_weights,
            first_shops,
        )

    def _model(
        self, predictor: Predictor, method: str, shop_ids: pa.Array, trips: Trips
    ) -> NextShopModel:
        periods = self.site.shops.select(["shop_id", "valid_from", "valid_to"])
        periods = periods.filter(pc.is_in(periods["shop_id"], shop_ids))
        clock, key = self.site.recogniser.clock, self.site.recogniser.key
        last_day = int(clock.day_numbers(np.array([trips.arrived_us.max()]))[0])
        key_check = key_check_of(key) if len(predictor.features.histories.users) else None
        return NextShopModel(predictor, method, shop_ids, periods, clock, last_day, key_check)


def _fit_blend(predictor: Predictor, every_trip: VisitorTrips, moves: Integers) -> Floats:
    """The logits' weights of least log loss, held near the usual by a prior when data is thin."""
    prefixes, true_shops = every_trip.prefixes(moves), every_trip.shops[moves + 1]
    shop_count = predictor.features.counts.shop_count
    parts = []
    for rows in chunks(prefixes, shop_count):
        trips = prefixes.take(rows)
        allowed = allowed_after(trips, np.ones((len(rows), shop_count), np.bool_))
        shortlist = predictor.shortlist(trips, allowed)
        is_masked = ~np.take_along_axis(allowed, shortlist.candidates, axis=1)
        is_true = shortlist.candidates == true_shops[rows, None]
        parts.append((shortlist.logits, np.where(is_masked, -np.inf, 0), is_true))
    logits, mask, is_true = map(np.concatenate, zip(*parts, strict=True))

    def loss(weights: Floats) -> float:
        likelihood = log_softmax(logits @ weights + mask, axis=1)[is_true].sum()
        return (_BLEND_PRIOR * ((weights - _USUAL_BLEND) ** 2).sum() - likelihood) / len(is_true)

    return minimize(loss, _USUAL_BLEND.astype(np.float64), bounds=[(0, 2)] * 2).x.astype(np.float32)
