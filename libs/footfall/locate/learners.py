"""Fitting the bottom layer's single models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Integers
from ..boosters import Dataset, Library, fit_booster
from ..logit import fit_logit, log_loss
from .bottom_layer import Learner
from .pairs import HAS_WIFI_FEATURE, KNN_FEATURE, PAPER_FAMILIES, family_of
from .preparation import Examples
from .settings import BottomLayerSettings

PAPER_LEARNERS = ("random_forest", "xgboost", "lightgbm")
LEARNERS = ("ranker", *PAPER_LEARNERS, "knn")

_LINEAR_PENALTY = 10.0
_MIN_PAIRS = 40
_BINNING: dict[Library, dict[str, Any]] = {
    "lightgbm": {"max_bin": 63, "bin_construct_sample_cnt": 50_000, "feature_pre_filter": False},
    "xgboost": {"max_bin": 64},
}


@dataclass(frozen=True)
class TrainingSet:
    """What a learner is fitted on."""

    examples: Examples
    validation: Examples | None
    """Stops the boosting. Without it, all of `rounds` are run."""
    rounds: int
    settings: BottomLayerSettings
    seed: int
    families: Sequence[str] | None = None
    """Unset, the paper's models get the paper's features and the ranker gets all."""

    @property
    def is_too_small(self) -> bool:
        """For trees. A refit has no rounds where the first fit was too small."""
        has_no_validation = self.validation is not None and not len(self.validation.is_right)
        return len(self.examples.is_right) < _MIN_PAIRS or has_no_validation or not self.rounds

    def columns(self, default: Sequence[str] | None) -> Integers:
        families, names = self.families or default, self.examples.pairs.names
        return np.flatnonzero([not families or family_of(name) in families for name in names])


@dataclass(frozen=True)
class Fitted:
    learner: Learner
    rounds: int = 0
    curve: list[float] = field(default_factory=list)
    """The validation loss after each round."""


def fit_learner(name: str, training_set: TrainingSet) -> Fitted:
    fitters: dict[str, Callable[[TrainingSet], Fitted]] = {
        "knn": _fit_knn,
        "random_forest": _fit_forest,
        "xgboost": _fit_xgboost,
        "lightgbm": _fit_lightgbm,
        "ranker": _fit_ranker,
    }
    return fitters["knn" if training_set.is_too_small and name != "ranker" else name](training_set)


def _fit_knn(training_set: TrainingSet) -> Fitted:
    """The baseline learns nothing: its score is the neighbours' vote."""
    learner = _untrained(training_set)
    learner.weights[:, :-1] = training_set.examples.pairs.names == KNN_FEATURE
    return Fitted(learner)


def _fit_forest(training_set: TrainingSet) -> Fitted:
    """Regression trees on 0 and 1, whose leaves are the shares of right pairs."""
    options = {"boosting": "rf", "objective": "l2", "max_depth": 7, "num_leaves": 128}
    options |= {"bagging_fraction": 0.5, "bagging_freq": 1, "feature_fraction_bynode": 0.3}
    forest = replace(training_set, validation=None, rounds=training_set.settings.forest_trees)
    fitted = _fit_trees("lightgbm", options, forest)
    return replace(fitted, learner=replace(fitted.learner, library="forest"))


def _fit_lightgbm(training_set: TrainingSet) -> Fitted:
    options = {"objective": "binary", "data_sample_strategy": "goss", "feature_fraction": 0.9}
    options |= {"num_leaves": 31, "lambda_l2": 1}
    options |= {"learning_rate": training_set.settings.learning_rate}
    return _fit_trees("lightgbm", options, training_set)


def _fit_xgboost(training_set: TrainingSet) -> Fitted:
    is_right = training_set.examples.is_right
    options = {"objective": "binary:logistic", "max_depth": 6, "subsample": 0.85}
    options |= {"colsample_bytree": 0.85, "eta": training_set.settings.learning_rate}
    options |= {"base_score": (is_right.sum() + 1) / (len(is_right) + 2)}
    return _fit_trees("xgboost", options, training_set)


def _fit_ranker(training_set: TrainingSet) -> Fitted:
    """Trees that correct a linear model, both fitted to the softmax over a row's candidates.

    The linear part carries a site with little data, and lets the trees be few.
    """
    linear = fit_linear(training_set)

    def plausible(examples: Examples) -> Examples:
        scores = linear.linear_scores(examples.pairs.features)
        return examples.keep(linear.is_plausible(scores, examples.pairs.groups))

    validation = plausible(training_set.validation) if training_set.validation else None
    training_set = replace(
        training_set, examples=plausible(training_set.examples), validation=validation
    )
    if training_set.is_too_small:
        return Fitted(linear)
    groups, is_right = training_set.examples.pairs.groups, training_set.examples.is_right

    def objective(scores: Floats, _: Any) -> tuple[Floats, Floats]:
        probabilities = groups.softmax(scores)
        return probabilities - is_right, probabilities * (1 - probabilities)

    def validation_loss(scores: Floats) -> float:
        assert validation
        groups = validation.pairs.groups
        return log_loss(groups.softmax(scores), groups, validation.is_right)

    options = {"objective": objective, "metric": validation_loss, "num_leaves": 12, "lambda_l2": 30}
    options |= {"feature_fraction": 0.3, "min_sum_hessian_in_leaf": 5, "extra_trees": True}
    options |= {"learning_rate": training_set.settings.ranker_learning_rate}
    return _fit_trees("lightgbm", options, training_set, linear)


def fit_linear(training_set: TrainingSet) -> Learner:
    """One set of weights for rows with Wi-Fi and one for the others, each starting from kNN."""
    learner = _untrained(training_set)
    pairs, columns = training_set.examples.pairs, training_set.columns(None)
    prior = (pairs.names[columns] == KNN_FEATURE).astype(np.float64)
    for has_wifi, weights in enumerate(learner.weights):
        examples = training_set.examples.keep(pairs.features[:, learner.wifi_column] == has_wifi)
        features, groups = examples.pairs.features.take(columns, axis=1), examples.pairs.groups
        weights[[*columns, -1]] = fit_logit(
            features, groups, examples.is_right, prior, _LINEAR_PENALTY
        )
    return learner


def _fit_trees(
    library: Library,
    options: dict[str, Any],
    training_set: TrainingSet,
    linear: Learner | None = None,
) -> Fitted:
    """Trees on the paper's features, or on all where they correct a `linear` model."""
    columns = training_set.columns(None if linear else PAPER_FAMILIES)

    def dataset(examples: Examples) -> Dataset:
        features = examples.pairs.features
        scores = linear.linear_scores(features) if linear else None
        return Dataset(features.take(columns, axis=1), examples.is_right, scores)

    booster = fit_booster(
        library,
        _BINNING[library] | options,
        dataset(training_set.examples),
        training_set.rounds,
        training_set.seed,
        dataset(training_set.validation) if training_set.validation else None,
    )
    start = linear or _untrained(training_set)
    learner = replace(start, library=library, tree_columns=columns, trees_file=booster.file)
    return Fitted(learner, booster.rounds, booster.validation_losses)


def _untrained(training_set: TrainingSet) -> Learner:
    names = training_set.examples.pairs.names.tolist()
    weights = np.zeros((2, len(names) + 1))
    nothing = np.empty(0, np.uint8)
    return Learner(names.index(HAS_WIFI_FEATURE), weights, "none", nothing, nothing)
