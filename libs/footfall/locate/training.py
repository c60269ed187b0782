"""From prepared examples to the refitted model, the evaluated one and their evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Floats
from ..evaluation.outcome import Evaluation
from ..parallel import MapTasks, map_serially
from .bottom_layer import Combiner, Learner
from .learners import LEARNERS, Fitted, TrainingSet, fit_learner
from .methods import BASELINE, fit_combiners
from .model import SHOP_COLUMNS, LocateModel
from .monitoring import as_queries
from .pairs import Pairs
from .preparation import PARTS, Examples, Prepared, Site, prepare
from .scans import parse_scans
from .scoring import Predictions, coverage_table, importance_table, metric_name, prefixed
from .split import codes_of


@dataclass(frozen=True)
class Training:
    refitted: LocateModel
    """Fitted on the held-out payments too, which are also in its histories."""
    evaluated: LocateModel
    """Has seen nothing of the test payments."""
    evaluation: Evaluation


def train_locate(payments: pa.Table, site: Site, user_key: bytes) -> Training:
    """Both stages in one process."""
    return train(prepare(payments, site, user_key, dict[str, bytes]()), site)


def train(prepared: Prepared, site: Site, map_tasks: MapTasks = map_serially) -> Training:
    results = map_tasks(partial(_fit, prepared, site), LEARNERS, "Training the bottom layer")
    fitted, validation_scores, test_scores = (
        dict(zip(LEARNERS, column, strict=True)) for column in zip(*results, strict=True)
    )
    validation, test = prepared.examples("validation"), prepared.examples("test")
    combiners = fit_combiners(validation_scores, validation)
    validation_predictions = _predict(combiners, validation_scores, validation)
    # Accuracy on a few hundred rows is too noisy to choose by; the loss uses every probability.
    chosen = min(combiners, key=lambda name: validation_predictions[name].log_loss)

    keeps_all = site.settings.bottom_layer.keep_all_methods
    # The gate scores the baseline beside the champion each night.
    kept = combiners if keeps_all else {name: combiners[name] for name in (chosen, BASELINE)}
    needed = [name for name in LEARNERS if any(name in one.weights for one in kept.values())]
    items = [(name, fitted[name].rounds) for name in needed]
    refitted = map_tasks(partial(_refit, prepared, site), items, "Refitting the bottom layer")
    learners = {name: one.learner for name, one in fitted.items()}

    def model(
        history: str, combiners: Mapping[str, Combiner], learners: Mapping[str, Learner]
    ) -> LocateModel:
        names = prepared.names(history)
        return LocateModel(
            method=chosen,
            combiners=combiners,
            learners=learners,
            mall_files={mall: partial(prepared.store.__getitem__, n) for mall, n in names.items()},
            shops=site.shops.select(SHOP_COLUMNS),
            last_day=prepared.last_days[history],
            clock=site.clock,
            candidates=site.settings.candidates,
        )

    def chosen_scores(pairs: Pairs) -> Floats:
        combiner = combiners[chosen]
        return combiner.combine({name: learners[name].scores(pairs) for name in combiner.weights})

    tables = {
        "coverage": coverage_table(test),
        "importance": importance_table(chosen_scores, validation, site.seed),
    }
    curves = {f"validation/{name}/loss": one.curve for name, one in fitted.items() if one.curve}
    test_predictions = _predict(combiners, test_scores, test)
    return Training(
        model("refitted", kept, dict(zip(needed, refitted, strict=True))),
        model("evaluated", combiners, learners),
        _evaluation(prepared, chosen, validation_predictions, test_predictions, curves, tables),
    )


def training_set_of(
    prepared: Prepared, site: Site, families: Sequence[str] | None = None
) -> TrainingSet:
    """The training examples, with the validation examples to stop on."""
    settings = site.settings.bottom_layer
    training, validation = prepared.examples("training"), prepared.examples("validation")
    return TrainingSet(training, validation, settings.max_rounds, settings, site.seed, families)


def _fit(prepared: Prepared, site: Site, name: str) -> tuple[Fitted, Floats, Floats]:
    """The learner, and its scores on the validation and test pairs."""
    fitted = fit_learner(name, training_set_of(prepared, site))
    learner = replace(fitted.learner)  # a copy, so that the loaded trees don't travel back
    validation, test = prepared.examples("validation").pairs, prepared.examples("test").pairs
    return fitted, learner.scores(validation), learner.scores(test)


def _refit(prepared: Prepared, site: Site, item: tuple[str, int]) -> Learner:
    name, rounds = item
    # A survey's test rows are left as they were scanned, which makes them too easy to learn from.
    parts = [part for part in PARTS if part != "test" or prepared.kind != "survey"]
    training_set = TrainingSet(
        prepared.examples(*parts), None, rounds, site.settings.bottom_layer, site.seed
    )
    return fit_learner(name, training_set).learner


def _predict(
    combiners: Mapping[str, Combiner], scores: Mapping[str, Floats], examples: Examples
) -> dict[str, Predictions]:
    groups = examples.pairs.groups
    return {
        name: Predictions(combiner.probabilities(scores, groups), examples)
        for name, combiner in combiners.items()
    }


def _evaluation(
    prepared: Prepared,
    chosen: str,
    validation_predictions: Mapping[str, Predictions],
    test_predictions: Mapping[str, Predictions],
    curves: dict[str, list[float]],
    tables: dict[str, pd.DataFrame],
) -> Evaluation:
    payments, chosen_predictions = prepared.test_payments(), test_predictions[chosen]
    queries = as_queries(payments)
    has_wifi = parse_scans(payments["wifi_infos"]).lengths > 0
    cases = pd.DataFrame(
        {
            "key": queries["row_id"].to_pandas(),
            "time": payments["time_stamp"].to_pandas(),
            "unit": codes_of(payments["user_id"]),
            "shop_id": payments["shop_id"].to_pandas(),
            "top_shop_id": chosen_predictions.top_shop_ids(),
            "top_probability": chosen_predictions.top_probabilities,
            **{f"rank_{name}": one.ranks for name, one in test_predictions.items()},
            "by_mall": payments["mall_id"].to_pandas(),
            "by_signal": np.where(has_wifi, "with_wifi", "without_wifi"),
        }
    )

    metrics = prefixed("data", prepared.counts)
    for part, predictions in [("validation", validation_predictions), ("test", test_predictions)]:
        for name, one in predictions.items():
            metrics |= prefixed(f"{part}/{name}", one.scores() | {"log_loss": one.log_loss})
    for way in ("mall", "signal"):
        for value in cases[f"by_{way}"].unique():
            is_counted = (cases[f"by_{way}"] == value).to_numpy()
            metrics |= prefixed(
                f"{way}/{metric_name(value)}", chosen_predictions.scores(is_counted)
            )
    metrics |= prefixed("coverage", tables["coverage"].set_index("source")["coverage"].to_dict())
    metrics |= prefixed(
        "importance", tables["importance"].groupby("family")["share"].sum().to_dict()
    )
    return Evaluation(
        chosen=chosen,
        baseline=BASELINE,
        queries=queries,
        cases=cases,
        metrics=metrics,
        curves=curves,
        tables=tables,
    )
