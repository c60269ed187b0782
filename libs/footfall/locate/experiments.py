"""The paper's Tables 5 to 8, on up to three of a site's malls."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ..arrays import Floats
from ..evaluation.experiment import ExperimentResult
from ..parallel import MapTasks, map_serially
from .ap_statistics import ApStatistics
from .history_building import build_history
from .learners import PAPER_LEARNERS, TrainingSet, fit_learner
from .methods import fit_combiners, right_ranks
from .observations import Observations
from .pairs import PAPER_FAMILIES, Pairs
from .preparation import Examples, Prepared, Site, prepare
from .scoring import coverage_table
from .split import TEST, split_payments, with_malls
from .top_layer_training import fit_top_layer
from .training import training_set_of

Trial = dict[str, Any]
Scorer = Callable[[Pairs], Floats]

_WIFI = ("top_layer", "ap_rank", "candidate_share", "rank_weight", "sequence")
FEATURE_SETS = {
    "GPS": ("gps",),
    "GPS and sliding kNN": ("gps", "gps_knn"),
    "Wi-Fi": _WIFI,
    "Wi-Fi and GPS": (*_WIFI, "gps", "gps_knn"),
    "Wi-Fi, GPS and popularity": PAPER_FAMILIES,
}
NORMALISATIONS: dict[str, dict[str, Any]] = {
    "none": {"normalisation": "none"},
    "min-max": {"normalisation": "min_max"},
    "z-score": {"normalisation": "z_score"},
    "base e": {"normalisation": "exponential", "base": np.e},
    "base 2": {"normalisation": "exponential", "base": 2.0},
    "base 1.035": {"normalisation": "exponential", "base": 1.035},
}
BOTTOM_MODELS = ("pair_knn", "svm", *PAPER_LEARNERS, "ranker")
TOP_MODELS = ("network", "xgboost", "lightgbm")

_MAX_MALLS = 3
_MAX_ROWS = {"max_training_rows": 10_000, "max_validation_rows": 2000, "max_test_rows": 2000}
_SLOW_MODEL_PAIRS = 5000


@dataclass(frozen=True)
class Sample:
    """Malls of middling size, with fewer examples than a nightly run takes."""

    payments: pa.Table
    site: Site
    user_key: bytes

    @classmethod
    def of(cls, payments: pa.Table, site: Site, user_key: bytes) -> Sample:
        payments = with_malls(payments, site.shops)
        malls = payments.group_by("mall_id").aggregate([([], "count_all")])
        malls = malls.sort_by([("count_all", "ascending"), ("mall_id", "ascending")])
        middling = malls["mall_id"].slice(max(len(malls) - _MAX_MALLS, 0) // 2, _MAX_MALLS)
        sample = cls(payments.filter(pc.is_in(payments["mall_id"], middling)), site, user_key)
        limits = {name: min(getattr(site.settings.split, name), n) for name, n in _MAX_ROWS.items()}
        return sample.changed("split", **limits)

    def changed(self, section: str, **values: Any) -> Sample:
        settings = self.site.settings
        update = {section: getattr(settings, section).model_copy(update=values)}
        return replace(self, site=replace(self.site, settings=settings.model_copy(update=update)))

    def prepare(self) -> Prepared:
        return prepare(self.payments, self.site, self.user_key, dict[str, bytes]())


def compare_features(sample: Sample, map_tasks: MapTasks = map_serially) -> ExperimentResult:
    """Table 5. Every trial chooses among the same candidates."""
    trials = map_tasks(partial(_try_features, sample), list(FEATURE_SETS), "Trying feature sets")
    table = pd.DataFrame([trial for some in trials for trial in some])
    return ExperimentResult("Accuracy by features and model", table, ("features", "model"))


def compare_candidates(sample: Sample, map_tasks: MapTasks = map_serially) -> ExperimentResult:
    """Table 6."""
    tables = map_tasks(partial(_try_candidates, sample), [10, 15, 20, 30], "Trying candidates")
    title = "Coverage by source of candidates"
    return ExperimentResult(title, pd.concat(tables, ignore_index=True), ("source", "top_layer"))


def compare_normalisations(sample: Sample, map_tasks: MapTasks = map_serially) -> ExperimentResult:
    """Table 7: LightGBM's accuracy, and the top layer's own."""
    task = partial(_try_normalisation, sample)
    table = pd.DataFrame(map_tasks(task, list(NORMALISATIONS), "Trying normalisations"))
    plotted = ("accuracy_at_1", "top_layer_accuracy_at_1")
    return ExperimentResult("Accuracy by normalisation", table, ("normalisation",), plotted)


def compare_times(sample: Sample) -> ExperimentResult:
    """Table 8, in CPU seconds of one core. A combination's time includes its members'."""
    trials = [{"layer": "top", **trial} for trial in time_top_layers(sample, TOP_MODELS)]
    prepared = sample.prepare()
    training_set = training_set_of(prepared, sample.site)
    validation = prepared.examples("validation")
    test, seconds, scorers = prepared.examples("test"), dict[str, float](), dict[str, Scorer]()
    for model in BOTTOM_MODELS:
        scorers[model], seconds[model] = _timed(partial(_fit_scorer, model, training_set))
    scores = {model: scorer(test.pairs) for model, scorer in scorers.items()}

    held_out = {model: scorers[model](validation.pairs) for model in PAPER_LEARNERS}
    combiners, combiner_seconds = _timed(partial(fit_combiners, held_out, validation))
    for model in ("ensemble", "stack"):
        scores[model] = combiners[model].combine(scores)
        seconds[model] = combiner_seconds + sum(seconds[name] for name in PAPER_LEARNERS)
    for model, values in scores.items():
        result = {"seconds": seconds[model], "accuracy_at_1": _accuracy(values, test)}
        trials.append({"layer": "bottom", "model": model, **result})
    return ExperimentResult("Training time", pd.DataFrame(trials), ("model", "layer"))


def time_top_layers(sample: Sample, models: Sequence[str]) -> list[Trial]:
    """Each model's CPU seconds to fit, and its accuracy on the test rows that have Wi-Fi.

    A last trial, "rules", times the counts that the rules need, and scores the nearest scan.
    """
    site = sample.site
    split = split_payments(sample.payments, site.shops, site.clock, site.settings.split, site.seed)
    malls = [split.rows[start:end] for start, end in pairwise(split.mall_offsets)]
    results = [found for rows in malls for found in _time_mall(rows, sample, models)]
    columns = ["model", "seconds", "hits", "rows"]
    totals = pd.DataFrame(results, columns=columns).groupby("model", sort=False).sum()
    totals["accuracy_at_1"] = totals.pop("hits") / totals.pop("rows").clip(lower=1)
    return totals.reset_index().to_dict("records")


def _time_mall(
    rows: pa.Table, sample: Sample, models: Sequence[str]
) -> Iterator[tuple[str, float, int, int]]:
    site, fold = sample.site, rows["fold"].to_numpy()
    past, test = np.flatnonzero(fold != TEST), np.flatnonzero(fold == TEST)
    if not len(past) or not len(test):
        return
    payments = Observations.of(rows, site.clock, sample.user_key)
    paid_at = rows["shop_id"].to_numpy().astype(np.str_)
    history = build_history(payments.take(past), paid_at[past], {}, site.settings, site.seed)
    readings = history.readings(payments.scans)
    past, test = past[readings.has_wifi[past]], test[readings.has_wifi[test]]
    shop = np.searchsorted(history.shop_ids, paid_at[past])
    wifi = readings.take(past), shop, len(history.ap_names), len(history.shop_ids)
    queries, random = readings.take(test), np.random.default_rng(site.seed)

    def result(model: str, seconds: float, scores: Floats) -> tuple[str, float, int, int]:
        hits = history.shop_ids[scores.argmax(axis=1)] == paid_at[test]
        return model, seconds, int(hits.sum()), len(hits)

    for model in models:
        settings = sample.changed("top_layer", model=model).site.settings.top_layer
        top_layer, seconds = _timed(partial(fit_top_layer, *wifi, settings, random))
        yield result(model, seconds, top_layer.probabilities(queries))
    _, seconds = _timed(partial(ApStatistics.of, *wifi))
    yield result("rules", seconds, history.fingerprints.nearest(queries)["gain_free"][:, :, 0])


def _try_features(sample: Sample, name: str) -> list[Trial]:
    prepared = sample.prepare()
    training_set = training_set_of(prepared, sample.site, FEATURE_SETS[name])
    test = prepared.examples("test")
    scores = {model: _fit_scorer(model, training_set)(test.pairs) for model in BOTTOM_MODELS}
    return [
        {"features": name, "model": model, "accuracy_at_1": _accuracy(values, test)}
        for model, values in scores.items()
    ]


def _try_candidates(sample: Sample, count: int) -> pd.DataFrame:
    examples = sample.changed("candidates", top_layer=count).prepare().examples("test")
    return coverage_table(examples).assign(top_layer=count)


def _try_normalisation(sample: Sample, name: str) -> Trial:
    prepared = sample.changed("top_layer", **NORMALISATIONS[name]).prepare()
    scorer = _fit_scorer("lightgbm", training_set_of(prepared, sample.site))
    test = prepared.examples("test")
    top_layer = test.pairs.features[:, test.pairs.names == "top_layer/log_probability"][:, 0]
    return {
        "normalisation": name,
        "accuracy_at_1": _accuracy(scorer(test.pairs), test),
        "top_layer_accuracy_at_1": _accuracy(top_layer, test),
    }


def _fit_scorer(model: str, training_set: TrainingSet) -> Scorer:
    if model not in ("pair_knn", "svm"):
        return fit_learner(model, training_set).learner.scores
    # These two grow with the square of the data, so they get a sample, half of it right pairs.
    is_right, columns = training_set.examples.is_right, training_set.columns(PAPER_FAMILIES)
    random = np.random.default_rng(training_set.seed)
    halves = [random.permutation(np.flatnonzero(is_right == label)) for label in (False, True)]
    if not all(map(len, halves)):
        return lambda pairs: np.zeros(len(pairs.features))
    chosen = np.concatenate([half[: _SLOW_MODEL_PAIRS // 2] for half in halves])
    neighbours = KNeighborsClassifier(min(25, len(chosen)), weights="distance", metric="manhattan")
    pipeline = make_pipeline(StandardScaler(), SVC() if model == "svm" else neighbours)
    pipeline.fit(training_set.examples.pairs.features[np.ix_(chosen, columns)], is_right[chosen])
    if model == "svm":
        return lambda pairs: pipeline.decision_function(pairs.features[:, columns])
    return lambda pairs: pipeline.predict_proba(pairs.features[:, columns])[:, 1]


def _accuracy(scores: Floats, examples: Examples) -> float:
    return float((right_ranks(scores, examples) == 1).mean())


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start
