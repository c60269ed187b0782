"""The probability of each next shop, by each named method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..arrays import Flags, Floats, Integers
from .features import Features
from .first_shop import FirstShops
from .lstm import Lstm
from .ranker import Ranker
from .sss import Groups
from .trips import Paths, VisitorTrips

METHODS = ("popularity", "markov", "lstm", "group_lstm", "ranker", "blend")
"""Simplest first. `group_lstm` is the paper's."""
BASELINE = "markov"

_CHUNK_CELLS = 1_000_000
_FEW_DEPARTURES = 10
_TINY = np.float32(1e-12)


def chunks(trips: Paths, shop_count: int) -> Iterator[Integers]:
    """The rows of `trips`, like lengths together, so few at a time that trips x shops is small."""
    rows = np.argsort(trips.lengths, kind="stable")
    size = _CHUNK_CELLS // max(shop_count, 250)
    return (rows[start : start + size] for start in range(0, len(rows), size))


def allowed_after(trips: Paths, is_open: Flags) -> Flags:
    """The open shops but the current one, unless it alone is open."""
    allowed = is_open.copy()
    allowed[np.arange(len(trips)), trips.last_shops] = False
    is_stuck = ~allowed.any(axis=1)
    allowed[is_stuck] = is_open[is_stuck]
    return allowed


def normalise(weights: Floats, allowed: Flags) -> Floats:
    """Rows that sum to 1, above 0 just where allowed; all 0 where nothing is."""
    weights = (weights + _TINY) * allowed
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), _TINY)
    return weights


def routed_next_shops(
    models: Sequence[Callable[[Paths], Floats]], trips: Paths, routes: Integers, shop_count: int
) -> Floats:
    """Trips x shops, each row from the model that its route names."""
    odds = np.empty((len(trips), shop_count), np.float32)
    for route in np.unique(routes):
        rows = np.flatnonzero(routes == route)
        odds[rows] = models[route](trips.take(rows))
    return odds


@dataclass(frozen=True)
class Shortlist:
    """The likely shops for each trip, and two models' logits for them."""

    proposal: Floats
    """Trips x shops. It stands for the shops that are not on the shortlist."""
    candidates: Integers
    logits: Floats
    """Trips x candidates x (the ranker's logit, the group LSTM's)."""

    def probabilities(self, weights: Floats) -> Floats:
        """The proposal, with the candidates' share redistributed by the weighted logits."""
        rows = np.arange(len(self.proposal))[:, None]
        proposed = self.proposal[rows, self.candidates]
        shares = normalise(softmax(self.logits @ weights, axis=1), proposed > 0)
        probabilities = self.proposal.copy()
        probabilities[rows, self.candidates] = shares * proposed.sum(axis=1, keepdims=True)
        return probabilities


@dataclass(frozen=True)
class Predictor:
    """Everything that training learns."""

    features: Features
    lstm: Lstm
    groups: Groups
    group_lstms: tuple[Lstm, ...]
    ranker: Ranker
    candidate_count: int
    blend_weights: Floats
    first_shops: FirstShops

    def probabilities(self, method: str, trips: VisitorTrips, allowed: Flags) -> Floats:
        """Trips x shops. No trip may be empty."""
        match method:
            case "popularity":
                return normalise(self.features.counts.popularity, allowed)
            case "markov":
                return normalise(self.features.counts.markov(trips.last_shops), allowed)
            case "lstm":
                return normalise(self.lstm.next_shops(trips), allowed)
            case "group_lstm":
                models = [lstm.next_shops for lstm in self.group_lstms]
                routes = self.groups.route(trips)
                return normalise(
                    routed_next_shops(models, trips, routes, allowed.shape[1]), allowed
                )
        weights = self.blend_weights if method == "blend" else np.array([1, 0], np.float32)
        return self.shortlist(trips, allowed).probabilities(weights)

    def shortlist(self, trips: VisitorTrips, allowed: Flags) -> Shortlist:
        by_lstm = self.probabilities("group_lstm", trips, allowed)
        by_markov = self.probabilities("markov", trips, allowed)
        proposal = 0.75 * by_lstm + 0.25 * by_markov
        # A shop that few have left yet says little of its own, so its neighbours are put forward.
        neighbours = self.features.places.neighbours[trips.last_shops]
        departures = self.features.counts.of_shops.departures[trips.last_shops, None]
        share = _FEW_DEPARTURES / (_FEW_DEPARTURES + departures) / neighbours.shape[1]
        proposal[np.arange(len(trips))[:, None], neighbours] += share
        recalled = self.features.histories.recall(trips)
        proposal = self.features.loyalty.mixed(normalise(proposal, allowed), recalled, allowed)
        count = min(self.candidate_count, self.features.counts.shop_count)
        candidates = top_shops(proposal, count)
        logits = np.empty((*candidates.shape, 2), np.float32)
        for rows, _, values in self.features.blocks(trips, candidates):
            logits[rows, :, 0] = self.ranker.scores(values)
        logits[:, :, 1] = np.log(np.take_along_axis(by_lstm, candidates, axis=1) + _TINY)
        return Shortlist(proposal, candidates, logits)


def top_shops(probabilities: Floats, count: int) -> Integers:
    """Each row's likeliest shops in order; of equals, the lowest number first."""
    # The bits of floats that aren't negative sort as the floats do.
    keys = probabilities.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
    keys *= -(1 << 32)
    keys += np.arange(keys.shape[1])
    if count < keys.shape[1]:
        keys.partition(count, axis=1)
    return np.sort(keys[:, :count], axis=1) & 0xFFFFFFFF
