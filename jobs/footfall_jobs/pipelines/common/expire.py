"""Stage: delete what the retention settings no longer keep."""

from dataclasses import asdict
from datetime import date

from ...engine.job import Job
from ...engine.stage import Pipeline
from ...lake.datasets import Dataset, Retention
from ...lake.deliveries.ledger import REJECTS
from ...lake.privacy.search import stored_parts
from ...tracking.registry import open_registry
from ...tracking.retention import delete_old_versions
from .ages import FOREVER, days_before, derivations, name_in_settings, own_ages
from .inputs import PIPELINE
from .model import ModelSpec
from .training_window import MAX_PAUSE_IN_TRIP


def expire(model: ModelSpec, job: Job) -> None:
    retention = job.settings.retention
    if retention.keep_days or retention.tables:
        _expire_days(model, job, job.load(PIPELINE))
    if retention.keep_versions:
        with open_registry(job.settings, model.name) as registry:
            if count := delete_old_versions(registry, retention.keep_versions):
                job.notes.append(f"deleted {count} model versions")


def _expire_days(model: ModelSpec, job: Job, pipeline: Pipeline) -> None:
    first_kept = _first_kept_days(model, job, pipeline)
    _expire_ingested(model, job, pipeline, first_kept)
    for day, part in stored_parts(job.lake, REJECTS, model.source.input):
        if day < first_kept[REJECTS]:
            job.lake.drop(part, day)
    registered = set(job.lake.days(model.training.registered))
    has_own_age = model.training.table in own_ages(pipeline, job.settings.retention)
    for dataset in (each for each in pipeline.datasets if each not in pipeline.ingest.writes):
        for day in job.lake.days(dataset):
            limit = first_kept[dataset]
            # A backfill's training may still be under way, so it stays as long as its data does.
            if (
                dataset.retention is Retention.TRAINING
                and day not in registered
                and not has_own_age
            ):
                limit = first_kept[model.training.table]
            if day < limit:
                job.lake.drop(dataset, day)


def _first_kept_days(model: ModelSpec, job: Job, pipeline: Pipeline) -> dict[Dataset, date]:
    from footfall.evaluation.day_quality import LOOK_BACK_DAYS

    window, retention = job.load(model.training.window), job.settings.retention
    today, ages = window.today, own_ages(pipeline, retention)
    by_keep_days = days_before(min(today, job.day), (retention.keep_days or FOREVER) - 1)
    first_needed = min(window.reach, days_before(today, job.settings.window.days - 1))
    if "trip_id" in model.source.schema.names:
        first_needed = days_before(first_needed, MAX_PAUSE_IN_TRIP.days)

    first_kept = dict.fromkeys(pipeline.datasets, min(by_keep_days, first_needed))
    for table, age in ages.items():
        # An age that a table only takes over from another never lengthens its life.
        is_named = name_in_settings(table) in retention.tables
        first_kept[table] = max(
            days_before(today, age - 1), date.min if is_named else first_kept[table]
        )
    for source, made in derivations(pipeline):
        first_kept[made] = min(first_kept[made], first_kept[source])

    trained_on = model.training.table
    for dataset in pipeline.datasets:
        if dataset.retention is Retention.PROFILE:
            first_kept[dataset] = days_before(first_kept[trained_on], LOOK_BACK_DAYS)
        elif dataset.retention is Retention.TRAINING:
            # An earlier training holds visitors of days that have since expired.
            is_outlived = dataset.holds_visitors and ages.get(trained_on, FOREVER) < FOREVER
            first_kept[dataset] = job.day if is_outlived else by_keep_days
    return first_kept


def _expire_ingested(
    model: ModelSpec, job: Job, pipeline: Pipeline, first_kept: dict[Dataset, date]
) -> None:
    limit, profiles = first_kept[model.source], model.training.expired_profiles
    profiled = set(job.lake.days(profiles))
    for day, profile in job.load(model.training.window).profiles.items():
        if first_kept[profiles] <= day < limit and day not in profiled:
            job.lake.seal(profiles, day, details=asdict(profile))
    if expired := {piece.day for piece in job.ledger.stored_pieces if piece.day < limit}:
        draft = job.ledger.without_days(expired)
        oldest = min(first_kept[made] for _, made in derivations(pipeline))
        closed = draft.closed_days | {day: job.ledger.rows(day) for day in expired}
        draft.closed_days = {day: rows for day, rows in closed.items() if day >= oldest}
        job.commit(draft)
        job.notes.append(f"deleted the ingested rows of {len(expired):,} days before {limit}")
