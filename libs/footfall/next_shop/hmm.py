"""The paper's hidden Markov models, which only the comparison experiment uses."""

import logging
from dataclasses import dataclass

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
        states = np.tile(self.start, (len(trips), 1))
        for step in range(trips.lengths.max(initial=0)):
            going = np.flatnonzero(trips.lengths > step)
            seen = states[going] * self.emissions.T[trips.shops[trips.offsets[going] + step]]
            states[going] = seen / seen.sum(axis=1, keepdims=True) @ self.transitions
        return states @ self.emissions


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
    model = CategoricalHMM(
        len(start.start),
        n_features=start.emissions.shape[1],
        startprob_prior=1 + strength * prior.start,
        transmat_prior=1 + strength * prior.transitions,
        emissionprob_prior=1 + strength * prior.emissions,
        n_iter=rounds,
        init_params="",
        implementation="scaling",
    )
    model.startprob_, model.transmat_ = start.start, start.transitions
    model.emissionprob_ = start.emissions
    model.fit(trips.shops[:, None], trips.lengths)
    return Hmm(model.startprob_, model.transmat_, model.emissionprob_)
