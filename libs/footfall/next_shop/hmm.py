"""The paper's hidden Markov models, which only the comparison experiment uses."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from ..arrays import Floats
from .trips import Paths

_MAX_TRIPS = 4000
_ROUNDS, _TUNING_ROUNDS = 30, 5
_PRIOR_VISITS = 20


@dataclass(frozen=True)
class Hmm:
    start: Floats
    transitions: Floats
    emissions: Floats
    """States x shops."""

    def next_shops(self, trips: Paths) -> Floats:
        """Trips x shops: the distribution of the visit after each trip's last."""
        # At a trip's last visit, the smoothed posterior has seen nothing later.
        states = self.to_hmmlearn().predict_proba(trips.shops[:, None], trips.lengths)
        return states[trips.offsets[1:] - 1] @ self.transitions @ self.emissions

    def to_hmmlearn(self, **options: Any) -> CategoricalHMM:
        state_count, shop_count = self.emissions.shape
        model = CategoricalHMM(
            state_count, n_features=shop_count, init_params="", implementation="scaling", **options
        )
        model.startprob_, model.transmat_ = self.start, self.transitions
        model.emissionprob_ = self.emissions
        return model


def train_hmm(trips: Paths, state_count: int, shop_count: int, seed: int) -> Hmm:
    random = np.random.default_rng(seed)
    even = np.full((state_count, state_count), 1 / state_count)
    start = Hmm(even[0], even, random.dirichlet(np.ones(shop_count), state_count))
    prior = Hmm(even[0], even, np.full((state_count, shop_count), 1 / shop_count))
    return _baum_welch(trips, start, prior, 1, _ROUNDS)


def tune_hmm(shared: Hmm, trips: Paths) -> Hmm:
    """Starts from the model for all visitors and is held near it, as a group's LSTM is."""
    return _baum_welch(trips, shared, shared, _PRIOR_VISITS, _TUNING_ROUNDS) if trips else shared


def _baum_welch(trips: Paths, start: Hmm, prior: Hmm, strength: float, rounds: int) -> Hmm:
    # Its warnings, of too few visits and a falling likelihood, take no account of the priors.
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    trips = trips.take(np.arange(len(trips))[-_MAX_TRIPS:])
    model = start.to_hmmlearn(
        startprob_prior=1 + strength * prior.start,
        transmat_prior=1 + strength * prior.transitions,
        emissionprob_prior=1 + strength * prior.emissions,
        n_iter=rounds,
    )
    model.fit(trips.shops[:, None], trips.lengths)
    return Hmm(model.startprob_, model.transmat_, model.emissionprob_)
