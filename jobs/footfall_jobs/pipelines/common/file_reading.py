"""Reading input files into pieces of business days, a slice of a file to a task."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from footfall.clock import SiteClock
from footfall.errors import FootfallError, TransientError
from footfall.hashes import hash_rows, hash_texts, sum_of_hashes
from footfall.parallel import MapTasks
from footfall.reading.batches import Slice
from footfall.reading.conform import Rows, check_reject_share
from footfall.reading.files import InputFile
from footfall.reading.kinds import Kind
from footfall.reading.reader import naming, read_slice, slice_file
from footfall.reading.settings import ReadingSettings
from footfall.storage import entry_at, wait_until_changes_show

from ...lake.deliveries.ledger import REJECTS, Piece
from ...lake.deliveries.pieces import write_pieces
from ...lake.digests import fingerprint
from ...lake.privacy.policy import Policy
from ...lake.store import Lake, Partition, partition_path
from .privacy import admit

# A file with this many more bad rows than good ones is given up without reading the rest.
_HOPELESS_REJECTS = 100_000


@dataclass
class ReadResult:
    """Of a file, or of a slice of it."""

    rows: int = 0
    """That could be read, whether or not they may be stored."""
    pieces: list[Piece] = field(default_factory=list)
    excluded_rows: Counter[date] = field(default_factory=Counter)
    content: int = 0
    reject_paths: list[str] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    error: FootfallError | None = None
    """Returned, not raised, so that one bad file doesn't cost the work on the others."""

    def add(self, other: ReadResult) -> None:
        self.rows += other.rows
        self.pieces += other.pieces
        self.excluded_rows += other.excluded_rows
        self.content = sum_of_hashes([self.content, other.content])
        self.reject_paths += other.reject_paths
        self.rejected += other.rejected
        self.error = self.error or other.error


@dataclass(frozen=True)
class FileReader:
    lake: Lake
    kind: Kind
    settings: ReadingSettings
    clock: SiteClock
    check_rows: Callable[[pa.Table], None] | None
    policy: Policy

    def read(self, files: list[InputFile], map_tasks: MapTasks) -> dict[str, ReadResult]:
        """By the files' paths."""
        results = {file.path: ReadResult() for file in files}
        slices: list[Slice] = []
        if newest := max(files, key=lambda file: file.entry.changed_ns, default=None):
            wait_until_changes_show(newest.path, newest.entry.changed_ns)
        for file in files:
            try:
                slices += slice_file(file, self.kind, self.settings)
            except FootfallError as error:
                results[file.path].error = error
        read = map_tasks(self._read_slice, slices, f"Reading {self.kind.table}")
        for part, result in zip(slices, read, strict=True):
            results[part.file.path].add(result)
        # Here, since a worker may have its own copy of a file. Threads hide S3's latency.
        with ThreadPoolExecutor() as threads:
            changes = list(threads.map(_changed_meanwhile, files))
        for (path, result), change in zip(results.items(), changes, strict=True):
            result.error = change or result.error or self._too_many_rejects(path, result)
        return results

    def _read_slice(self, part: Slice) -> ReadResult:
        result, file = ReadResult(), part.file
        try:
            for number, read in enumerate(read_slice(part, self.kind, self.settings, self.clock)):
                if self.check_rows:
                    with naming(file.path):
                        self.check_rows(read.rows)
                result.add(self._store(read, part, number))
                if result.rejected.total() > result.rows + _HOPELESS_REJECTS and (
                    error := self._too_many_rejects(file.path, result)
                ):
                    raise error
        except FootfallError as error:
            result.error = error
        return result

    def _store(self, read: Rows, part: Slice, number: int) -> ReadResult:
        result, file = ReadResult(read.rows.num_rows, rejected=read.reject_counts), part.file
        given, (read, result.excluded_rows) = (
            read.rows,
            admit(read, self.policy, self.kind, self.clock),
        )
        if given.num_rows:
            # Of the rows as they came, so that a file is known again whoever has been erased.
            hashes = hash_rows(given, self.kind.time_column)
            result.content = int(hashes.row.sum())
        if read.rows.num_rows:
            visitors = (
                hashes.visitor
                if read.rows is given
                else hash_texts(read.rows["user_id"].combine_chunks())
            )
            result.pieces += write_pieces(self.lake, read, visitors, self.kind, self.clock)
        if read.rejects.num_rows:
            largest = max(result.pieces, key=lambda piece: piece.rows, default=None)
            batch = fingerprint(file.path, file.entry, part.start, number, self.settings)
            day, name = largest.day if largest else arrival_day(file), f"{self.kind.table}-{batch}"
            self.lake.publish(REJECTS, day, Partition(read.rejects), "", name)
            result.reject_paths.append(partition_path(REJECTS, day, name))
        return result

    def _too_many_rejects(self, path: str, result: ReadResult) -> FootfallError | None:
        try:
            check_reject_share(result.rows, result.rejected, self.settings)
        except FootfallError as error:
            return FootfallError(f"{path}: {error}. They are in {self.lake.files.uri}/rejects.")
        return None


def arrival_day(file: InputFile) -> date:
    return date.fromtimestamp(file.entry.modified_ns / 1e9)


def _changed_meanwhile(file: InputFile) -> TransientError | None:
    # A Delta table's files never change, and have no such time.
    if file.entry.changed_ns and entry_at(file.path) != file.entry:
        return TransientError(
            f"{file.path}: it changed while it was read. Run again once it is complete."
        )
    return None
