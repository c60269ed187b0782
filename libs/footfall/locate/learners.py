"""Fitting the bottom layer's single models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import lightgbm
import numpy as np
import xgboost

from ..arrays import Floats, Integers
from .bottom_layer import Learner
from .logit import fit_logit, log_loss
from .pairs import HAS_WIFI_FEATURE, KNN_FEATURE, PAPER_FAMILIES, family_of
from .preparation import Examples
from .settings import BottomLayerSettings

PAPER_LEARNERS = ("random_forest", "xgboost", "lightgbm")
LEARNERS = ("ranker", *PAPER_LEARNERS, "knn")

_PATIENCE = 10
_LINEAR_PENALTY = 10.0
_MIN_PAIRS = 40
_LIGHTGBM = {
    "max_bin": 63,
    "bin_construct_sample_cnt": 50_000,
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "feature_pre_filter": False,
    "verbose": -1,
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
    columns = training_set.columns(PAPER_FAMILIES)
    options = {"boosting": "rf", "objective": "l2", "max_depth": 7, "num_leaves": 128}
    options |= {"bagging_fraction": 0.5, "bagging_freq": 1, "feature_fraction_bynode": 0.3}
    forest = replace(training_set, validation=None, rounds=training_set.settings.forest_trees)
    fitted = _run_lightgbm(forest, columns, options, _untrained(training_set))
    return replace(fitted, learner=replace(fitted.learner, library="forest"))


def _fit_lightgbm(training_set: TrainingSet) -> Fitted:
    options = {"objective": "binary", "data_sample_strategy": "goss", "feature_fraction": 0.9}
    options |= {
        "num_leaves": 31,
        "lambda_l2": 1,
        "learning_rate": training_set.settings.learning_rate,
    }
    return _run_lightgbm(
        training_set, training_set.columns(PAPER_FAMILIES), options, _untrained(training_set)
    )


def _fit_xgboost(training_set: TrainingSet) -> Fitted:
    columns = training_set.columns(PAPER_FAMILIES)

    def matrix(examples: Examples, reference: Any = None) -> xgboost.DMatrix:
        features = examples.pairs.features.take(columns, axis=1)
        return xgboost.QuantileDMatrix(
            features, examples.is_right, max_bin=64, ref=reference, nthread=1
        )

    options = {"objective": "binary:logistic", "max_depth": 6, "max_bin": 64, "nthread": 1}
    options |= {"subsample": 0.85, "colsample_bytree": 0.85, "seed": training_set.seed % 2**31}
    options |= {"eta": training_set.settings.learning_rate}
    options |= {
        "base_score": (training_set.examples.is_right.sum() + 1)
        / (len(training_set.examples.is_right) + 2)
    }
    training, losses = matrix(training_set.examples), dict[str, Any]()
    booster = xgboost.train(
        options,
        training,
        training_set.rounds,
        evals=[(matrix(training_set.validation, training), "validation")]
        if training_set.validation
        else [],
        early_stopping_rounds=_PATIENCE if training_set.validation else None,
        evals_result=losses,
        verbose_eval=False,
    )
    rounds = booster.best_iteration + 1 if training_set.validation else training_set.rounds
    file = np.frombuffer(booster[:rounds].save_raw("ubj"), np.uint8)
    learner = replace(
        _untrained(training_set), library="xgboost", tree_columns=columns, trees_file=file
    )
    return Fitted(learner, rounds, losses.get("validation", {}).get("logloss", []))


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

    options = {"objective": objective, "metric": "none", "num_leaves": 12, "lambda_l2": 30}
    options |= {"feature_fraction": 0.3, "min_sum_hessian_in_leaf": 5, "extra_trees": True}
    options |= {"learning_rate": training_set.settings.ranker_learning_rate}
    return _run_lightgbm(training_set, training_set.columns(None), options, linear)


def fit_linear(training_set: TrainingSet) -> Learner:
    """One set of weights for rows with Wi-Fi and one for the others, each starting from kNN."""
    learner, pairs, columns = (
        _untrained(training_set),
        training_set.examples.pairs,
        training_set.columns(None),
    )
    prior = (pairs.names[columns] == KNN_FEATURE).astype(np.float64)
    for has_wifi, weights in enumerate(learner.weights):
        examples = training_set.examples.keep(pairs.features[:, learner.wifi_column] == has_wifi)
        features, groups = examples.pairs.features.take(columns, axis=1), examples.pairs.groups
        weights[[*columns, -1]] = fit_logit(
            features, groups, examples.is_right, prior, _LINEAR_PENALTY
        )
    return learner


def _run_lightgbm(
    training_set: TrainingSet, columns: Integers, options: dict[str, Any], start: Learner
) -> Fitted:
    """Add trees to the scores of `start`."""
    options = _LIGHTGBM | options | {"seed": training_set.seed % 2**31}
    is_listwise = callable(options["objective"])

    def dataset(examples: Examples, reference: Any = None) -> lightgbm.Dataset:
        features = examples.pairs.features
        scores = start.linear_scores(features) if is_listwise else None
        return lightgbm.Dataset(
            features.take(columns, axis=1), examples.is_right, reference, init_score=scores
        )

    training, losses, early_stopping = (
        dataset(training_set.examples),
        dict[str, Any](),
        dict[str, Any](),
    )
    if validation := training_set.validation:
        groups = validation.pairs.groups

        def listwise_loss(scores: Floats, _: Any) -> tuple[str, float, bool]:
            return "loss", log_loss(groups.softmax(scores), groups, validation.is_right), False

        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        early_stopping = {
            "valid_sets": [dataset(validation, training)],
            "feval": listwise_loss if is_listwise else None,
            "callbacks": [stop, lightgbm.record_evaluation(losses)],
        }
    booster = lightgbm.train(options, training, training_set.rounds, **early_stopping)
    file = np.frombuffer(booster.model_to_string().encode(), np.uint8)
    curves = [list(map(float, curve)) for named in losses.values() for curve in named.values()]
    return Fitted(
        replace(start, library="lightgbm", tree_columns=columns, trees_file=file),
        booster.best_iteration or training_set.rounds,
        curves[0] if curves else [],
    )


def _untrained(training_set: TrainingSet) -> Learner:
    names = training_set.examples.pairs.names.tolist()
    weights = np.zeros((2, len(names) + 1))
    nothing = np.empty(0, np.uint8)
    return Learner(names.index(HAS_WIFI_FEATURE), weights, "none", nothing, nothing)
