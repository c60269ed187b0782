"""`footfall experiment`."""

from datetime import date

import click

from footfall.errors import FootfallError
from footfall.section import suggest
from footfall.settings import Settings

from ..engine.locks import locked_state
from ..engine.runner import run_stage
from ..engine.spark import SparkTasks
from ..pipelines.models import MODELS, models_of
from ..tracking.experiments import log_experiment
from ..tracking.registry import open_registry
from .options import config_option, date_option


@click.command()
@click.argument("name")
@config_option
@date_option
def experiment(name: str, settings: Settings, day: date | None) -> None:
    """NAME is window, alpha, hmm or routing for next-shop, and features, candidates,
    normalisation or timing for locate.
    """
    owners = {experiment: model.name for model in MODELS for experiment in model.experiments}
    if name not in owners:
        raise FootfallError(f"Unknown experiment '{name}'; {suggest(name, list(owners))}")
    [(model, pipeline)] = models_of(settings, owners[name])
    with locked_state(settings, pipeline, day) as state, SparkTasks(settings) as spark:
        for stage in pipeline.upstream_of(model.training_stages[0]):
            run_stage(stage, state, spark.tasks_for)
        newest_day = state.load(model.training.window).newest_day
        result = model.experiments[name](state, spark)
    with open_registry(settings, model.name) as registry:
        log_experiment(registry, name, result, newest_day, settings.seed)
    click.echo(f"\n{result.title}\n\n{result.trials.round(3).to_string(index=False)}")
