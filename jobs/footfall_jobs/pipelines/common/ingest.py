"""Stage: read new and changed files into pieces of business days."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

import pyarrow as pa

from footfall.clock import SiteClock
from footfall.errors import FootfallError, TransientError
from footfall.reading.batches import Slice
from footfall.reading.conform import check_reject_share, describe_rejects
from footfall.reading.kinds import SOURCES, Kind
from footfall.reading.listing import require_files
from footfall.reading.reader import naming, read_slice, slice_file
from footfall.reading.settings import ReadingSettings

from ...engine.console import counted
from ...engine.job import Job
from ...engine.scopes import SourceFile, file_stamp
from ...lake.catalog import Catalog, Piece, Refusal, Source, Stamp
from ...lake.digests import fingerprint
from ...lake.pieces import write_pieces
from ...lake.store import Lake, Partition, partition_path
from .inputs import CLOCK, PLAN, REJECTS
from .model import ModelSpec

log = logging.getLogger(__name__)
# A file with this many more bad rows than good ones is given up without reading the rest.
_HOPELESS_REJECTS = 100_000


@dataclass
class _Ingested:
    pieces: list[Piece] = field(default_factory=list)
    reject_paths: list[str] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    error: str = ""

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)


def ingest(model: ModelSpec, job: Job) -> None:
    _publish_rejected_shops(job)
    sources = dict(job.catalog.sources)
    files: dict[Path, SourceFile] = {file.path: file for file in job.units if file.path}
    if not sources:
        # From here on, pieces without a catalog mean that it was lost.
        job.commit(job.catalog)

    rows, errors = 0, dict[SourceFile, FootfallError]()
    for path, results in _read_files(model, job, list(files)).items():
        name = files[path].name
        try:
            source = _accept(job, path, Stamp(file=files[path].stamp, reading=job.recipe), results)
        except FootfallError as error:
            errors[files[path]] = error
            continue
        rows += sum(result.rows for result in results)
        if earlier := sources.get(name):
            job.lake.files.delete(set(earlier.reject_paths) - set(source.reject_paths))
            source = source.after(earlier)
        elif any(map(source.has_rows_of, job.catalog.sources.values())):
            # An archived copy mustn't bring back rows that a correction replaces.
            source.pieces = []
        sources[name] = source

    catalog, refused_before = job.catalog.with_sources(sources), job.catalog.refusals
    catalog.refusals = {
        file.name: Refusal(
            message=str(error),
            newest_day=refused_before.get(file.name, catalog).newest_day,
            file_stamp=file.stamp,
        )
        for file, error in errors.items()
    }
    job.commit(catalog)
    _stop_for_new_refusals(catalog, errors)
    if count := len(files) - len(errors):
        job.notes.append(f"read {rows:,} {model.source.input} from {counted(count, 'file')}")


def _read_files(model: ModelSpec, job: Job, paths: list[Path]) -> dict[Path, list[_Ingested]]:
    """The results of each file's slices."""
    kind, reading = SOURCES[model.source.input], job.settings.input.reading
    by_file: dict[Path, list[_Ingested]] = defaultdict(list)
    slices = []
    for path in paths:
        try:
            slices += slice_file(require_files(path)[0], kind, reading)
        except FootfallError as error:
            by_file[path].append(_Ingested(error=str(error)))
    check = job.load(model.row_check) if model.row_check else None
    task = partial(_ingest_slice, job.lake, kind, reading, job.load(CLOCK), check)
    for part, result in zip(
        slices, job.map_tasks(task, slices, f"Reading {kind.table}"), strict=True
    ):
        by_file[Path(part.file.path)].append(result)
    return by_file


def _stop_for_new_refusals(catalog: Catalog, errors: dict[SourceFile, FootfallError]) -> None:
    new = []
    for file, error in errors.items():
        if catalog.goes_on_without(file.name, file.stamp):
            log.warning("Still not read: %s", error)
        else:
            new.append(error)
    if new:
        may_pass = all(isinstance(error, TransientError) for error in new)
        more = [f"… and {len(new) - 5} more files."] if len(new) > 5 else []
        raise (TransientError if may_pass else FootfallError)(
            "\n".join([*map(str, new[:5]), *more])
        )


def _publish_rejected_shops(job: Job) -> None:
    path, rejects = job.settings.input.shops, job.load(PLAN).rejects
    if path and rejects.num_rows:
        day = date.fromtimestamp(require_files(path)[0].entry.modified_ns / 1e9)
        job.lake.publish(REJECTS, day, Partition(rejects), "", "shops")


def _ingest_slice(
    lake: Lake,
    kind: Kind,
    reading: ReadingSettings,
    clock: SiteClock,
    check: Callable[[pa.Table], None] | None,
    part: Slice,
) -> _Ingested:
    result = _Ingested()
    try:
        for number, read in enumerate(read_slice(part, kind, reading, clock)):
            if check:
                with naming(Path(part.file.path)):
                    check(read.rows)
            pieces = list(write_pieces(lake, read, kind, clock))
            result.pieces += pieces
            if read.rejects.num_rows:
                result.rejected += read.reject_counts
                arrival = date.fromtimestamp(Path(part.file.path).stat().st_mtime)
                day = max(pieces, key=lambda piece: piece.rows).day if pieces else arrival
                name = f"{kind.table}-{fingerprint(part, number)}"
                lake.publish(REJECTS, day, Partition(read.rejects), "", name)
                result.reject_paths.append(partition_path(REJECTS, day, name))
            if result.rejected.total() > result.rows + _HOPELESS_REJECTS:
                with naming(Path(part.file.path)):
                    check_reject_share(result.rows, result.rejected, reading)
    except FootfallError as error:
        # Returned, not raised, so that one bad file doesn't cost the work on the others.
        result.error = str(error)
    return result


def _accept(job: Job, path: Path, stamp: Stamp, results: list[_Ingested]) -> Source:
    if file_stamp(path) != stamp.file:
        raise TransientError(
            f"{path}: it changed while it was read. Run again once it is complete."
        )
    if error := next((result.error for result in results if result.error), ""):
        raise FootfallError(error)
    rejected = sum((result.rejected for result in results), Counter[str]())
    try:
        check_reject_share(sum(result.rows for result in results), rejected, job.settings.input)
    except FootfallError as error:
        raise FootfallError(f"{path}: {error}. They are in {job.lake.files.uri}/rejects.") from None
    if rejected:
        log.warning("%s: rows went to the rejects table: %s.", path, describe_rejects(rejected))
    return Source(
        stamp=stamp,
        pieces=[piece for result in results for piece in result.pieces],
        reject_paths=[name for result in results for name in result.reject_paths],
    )
