"""The two ways that work divides: by business day, and by the site's own files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

from footfall.reading.listing import no_files_error

from ..lake.datasets import Dataset
from ..lake.deliveries.sources import file_stamp, find_sources
from ..lake.digests import fingerprint
from .stage import Resource, Stage
from .staleness import Work, recipe
from .state import PipelineState

_BYTES_PER_ROW = 32


@dataclass(frozen=True)
class Days:
    """A unit for each day, whose result is that day of every dataset that the stage writes."""

    rows_by_day: Callable[[PipelineState], Mapping[date, int]]
    needs_redoing: Callable[[PipelineState, date], bool] = lambda _state, _day: False
    """Whether a result with the right inputs falls short, say as its model has been deleted."""

    def inputs(self, stage: Stage, state: PipelineState) -> dict[date, object]:
        return {
            day: [_relevant_part(each, state, day) for each in stage.reads]
            for day in self.rows_by_day(state)
        }

    def recorded(self, stage: Stage, state: PipelineState, key: date) -> str | None:
        stored = _stored_fingerprint(stage, state, key)
        return None if stored and self.needs_redoing(state, key) else stored

    def rows(self, state: PipelineState, keys: list[date]) -> int:
        return sum(map(self.rows_by_day(state).__getitem__, keys))

    def holds_up_readers(self, work: Work, state: PipelineState) -> bool:
        wanted = work.fingerprints.items()
        return any(_stored_fingerprint(work.stage, state, day) != each for day, each in wanted)


def each_day_of(dataset: Dataset) -> Days:
    return Days(lambda state: {day: each.rows for day, each in state.manifests(dataset).items()})


def _stored_fingerprint(stage: Stage, state: PipelineState, day: date) -> str | None:
    manifests = (state.manifest(dataset, day) for dataset in stage.writes)
    fingerprints = {manifest.fingerprint if manifest else None for manifest in manifests}
    return fingerprints.pop() if len(fingerprints) == 1 else None


def _relevant_part(read: Dataset | Resource, state: PipelineState, day: date) -> object:
    if isinstance(read, Resource):
        return read.relevant_part(state.load(read), day)
    manifest = state.manifest(read, day)
    return manifest and (manifest.digest, manifest.counts, manifest.details)


LISTED_SOURCES = Resource(
    "listed sources", lambda state: find_sources(state.settings, state.ledger)
)


class Sources:
    """A unit for each input file, or Spark or Delta folder, by its name in the ledger."""

    def inputs(self, stage: Stage, state: PipelineState) -> dict[str, object]:
        ledger, sources = state.ledger, state.load(LISTED_SOURCES)
        # Once something is ingested, the files may be archived.
        if not (sources or ledger.deliveries):
            raise no_files_error(getattr(state.settings.input, ledger.table))
        # A refusal is lifted when its file has gone.
        inputs: dict[str, object] = dict.fromkeys(ledger.refusals)
        for name, source in sources.items():
            stamp = source.stamp("")
            inputs[name] = stamp.file, stamp.change, source.listed.why_unread
        return inputs

    def recorded(self, stage: Stage, state: PipelineState, key: str) -> str | None:
        stamp = state.ledger.stamp_of(key)
        if stamp is None or key in state.ledger.refusals:
            return None
        return fingerprint(stamp.reading, (stamp.file, stamp.change, ""))

    def rows(self, state: PipelineState, keys: list[str]) -> int:
        """Files that runs go on without don't count, or no night would be idle."""
        ledger, listed = state.ledger, state.load(LISTED_SOURCES)
        reading, rows = recipe(state.pipeline.ingest, state.settings), 0
        for source in (listed[name] for name in keys if name in listed):
            unread = source.unread_files(ledger, reading)
            for name, file in unread.items():
                if not ledger.goes_on_without(name, file_stamp(file, reading).file):
                    rows += 1 + file.entry.size // _BYTES_PER_ROW
            # A commit that only deletes is work too.
            rows += not (unread or source.listed.why_unread)
        return rows

    def holds_up_readers(self, work: Work, state: PipelineState) -> bool:
        ledger = state.ledger
        if not (state.requested_day and ledger.deliveries):
            return work.rows > 0
        # Files keep coming while a night runs, and are the next night's. Changed settings aren't.
        reading = recipe(work.stage, state.settings)
        stamps = map(ledger.stamp_of, work.fingerprints.keys() - ledger.refusals.keys())
        return any(stamp and stamp.reading != reading for stamp in stamps)
