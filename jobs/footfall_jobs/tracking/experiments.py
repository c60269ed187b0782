"""One of the papers' experiments, as an MLflow run with a nested run for each trial."""

import re
from datetime import date

import mlflow
import pandas as pd
from matplotlib.figure import Figure

from footfall.evaluation.experiment import ExperimentResult

from .registry import Registry


def log_experiment(
    registry: Registry, name: str, result: ExperimentResult, newest_day: date, seed: int
) -> None:
    experiment_id = registry.experiment_id("-experiments")
    with mlflow.start_run(None, experiment_id, f"{name} {newest_day}", description=result.title):
        mlflow.log_params({"experiment": name, "newest_day": newest_day, "seed": seed})
        mlflow.log_text(result.trials.to_csv(index=False), "trials.csv")
        if result.plotted:
            mlflow.log_figure(_plot(result), "trials.png")
        for trial in result.trials.to_dict("records"):
            tried = {column: trial.pop(column) for column in result.varied}
            title = ", ".join(f"{column}={value}" for column, value in tried.items())
            with mlflow.start_run(None, experiment_id, title, nested=True):
                mlflow.log_params(tried)
                scores = {re.sub(r"[^\w/]+", "_", key): value for key, value in trial.items()}
                mlflow.log_metrics({key: value for key, value in scores.items() if pd.notna(value)})


def _plot(result: ExperimentResult) -> Figure:
    across, *others = result.varied
    trials, figure = result.trials, Figure(figsize=(9, 5), layout="constrained")
    if others:
        trials = trials.assign(
            **{across: trials[list(result.varied)].astype(str).agg(", ".join, axis=1)}
        )
    axes = figure.subplots()
    if pd.api.types.is_numeric_dtype(trials[across]):
        trials.plot(x=across, y=list(result.plotted), ax=axes, marker="o", grid=True)
    else:
        trials.plot.barh(x=across, y=list(result.plotted), ax=axes, ylabel="").invert_yaxis()
    axes.set_title(result.title)
    return figure
