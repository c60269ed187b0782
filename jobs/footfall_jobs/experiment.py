"""`footfall experiment`: one of the papers' experiments on a site's data, as nested MLflow runs."""

import importlib
import re
from datetime import date

import pandas as pd
from matplotlib.figure import Figure

from footfall.errors import FootfallError
from footfall.evaluation.experiment import ExperimentResult
from footfall.section import suggest
from footfall.settings import Settings

from .registry import open_registry
from .run import Run
from .runner import locked, run_stages
from .spark import SparkTasks
from .stages import EXPERIMENTS, plan


def run_experiment(settings: Settings, name: str, day: date | None) -> ExperimentResult:
    if name not in EXPERIMENTS:
        raise FootfallError(f"Unknown experiment '{name}'; {suggest(name, list(EXPERIMENTS))}")
    model = EXPERIMENTS[name]
    stages = plan(model, settings)[model]
    first_training = next(at for at, stage in enumerate(stages) if stage.trains_with is not None)
    module = importlib.import_module(f"{__package__}.{model.replace('-', '_')}.experiments")
    with locked(settings, model), SparkTasks(settings) as map_tasks:
        run = Run(settings, model, day, map_tasks)
        run_stages(run, stages[:first_training])
        result: ExperimentResult = getattr(module, name)(run)
    _log(run, name, result)
    return result


def _log(run: Run, name: str, result: ExperimentResult) -> None:
    with open_registry(run.settings, run.model) as registry:
        import mlflow

        experiment_id = registry.experiment_id("-experiments")
        with mlflow.start_run(
            experiment_id=experiment_id, run_name=f"{name} {run.day}", description=result.title
        ):
            mlflow.log_params(
                {"experiment": name, "newest_day": run.day, "seed": run.settings.seed}
            )
            mlflow.log_text(result.trials.to_csv(index=False), "trials.csv")
            if result.plotted:
                mlflow.log_figure(_plot(result), "trials.png")
            for trial in result.trials.to_dict("records"):
                tried = {column: trial.pop(column) for column in result.varied}
                title = ", ".join(f"{column}={value}" for column, value in tried.items())
                with mlflow.start_run(experiment_id=experiment_id, run_name=title, nested=True):
                    mlflow.log_params(tried)
                    mlflow.log_metrics(
                        {
                            re.sub(r"[^\w/]+", "_", key): value
                            for key, value in trial.items()
                            if pd.notna(value)
                        }
                    )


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
