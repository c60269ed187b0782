"""The nightly DAG of one model of one site. Its doc is `runbook.md`."""

import json
import os
import sys
from datetime import UTC, date, datetime, timedelta
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import (
    DAG,
    Asset,
    Context,
    CronTriggerTimetable,
    Param,
    PokeReturnValue,
    chain,
    task,
)
from airflow.sdk.exceptions import AirflowSkipException

from footfall.settings import Settings
from footfall_jobs.notify import notify
from footfall_jobs.spark_conf import spark_conf
from footfall_jobs.stages import Stage, stages_of

from . import nights

POOL = "footfall"
RUNBOOK = (files("footfall_dags") / "runbook.md").read_text(encoding="utf-8")


class StageOperator(SparkSubmitOperator):
    """Submits to the site's own master. Without a connection, Airflow would fall back to YARN."""

    def __init__(self, *, master: str, **arguments: Any) -> None:
        super().__init__(conn_id="footfall_spark", **arguments)
        self.master = master

    def execute(self, context: Context) -> None:
        connection = {"conn_type": "spark", "host": self.master}
        os.environ["AIRFLOW_CONN_FOOTFALL_SPARK"] = json.dumps(connection)
        super().execute(context)


def nightly_dag(settings: Settings, configuration: Path, model: str) -> DAG:
    schedule, at = settings.schedule, nights.start_time(settings)
    with DAG(
        dag_id=settings.registered_name(model),
        description=f"Train and register {model} for {settings.site}",
        doc_md=f"{RUNBOOK}\nConfiguration: `{configuration}`",
        schedule=CronTriggerTimetable(f"{at.minute} {at.hour} * * *", timezone=settings.timezone),
        catchup=False,
        max_active_runs=1,
        tags={"footfall", settings.site, model},
        params={"date": Param(None, "The business day", type=["null", "string"], format="date")},
        default_args={
            "owner": "footfall",
            "retries": schedule.retries,
            "retry_delay": timedelta(minutes=5),
            "execution_timeout": timedelta(minutes=schedule.timeout_minutes),
            "on_failure_callback": partial(_notify_failure, settings, model),
        },
    ) as dag:

        @task.sensor(
            mode="reschedule", poke_interval=120, timeout=_patience(settings).total_seconds()
        )
        def wait_for_data(**context: Any) -> PokeReturnValue:
            day = _day_of_run(settings, context)
            if settings.hours.is_closed_on(day):
                raise AirflowSkipException(f"The site is closed on {day}.")
            return PokeReturnValue(
                nights.is_data_due(settings, model, day, datetime.now(UTC)), str(day)
            )

        day = wait_for_data()
        stages = [
            StageOperator(
                task_id=stage.name,
                doc_md=stage.summary,
                name=f"footfall {settings.site} {stage.name}",
                master=settings.spark.master,
                conf=spark_conf(settings),
                env_vars={"PYSPARK_PYTHON": sys.executable},
                application=str(files("footfall_jobs") / "submit.py"),
                application_args=["run", stage.name, "--config", str(configuration), "--date", day],
                outlets=_assets(settings, model, stage),
                pool=POOL,
                # Later stages go first, so that a site finishes before the next one starts.
                weight_rule="upstream",
            )
            for stage in stages_of(model, settings)
        ]
        chain(*stages)
    return dag


def _day_of_run(settings: Settings, context: dict[str, Any]) -> date:
    if chosen := context["params"]["date"]:
        return date.fromisoformat(chosen)
    # A manual run may have no logical date.
    dag_run = context["dag_run"]
    return nights.last_ended_day(settings, dag_run.logical_date or dag_run.run_after)


def _patience(settings: Settings) -> timedelta:
    schedule = settings.schedule
    if schedule.marker:
        return timedelta(minutes=schedule.marker_timeout_minutes)
    return timedelta(days=1, minutes=schedule.grace_minutes)


def _assets(settings: Settings, model: str, stage: Stage) -> list[Asset]:
    if stage.module == "promote":
        return [Asset(f"{settings.registered_name(model)}-model", group="model")]
    lake = settings.lake or ""
    root = lake.rstrip("/") if "://" in lake else Path(lake).as_uri()
    return [
        Asset(f"{settings.site}-{table}", f"{root}/{settings.site}/{table}", group="table")
        for table in stage.tables
    ]


def _notify_failure(settings: Settings, model: str, context: Context) -> None:
    failed = context["ti"]
    message = f"The task {failed.task_id} of {failed.dag_id} failed in the run {failed.run_id}."
    notify(settings, "task_failed", message, model=model, task=failed.task_id)
