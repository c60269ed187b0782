"""The nightly DAGs of one site. Their doc is `runbook.md`."""

from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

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
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from footfall.settings import Settings
from footfall_jobs.engine.events import notify
from footfall_jobs.engine.stage import Pipeline, Stage
from footfall_jobs.pipelines.common.model import ModelSpec
from footfall_jobs.pipelines.models import models_of

from . import nights
from .stage_operator import StageOperator

POOL = "footfall"
RUNBOOK = (files("footfall_dags") / "runbook.md").read_text(encoding="utf-8")


def nightly_dags(settings: Settings, configuration: Path) -> list[DAG]:
    """One for each model. A model that another follows has its nights in that one's DAG."""
    models = models_of(settings)
    followed = {model.follows for model, _ in models}
    dags = []
    for model, pipeline in models:
        with _dag(settings, configuration, model, is_scheduled=model.name not in followed) as dag:
            tasks = _add_tasks(settings, configuration, model, pipeline)
            for earlier, its_pipeline in (each for each in models if each[0].name == model.follows):
                its_tasks = _add_tasks(
                    settings, configuration, earlier, its_pipeline, earlier.stage_prefix
                )
                promotion = its_tasks[_promotion(earlier, its_pipeline)]
                chain(promotion, _whatever_the_outcome(earlier), tasks[model.daily_stages[0].name])
        dags.append(dag)
    return dags


def _dag(settings: Settings, configuration: Path, model: ModelSpec, is_scheduled: bool) -> DAG:
    schedule, at = settings.schedule, nights.start_time(settings)
    nightly = CronTriggerTimetable(f"{at.minute} {at.hour} * * *", timezone=settings.timezone)
    return DAG(
        dag_id=settings.registered_name(model.name),
        description=f"Train and register {model.name} for {settings.site}",
        doc_md=f"{RUNBOOK}\nConfiguration: `{configuration}`",
        schedule=nightly if is_scheduled else None,
        catchup=False,
        max_active_runs=1,
        tags={"footfall", settings.site, model.name},
        params={"date": Param(None, "The business day", type=["null", "string"], format="date")},
        default_args={
            "owner": "footfall",
            "retries": schedule.retries,
            "retry_delay": timedelta(minutes=5),
            "execution_timeout": timedelta(minutes=schedule.timeout_minutes),
        },
    )


def _add_tasks(
    settings: Settings, configuration: Path, model: ModelSpec, pipeline: Pipeline, prefix: str = ""
) -> dict[str, StageOperator]:
    """Adds a model's night to the open DAG. `prefix` is for the tasks that aren't stages."""

    # Airflow would serialize a partial's arguments, and the settings may hold secrets.
    def notify_failure(context: Context) -> None:
        _notify_failure(settings, model.name, context)

    @task.sensor(
        task_id=f"{prefix}wait_for_data",
        mode="reschedule",
        poke_interval=120,
        timeout=_patience(settings).total_seconds(),
        on_failure_callback=notify_failure,
    )
    def wait_for_data(**context: Any) -> PokeReturnValue:
        day, now = _day_of_run(settings, context), datetime.now(UTC)
        if day > settings.hours.business_day(now, settings.timezone):
            raise AirflowFailException(f"{day} is in the future. Choose a day that has begun.")
        if settings.hours.is_closed_on(day):
            raise AirflowSkipException(f"The site is closed on {day}.")
        is_due = nights.is_data_due(settings, model.source.input, day, now)
        return PokeReturnValue(is_due, str(day))

    @task(
        task_id=f"{prefix}announce_champion",
        outlets=[Asset(f"{settings.registered_name(model.name)}-model", group="model")],
        on_failure_callback=notify_failure,
    )
    def announce_champion(version: object) -> None:
        """Fires the model's asset, and is skipped on a night that leaves the champion."""
        if version is None:
            raise AirflowSkipException("The champion is as it was.")

    day = wait_for_data()
    tasks = {
        stage.name: StageOperator(
            task_id=stage.name,
            doc_md=stage.summary,
            configuration=configuration,
            python=settings.schedule.python,
            day=day,
            outlets=[] if stage is pipeline.ingest else _table_assets(settings, stage),
            pool=POOL,
            # Later stages go first, so that a site finishes before the next one starts.
            weight_rule="upstream",
            on_failure_callback=notify_failure,
        )
        for stage in pipeline.stages
    }
    chain(*tasks.values())
    announce_champion(tasks[_promotion(model, pipeline)].output)
    return tasks


def _promotion(model: ModelSpec, pipeline: Pipeline) -> str:
    """The name of the stage after which the night's champion is known."""
    return next(each.name for each in pipeline.stages if model.training.registered in each.writes)


def _whatever_the_outcome(model: ModelSpec) -> Any:
    @task(task_id=f"{model.stage_prefix}ended", trigger_rule="all_done")
    def ended() -> None:
        """Succeeds even if the training failed, since the champion from before still serves."""

    return ended()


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


def _table_assets(settings: Settings, stage: Stage) -> list[Asset]:
    lake = settings.lake or ""
    root = lake.rstrip("/") if "://" in lake else Path(lake).as_uri()
    return [
        Asset(
            f"{settings.site}-{table.name}", f"{root}/{settings.site}/{table.name}", group="table"
        )
        for table in stage.writes
        if table.is_public
    ]


def _notify_failure(settings: Settings, model: str, context: Context) -> None:
    failed = context["ti"]
    message = f"The task {failed.task_id} of {failed.dag_id} failed in the run {failed.run_id}."
    if isinstance(cause := context.get("exception"), AirflowException):
        message += f" {cause}"
    notify(settings, "task_failed", message, model=model, task=failed.task_id)
