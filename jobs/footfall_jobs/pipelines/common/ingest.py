"""Stage: read new and changed files, and enter them in the ledger."""

import logging
from collections.abc import Mapping

from footfall.errors import FootfallError, TransientError
from footfall.reading.kinds import SOURCES
from footfall.reading.listing import require_files

from ...engine.console import counted
from ...engine.job import Job
from ...engine.scopes import LISTED_SOURCES
from ...lake.catalog import REJECTS, Catalog, Event, Refusal
from ...lake.intake import Intake
from ...lake.sources import NamedSource
from ...lake.store import Partition
from ...lake.versions import Replacement, apply_version
from .delivery_notices import first_few, report_replacements
from .file_reading import FileReader, ReadResult, arrival_day
from .inputs import CLOCK, PLAN
from .model import ModelSpec

log = logging.getLogger(__name__)
_MOST_UNSENT_EVENTS = 100


def ingest(model: ModelSpec, job: Job) -> None:
    _publish_rejected_shops(job)
    listed = job.load(LISTED_SOURCES)
    sources = sorted((listed[name] for name in job.units if name in listed), key=_originals_first)
    if not job.catalog.deliveries:
        # From here on, pieces without a ledger mean that it was lost.
        job.commit(job.catalog)
    results = _read(model, job, sources)

    draft = job.catalog.draft()
    intake = Intake(draft, listed, job.recipe)
    errors: dict[str, FootfallError] = {}
    replacements: dict[str, Replacement] = {}
    accepted: list[ReadResult] = []
    for source in sources:
        read = results[source.name]
        if why := source.listed.why_unread:
            errors[source.name] = FootfallError(f"{source.listed.path} isn't read: {why}.")
        elif error := next((each.error for each in read.values() if each.error), None):
            errors[source.name] = error
        else:
            accepted += read.values()
            version = intake.enter(source, {name: each.as_file() for name, each in read.items()})
            habit = job.settings.input.delivery
            replacements[source.listed.path] = apply_version(
                job.lake, draft, version, habit, job.map_tasks
            )
    intake.drop_what_has_left_no_trace()
    _record_refusals(job, draft, errors, results)
    notes, events = report_replacements(replacements)
    draft.unsent_events += events
    job.commit(draft)

    if accepted:
        rows, files = sum(each.rows for each in accepted), counted(len(accepted), "file")
        job.notes.append(f"read {rows:,} {model.source.input} from {files}")
    job.notes += notes
    _send_events(job)
    _stop_for_new_refusals(job, errors)


def _originals_first(source: NamedSource) -> tuple[int, int]:
    """Of files with the same rows, the one in the higher folder, or the older, is no copy."""
    modified_ns = max((file.entry.modified_ns for file in source.files.values()), default=0)
    return source.name.count("/"), modified_ns


def _read(
    model: ModelSpec, job: Job, sources: list[NamedSource]
) -> dict[str, dict[str, ReadResult]]:
    """By the names of the sources, and of their files."""
    reader = FileReader(
        job.lake,
        SOURCES[model.source.input],
        job.settings.input.reading,
        job.load(CLOCK),
        job.load(model.row_check) if model.row_check else None,
    )
    unread = {source.name: source.unread_files(job.catalog, job.recipe) for source in sources}
    results = reader.read([f for files in unread.values() for f in files.values()], job.map_tasks)
    return {
        source: {name: results[file.path] for name, file in files.items()}
        for source, files in unread.items()
    }


def _record_refusals(
    job: Job,
    draft: Catalog,
    errors: Mapping[str, FootfallError],
    results: Mapping[str, Mapping[str, ReadResult]],
) -> None:
    listed, before, newest_day = job.load(LISTED_SOURCES), job.catalog.refusals, draft.newest_day
    draft.refusals, untold = {}, []
    for name, error in errors.items():
        last = before.get(name)
        draft.refusals[name] = refusal = Refusal(
            message=str(error),
            newest_day=last.newest_day if last else newest_day,
            file_stamp=listed[name].stamp(job.recipe).file,
            reject_paths=[path for each in results[name].values() for path in each.reject_paths],
        )
        is_told = last and (last.message, last.file_stamp) == (refusal.message, refusal.file_stamp)
        if not (is_told or isinstance(error, TransientError)):
            untold.append(name)
    if untold:
        message = first_few([str(errors[name]) for name in untold])
        file = listed[untold[0]].listed.path
        draft.unsent_events.append(Event(name="file_refused", message=message, file=file))


def _send_events(job: Job) -> None:
    """Those that a hook didn't take are tried again by the next ingest."""
    if not (events := job.catalog.unsent_events[-_MOST_UNSENT_EVENTS:]):
        return
    while events and job.notify(events[0].name, events[0].message, events[0].day, events[0].file):
        del events[0]
    job.commit(job.catalog.model_copy(update={"unsent_events": events}))


def _stop_for_new_refusals(job: Job, errors: Mapping[str, FootfallError]) -> None:
    """A format that isn't read, or a folder that is still being written, stops nothing."""
    listed, catalog = job.load(LISTED_SOURCES), job.catalog
    new: list[FootfallError] = []
    old: list[FootfallError] = []
    for name, error in errors.items():
        is_passed = catalog.goes_on_without(name, catalog.refusals[name].file_stamp)
        (old if is_passed or listed[name].listed.why_unread else new).append(error)
    if old:
        log.warning("The run goes on without these:\n%s", first_few(list(map(str, old))))
    if new:
        may_pass = all(isinstance(error, TransientError) for error in new)
        raise (TransientError if may_pass else FootfallError)(first_few(list(map(str, new))))


def _publish_rejected_shops(job: Job) -> None:
    path, rejects = job.settings.input.shops, job.load(PLAN).rejects
    if path and rejects.num_rows:
        day = arrival_day(require_files(path)[0])
        job.lake.publish(REJECTS, day, Partition(rejects), "", "shops")
