"""Stage: read new and changed files, and enter them in the ledger."""

import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple

from footfall.errors import FootfallError, TransientError
from footfall.reading.conform import describe_rejects
from footfall.reading.files import InputFile
from footfall.reading.kinds import SOURCES
from footfall.reading.listing import require_files, unread_error

from ...engine.console import counted
from ...engine.job import Job
from ...engine.scopes import LISTED_SOURCES
from ...lake.deliveries.intake import Intake, ReadFile
from ...lake.deliveries.ledger import REJECTS, Event, Ledger, Refusal, rows_by_day
from ...lake.deliveries.sources import NamedSource, file_stamp
from ...lake.deliveries.versions import apply_versions
from ...lake.privacy.paths import path_masker
from ...lake.store import Partition
from .delivery_notices import first_few, report_replacements, span_of_days
from .file_reading import FileReader, arrival_day
from .inputs import CLOCK, PLAN, POLICY
from .model import ModelSpec
from .privacy import warn_of_idle_exclusion

log = logging.getLogger(__name__)
_WHOLE_DAY_SHARE = 0.9


class _Refused(NamedTuple):
    path: str
    file_stamp: str
    error: FootfallError
    reject_paths: list[str]
    may_stop_the_run: bool = True


def ingest(model: ModelSpec, job: Job) -> None:
    _publish_rejected_shops(job)
    listed = job.load(LISTED_SOURCES)
    sources = sorted((listed[name] for name in job.units if name in listed), key=_originals_first)
    if not job.ledger.deliveries:
        # From here on, pieces without a ledger mean that it was lost.
        job.commit(job.ledger)
    masked = path_masker(job.settings, model.source.input)
    read, refused = _read(model, job, sources, masked)

    draft = job.ledger.draft()
    intake = Intake(draft, listed, read, job.recipe)
    versions = [intake.enter(source) for source in sources if not source.listed.why_unread]
    habit = job.settings.input.delivery
    replacements = apply_versions(job.lake, draft, versions, intake.held(), habit, job.map_tasks)
    intake.drop_what_has_left_no_trace()
    draft = _without_late_rows(draft)
    paths = (masked(version.source.listed.path) for version in versions)
    notes, events = report_replacements(dict(zip(paths, replacements, strict=True)))
    draft.unsent_events += [*events, *_record_refusals(draft, refused)]
    job.commit(draft)

    if read:
        rows = sum(piece.rows for file in read.values() for piece in file.pieces)
        job.notes.append(f"read {rows:,} {model.source.input} from {counted(len(read), 'file')}")
        warn_of_idle_exclusion(job.settings, draft)
    job.notes += notes
    _send_events(job)
    _stop_for_new_refusals(job.ledger, refused)


def _originals_first(source: NamedSource) -> tuple[int, int]:
    """Of files with the same rows, the one in the higher folder, or the older, is no copy."""
    modified_ns = max((file.entry.modified_ns for file in source.files.values()), default=0)
    return source.name.count("/"), modified_ns


def _read(
    model: ModelSpec, job: Job, sources: list[NamedSource], masked: Callable[[str], str]
) -> tuple[dict[str, ReadFile], dict[str, _Refused]]:
    """By their names in the ledger."""
    reader = FileReader(
        job.lake,
        SOURCES[model.source.input],
        job.settings.input.reading,
        job.load(CLOCK),
        job.load(model.row_check) if model.row_check else None,
        job.load(POLICY),
    )

    def refusal(
        path: str, stamp: str, error: FootfallError, rejects: list[str], stops: bool = True
    ) -> _Refused:
        error = type(error)(str(error).replace(path, masked(path)))
        return _Refused(masked(path), stamp, error, rejects, stops)

    files: dict[str, InputFile] = {}
    read, refused = {}, {}
    for source in sources:
        files |= source.unread_files(job.ledger, job.recipe)
        if (listed := source.listed).why_unread:
            stamp, error = source.stamp(job.recipe).file, unread_error(listed)
            refused[source.name] = refusal(listed.path, stamp, error, [], listed.is_refused)
    results = reader.read(list(files.values()), job.map_tasks)
    for name, file in files.items():
        if (result := results[file.path]).error:
            stamp = file_stamp(file, job.recipe).file
            refused[name] = refusal(file.path, stamp, result.error, result.reject_paths)
            continue
        if result.rejected:
            reasons = describe_rejects(result.rejected)
            log.warning("%s: rows went to the rejects table: %s.", masked(file.path), reasons)
        read[name] = ReadFile(
            result.content, result.pieces, result.reject_paths, dict(result.excluded_rows)
        )
    return read, refused


def _without_late_rows(draft: Ledger) -> Ledger:
    """A closed day's tables are made anew only from about as many rows as they were made from."""
    rows = rows_by_day(draft.deliveries.values())
    arrived = rows.keys() & draft.closed_days.keys()
    late = {day for day in arrived if rows[day] < _WHOLE_DAY_SHARE * draft.closed_days[day]}
    for day in arrived - late:
        del draft.closed_days[day]
    if not late:
        return draft
    log.warning(
        "Rows of %s are passed over. The other %s of that time have expired, so the tables that "
        "were made from them stay as they are, unless a day is sent whole.",
        *(span_of_days(late), draft.table),
    )
    return draft.without_days(late)


def _record_refusals(draft: Ledger, refused: Mapping[str, _Refused]) -> list[Event]:
    """In place of the last run's. Returns one event for those that are news."""
    before, newest_day = draft.refusals, draft.newest_day
    draft.refusals, untold = {}, []
    for name, each in refused.items():
        last = before.get(name)
        draft.refusals[name] = Refusal(
            message=str(each.error),
            newest_day=last.newest_day if last else newest_day,
            file_stamp=each.file_stamp,
            reject_paths=each.reject_paths,
        )
        is_told = last and (last.message, last.file_stamp) == (str(each.error), each.file_stamp)
        if not (is_told or isinstance(each.error, TransientError)):
            untold.append(each)
    message = first_few([str(each.error) for each in untold])
    return [Event(name="file_refused", message=message, file=each.path) for each in untold[:1]]


def _send_events(job: Job) -> None:
    if events := job.ledger.unsent_events:
        for event in events:
            job.notify(event.name, event.message, event.day, event.file)
        job.commit(job.ledger.model_copy(update={"unsent_events": []}))


def _stop_for_new_refusals(ledger: Ledger, refused: Mapping[str, _Refused]) -> None:
    new: list[FootfallError] = []
    old: list[FootfallError] = []
    for name, each in refused.items():
        stops = each.may_stop_the_run and not ledger.goes_on_without(name, each.file_stamp)
        (new if stops else old).append(each.error)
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
