"""Stage: read new and changed files into pieces of business days."""

import logging
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading.batches import Slice
from footfall.reading.conform import check_reject_share, describe_rejects
from footfall.reading.files import list_files, require_files
from footfall.reading.kinds import SOURCES, Kind
from footfall.reading.plan_fit import check_scale, require_polygons
from footfall.reading.reader import naming, read_slice, slice_file
from footfall.reading.settings import ReadingSettings
from footfall.settings import Settings

from .catalog import Catalog, Piece, Refusal, Source, Stamp
from .console import counted
from .fingerprint import fingerprint
from .lake import Lake, partition_path
from .pieces import write_pieces
from .run import Run
from .survey import Surveyor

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


def run(run: Run) -> None:
    settings, kind = run.settings, SOURCES[run.source_table]
    _check_shops(run)
    pattern = getattr(settings.input, kind.table)
    # Once something is ingested, the files may be archived.
    paths = list_files(pattern) if run.catalog.sources else require_files(pattern)
    sources = dict(run.catalog.sources)
    stamps = {path: _stamp(path, run) for path in paths}
    changed = [
        path
        for path in paths
        if (known := sources.get(source_name(path, settings))) is None
        or known.stamp != stamps[path]
    ]
    if not changed and not run.catalog.refusals:
        return
    if not sources:
        # From here on, pieces without a catalog mean that it was lost.
        run.commit(run.catalog)

    by_file, errors = _read_files(run, changed)
    rows = 0
    for path, results in by_file.items():
        name = source_name(path, settings)
        try:
            source = _accept(path, results, stamps[path], run)
        except FootfallError as error:
            errors[name] = str(error)
            continue
        rows += sum(result.rows for result in results)
        if earlier := sources.get(name):
            run.lake.delete(set(earlier.reject_paths) - set(source.reject_paths))
            source = source.after(earlier)
        elif any(map(source.has_rows_of, run.catalog.sources.values())):
            # An archived copy mustn't bring back rows that a correction replaces.
            source.pieces = []
        sources[name] = source

    catalog, refused_before = run.catalog.with_sources(sources), run.catalog.refusals
    catalog.refusals = {
        name: Refusal(message=message, newest_day=refused_before.get(name, catalog).newest_day)
        for name, message in errors.items()
    }
    run.commit(catalog)
    _stop_for_new_refusals(catalog)
    if files := len(changed) - len(errors):
        run.notes.append(f"read {rows:,} {kind.table} from {counted(files, 'file')}")


def _read_files(run: Run, paths: list[Path]) -> tuple[dict[Path, list[_Ingested]], dict[str, str]]:
    """The result of each file's slices, and the error of each file that can't be sliced."""
    kind, reading = SOURCES[run.source_table], run.settings.input.reading
    errors, slices = {}, []
    for path in paths:
        try:
            slices += slice_file(path, kind, reading)
        except FootfallError as error:
            errors[source_name(path, run.settings)] = str(error)
    surveyor = Surveyor.of(run) if kind.table == "points" else None
    task = partial(_ingest_slice, run.lake, kind, reading, run.clock, surveyor)
    results = run.map_tasks(task, slices, f"Reading {kind.table}")
    by_file = defaultdict(list)
    for part, result in zip(slices, results, strict=True):
        by_file[part.path].append(result)
    return by_file, errors


def _stop_for_new_refusals(catalog: Catalog) -> None:
    """A bad file stops its own night. Once later days have come, runs go on without it."""
    messages = []
    for refusal in catalog.refusals.values():
        if refusal.newest_day == catalog.newest_day:
            messages.append(refusal.message)
        else:
            log.warning("Still not read: %s", refusal.message)
    if messages:
        more = [f"… and {len(messages) - 5} more files."] if len(messages) > 5 else []
        raise FootfallError("\n".join(messages[:5] + more))


def source_name(path: Path, settings: Settings) -> str:
    """Relative, so that moving a site's folder changes nothing."""
    return os.path.relpath(path.parent.resolve() / path.name, settings.home)


def _stamp(path: Path, run: Run) -> Stamp:
    table, reading = run.source_table, run.settings.input.reading
    how = reading.model_dump(include={"encoding", "day_first", "decimal_comma", "visitor_per_file"})
    names = reading.model_dump(include={"columns": {table}, "floors": {table}})
    with naming(path):
        status = path.stat()
    return Stamp(
        file=fingerprint(status.st_size, status.st_mtime_ns),
        reading=fingerprint(how, names, run.clock_settings),
    )


def _check_shops(run: Run) -> None:
    path, rejects = run.settings.input.shops, run.plan.rejects
    if path and rejects.num_rows:
        day = date.fromtimestamp(require_files(path)[0].stat().st_mtime)
        run.lake.publish("rejects", day, rejects, part="shops")
        reasons = describe_rejects(Counter(rejects["reason"].to_pylist()))
        log.warning("%s: shops were set aside in the rejects table: %s.", path, reasons)
    if path and run.source_table == "points":
        with naming(path):
            require_polygons(run.plan)
            check_scale(run.plan, run.settings.input)


def _ingest_slice(
    lake: Lake,
    kind: Kind,
    reading: ReadingSettings,
    clock: SiteClock,
    surveyor: Surveyor | None,
    part: Slice,
) -> _Ingested:
    result = _Ingested()
    try:
        for number, read in enumerate(read_slice(part, kind, reading, clock)):
            if surveyor:
                with naming(part.path):
                    surveyor.require_on_plan(read.rows)
            pieces = list(write_pieces(lake, read, kind, clock))
            result.pieces += pieces
            if read.rejects.num_rows:
                result.rejected += read.reject_counts
                arrival = date.fromtimestamp(part.path.stat().st_mtime)
                day = max(pieces, key=lambda piece: piece.rows).day if pieces else arrival
                name = f"{kind.table}-{fingerprint(part, number)}"
                lake.publish("rejects", day, read.rejects, part=name)
                result.reject_paths.append(partition_path("rejects", day, name))
            if result.rejected.total() > result.rows + _HOPELESS_REJECTS:
                with naming(part.path):
                    check_reject_share(result.rows, result.rejected, reading)
    except FootfallError as error:
        # Returned, not raised, so that one bad file doesn't cost the work on the others.
        result.error = str(error)
    return result


def _accept(path: Path, results: list[_Ingested], stamp: Stamp, run: Run) -> Source:
    if _stamp(path, run) != stamp:
        raise FootfallError(f"{path}: it changed while it was read. Run again once it is complete.")
    if error := next((result.error for result in results if result.error), ""):
        raise FootfallError(error)
    rejected = sum((result.rejected for result in results), Counter[str]())
    try:
        check_reject_share(sum(result.rows for result in results), rejected, run.settings.input)
    except FootfallError as error:
        raise FootfallError(f"{path}: {error}. They are in {run.lake.uri}/rejects.") from None
    if rejected:
        log.warning("%s: rows went to the rejects table: %s.", path, describe_rejects(rejected))
    return Source(
        stamp=stamp,
        pieces=[piece for result in results for piece in result.pieces],
        reject_paths=[name for result in results for name in result.reject_paths],
    )
