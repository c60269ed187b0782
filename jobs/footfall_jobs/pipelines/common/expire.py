"""Stage: delete what the retention settings no longer keep."""

from dataclasses import asdict
from datetime import timedelta

from ...engine.job import Job
from ...engine.stage import Resource
from ...lake.datasets import Retention
from ...tracking.registry import open_registry
from ...tracking.retention import delete_old_versions
from .model import ModelSpec
from .training_window import MAX_PAUSE_IN_TRIP

DATASETS = Resource("datasets", lambda state: state.pipeline.datasets)


def expire(model: ModelSpec, job: Job) -> None:
    retention = job.settings.retention
    if retention.keep_days:
        _expire_days(model, job, retention.keep_days)
    if retention.keep_versions:
        with open_registry(job.settings, model.name) as registry:
            if count := delete_old_versions(registry, retention.keep_versions):
                job.notes.append(f"deleted {count} model versions")


def _expire_days(model: ModelSpec, job: Job, keep_days: int) -> None:
    from footfall.evaluation.day_quality import LOOK_BACK_DAYS

    window = job.load(model.training.window)
    # Counted from the data, so that a mistyped --date can't empty the lake.
    first_kept = job.day - timedelta(days=keep_days - 1)
    first_needed = window.reach
    if "trip_id" in model.source.schema.names:
        first_needed -= MAX_PAUSE_IN_TRIP
    limits = {Retention.DATA: min(first_kept, first_needed), Retention.TRAINING: first_kept}
    limits[Retention.PROFILE] = limits[Retention.DATA] - timedelta(days=LOOK_BACK_DAYS)

    profiled = set(job.lake.days(model.training.expired_profiles))
    for day, profile in window.profiles.items():
        if limits[Retention.PROFILE] <= day < limits[Retention.DATA] and day not in profiled:
            job.lake.seal(model.training.expired_profiles, day, details=asdict(profile))
    if expired := {p.day for p in job.ledger.stored_pieces if p.day < limits[Retention.DATA]}:
        job.commit(job.ledger.without_days(expired))
        job.notes.append(f"deleted {len(expired):,} days before {limits[Retention.DATA]}")
    # A backfill's training may still be under way, so it stays as long as its data does.
    registered = set(job.lake.days(model.training.registered))
    for dataset in job.load(DATASETS):
        for day in job.lake.days(dataset):
            is_under_way = dataset.retention is Retention.TRAINING and day not in registered
            if day < limits[Retention.DATA if is_under_way else dataset.retention]:
                job.lake.drop(dataset, day)
