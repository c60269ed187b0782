"""The two ways that work divides: by business day, and by the site's own files."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from footfall.errors import FootfallError
from footfall.reading.listing import list_files, require_files
from footfall.settings import Settings

from ..lake.datasets import Dataset
from ..lake.digests import fingerprint
from .stage import Resource, Stage
from .staleness import Work, recipe
from .state import PipelineState

_BYTES_PER_ROW = 32


@dataclass(frozen=True)
class Days:
    """A unit for each day, whose result is that day of every dataset that the stage writes."""

    rows_by_day: Callable[[PipelineState], Mapping[date, int]]

    def inputs(self, stage: Stage, state: PipelineState) -> dict[date, object]:
        return {
            day: [_relevant_part(each, state, day) for each in stage.reads]
            for day in self.rows_by_day(state)
        }

    def recorded(self, stage: Stage, state: PipelineState, key: date) -> str | None:
        manifests = (state.manifest(dataset, key) for dataset in stage.writes)
        fingerprints = {manifest.fingerprint if manifest else None for manifest in manifests}
        return fingerprints.pop() if len(fingerprints) == 1 else None

    def rows(self, state: PipelineState, keys: list[date]) -> int:
        return sum(map(self.rows_by_day(state).__getitem__, keys))

    def holds_up_readers(self, work: Work, state: PipelineState) -> bool:
        return bool(work.fingerprints)


def each_day_of(dataset: Dataset) -> Days:
    return Days(lambda state: {day: each.rows for day, each in state.manifests(dataset).items()})


def _relevant_part(read: Dataset | Resource, state: PipelineState, day: date) -> object:
    if isinstance(read, Resource):
        return read.relevant_part(state.load(read), day)
    manifest = state.manifest(read, day)
    return manifest and (manifest.digest, manifest.counts, manifest.details)


class SourceFile(NamedTuple):
    name: str
    """In the catalog."""
    path: Path | None
    """None for a refused file that has gone, whose refusal is still to be lifted."""
    stamp: str


class SourceFiles:
    """A unit for each input file. The catalog records what was read."""

    def inputs(self, stage: Stage, state: PipelineState) -> dict[SourceFile, object]:
        settings, catalog = state.settings, state.catalog
        pattern = getattr(settings.input, catalog.table)
        # Once something is ingested, the files may be archived.
        paths = list_files(pattern) if catalog.sources else require_files(pattern)
        paths = [Path(file.path) for file in paths]  # type: ignore
        files = [SourceFile(source_name(path, settings), path, file_stamp(path)) for path in paths]  # type: ignore
        gone = catalog.refusals.keys() - {file.name for file in files}
        files += [SourceFile(name, None, "") for name in gone]
        return {file: file.stamp for file in files}

    def recorded(self, stage: Stage, state: PipelineState, key: SourceFile) -> str | None:
        source = state.catalog.sources.get(key.name)
        if source is None or key.name in state.catalog.refusals:
            return None
        return fingerprint(source.stamp.reading, source.stamp.file)

    def rows(self, state: PipelineState, keys: list[SourceFile]) -> int:
        """Files that runs go on without don't count, or no night would be idle."""
        paths = (
            file.path for file in keys if not state.catalog.goes_on_without(file.name, file.stamp)
        )
        return sum(1 + path.stat().st_size // _BYTES_PER_ROW for path in paths if path)

    def holds_up_readers(self, work: Work, state: PipelineState) -> bool:
        sources = state.catalog.sources
        if not (state.requested_day and sources):
            return work.rows > 0
        # Files keep coming while a night runs, and are the next night's. Changed settings aren't.
        reading, refusals = recipe(work.stage, state.settings), state.catalog.refusals
        names = {file.name for file in work.fingerprints} & (sources.keys() - refusals.keys())
        return any(sources[name].stamp.reading != reading for name in names)


def source_name(path: Path, settings: Settings) -> str:
    """Relative, so that moving a site's folder changes nothing."""
    return os.path.relpath(path.parent.resolve() / path.name, settings.home)


def file_stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError as error:
        raise FootfallError(f"{path}: {error.strerror}.") from None
    return fingerprint(status.st_size, status.st_mtime_ns)
