"""From sequences and groups to an evaluated model and its refit on all the trips."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..clock import SiteClock
from ..evaluation.outcome import Evaluation
from .blas import serial_blas
from .counts import count_trips
from .evaluation import evaluate, mark_methods
from .features import Features
from .group_training import Routed, train_group_lstms, train_shared_lstm
from .lstm_training import Fit
from .model import NextShopModel
from .places import Places
from .predictor import METHODS, Predictor, allowed_after, chunks
from .ranker_training import feature_importance, out_of_fold_examples, train_ranker
from .scoring import Exam
from .sequences import Sequences
from .settings import NextShopSettings
from .sss import Groups
from .trend import Trend
from .trips import Floats, Trips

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
        return _train(_Trainer(sequences, groups, shops, clock, settings, seed))


def _train(trainer: "_Trainer") -> Training:
    sequences = trainer.sequences
    train, validation = sequences.part("train"), sequences.part("validation")
    shop_count = int(max(train.shops.max(), validation.shops.max())) + 1
    first = trainer.fit(train, shop_count, validation)
    exam = Exam.of(sequences, "validation")
    predictor = replace(first.model.predictor, blend_weights=_fit_blend(first.model, exam))
    evaluated = replace(first.model, predictor=predictor)
    scores = {name: marks.scores() for name, marks in mark_methods(evaluated, exam).items()}
    # Log loss tells methods apart on far fewer questions than accuracy does.
    evaluated = replace(evaluated, method=min(METHODS, key=lambda name: scores[name]["log_loss"]))
    curves = {
        "lstm/training_loss": first.shared.training_losses,
        "lstm/validation_loss": first.shared.validation_losses,
        "ranker/training_loss": first.ranker_losses,
    }
    evaluation = evaluate(evaluated, sequences, scores, curves, first.importance)

    _log.info("Refitting on all trips")
    refitted = trainer.fit(sequences.trips, len(sequences.shop_ids), first).model
    predictor = replace(refitted.predictor, blend_weights=predictor.blend_weights)
    refitted = replace(refitted, predictor=predictor, method=evaluated.method)
    return Training(refitted, evaluated, evaluation)


@dataclass(frozen=True)
class _Fitted:
    model: NextShopModel
    shared: Fit
    group_epochs: list[int]
    ranker_losses: list[float]
    importance: dict[str, float]


@dataclass(frozen=True)
class _Trainer:
    sequences: Sequences
    groups: Groups
    shops: pa.Table
    clock: SiteClock
    settings: NextShopSettings
    seed: int

    def fit(self, trips: Trips, shop_count: int, guide: Trips | _Fitted) -> _Fitted:
        """The LSTMs stop early on the trips in `guide`, or train as long as they did in it."""
        groups, clock, settings, seed = self.groups, self.clock, self.settings, self.seed
        is_refit = isinstance(guide, _Fitted)
        _log.info("Training the LSTM on %s trips", f"{len(trips):,}")
        stop = guide.shared.epochs if isinstance(guide, _Fitted) else guide
        shared = train_shared_lstm(trips, stop, shop_count, settings.lstm, seed)
        _log.info("Tuning it for %d groups", len(groups))
        stops = (
            guide.group_epochs if isinstance(guide, _Fitted) else Routed.by_prefix(guide, groups)
        )
        routed = Routed.by_prefix(trips, groups)
        tuned = train_group_lstms(shared, routed, stops, len(groups), settings.lstm, seed)

        _log.info("Training the ranker")
        shop_ids = self.sequences.shop_ids[:shop_count]
        counts = count_trips(trips, shop_count, clock)
        features = Features(
            counts,
            Trend.before(trips, len(trips), shop_count),
            Places.of(self.shops, shop_ids),
            clock,
        )
        examples = out_of_fold_examples(trips, features, settings.ranker, seed)
        ranker, losses = train_ranker(examples, settings.ranker, seed)
        predictor = Predictor(
            counts,
            features.trend,
            features.places,
            shared.network.export(),
            groups,
            tuple(fit.network.export() for fit in tuned),
            ranker,
            settings.ranker.candidates,
            _USUAL_BLEND,
        )
        periods = self.shops.select(["shop_id", "valid_from", "valid_to"])
        periods = periods.filter(pc.is_in(periods["shop_id"], shop_ids))
        last_day_number = int(clock.day_numbers(trips.arrived_us.max(keepdims=True))[0])
        model = NextShopModel(predictor, "blend", shop_ids, periods, clock, last_day_number)
        importance = {} if is_refit else feature_importance(ranker, examples)
        return _Fitted(model, shared, [fit.epochs for fit in tuned], losses, importance)


def _fit_blend(model: NextShopModel, exam: Exam) -> Floats:
    """The opinions' weights of least log loss, held near the usual by a prior when data is thin."""
    prefixes, shop_count = exam.sequences.trips.prefixes(exam.moves), len(model.shop_ids)
    parts = []
    for rows in chunks(prefixes, shop_count):
        trips = prefixes.take(rows)
        allowed = allowed_after(trips, np.ones((len(rows), shop_count), np.bool_))
        shortlist = model.predictor.shortlist(trips, allowed, model.clock)
        is_barred = ~np.take_along_axis(allowed, shortlist.candidates, axis=1)
        is_true = shortlist.candidates == exam.true_shops[rows, None]
        parts.append((shortlist.opinions, np.where(is_barred, -np.inf, 0), is_true))
    opinions, bars, is_true = map(np.concatenate, zip(*parts, strict=True))

    def loss(weights: Floats) -> float:
        likelihood = log_softmax(opinions @ weights + bars, axis=1)[is_true].sum()
        return (_BLEND_PRIOR * ((weights - _USUAL_BLEND) ** 2).sum() - likelihood) / len(is_true)

    return minimize(loss, _USUAL_BLEND.astype(np.float64), bounds=[(0, 2)] * 2).x.astype(np.float32)
