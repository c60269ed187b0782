"""Fitting, saving and loading LightGBM and XGBoost models, repeatably and on one thread.

Each library is imported when it is first used, so that a served model loads only what it needs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .arrays import Flags, Floats, Integers

Library = Literal["lightgbm", "xgboost"]
type Matrix = Floats | sparse.csr_matrix
ModelFile = NDArray[np.uint8]
"""In the library's own format. An array, so that `records.pack` can store it."""

_PATIENCE_ROUNDS = 10


@dataclass(frozen=True)
class Dataset:
    features: Matrix
    labels: Integers | Flags
    initial_scores: Floats | None = None
    """The raw scores that the trees add to."""


@dataclass(frozen=True)
class FittedBooster:
    file: ModelFile
    rounds: int
    validation_losses: list[float]


def fit_booster(
    library: Library,
    options: Mapping[str, Any],
    training: Dataset,
    rounds: int,
    seed: int,
    validation: Dataset | None = None,
) -> FittedBooster:
    """With `validation`, stops early and keeps the rounds up to the best.

    `options` are the library's own. LightGBM's `metric` may also be a function from the
    validation rows' raw scores to their loss.
    """
    fit = _fit_xgboost if library == "xgboost" else _fit_lightgbm
    return fit({**options, "seed": seed % 2**31}, training, rounds, validation)


def load_booster(library: Library, file: ModelFile, raw_scores: bool) -> Callable[[Matrix], Floats]:
    """The model's `predict`. Raw scores are before the objective's link, such as the softmax."""
    if library == "xgboost":
        import xgboost

        model = xgboost.Booster({"nthread": 1}, model_file=bytearray(file))
        return partial(model.inplace_predict, predict_type="margin" if raw_scores else "value")
    import lightgbm

    booster = lightgbm.Booster(model_str=file.tobytes().decode())
    return lambda rows: np.asarray(booster.predict(rows, raw_score=raw_scores, num_threads=1))


def _fit_lightgbm(
    options: dict[str, Any], training: Dataset, rounds: int, validation: Dataset | None
) -> FittedBooster:
    import lightgbm

    def convert(rows: Dataset, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            rows.features, rows.labels, reference, init_score=rows.initial_scores
        )

    options |= {"num_threads": 1, "deterministic": True, "verbose": -1}
    # Left to itself, LightGBM times both layouts and takes the faster, which isn't repeatable.
    options["force_col_wise" if sparse.issparse(training.features) else "force_row_wise"] = True
    converted, log, arguments = convert(training), dict[str, Any](), dict[str, Any]()
    if callable(loss := options.get("metric")):
        options["metric"] = "none"
        arguments["feval"] = lambda scores, _: ("loss", loss(scores), False)
    if validation:
        stop = lightgbm.early_stopping(_PATIENCE_ROUNDS, verbose=False)
        arguments["valid_sets"] = [convert(validation, converted)]
        arguments["callbacks"] = [stop, lightgbm.record_evaluation(log)]
    booster = lightgbm.train(options, converted, rounds, **arguments)
    file = np.frombuffer(booster.model_to_string().encode(), np.uint8)
    return FittedBooster(file, booster.best_iteration or rounds, _losses(log))


def _fit_xgboost(
    options: dict[str, Any], training: Dataset, rounds: int, validation: Dataset | None
) -> FittedBooster:
    import xgboost

    def convert(rows: Dataset, reference: xgboost.DMatrix | None = None) -> xgboost.DMatrix:
        return xgboost.QuantileDMatrix(
            rows.features,
            rows.labels,
            base_margin=rows.initial_scores,
            max_bin=options.get("max_bin"),
            ref=reference,
            nthread=1,
        )

    converted, log = convert(training), dict[str, Any]()
    booster = xgboost.train(
        options | {"nthread": 1},
        converted,
        rounds,
        evals=[(convert(validation, converted), "validation")] if validation else [],
        early_stopping_rounds=_PATIENCE_ROUNDS if validation else None,
        evals_result=log,
        verbose_eval=False,
    )
    rounds = booster.best_iteration + 1 if validation else rounds
    file = np.frombuffer(booster[:rounds].save_raw("ubj"), np.uint8)
    return FittedBooster(file, rounds, _losses(log))


def _losses(log: Mapping[str, Mapping[str, list[float]]]) -> list[float]:
    """Both libraries log by data set and then by metric, and there is at most one of each."""
    return [float(loss) for metrics in log.values() for curve in metrics.values() for loss in curve]
