"""Stage: delete what the retention settings no longer keep. Unset, they keep everything."""

from datetime import timedelta

from .registry import Registry, open_registry
from .run import Run
from .training_window import MAX_PAUSE_IN_TRIP


def run(run: Run) -> None:
    retention = run.settings.retention
    if retention.keep_days:
        _expire_days(run, retention.keep_days)
    if retention.keep_versions:
        with open_registry(run.settings, run.model) as registry:
            if count := _expire_versions(registry, retention.keep_versions):
                run.notes.append(f"deleted {count} model versions")


def _expire_days(run: Run, keep_days: int) -> None:
    # Counted from the data, so that a mistyped --date can't empty the lake.
    first_kept = run.day - timedelta(days=keep_days - 1)
    first_needed = run.window.days[0]
    if run.source_table == "visits":
        first_needed -= MAX_PAUSE_IN_TRIP
    first_kept_data = min(first_kept, first_needed)

    expired = {day for day in run.catalog.days if day < first_kept_data}
    if expired:
        run.commit(run.catalog.without_days(expired))
        run.notes.append(f"deleted {len(expired):,} days before {first_kept_data}")
    limits = {"rejects": first_kept_data}
    for path in run.lake.paths(run.work_table("").rstrip("/")):
        table = path.partition("/date=")[0]
        is_about_data = table in (run.work_table("accepted"), run.work_table("notified"))
        limits[table] = first_kept_data if is_about_data else first_kept
    for table, limit in limits.items():
        for day in run.lake.days(table):
            if day < limit:
                run.lake.drop(table, day)


def _expire_versions(registry: Registry, keep_versions: int) -> int:
    from .training_log import delete_version

    aliases = registry.client.get_registered_model(registry.name).aliases
    spared = set(map(str, aliases.values()))
    expired = [old for old in registry.versions()[keep_versions:] if str(old.version) not in spared]
    for version in expired:
        delete_version(registry, version)
    return len(expired)
