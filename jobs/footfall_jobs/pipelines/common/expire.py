"""Stage: delete what the retention settings no longer keep."""

from datetime import timedelta

from ...engine.job import Job
from ...engine.stage import Resource
from ...lake.datasets import Retention
from ...tracking.registry import open_registry
from .model import ModelSpec
from .training_window import MAX_PAUSE_IN_TRIP

DATASETS = Resource("datasets", lambda state: state.pipeline.datasets)


def expire(model: ModelSpec, job: Job) -> None:
    retention = job.settings.retention
    if retention.keep_days:
        _expire_days(model, job, retention.keep_days)
    if retention.keep_versions:
        with open_registry(job.settings, model.name) as registry:
            if count := registry.delete_old_versions(retention.keep_versions):
                job.notes.append(f"deleted {count} model versions")


def _expire_days(model: ModelSpec, job: Job, keep_days: int) -> None:
    # Counted from the data, so that a mistyped --date can't empty the lake.
    first_kept = job.day - timedelta(days=keep_days - 1)
    first_needed = job.load(model.training.window).days[0]
    if "trip_id" in model.source.schema.names:
        first_needed -= MAX_PAUSE_IN_TRIP
    limits = {Retention.DATA: min(first_kept, first_needed), Retention.TRAINING: first_kept}

    if expired := {day for day in job.catalog.days if day < limits[Retention.DATA]}:
        job.commit(job.catalog.without_days(expired))
        job.notes.append(f"deleted {len(expired):,} days before {limits[Retention.DATA]}")
    # A backfill's training may still be under way, so it stays as long as its data does.
    registered = set(job.lake.days(model.training.registered))
    for dataset in job.load(DATASETS):
        for day in job.lake.days(dataset):
            if day < limits[dataset.retention if day in registered else Retention.DATA]:
                job.lake.drop(dataset, day)
