"""From prepared examples to the refitted model, the evaluated one and their evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Floats
from ..evaluation.outcome import Evaluation
from ..parallel import MapTasks, map_serially
from ..tables import SCANS
from .bottom_layer import Learner, Recipe
from .learners import LEARNERS, Fitted, Lesson, fit_learner
from .methods import BASELINE, fit_recipes
from .model import SHOP_COLUMNS, LocateModel
from .pairs import Pairs
from .preparation import PARTS, Examples, Prepared, Site, prepare
from .scans import parse_scans
from .scoring import Scorecard, coverage_table, importance_table, metric_name, prefixed
from .split import codes_of


@dataclass(frozen=True)
class Training:
    refitted: LocateModel
    """Has learnt from, and remembers, the held-out payments too."""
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
    recipes = fit_recipes(validation_scores, validation)
    validation_cards = _scorecards(recipes, validation_scores, validation)
    # Accuracy on a few hundred rows is too noisy to choose by; the loss uses every probability.
    chosen = min(recipes, key=lambda name: validation_cards[name].log_loss)

    keeps_all = site.settings.bottom_layer.keep_all_methods
    kept = recipes if keeps_all else {chosen: recipes[chosen]}
    needed = [name for name in LEARNERS if any(name in one.weights for one in kept.values())]
    items = [(name, fitted[name].rounds) for name in needed]
    refitted = map_tasks(partial(_refit, prepared, site), items, "Refitting the bottom layer")
    learners = {name: one.learner for name, one in fitted.items()}

    def model(
        history: str, recipes: Mapping[str, Recipe], learners: Mapping[str, Learner]
    ) -> LocateModel:
        names = prepared.names(history)
        return LocateModel(
            method=chosen,
            recipes=recipes,
            learners=learners,
            mall_files={mall: partial(prepared.store.__getitem__, n) for mall, n in names.items()},
            shops=site.shops.select(SHOP_COLUMNS),
            last_day=prepared.last_days[history],
            clock=site.clock,
            candidates=site.settings.candidates,
        )

    def chosen_scores(pairs: Pairs) -> Floats:
        recipe = recipes[chosen]
        return recipe.combine({name: learners[name].scores(pairs) for name in recipe.weights})

    tables = {
        "coverage": coverage_table(test),
        "importance": importance_table(chosen_scores, validation, site.seed),
    }
    curves = {f"validation/{name}/loss": one.curve for name, one in fitted.items() if one.curve}
    test_cards = _scorecards(recipes, test_scores, test)
    return Training(
        model("refitted", kept, dict(zip(needed, refitted, strict=True))),
        model("evaluated", recipes, learners),
        _evaluation(prepared, chosen, validation_cards, test_cards, curves, tables),
    )


def first_lesson(prepared: Prepared, site: Site, families: Sequence[str] | None = None) -> Lesson:
    """The training examples, with the validation examples to stop on."""
    settings = site.settings.bottom_layer
    training, validation = prepared.examples("training"), prepared.examples("validation")
    return Lesson(training, validation, settings.max_rounds, settings, site.seed, families)


def _fit(prepared: Prepared, site: Site, name: str) -> tuple[Fitted, Floats, Floats]:
    """The learner, and its scores on the validation and test pairs."""
    fitted = fit_learner(name, first_lesson(prepared, site))
    learner = replace(fitted.learner)  # a copy, so that the loaded trees don't travel back
    validation, test = prepared.examples("validation").pairs, prepared.examples("test").pairs
    return fitted, learner.scores(validation), learner.scores(test)


def _refit(prepared: Prepared, site: Site, item: tuple[str, int]) -> Learner:
    name, rounds = item
    # A survey's test rows are left as they were scanned, which makes them too easy to learn from.
    parts = [part for part in PARTS if part != "test" or prepared.kind != "survey"]
    lesson = Lesson(prepared.examples(*parts), None, rounds, site.settings.bottom_layer, site.seed)
    return fit_learner(name, lesson).learner


def _scorecards(
    recipes: Mapping[str, Recipe], scores: Mapping[str, Floats], examples: Examples
) -> dict[str, Scorecard]:
    groups = examples.pairs.groups
    return {
        name: Scorecard(recipe.probabilities(scores, groups), examples)
        for name, recipe in recipes.items()
    }


def _evaluation(
    prepared: Prepared,
    chosen: str,
    validation_cards: Mapping[str, Scorecard],
    test_cards: Mapping[str, Scorecard],
    curves: dict[str, list[float]],
    tables: dict[str, pd.DataFrame],
) -> Evaluation:
    payments, card = prepared.test_payments(), test_cards[chosen]
    keys = [str(number) for number in range(len(payments))]
    has_wifi = parse_scans(payments["wifi_infos"]).lengths > 0
    cases = pd.DataFrame(
        {
            "key": keys,
            "time": payments["time_stamp"].to_pandas(),
            "unit": codes_of(payments["user_id"]),
            "shop_id": payments["shop_id"].to_pandas(),
            "top_shop_id": card.top_shop_ids(),
            "top_probability": card.top_probabilities,
            **{f"rank_{name}": one.ranks for name, one in test_cards.items()},
            "by_mall": payments["mall_id"].to_pandas(),
            "by_signal": np.where(has_wifi, "with_wifi", "without_wifi"),
        }
    )

    metrics = prefixed("data", prepared.counts)
    for part, cards in [("validation", validation_cards), ("test", test_cards)]:
        for name, one in cards.items():
            metrics |= prefixed(f"{part}/{name}", one.scores() | {"log_loss": one.log_loss})
    for way in ("mall", "signal"):
        for value in cases[f"by_{way}"].unique():
            is_counted = (cases[f"by_{way}"] == value).to_numpy()
            metrics |= prefixed(f"{way}/{metric_name(value)}", card.scores(is_counted))
    metrics |= prefixed("coverage", tables["coverage"].set_index("source")["coverage"].to_dict())
    metrics |= prefixed(
        "importance", tables["importance"].groupby("family")["share"].sum().to_dict()
    )
    return Evaluation(
        chosen=chosen,
        baseline=BASELINE,
        trained_until=datetime.fromtimestamp(0, UTC)
        + timedelta(microseconds=prepared.evaluated_until_us),
        queries=payments.append_column("row_id", pa.array(keys, pa.string())).select(SCANS.names),
        cases=cases,
        metrics=metrics,
        curves=curves,
        tables=tables,
    )
