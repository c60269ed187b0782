"""The experiments of Indoor-WhereNext, on any site's trips.

Sweeps of a setting are scored on the validation part, and comparisons of methods on the test part.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Floats, Integers
from ..errors import FootfallError
from ..evaluation.experiment import ExperimentResult
from ..parallel import MapTasks, map_serially
from .affinity import find_groups
from .group_training import Routed, train_group_lstms, train_shared_lstm
from .hmm import Hmm, train_hmm, tune_hmm
from .lstm_training import Fit
from .node2vec import shop_vectors
from .predictor import allowed_after, chunks, normalise, routed_next_shops
from .scoring import TOP_KS, EvaluationSet, Predictions
from .sequences import Sequences, make_sequences
from .settings import LstmSettings, NextShopSettings
from .similarity import SimilarityGraph, similarity_graph
from .sss import Groups
from .trips import Paths

ALPHAS = tuple(tenth / 10 for tenth in range(11))
STATE_COUNTS = (10, 20, 30, 40)
WINDOW_SHARES = tuple(minutes / 7 for minutes in range(1, 14, 2))
"""The paper's windows of 1 to 13 minutes, as shares of the 7 that it chose."""

_ACCURACIES = tuple(f"accuracy_at_{k}" for k in TOP_KS)
_COMPARED = ("accuracy_at_1", "accuracy_at_5", "precision_at_5")
_FINER = 5
_log = logging.getLogger(__name__)

Scores = dict[str, float]
Router = Callable[[Paths, Groups], Routed]


@dataclass(frozen=True)
class Study:
    """One site's sequences, and what its trials share."""

    sequences: Sequences
    settings: NextShopSettings
    seed: int
    map_tasks: MapTasks = map_serially

    @cached_property
    def train(self) -> Paths:
        return self.sequences.part("train")

    @cached_property
    def vectors(self) -> Floats:
        return shop_vectors(self.train, self.settings.sequences, self.seed)

    @cached_property
    def shared(self) -> Fit:
        validation, shop_count = self.sequences.part("validation"), len(self.sequences.shop_ids)
        return train_shared_lstm(self.train, validation, shop_count, self.settings.lstm, self.seed)

    def graph(self, alpha: float | None = None) -> SimilarityGraph:
        settings = self.settings.similarity
        if alpha is not None:
            settings = settings.model_copy(update={"alpha": alpha})
        return similarity_graph(self.train, self.vectors, settings, self.seed, self.map_tasks)

    def groups(self, alpha: float | None = None) -> Groups:
        return find_groups(self.graph(alpha), self.settings.groups, self.seed)

    def score_one_lstm(self, held_out: EvaluationSet) -> Scores:
        return _score(held_out, [self.shared.network.export().next_shops], 0 * held_out.moves)

    def score_group_lstms(
        self,
        held_out: EvaluationSet,
        groups: Groups,
        training_router: Router = Routed.by_prefix,
        query_router: Router = Routed.by_prefix,
        lstm: LstmSettings | None = None,
    ) -> Scores:
        train = training_router(self.train, groups)
        validation = query_router(self.sequences.part("validation"), groups)
        fits = train_group_lstms(
            self.shared, train, validation, len(groups), lstm or self.settings.lstm, self.seed
        )
        models = [fit.network.export().next_shops for fit in fits]
        return {"groups": len(groups)} | _score(
            held_out, models, _routes(held_out, groups, query_router)
        )


def alpha_sweep(study: Study, alphas: Sequence[float] = ALPHAS) -> ExperimentResult:
    """Figure 7."""
    held_out, trials = EvaluationSet.of(study.sequences, "validation"), []
    for alpha in alphas:
        _log.info("Trying alpha = %g", alpha)
        trials.append({"alpha": alpha} | study.score_group_lstms(held_out, study.groups(alpha)))
    title = "Group LSTMs by the weight of spatial similarity, on validation trips"
    return ExperimentResult(title, pd.DataFrame(trials), ("alpha",), _ACCURACIES)


def window_sweep(
    visits_at: Callable[[float], pa.Table],
    windows_s: Sequence[float],
    settings: NextShopSettings,
    seed: int,
    map_tasks: MapTasks = map_serially,
) -> ExperimentResult:
    """Figure 6. A window that leaves too few trips is left out.

    Each window has its own trips, so its accuracy is on its own queries.
    """
    trials = []
    for window_s in windows_s:
        _log.info("Trying a window of %g s", window_s)
        visits = visits_at(window_s)
        try:
            study = Study(make_sequences(visits, settings.sequences), settings, seed, map_tasks)
        except FootfallError as error:
            _log.warning("The window of %g s is left out: %s", window_s, error)
            continue
        scores = study.score_group_lstms(
            EvaluationSet.of(study.sequences, "validation"), study.groups()
        )
        trials.append({"window_s": window_s, "trips": len(study.sequences.trips)} | scores)
    if not trials:
        raise FootfallError("No window leaves enough trips to train on. Shorten the stay window.")
    title = "Group LSTMs by the stay window, on validation trips"
    return ExperimentResult(title, pd.DataFrame(trials), ("window_s",), _ACCURACIES)


