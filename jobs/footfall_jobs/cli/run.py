"""`footfall run`."""

import sys
from datetime import date

import click

from footfall.settings import Settings

from ..engine.locks import locked_state
from ..engine.planner import is_configured
from ..engine.runner import run_target
from ..engine.spark import SparkTasks
from ..engine.spark_submit import submitting
from ..engine.supervision import report_details
from ..pipelines.models import PIPELINES, check_retention, stored_models
from .options import config_option, date_option
from .summary import show_summary


@click.command()
@click.argument("target")
@config_option
@date_option
@click.option(
    "--only", is_flag=True, help="Run that stage alone; an error if its inputs are stale."
)
@click.option("--submit", is_flag=True, help="Go through spark-submit if there is work for Spark.")
def run(target: str, settings: Settings, day: date | None, only: bool, submit: bool) -> None:
    """TARGET is next-shop, locate, all, or a stage such as visits."""
    check_retention(settings)
    _enforce_policy_on_former_inputs(settings)
    with SparkTasks(settings) as spark:
        arguments = [argument for argument in sys.argv[1:] if argument != "--submit"]
        tasks_for = submitting(settings, arguments) if submit else spark.tasks_for
        reports = run_target(PIPELINES, settings, target, tasks_for, day, only)
    report_details(reports[-1].details)
    show_summary(settings, reports)


def _enforce_policy_on_former_inputs(settings: Settings) -> None:
    """No stage runs for an input that has left the settings, but its rows are still stored."""
    for _, pipeline in stored_models(settings):
        if not is_configured(pipeline, settings):
            with locked_state(settings, pipeline) as state:
                pipeline.ingest.prepare(state)
