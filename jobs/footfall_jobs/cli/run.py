"""`footfall run`."""

import sys
from datetime import date

import click

from footfall.settings import Settings

from ..engine.runner import run_target
from ..engine.spark import SparkTasks
from ..engine.spark_submit import submitting
from ..engine.supervision import report_details
from ..pipelines.models import PIPELINES, check_retention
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
    with SparkTasks(settings) as spark:
        arguments = [argument for argument in sys.argv[1:] if argument != "--submit"]
        tasks_for = submitting(settings, arguments) if submit else spark.tasks_for
        reports = run_target(PIPELINES, settings, target, tasks_for, day, only)
    report_details(reports[-1].details)
    show_summary(settings, reports)