def hmm_comparison(study: Study, state_counts: Sequence[int] = STATE_COUNTS) -> ExperimentResult:
    """Figures 9 and 10. The LSTMs have no states, shown as 0."""
    held_out, groups = EvaluationSet.of(study.sequences, "test"), study.groups()
    train = Paths(study.train.offsets, study.train.shops)
    task = partial(_train_hmms, train, groups, len(study.sequences.shop_ids), study.seed)
    routes, trials = _routes(held_out, groups, Routed.by_prefix), []
    for states, hmms in zip(
        state_counts, study.map_tasks(task, state_counts, "Training HMMs"), strict=True
    ):
        shared, *of_groups = (hmm.next_shops for hmm in hmms)
        trials.append(("hmm", states, 1, _score(held_out, [shared], 0 * routes)))
        trials.append(("group_hmm", states, len(groups), _score(held_out, of_groups, routes)))
    trials.append(("lstm", 0, 1, study.score_one_lstm(held_out)))
    trials.append(("group_lstm", 0, len(groups), study.score_group_lstms(held_out, groups)))
    rows = [{"method": m, "states": s, "groups": g} | scores for m, s, g, scores in trials]
    title = "HMMs and LSTMs, for all visitors and by group, on test trips"
    return ExperimentResult(title, pd.DataFrame(rows), ("method", "states"), _COMPARED)


def routing_comparison(study: Study) -> ExperimentResult:
    """How much routing by the whole trip, which has seen the target, overstates group LSTMs."""
    held_out = EvaluationSet.of(study.sequences, "test")
    graph = study.graph()
    usual = study.settings.groups
    finer = usual.model_copy(
        update={"max_groups": usual.max_groups * _FINER, "min_trips": -(-usual.min_trips // _FINER)}
    )
    # A low tuning rate would hide most of a leak, so groups of whole trips get a higher one.
    low_rate = study.settings.lstm
    high_rate = low_rate.model_copy(update={"tuning_rate": low_rate.learning_rate / 2})
    routings = {
        "prefix": (Routed.by_prefix, Routed.by_prefix, low_rate),
        "prefix, trained on whole trips": (Routed.by_whole_trip, Routed.by_prefix, high_rate),
        "whole trip (leaks)": (Routed.by_whole_trip, Routed.by_whole_trip, high_rate),
    }
    trials = [{"routing": "none", "groups": 1, **study.score_one_lstm(held_out)}]
    for settings in (usual, finer):
        groups = find_groups(graph, settings, study.seed)
        for name, routing in routings.items():
            _log.info("Routing to %d groups by %s", len(groups), name)
            trials.append({"routing": name, **study.score_group_lstms(held_out, groups, *routing)})
    title = "Group LSTMs by how a trip is routed, on test trips"
    return ExperimentResult(title, pd.DataFrame(trials), ("routing", "groups"), _COMPARED)


def _train_hmms(trips: Paths, groups: Groups, shop_count: int, seed: int, states: int) -> list[Hmm]:
    """The model for all visitors, then each group's."""
    shared, routes = train_hmm(trips, states, shop_count, seed), groups.route(trips)
    members = (trips.take(np.flatnonzero(routes == group)) for group in range(len(groups)))
    return [shared, *(tune_hmm(shared, own) for own in members)]


def _routes(held_out: EvaluationSet, groups: Groups, router: Router) -> Integers:
    trips = held_out.sequences.trips.take(np.unique(held_out.owners))
    return router(trips, groups).routes[-len(held_out.moves) :]


def _score(
    held_out: EvaluationSet, models: Sequence[Callable[[Paths], Floats]], routes: Integers
) -> Scores:
    prefixes = held_out.sequences.trips.prefixes(held_out.moves)
    shop_count = len(held_out.sequences.shop_ids)

    def predict(rows: Integers) -> tuple[Integers, Floats]:
        trips = prefixes.take(rows)
        weights = routed_next_shops(models, trips, routes[rows], shop_count)
        return rows, normalise(weights, allowed_after(trips, np.ones(weights.shape, np.bool_)))

    return Predictions.of(map(predict, chunks(prefixes, shop_count)), held_out.true_shops).scores()
