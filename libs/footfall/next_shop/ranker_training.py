"""Trains the ranker on features that never saw the trip that they describe."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax

from ..arrays import Floats, Integers
from .counts import count_trips
from .features import Features
from .predictor import normalise
from .ranker import MAX_DEVIATIONS, Ranker, standardise
from .settings import RankerSettings
from .torch_session import torch_session
from .trend import Trend
from .trips import NO_VISITOR, VisitorTrips

_FOLDS = 10
_UNRECOGNISED_ONE_IN = 8
_EXAMPLES_PER_FIT = 250_000
_IMPORTANCE_MOVES = 500
_SAMPLED_CELLS = 2_000_000
_LEARNING_RATE = 0.007
_WEIGHT_DECAY = 0.3
_GROUP_LASSO = 3


@dataclass(frozen=True)
class Examples:
    """Each move's true shop, in place 0, and its negatives."""

    names: list[str]
    values: Floats
    """Features x moves x candidates."""
    corrections: Floats
    """Added to the scores, so that the sampled softmax stands for one over all shops."""


def out_of_fold_examples(
    trips: VisitorTrips, features: Features, settings: RankerSettings, seed: int
) -> Examples:
    """`features` counted `trips`. Folds are runs in time, so that companions share a fold."""
    random = np.random.default_rng(seed)
    moves = np.sort(random.permutation(trips.moves)[: settings.max_examples])
    shop_count = features.counts.shop_count
    width = min(settings.candidates, shop_count - 1)
    values = np.empty(0, np.float32)
    corrections = np.empty((len(moves), width), np.float32)
    for fold in np.array_split(np.arange(len(trips)), min(_FOLDS, len(trips))):
        own = count_trips(trips.take(_with_later_trips(trips, fold)), shop_count)
        others = replace(
            features,
            counts=features.counts.plus(own, sign=-1),
            trend=Trend.before(trips, fold[0], shop_count),
            # A served model's histories are older than its questions, too.
            histories=features.histories.until(trips.local_hours[trips.offsets[fold[0]]]),
        )
        places = np.flatnonzero(np.isin(trips.owners[moves], fold))
        for chunk in np.array_split(places, len(places) * shop_count // _SAMPLED_CELLS + 1):
            current, true = trips.shops[moves[chunk]], trips.shops[moves[chunk] + 1]
            prefixes = trips.prefixes(moves[chunk])
            # So that it also answers well without the key, or for a phone with a new id.
            prefixes.visitors[chunk[prefixes.owners] % _UNRECOGNISED_ONE_IN == 0] = NO_VISITOR
            allowed = np.arange(shop_count) != current[:, None]
            by_markov = normalise(others.counts.markov(current), allowed)
            weights = others.loyalty.mixed(by_markov, others.histories.recall(prefixes), allowed)
            candidates, corrections[chunk] = _sample_negatives(
                weights, current, true, width, random
            )
            for rows, names, block in others.blocks(prefixes, candidates):
                if not values.size:
                    values = np.empty((len(names), *corrections.shape), np.float32)
                values[:, chunk[rows]] = block
    return Examples(names, values, corrections)


def _with_later_trips(trips: VisitorTrips, fold: Integers) -> Integers:
    """The fold, and what its visitors did afterwards, which would give their habits away."""
    visitors = trips.visitors[trips.offsets[:-1]]
    is_theirs = np.isin(visitors, visitors[fold]) & (visitors != NO_VISITOR)
    later = np.flatnonzero(is_theirs)
    return np.append(fold, later[later > fold[-1]])


def _sample_negatives(
    weights: Floats, current: Integers, true: Integers, width: int, random: np.random.Generator
) -> tuple[Integers, Floats]:
    """Priority sampling: likely shops surely, others by chance."""
    rows = np.arange(len(weights))[:, None]
    weights[rows, current[:, None]] = 0
    priorities = weights / (1 - random.random(weights.shape, np.float32))
    priorities[rows, true[:, None]] = np.inf
    order = np.argpartition(-priorities, [0, width], axis=1)
    candidates, threshold = order[:, :width], priorities[rows, order[:, width : width + 1]]
    corrections = np.log(np.maximum(threshold / weights[rows, candidates], 1))
    return candidates, corrections


def train_ranker(
    examples: Examples, settings: RankerSettings, seed: int
) -> tuple[Ranker, list[float]]:
    """The ranker and its loss by epoch. Standardises `examples` in place.

    The schedule is fixed: stopping on a small validation part adds more noise than it saves.
    """
    centre, scale = np.array([_centre_and_scale(feature) for feature in examples.values], "f4").T
    standardise(examples.values, centre, scale)
    feature_count, move_count, _ = examples.values.shape
    members, units = settings.members, settings.hidden_units
    batch_size = int(np.clip(move_count // 60, 8, 128))
    epochs = min(max(_EXAMPLES_PER_FIT // move_count, 2), settings.max_epochs)
    with torch_session(seed) as device:
        values = torch.from_numpy(examples.values).to(device)
        corrections = torch.from_numpy(examples.corrections).to(device)
        starts = (
            torch.zeros(members, feature_count),
            torch.randn(members * units, feature_count) / feature_count**0.5,
            torch.zeros(members * units, 1),
            torch.zeros(members, 1, units),
        )
        linear, hidden, hidden_bias, output = weights = [
            start.to(device).requires_grad_() for start in starts
        ]
        optimiser = torch.optim.AdamW(
            weights, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        step_count = epochs * -(-move_count // batch_size)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / step_count)
        losses = []
        for _ in range(epochs):
            total = 0.0
            for batch in torch.randperm(move_count).to(device).split(batch_size):
                flat = values.index_select(1, batch).flatten(1)
                active = torch.addmm(hidden_bias, hidden, flat).relu_().view(members, units, -1)
                scores = (linear @ flat + (output @ active)[:, 0]).view(members, len(batch), -1)
                loss = -(scores + corrections[batch]).log_softmax(2)[:, :, 0].mean()
                optimiser.zero_grad()
                # A lasso on each feature's weights, which matters less the more moves there are.
                sizes = hidden.norm(dim=0) + linear.abs().mean(dim=0)
                (loss + _GROUP_LASSO / move_count * sizes.sum()).backward()
                optimiser.step()
                schedule.step()
                total += loss.item() * len(batch)
            losses.append(total / move_count)
        averaged = linear.mean(0), hidden, hidden_bias[:, 0], output.flatten() / members
        return Ranker(centre, scale, *(array.numpy(force=True) for array in averaged)), losses


def _centre_and_scale(feature: Floats) -> tuple[float, float]:
    known = feature[~np.isnan(feature)]
    if not known.size or np.ptp(known) < 1e-5:
        return 0, 0
    # The floor keeps a rare flag, such as "just before", within the clipped range.
    spread = max(known.std(dtype=np.float64), np.ptp(known) / MAX_DEVIATIONS)
    return float(known.mean(dtype=np.float64)), float(1 / spread)


def feature_importance(ranker: Ranker, examples: Examples) -> dict[str, float]:
    """Each feature's share of how far probabilities move when it is set to its usual value.

    `examples` have been standardised by training.
    """
    on_standard = replace(ranker, centre=0 * ranker.centre, scale=np.ones_like(ranker.scale))
    sample = slice(None, None, len(examples.corrections) // _IMPORTANCE_MOVES + 1)

    def probabilities(without: int | None) -> Floats:
        values = examples.values[:, sample].copy()
        if without is not None:
            values[without] = 0
        return softmax(on_standard.scores(values) + examples.corrections[sample], axis=1)

    whole = probabilities(None)
    shifts = np.array([np.abs(probabilities(f) - whole).sum() for f in range(len(examples.names))])
    return dict(zip(examples.names, (shifts / (shifts.sum() or 1)).tolist(), strict=True))
